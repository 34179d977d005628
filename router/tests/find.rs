//! Looking commands up.

use resplet_router::{commands, find};

#[test]
fn every_command_is_found_in_any_case() {
    for command in commands() {
        let lower_case = command.name.to_lowercase();
        let mut words = lower_case.split(' ').map(str::as_bytes);
        let found = find(words.next().unwrap(), words.next()).unwrap();
        assert_eq!(found.name, command.name);
    }
}

#[test]
fn near_misses_are_not_found() {
    for name in [
        "",
        "GE",
        "GETX",
        "GET ",
        "GET\0",
        "CLIENT",
        "CLIENT SETNAME",
    ] {
        assert!(find(name.as_bytes(), None).is_none(), "{name:?}");
    }
    assert!(find(b"CLIENT", Some(b"KILL")).is_none());
}

#[test]
fn key_positions_stay_inside_the_request() {
    let keys =
        |name: &[u8], sub: &[u8], count| find(name, Some(sub)).unwrap().keys.positions(count);
    assert_eq!(keys(b"SET", b"k", 5), 1..2);
    assert_eq!(keys(b"OBJECT", b"encoding", 3), 2..3);
    assert!(keys(b"GET", b"", 1).is_empty());
    assert!(keys(b"PUBLISH", b"c", 3).is_empty());
}
