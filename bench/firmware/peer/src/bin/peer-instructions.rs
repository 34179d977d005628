//! Counts the instructions of one GET, SET and PUBLISH.

#![no_std]
#![no_main]

use embassy_executor::Spawner;
use embedded_alloc::LlffHeap;
use harness::canned::{GET, PUBLISH, SET, Wire};

#[global_allocator]
static HEAP: LlffHeap = LlffHeap::empty();

#[embassy_executor::main(executor = "harness::Executor", entry = "harness::entry")]
async fn main(_spawner: Spawner) {
    // SAFETY: this is the program's first statement.
    unsafe { peer::init_heap(&HEAP) };
    let wire = Wire::default();
    let network = peer::Connected(&wire);
    let client = peer::connect(&network).await;
    wire.count(&GET, async || client.get().await).await;
    wire.count(&SET, async || client.set().await).await;
    wire.count(&PUBLISH, async || client.publish().await).await;
    harness::finish(true);
}
