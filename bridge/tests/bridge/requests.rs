//! What reaches the server, and what the page gets for the rest.

use crate::harness::{bulk, commands, noperm};
use crate::scripted::{Rig, STAND_IN, STAND_IN_ERROR};

/// How Redis and Valkey answer the stand-in, and how Ruvio does.
const STAND_IN_ERRORS: [&str; 2] = [STAND_IN_ERROR, "-ERR AUTH expects a password\r\n"];

#[test]
fn any_split_of_the_requests_forwards_the_same_bytes() {
    let rig = Rig::start(&["--allow", "config get"]);
    let (mut page, mut server) = rig.connect();
    let long = "x".repeat(65);
    let smuggled = format!("SET k {}", commands(&["FLUSHALL"]));
    let passed = ["PING", &smuggled, &format!("get {long}"), "CONFIG get "];
    let refused = [
        "FLUSHALL",
        "CONFIG SET a b",
        &long,
        &format!("CONFIG {long}"),
    ];
    let (mut sent, mut forwarded) = (String::new(), String::new());
    for (passed, refused) in passed.into_iter().zip(refused) {
        sent += &commands(&[passed, refused]);
        forwarded += &commands(&[passed, STAND_IN]);
    }

    let bytes = sent.as_bytes();
    let in_two = (0..bytes.len()).map(|cut| vec![&bytes[..cut], &bytes[cut..]]);
    let evenly = (1..20).map(|size| bytes.chunks(size).collect());
    for messages in in_two.chain(evenly) {
        messages.iter().for_each(|message| page.send(message));
        server.expect(&forwarded);
        server.send(STAND_IN_ERRORS[0].repeat(refused.len()));
        page.expect(&noperm("FLUSHALL"));
        page.expect(&noperm("\"CONFIG SET\""));
        page.expect("-NOPERM the bridge does not allow this: it is not a command's name\r\n");
        page.expect(&noperm("CONFIG"));
    }
}

#[test]
fn any_split_of_the_replies_swaps_only_the_stand_ins_error() {
    let rig = Rig::start(&[]);
    let (mut page, mut server) = rig.connect();
    for error in STAND_IN_ERRORS {
        // A value and an element that look like the error, and errors that are not it.
        let others = format!("{}*1\r\n{error}-ERR unknown command\r\n-", bulk(error));
        let others = format!("{others}{}\r\n", "E".repeat(100));
        let replies = format!("{others}{error}+PONG\r\n");
        for cut in 0..replies.len() {
            page.send(commands(&["FLUSHALL"]));
            server.expect(&commands(&[STAND_IN]));
            // The bridge has read the first part once the page has the line in front of it.
            server.send(format!(":1\r\n{}", &replies[..cut]));
            page.expect(":1\r\n");
            server.send(&replies[cut..]);
            page.expect(&format!("{others}{}+PONG\r\n", noperm("FLUSHALL")));
        }
    }
}

#[test]
fn a_transaction_with_a_refusal_is_discarded_for_servers_that_would_run_it() {
    let rig = Rig::start(&["--allow", "MULTI", "--allow", "EXEC"]);
    let (mut page, mut server) = rig.connect();
    page.send(commands(&["MULTI", "FLUSHALL", "INCR n", "EXEC", "PING"]));
    let forwarded = ["MULTI", STAND_IN, "INCR n", STAND_IN, "DISCARD", "PING"];
    server.expect(&commands(&forwarded));
    let error = STAND_IN_ERRORS[1];
    server.send(format!("+OK\r\n{error}+QUEUED\r\n{error}+OK\r\n+PONG\r\n"));
    page.expect(&format!("+OK\r\n{}+QUEUED\r\n", noperm("FLUSHALL")));
    page.expect("-EXECABORT the bridge refused a command in this transaction\r\n+PONG\r\n");
}

#[test]
fn a_refusal_repeats_nothing_but_names() {
    let rig = Rig::start(&["--allow", "CLIENT"]);
    let (mut page, mut server) = rig.connect();
    let no_name = "-NOPERM the bridge does not allow this: it is not a command's name\r\n";
    let never = "-NOPERM the bridge never allows \"CLIENT REPLY\": it would silence refusals\r\n";
    for (request, reply) in [
        ("GET\r\n+OK", no_name),
        ("GET\0", no_name),
        ("$(reboot)", no_name),
        ("", no_name),
        ("config a\r\n+OK", &noperm("CONFIG")),
        ("migrate secret", &noperm("MIGRATE")),
        ("client reply off", never),
        ("client reply\0 off", &noperm("CLIENT")),
    ] {
        page.send(commands(&[request]));
        server.expect(&commands(&[STAND_IN]));
        server.send(STAND_IN_ERRORS[0]);
        page.expect(reply);
    }
}

#[test]
fn a_bad_request_closes_the_link_after_the_replies_before_it() {
    let rig = Rig::start(&[]);
    let set = "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n";
    let (malformed, too_large) = ((1008, "array of bulk strings"), (1009, "request_size"));
    // Each is a start that is valid and may be forwarded, then the fault.
    for (start, fault, (code, reason)) in [
        ("", "PING\r\n", malformed),
        ("", "\r\n", malformed),
        ("", "*0\r\n", malformed),
        ("", "*-1\r\n", malformed),
        ("", "*?\r\n", malformed),
        ("", "*\r\n", malformed),
        ("", "*01", malformed),
        ("", "*+1", malformed),
        ("", "*1\n", malformed),
        ("", "*1\r$", malformed),
        ("", "*1\r\n+PING\r\n", malformed),
        ("", "*1\r\n*1\r\n", malformed),
        ("", "*1\r\n$04", malformed),
        ("", "*1\r\n$4\r\nPINGxx", malformed),
        (set, "$-1\r\n", malformed),
        (set, ":1\r\n", malformed),
        (&format!("{set}$1\r\nv"), "\rx", malformed),
        ("", "*1048577", (1009, "over 1048576 arguments")),
        ("", "*1\r\n$18446744073709551620", too_large),
        (set, "$536870909", too_large),
    ] {
        let (mut page, mut server) = rig.connect();
        let ping = commands(&["PING"]);
        page.send(format!("{ping}{start}"));
        server.expect(&(ping + start));
        page.send(fault);
        assert_eq!(server.rest(), "", "{fault:?}");
        server.send("+PONG\r\n");
        drop(server);
        page.expect("+PONG\r\n");
        assert!(page.expect_close(code).contains(reason), "{fault:?}");
    }
}

#[test]
fn requests_at_the_limits_pass() {
    let rig = Rig::start(&[]);
    for start in [
        "*1048576\r\n$3\r\nDEL\r\n$1\r\nk\r\n",
        "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$536870908\r\nthe first bytes",
    ] {
        let (mut page, mut server) = rig.connect();
        page.send(start);
        server.expect(start);
    }
}
