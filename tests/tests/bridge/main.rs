//! The bridge in front of real servers.

#[path = "../../../bridge/tests/bridge/harness.rs"]
mod harness;
mod login;
mod members;
mod refusals;
mod relaying;

use harness::Bridge;
use resplet_tests::{Kind, Server};

fn bridge_program() -> std::path::PathBuf {
    resplet_tests::program("RESPLET_BRIDGE")
}

/// Runs `test` on each kind of server, behind a bridge that also allows these commands.
fn on_each_server(allow: &[&str], test: impl Fn(&Server, &Bridge)) {
    let flags: Vec<_> = allow.iter().flat_map(|name| ["--allow", name]).collect();
    for kind in Kind::ALL {
        let server = Server::start(kind, &[]);
        test(&server, &Bridge::start(&server.url(), &flags));
    }
}

/// What the page receives up to and including `end`.
fn take_through(page: &mut harness::Page, end: &str) -> String {
    let mut bytes = Vec::new();
    while !bytes.ends_with(end.as_bytes()) {
        bytes.extend(page.take(1));
    }
    String::from_utf8(bytes).unwrap()
}
