//! Times the Rust client beside redis-rs, against a real server.
//!
//! Standard output is one JSON line a row. `RESPLET_REDIS_SERVER` names the server's program;
//! `cargo xtask bench` sets it. Arguments choose ids.

mod get;
mod race;

use redis::aio::MultiplexedConnection;
use resplet_embassy::{Client, Config, HostConnector, HostResources};
use resplet_tests::Server;
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
use tokio::runtime::Builder;

/// Both clients, connected to one server.
pub struct Clients {
    pub server: Server,
    pub ours: Client<'static>,
    pub peer: MultiplexedConnection,
}

fn main() {
    // The server inherits this. On two cores both clients measure slower and noisier.
    let mut one_core = CpuSet::new();
    one_core.set(sched_getcpu());
    sched_setaffinity(None, &one_core).expect("cannot pin to one core");

    let ids: Vec<_> = std::env::args().skip(1).collect();
    let wanted = |id: &str| ids.is_empty() || ids.iter().any(|chosen| chosen == id);
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let clients = connect().await;
        if wanted("host-cpu") || wanted("host-rate") {
            get::run(&clients).await;
        }
        if wanted("host-features") {
            get::run_beside_blocking(&clients, "host-features").await;
        }
    });
}

async fn connect() -> Clients {
    let server = Server::redis();
    let config = Config::new("127.0.0.1", server.port());
    let resources = Box::leak(Box::new(HostResources::new()));
    let (ours, mut runner) = resplet_embassy::new([HostConnector; _], config, resources, 0);
    tokio::spawn(async move { runner.run().await });
    let peer = redis::Client::open(server.url()).unwrap();
    let peer = peer.get_multiplexed_async_connection().await.unwrap();
    Clients { server, ours, peer }
}
