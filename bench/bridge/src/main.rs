//! Measures the bridge beside websockify, in front of a real server, on Linux.
//!
//! Standard output is one JSON line a row. `RESPLET_BRIDGE` (a release build), `RESPLET_WEBSOCKIFY`
//! and `RESPLET_REDIS_SERVER` name the programs; `cargo xtask bench` sets them. Arguments choose
//! ids: `bridge-cpu`, `bridge-idle`.

mod relay;

use relay::{Page, Relay};
use resplet_tests::{Kind, Server};

const KEY: &str = "bench:value";
const VALUE_BYTES: usize = 256;
const ROUNDS: usize = 21;
const IDLE_CONNECTIONS: usize = 10_000;

/// The checks that a token's grants bring, without a login, which websockify would pass on.
const SCOPED: [&str; 2] = [
    "--anonymous-read=bench:",
    "--limits-commands-per-second=1000000000",
];

fn main() {
    let files = rlimit::increase_nofile_limit(u64::MAX).expect("cannot raise the limit on files");
    let server = Server::start(Kind::Redis, &["--maxclients", "11000"]);
    server.run(&["SET", KEY, &"v".repeat(VALUE_BYTES)]);

    let ids: Vec<_> = std::env::args().skip(1).collect();
    let wanted = |id: &str| ids.is_empty() || ids.iter().any(|chosen| chosen == id);
    if wanted("bridge-cpu") {
        cpu(
            &server,
            "serial-100",
            &[],
            Load {
                pages: 100,
                depth: 1,
                turns: 10,
            },
        );
        let pipelined = Load {
            pages: 1,
            depth: 1_000,
            turns: 100,
        };
        cpu(&server, "in-flight-1000", &[], pipelined);
        cpu(&server, "in-flight-1000-scoped", &SCOPED, pipelined);
    }
    if wanted("bridge-idle") {
        // The bridge needs two files for each, and a few for itself.
        idle(&server, IDLE_CONNECTIONS.min((files as usize - 32) / 2));
    }
}

/// In each turn, each page sends `depth` GETs in one message, and then each reads its replies.
#[derive(Clone, Copy)]
struct Load {
    pages: usize,
    depth: usize,
    turns: usize,
}

fn exchange(pages: &mut [Page], depth: usize, turns: usize) {
    let requests = format!("*2\r\n$3\r\nGET\r\n${}\r\n{KEY}\r\n", KEY.len()).repeat(depth);
    let replies = format!("${VALUE_BYTES}\r\n{}\r\n", "v".repeat(VALUE_BYTES)).repeat(depth);
    for _ in 0..turns {
        pages.iter_mut().for_each(|page| page.send(&requests));
        pages.iter_mut().for_each(|page| page.expect(&replies));
    }
}

/// The median CPU time for a command, with the relays taking turns so that both meet the same
/// machine.
fn cpu(server: &Server, row: &str, flags: &[&str], load: Load) {
    let relays = [Relay::bridge(server, flags), Relay::websockify(server)];
    let mut entrants = relays
        .each_ref()
        .map(|relay| (relay, relay.open(load.pages), Vec::new()));
    for _ in 0..ROUNDS {
        for (relay, pages, samples) in &mut entrants {
            let before = relay.cpu_nanos();
            exchange(pages, load.depth, load.turns);
            samples.push(relay.cpu_nanos() - before);
        }
    }
    let figures = entrants.map(|(.., mut samples)| {
        samples.sort_unstable();
        samples[ROUNDS / 2] as f64 / (load.pages * load.depth * load.turns) as f64
    });
    print("bridge-cpu", row, figures, "ns");
}

/// What a connection that has been used adds to the relay's memory. Websockify forks for each, so it
/// gets only 100.
fn idle(server: &Server, connections: usize) {
    let entrants = [
        (Relay::bridge(server, &SCOPED), connections),
        (Relay::websockify(server), 100),
    ];
    let figures = entrants.map(|(relay, connections)| {
        let before = relay.memory_bytes();
        let mut pages = relay.open(connections);
        pages.chunks_mut(1).for_each(|page| exchange(page, 100, 1));
        (relay.memory_bytes() - before) as f64 / connections as f64
    });
    print(
        "bridge-idle",
        &format!("connections-{connections}"),
        figures,
        "B",
    );
}

fn print(id: &str, row: &str, [ours, peer]: [f64; 2], unit: &str) {
    println!(
        r#"{{"id":"{id}","row":"{row}","ours":{ours:.1},"peer":{peer:.1},"peer_name":"websockify","unit":"{unit}"}}"#
    );
}
