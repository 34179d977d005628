//! Reading a cluster's redirects.

use resplet_router::{Destination, MalformedRedirect, Redirect};

#[test]
fn a_destination_is_any_kind_of_host() {
    for (address, host) in [
        ("127.0.0.1:7002", "127.0.0.1"),
        ("::1:7002", "::1"),
        ("[::1]:7002", "::1"),
        ("node-2.example:7002", "node-2.example"),
        (":7002", ""),
    ] {
        let (slot, port) = (12, 7002);
        let to = Destination { slot, host, port };
        for (code, expected) in [("MOVED", Redirect::Moved(to)), ("ASK", Redirect::Ask(to))] {
            let error = format!("{code} 12 {address}");
            assert_eq!(Redirect::parse(error.as_bytes()), Some(Ok(expected)));
        }
    }
}

#[test]
fn only_the_whole_first_word_counts() {
    for (error, expected) in [
        ("TRYAGAIN Multiple keys request", Some(Redirect::TryAgain)),
        ("CLUSTERDOWN", Some(Redirect::ClusterDown)),
        ("", None),
        ("ERR MOVED 1 a:1", None),
        ("MOVEDX 1 a:1", None),
        ("ASKING 1 a:1", None),
    ] {
        assert_eq!(Redirect::parse(error.as_bytes()), expected.map(Ok));
    }
}

#[test]
fn an_unknown_node_is_not_a_host() {
    let expected = Some(Err(MalformedRedirect::UnknownNode));
    assert_eq!(Redirect::parse(b"MOVED 12 ?:7002"), expected);
}

#[test]
fn malformed_redirects_are_refused() {
    for error in [
        &b"MOVED"[..],
        b"MOVED 12",
        b"MOVED  a:1",
        b"MOVED 16384 a:1",
        b"MOVED 65548 a:1",
        b"MOVED +1 a:1",
        b"ASK 1 a",
        b"ASK 1 a:",
        b"ASK 1 a:0",
        b"ASK 1 a:65536",
        b"ASK 1 a:1 more",
        b"ASK 1 a b:1",
        b"ASK 1 [::1:1",
        b"ASK 1 [::1]",
        b"ASK 1 a\r\n:1",
        b"ASK 1 \xff:1",
    ] {
        let expected = Some(Err(MalformedRedirect::Syntax));
        assert_eq!(Redirect::parse(error), expected, "{}", error.escape_ascii());
    }
}
