//! Deep in a pipeline of like frames, the bridge misses nothing that it would notice in one alone.

use std::net::Shutdown;

use crate::harness::{bulk, commands, noperm};
use crate::scripted::{Rig, STAND_IN, STAND_IN_ERROR};

/// Enough for the bridge to stop parsing, and to compare layouts instead.
const STREAK: usize = 24;

/// All that the server gets if a page sends `requests` and leaves.
fn forwarded(rig: &Rig, requests: &str) -> String {
    let (mut page, mut server) = rig.connect();
    page.send(requests);
    page.socket.get_ref().shutdown(Shutdown::Write).unwrap();
    server.rest()
}

#[test]
fn a_request_with_any_byte_changed_fares_as_it_would_alone() {
    let grant = "a:grant:of:19:bytes";
    let rig = Rig::start(&[&format!("--anonymous-write={grant}"), "--anonymous-write=k"]);
    let long_get = format!("GET {grant}");
    for command in [
        "GET k",
        &long_get,
        "SET k1 a-value-of-some-length",
        "HSET k f v",
    ] {
        let request = commands(&[command]);
        let streak = request.repeat(STREAK);
        for at in 0..request.len() {
            let mut changed = request.clone().into_bytes();
            changed[at] ^= 1;
            let rest = String::from_utf8(changed).unwrap() + &request;
            assert_eq!(
                forwarded(&rig, &(streak.clone() + &rest)),
                streak.clone() + &forwarded(&rig, &rest),
            );
        }
    }
}

#[test]
fn the_rate_holds_inside_a_streak() {
    let rig = Rig::start(&[&format!("--limits-commands-per-second={STREAK}")]);
    let started = std::time::Instant::now();
    let (mut page, mut server) = rig.connect();
    let requests = commands(&["GET k"]).repeat(STREAK + 1);
    page.send(&requests);
    server.expect(&requests);
    assert!(started.elapsed().as_secs() >= 1);
}

#[test]
fn among_like_replies_only_the_stand_ins_error_is_swapped() {
    let rig = Rig::start(&[]);
    let (mut page, mut server) = rig.connect();
    let (error, refusal) = (STAND_IN_ERROR, noperm("FLUSHALL"));
    let like = |len| bulk(&"v".repeat(len));
    let streak = like(80).repeat(STREAK);
    // Each has a line's end just where one more reply of the streak would end.
    let holds_the_error = bulk(&format!("{}\r\n{error}", "v".repeat(79)));
    let ends_before_it = like(80 - error.len());
    for before in [
        streak.clone() + &holds_the_error,
        streak.clone() + &ends_before_it,
        format!("*{STREAK}\r\n{streak}"),
        format!("*{}\r\n{streak}{error}", STREAK + 1),
        format!("*16\r\n{streak}"),
    ] {
        page.send(commands(&["FLUSHALL"]));
        server.expect(&commands(&[STAND_IN]));
        server.send(format!("{before}{error}{streak}"));
        page.expect(&format!("{before}{refusal}{streak}"));
    }
}

#[test]
fn a_fault_in_a_streak_of_replies_is_reported_with_its_place() {
    let rig = Rig::start(&[]);
    let reply = bulk(&"v".repeat(80));
    let streak = reply.repeat(STREAK);
    for (at, fault_starts_at) in [(0, 0), (4, 0), (85, 85), (86, 85)] {
        let (mut page, mut server) = rig.connect();
        let mut faulty = reply.clone();
        faulty.replace_range(at..=at, "x");
        server.send(streak.clone() + &faulty);
        page.expect(&streak);
        let reason = page.expect_close(4004);
        let place = format!("byte {}", streak.len() + fault_starts_at);
        assert!(reason.contains(&place), "{reason}");
    }
}
