//! Measures the bridge beside websockify, in front of a real server, on Linux.
//!
//! Standard output is one JSON line a row. `RESPLET_BRIDGE` (a release build), `RESPLET_WEBSOCKIFY`
//! and `RESPLET_REDIS_SERVER` name the programs; `cargo xtask bench` sets them. Arguments choose
//! ids: `bridge-cpu`, `bridge-varied`, `bridge-idle`.

mod relay;
mod turn;

use relay::Relay;
use resplet_tests::{Kind, Server};
use turn::{KEY, Turn, VALUE_BYTES};

const ROUNDS: usize = 51;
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
    let pipelined = |turns| Load { pages: 1, turns };
    if wanted("bridge-cpu") {
        let serial = Load {
            pages: 100,
            turns: vec![Turn::alike(1); 10],
        };
        let alike = pipelined(vec![Turn::alike(1_000); 100]);
        let figures = [
            ("serial-100", cpu(&server, &[], &serial)),
            ("in-flight-1000", cpu(&server, &[], &alike)),
            ("in-flight-1000-scoped", cpu(&server, &SCOPED, &alike)),
        ];
        for (row, figures) in figures {
            print("bridge-cpu", row, figures, "ns");
        }
    }
    if wanted("bridge-varied") {
        for commands in [100, 1_000, 10_000] {
            let varied = pipelined(Turn::varied(&server, commands, 100_000 / commands));
            let row = format!("in-flight-{commands}");
            print("bridge-varied", &row, cpu(&server, &[], &varied), "ns");
        }
    }
    if wanted("bridge-idle") {
        // The bridge needs two files for each, and a few for itself.
        idle(&server, IDLE_CONNECTIONS.min((files as usize - 32) / 2));
    }
}

struct Load {
    pages: usize,
    turns: Vec<Turn>,
}

/// The CPU time for a command, in the round whose ratio is the median. In a round the relays run one
/// after the other, so that both meet the same machine, whose speed changes by the second.
fn cpu(server: &Server, flags: &[&str], load: &Load) -> [f64; 2] {
    let relays = [Relay::bridge(server, flags), Relay::websockify(server)];
    let mut entrants = relays.each_ref().map(|it| (it, it.open(load.pages)));
    let commands = load.pages * load.turns.iter().map(|turn| turn.commands).sum::<usize>();
    let mut rounds = [(); ROUNDS].map(|()| {
        entrants.each_mut().map(|(relay, pages)| {
            let before = relay.cpu_nanos();
            load.turns.iter().for_each(|turn| turn.take(pages));
            (relay.cpu_nanos() - before) as f64 / commands as f64
        })
    });
    rounds.sort_by(|a, b| f64::total_cmp(&(a[1] / a[0]), &(b[1] / b[0])));
    rounds[ROUNDS / 2]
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
        let turn = Turn::alike(100);
        pages.chunks_mut(1).for_each(|page| turn.take(page));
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
