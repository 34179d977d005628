//! The firmware without a client: one round trip on a bare TCP socket.

#![no_std]
#![no_main]

use embassy_executor::Spawner;
use embassy_net::tcp::TcpSocket;
use embedded_io_async::Write;
use harness::{SERVER, TCP_BUFFER_SIZE};
use static_cell::ConstStaticCell;

static TCP_BUFFERS: ConstStaticCell<[[u8; TCP_BUFFER_SIZE]; 2]> = ConstStaticCell::new([[0; _]; _]);

#[embassy_executor::main(executor = "harness::Executor", entry = "harness::entry")]
async fn main(spawner: Spawner) {
    let stack = harness::network(spawner).await;
    // A client draws a second seed. The board's source of entropy is no part of its weight.
    core::hint::black_box(harness::seed());
    let [rx, tx] = TCP_BUFFERS.take();
    let mut socket = TcpSocket::new(stack, rx, tx);
    let mut reply = [0];
    harness::finish(
        socket.connect(SERVER).await.is_ok()
            && socket.write_all(b"PING\r\n").await.is_ok()
            && socket.flush().await.is_ok()
            && socket.read(&mut reply).await.is_ok()
            && reply == *b"+",
    );
}
