//! A server whose every byte the test decides.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::harness::{Bridge, PATIENCE, Page};

/// What the server is sent for a refused command.
pub const STAND_IN: &str = "AUTH";

/// A bridge in front of a listening socket.
pub struct Rig {
    pub bridge: Bridge,
    listener: TcpListener,
}

impl Rig {
    pub fn start(flags: &[&str]) -> Self {
        Self::with_url(|address| Bridge::start(&format!("redis://{address}"), flags))
    }

    /// Lets `start` build the backend's URL around the socket's address.
    pub fn with_url(start: impl FnOnce(&str) -> Bridge) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let bridge = start(&listener.local_addr().unwrap().to_string());
        // The bridge first asks whether this is a cluster.
        let mut survey = Server(listener.accept().unwrap().0);
        let mut request = [0; 256];
        while let Ok(len @ 1..) = survey.0.read(&mut request) {
            let is_login = request[..len].windows(4).any(|word| word == b"AUTH");
            survey.send(if is_login { "+OK\r\n" } else { "-ERR no\r\n" });
        }
        Self { bridge, listener }
    }

    /// Both ends of a new connection through the bridge.
    pub fn connect(&self) -> (Page, Server) {
        let page = self.bridge.page();
        let (stream, _) = self.listener.accept().unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        (page, Server(stream))
    }
}

pub struct Server(pub TcpStream);

impl Server {
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).unwrap();
    }

    pub fn take(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        assert_eq!(String::from_utf8_lossy(&self.take(text.len())), text);
    }

    /// Everything until the bridge stops sending.
    pub fn rest(&mut self) -> String {
        let mut rest = String::new();
        self.0.read_to_string(&mut rest).unwrap();
        rest
    }
}
