//! Looking commands up.

use resplet_router::{Flags, commands, find, special_flag};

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
    assert!(find(b"CLIENT", Some(b"HELP")).is_none());
}

#[test]
fn key_positions_stay_inside_the_request() {
    for (request, expected) in [
        ("SET k v NX", &[1][..]),
        ("OBJECT encoding k", &[2]),
        ("MSET a 1 b 2", &[1, 3]),
        ("BLPOP a b 0", &[1, 2]),
        ("PUBLISH c m", &[]),
        ("GET", &[]),
        ("BLPOP", &[]),
        ("EVAL s 0 a", &[]),
        ("EVAL s -1 a", &[]),
        ("EVAL s 18446744073709551615 a", &[3]),
        ("ZUNIONSTORE d", &[1]),
        ("XREAD COUNT 1", &[]),
        ("XREADGROUP GROUP streams c STREAMS a >", &[5]),
        ("SORT k STORE", &[1]),
        ("MIGRATE h", &[]),
    ] {
        let words: Vec<_> = request.split(' ').map(str::as_bytes).collect();
        let keys = find(words[0], words.get(1).copied()).unwrap().keys;
        let found: Vec<_> = keys.positions(words.len(), |at| words[at]).collect();
        assert_eq!(found, expected, "{request}");
    }
}

#[test]
fn special_flags_are_those_of_the_table() {
    let special =
        Flags::BLOCKING | Flags::BLOCK_OPTION | Flags::CONNECTION_STATE | Flags::MAP_REPLY;
    for command in commands() {
        let (name, subcommand) = command.words();
        let flag = special_flag(name.as_bytes(), subcommand.unwrap_or("k").as_bytes());
        assert_eq!(flag, command.flags & special, "{}", command.name);
    }
}

#[test]
fn a_changed_byte_never_finds_the_same_command() {
    for command in commands() {
        let (name, subcommand) = command.words();
        for (at, bit) in (0..name.len()).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
            let mut changed = name.as_bytes().to_vec();
            changed[at] ^= 1 << bit;
            let found = find(&changed, subcommand.map(str::as_bytes));
            let is_same = found.is_some_and(|found| found.name == command.name);
            assert_eq!(is_same, changed.eq_ignore_ascii_case(name.as_bytes()));
        }
    }
}

#[test]
fn arguments_may_be_made_on_demand() {
    let words = ["EVAL", "s", "2", "a", "b", "c"];
    let keys = find(b"EVAL", None).unwrap().keys;
    assert!(keys.positions(6, |at| words[at].to_owned()).eq([3, 4]));
}
