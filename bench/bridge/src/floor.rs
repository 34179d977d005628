//! What a relay that copies must spend on one connection: this one has no WebSocket, parser, policy
//! or event loop. With many connections, its threads cost more than an event loop would.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

/// The argument that makes this program such a relay. Two addresses follow it.
pub const FLAG: &str = "--floor";

/// As much as the bridge reads at once, and aligned as its buffers are.
#[repr(align(64))]
struct Buffer([u8; 256 << 10]);

pub fn serve(listen: &str, server: &str) -> io::Result<()> {
    for page in TcpListener::bind(listen)?.incoming() {
        let (page, server) = (page?, TcpStream::connect(server)?);
        for (from, to) in [(page.try_clone()?, server.try_clone()?), (server, page)] {
            to.set_nodelay(true)?;
            thread::spawn(|| copy(from, to));
        }
    }
    Ok(())
}

fn copy(mut from: TcpStream, mut to: TcpStream) -> io::Result<()> {
    let mut buffer = Buffer([0; _]);
    while let len @ 1.. = from.read(&mut buffer.0)? {
        to.write_all(&buffer.0[..len])?;
    }
    Ok(())
}
