//! The WebSocket protocol, which the bridge reads as it streams.

use std::io::Write;

use tungstenite::Message;

use crate::harness::commands;
use crate::scripted::Rig;

/// A masked frame that starts with the byte `first`.
fn frame(first: u8, payload: &[u8]) -> Vec<u8> {
    let mask = [0x12, 0x34, 0x56, 0x78];
    let len = match payload.len() {
        len @ ..126 => vec![0x80 | len as u8],
        len => [&[0xfe], &(len as u16).to_be_bytes()[..]].concat(),
    };
    let masked = payload.iter().zip(mask.iter().cycle()).map(|(a, b)| a ^ b);
    [vec![first], len, mask.into(), masked.collect()].concat()
}

#[test]
fn fragments_with_a_ping_between_them_pass_however_they_are_cut() {
    let rig = Rig::start(&[]);
    let (mut page, mut server) = rig.connect();
    let ping = commands(&["PING"]);
    let request = commands(&[&format!("SET k {}", "0123456789".repeat(15))]);
    let (start, end) = request.as_bytes().split_at(7);
    let frames = [
        frame(0x02, start),
        frame(0x89, b"hello"),
        frame(0x00, b""),
        frame(0x8a, b""),
        frame(0x80, end),
    ]
    .concat();
    for cut in 0..frames.len() {
        // The bridge has read the first part once the server has the request in front of it.
        let first = [&frame(0x82, ping.as_bytes()), &frames[..cut]].concat();
        page.socket.get_mut().write_all(&first).unwrap();
        server.expect(&ping);
        page.socket.get_mut().write_all(&frames[cut..]).unwrap();
        server.expect(&request);
        assert_eq!(page.socket.read().unwrap(), Message::Pong("hello".into()));
    }
}

#[test]
fn a_frame_that_breaks_the_protocol_closes_the_socket() {
    let rig = Rig::start(&[]);
    for (name, bytes) in [
        ("unmasked", b"\x82\x01*".to_vec()),
        ("compressed", frame(0xc2, b"*")),
        ("a reserved opcode", frame(0x83, b"*")),
        ("a continuation of nothing", frame(0x80, b"*")),
        (
            "a message in a message",
            [frame(0x02, b""), frame(0x82, b"*")].concat(),
        ),
        ("a ping in fragments", frame(0x09, b"")),
        ("a long ping", frame(0x89, &[0; 126])),
    ] {
        let (mut page, mut server) = rig.connect();
        page.socket.get_mut().write_all(&bytes).unwrap();
        assert_eq!(server.rest(), "", "{name}");
        drop(server);
        assert!(page.expect_close(1002).contains("WebSocket protocol"));
    }
}
