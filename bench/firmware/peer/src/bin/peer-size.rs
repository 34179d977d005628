//! Connect, SET, GET and PUBLISH on embassy-net.

#![no_std]
#![no_main]

use embassy_executor::Spawner;
use embassy_net::tcp::client::{TcpClient, TcpClientState};
use embedded_alloc::LlffHeap;
use harness::TCP_BUFFER_SIZE;
use static_cell::ConstStaticCell;

#[global_allocator]
static HEAP: LlffHeap = LlffHeap::empty();

static TCP_BUFFERS: ConstStaticCell<TcpClientState<1, TCP_BUFFER_SIZE, TCP_BUFFER_SIZE>> =
    ConstStaticCell::new(TcpClientState::new());

#[embassy_executor::main(executor = "harness::Executor", entry = "harness::entry")]
async fn main(spawner: Spawner) {
    // SAFETY: this is the program's first statement.
    unsafe { peer::init_heap(&HEAP) };
    let network = TcpClient::new(harness::network(spawner).await, TCP_BUFFERS.take());
    let client = peer::connect(&network).await;
    harness::finish(client.set().await && client.get().await && client.publish().await);
}
