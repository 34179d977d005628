//! A running relay, what it has used, and its pages.

use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use procfs::process::{self, Process as Info};
use resplet_tests::{Process, Server, eventually, free_port, program};
use tungstenite::client::client_with_config;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, WebSocket};

pub struct Relay {
    process: Process,
    address: SocketAddr,
}

impl Relay {
    pub fn bridge(server: &Server, flags: &[&str]) -> Self {
        let mut command = Command::new(program("RESPLET_BRIDGE"));
        command.args(["--backend", &server.url(), "--limits-ramp=0s"]);
        // The connections of `bridge-idle` are to stay, although they fill the bridge.
        command.arg("--limits-idle-when-full=10m");
        Self::start(command.args(flags).arg("--listen"), None)
    }

    pub fn websockify(server: &Server) -> Self {
        Self::start(
            &mut Command::new(program("RESPLET_WEBSOCKIFY")),
            Some(server.address()),
        )
    }

    fn start(command: &mut Command, target: Option<SocketAddr>) -> Self {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()));
        command
            .arg(address.to_string())
            .args(target.map(|target| target.to_string()));
        let process = Process::spawn(command.stdout(Stdio::null()).stderr(Stdio::null()));
        eventually("the relay listens", || TcpStream::connect(address).is_ok());
        Self { process, address }
    }

    pub fn open(&self, pages: usize) -> Vec<Page> {
        let open = |_| {
            let stream = TcpStream::connect(self.address).unwrap();
            stream.set_nodelay(true).unwrap();
            stream
                .set_read_timeout(Some(Duration::from_secs(60)))
                .unwrap();
            let config = WebSocketConfig::default().read_buffer_size(if pages == 1 {
                1 << 18
            } else {
                1 << 12
            });
            let url = format!("ws://{}", self.address);
            Page(client_with_config(url, stream, Some(config)).unwrap().0)
        };
        (0..pages).map(open).collect()
    }

    /// The process and its children.
    fn family(&self) -> impl Iterator<Item = Info> {
        let id = self.process.id() as i32;
        let all = process::all_processes().unwrap().flatten();
        all.filter(move |info| info.pid == id || info.stat().is_ok_and(|stat| stat.ppid == id))
    }

    /// Of all their threads, in the kernel too.
    pub fn cpu_nanos(&self) -> u64 {
        let threads = self
            .family()
            .flat_map(|info| info.tasks())
            .flatten()
            .flatten();
        threads
            .flat_map(|thread| thread.schedstat())
            .map(|time| time.sum_exec_runtime)
            .sum()
    }

    /// Pages that processes share count once. The kernel's sockets do not count.
    pub fn memory_bytes(&self) -> u64 {
        let totals = self.family().flat_map(|info| info.smaps_rollup());
        totals
            .map(|total| total.memory_map_rollup.0[0].extension.map["Pss"])
            .sum()
    }
}

pub struct Page(WebSocket<TcpStream>);

impl Page {
    pub fn send(&mut self, requests: &str) {
        self.0
            .send(Message::binary(requests.as_bytes().to_vec()))
            .unwrap();
    }

    pub fn expect(&mut self, replies: &str) {
        let mut left = replies.as_bytes();
        while !left.is_empty() {
            left = left
                .strip_prefix(&self.0.read().unwrap().into_data()[..])
                .expect("a wrong reply");
        }
    }
}
