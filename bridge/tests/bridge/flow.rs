//! A side that stops reading stalls the other, and loses nothing by it.

use std::io::Write;
use std::thread;
use std::time::Duration;

use tungstenite::Message;

use crate::harness::commands;
use crate::scripted::Rig;

/// Far more than the bridge and the kernel's socket buffers hold together.
const BLOCKS: usize = 128;
const BLOCK_BYTES: usize = 1 << 20;

/// A writer that makes no progress for this long counts as stalled.
const STALL: Option<Duration> = Some(Duration::from_millis(300));

fn block(index: usize) -> Vec<u8> {
    vec![index as u8; BLOCK_BYTES]
}

#[test]
fn a_server_that_does_not_read_stalls_the_page() {
    let rig = Rig::start(&[]);
    let (mut page, mut server) = rig.connect();
    let start = format!("*2\r\n$4\r\nPING\r\n${}\r\n", BLOCKS * BLOCK_BYTES);
    page.send(&start);
    page.socket.get_ref().set_write_timeout(STALL).unwrap();
    // A message whose send times out stays queued in the page.
    let stalled_at = (0..BLOCKS)
        .find(|&index| page.socket.send(Message::binary(block(index))).is_err())
        .expect("the bridge took everything");

    server.send("+replies still flow\r\n");
    page.expect("+replies still flow\r\n");

    page.socket.get_ref().set_write_timeout(None).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| page.socket.flush().unwrap());
        server.expect(&start);
        assert!((0..=stalled_at).all(|index| server.take(BLOCK_BYTES) == block(index)));
    });
}

#[test]
fn a_page_that_does_not_read_stalls_the_server() {
    let rig = Rig::start(&[]);
    let (mut page, mut server) = rig.connect();
    let start = format!("${}\r\n", BLOCKS * BLOCK_BYTES);
    server.send(&start);
    server.0.set_write_timeout(STALL).unwrap();
    let stalled_at = (0..BLOCKS)
        .find(|&index| server.0.write_all(&block(index)).is_err())
        .expect("the bridge took everything");

    page.send(commands(&["PING requests-still-flow"]));
    server.expect(&commands(&["PING requests-still-flow"]));

    page.expect(&start);
    assert!((0..stalled_at).all(|index| page.take(BLOCK_BYTES) == block(index)));
}

#[test]
fn refusals_that_wait_for_their_place_stall_the_page() {
    let rig = Rig::start(&[]);
    let (mut page, mut server) = rig.connect();
    // The server reads on and never answers, as it does behind a blocking command.
    thread::spawn(move || std::io::copy(&mut server.0, &mut std::io::sink()));
    let refused = Message::binary(commands(&["FLUSHALL"]).repeat(BLOCK_BYTES / 18));
    page.socket.get_ref().set_write_timeout(STALL).unwrap();
    assert!((0..BLOCKS).any(|_| page.socket.send(refused.clone()).is_err()));
}
