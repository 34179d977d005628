//! Connect, SET, GET and PUBLISH on embassy-net.

#![no_std]
#![no_main]

use embassy_executor::Spawner;
use harness::TCP_BUFFER_SIZE;
use ours::{CONFIG, RESOURCES, get, publish, set};
use resplet_embassy::{Runner, TcpConnector};
use static_cell::ConstStaticCell;

static TCP_BUFFERS: ConstStaticCell<[[u8; TCP_BUFFER_SIZE]; 2]> = ConstStaticCell::new([[0; _]; _]);

#[embassy_executor::main(executor = "harness::Executor", entry = "harness::entry")]
async fn main(spawner: Spawner) {
    let stack = harness::network(spawner).await;
    let [rx, tx] = TCP_BUFFERS.take();
    let connector = TcpConnector::new(stack, rx, tx);
    let resources = RESOURCES.take();
    let (redis, runner) = resplet_embassy::new(connector, CONFIG, resources, harness::seed());
    spawner.spawn(run(runner).unwrap_or_else(|_| harness::finish(false)));
    harness::finish(set(redis).await && get(redis).await && publish(redis).await);
}

#[embassy_executor::task]
async fn run(mut runner: Runner<'static, TcpConnector<'static>>) {
    runner.run().await;
}
