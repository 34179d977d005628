//! A running bridge and a stand-in for a page. The tests on real servers share this file.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;
use tungstenite::{Message, WebSocket};

/// Long enough for a busy machine: only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The program on a free port, killed when dropped.
pub struct Bridge {
    pub process: Child,
    pub address: SocketAddr,
    log: NamedTempFile,
}

impl Bridge {
    pub fn start(backend: &str, flags: &[&str]) -> Self {
        Self::with_flags(&[&["--listen", "127.0.0.1:0", "--backend", backend], flags].concat())
    }

    pub fn with_flags(flags: &[&str]) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut process = Command::new(crate::bridge_program())
            .args(flags)
            .stdout(Stdio::piped())
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        let mut line = String::new();
        let mut stdout = BufReader::new(process.stdout.take().unwrap());
        stdout.read_line(&mut line).unwrap();
        let address = line.trim_end().strip_prefix("listening on ws://");
        let address = address.unwrap_or_else(|| panic!("{:?}", fs::read_to_string(&log)));
        Self {
            process,
            address: address.parse().unwrap(),
            log,
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn dial(&self) -> TcpStream {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream
    }

    pub fn page(&self) -> Page {
        self.page_at("/")
    }

    pub fn page_at(&self, target: &str) -> Page {
        let url = format!("ws://{}{target}", self.address);
        Page {
            socket: tungstenite::client(url, self.dial()).unwrap().0,
            received: Vec::new(),
        }
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        // Both fail only when the process is already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub struct Page {
    pub socket: WebSocket<TcpStream>,
    received: Vec<u8>,
}

impl Page {
    /// Sends one message.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        let message = Message::binary(bytes.as_ref().to_vec());
        self.socket.send(message).unwrap();
    }

    /// The next `len` bytes, however the messages cut them.
    #[track_caller]
    pub fn take(&mut self, len: usize) -> Vec<u8> {
        while self.received.len() < len {
            match self.socket.read() {
                Ok(Message::Binary(bytes)) => self.received.extend_from_slice(&bytes),
                other => panic!("{other:?} after {}", self.received.escape_ascii()),
            }
        }
        self.received.drain(..len).collect()
    }

    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        assert_eq!(String::from_utf8_lossy(&self.take(text.len())), text);
    }

    /// Asserts that the close is what comes next, and returns its reason.
    #[track_caller]
    pub fn expect_close(mut self, code: u16) -> String {
        assert_eq!(String::from_utf8_lossy(&self.received), "");
        match self.socket.read() {
            Ok(Message::Close(Some(frame))) if u16::from(frame.code) == code => {
                frame.reason.to_string()
            }
            other => panic!("expected close code {code}, got {other:?}"),
        }
    }
}

/// Encodes commands whose words are separated by spaces.
pub fn commands(lines: &[&str]) -> String {
    let encode = |line: &&str| {
        let words: Vec<_> = line.split(' ').map(bulk).collect();
        format!("*{}\r\n{}", words.len(), words.concat())
    };
    lines.iter().map(encode).collect()
}

pub fn bulk(text: &str) -> String {
    format!("${}\r\n{text}\r\n", text.len())
}

/// The reply to a command that `--allow` would let through.
pub fn noperm(command: &str) -> String {
    format!("-NOPERM the bridge does not allow {command}; start it with --allow {command}\r\n")
}
