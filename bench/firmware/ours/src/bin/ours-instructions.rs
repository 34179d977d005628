//! Counts the instructions of one GET, SET and PUBLISH, with the runner in a task of its own.

#![no_std]
#![no_main]

use embassy_executor::Spawner;
use harness::canned::{GET, PUBLISH, SET, Wire};
use ours::{CONFIG, Canned, RESOURCES, get, publish, set, until_ready};
use resplet_embassy::Runner;
use static_cell::StaticCell;

static WIRE: StaticCell<Wire> = StaticCell::new();

#[embassy_executor::main(executor = "harness::Executor", entry = "harness::entry")]
async fn main(spawner: Spawner) {
    let wire = &*WIRE.init(Wire::default());
    let resources = RESOURCES.take();
    let (redis, runner) = resplet_embassy::new(Canned(wire), CONFIG, resources, 0);
    spawner.spawn(run(runner).unwrap_or_else(|_| harness::finish(false)));
    until_ready(redis).await;
    wire.count(&GET, async || get(redis).await).await;
    wire.count(&SET, async || set(redis).await).await;
    wire.count(&PUBLISH, async || publish(redis).await).await;
    harness::finish(true);
}

#[embassy_executor::task]
async fn run(mut runner: Runner<'static, Canned<&'static Wire>>) {
    runner.run().await;
}
