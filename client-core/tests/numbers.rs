//! Numbers that come as strings.

use core::{fmt::Debug, str::FromStr};

use resplet_core::reply::{Chunk, DecodeError, FromReply, Item, StreamId};

/// Each bound of each type and its neighbours, and runs of digits of every length.
fn magnitudes() -> impl Iterator<Item = String> {
    let bounds = [7, 8, 15, 16, 31, 32, 63, 64].map(|bits| 1_u128 << bits);
    let edges = bounds.into_iter().flat_map(|it| [it - 1, it, it + 1]);
    let runs = (0..40).flat_map(|len| ["9".repeat(len), format!("1{}", "0".repeat(len))]);
    let others = ["0", "1 ", "1.0", "1e3", "12345678x", "123456789:", "٣"];
    let numbers = edges.map(|edge| edge.to_string()).chain(runs);
    numbers.chain(others.map(String::from))
}

fn agrees_with_str_parse<T: FromReply + FromStr + PartialEq + Debug>() {
    for prefix in ["", "+", "-", "+-", "--", " ", "0", "-00000000000000000000"] {
        for text in magnitudes().map(|magnitude| format!("{prefix}{magnitude}")) {
            let read = T::feed(&mut T::State::default(), Item::whole(text.as_bytes()));
            let expected = text.parse().map(Some).or(Err(DecodeError::NotThatNumber));
            assert_eq!(read, expected, "{text:?}");
        }
    }
}

#[test]
fn integers_are_read_as_rust_reads_them() {
    agrees_with_str_parse::<i8>();
    agrees_with_str_parse::<u16>();
    agrees_with_str_parse::<i32>();
    agrees_with_str_parse::<u32>();
    agrees_with_str_parse::<i64>();
    agrees_with_str_parse::<u64>();
}

#[test]
fn a_stream_id_is_the_same_wherever_it_is_cut() {
    for (text, expected) in [
        ("1790000000123-45", Some((1_790_000_000_123, 45))),
        ("0-18446744073709551615", Some((0, u64::MAX))),
        ("18446744073709551616-0", None),
        ("1", None),
        ("1-", None),
        ("-1", None),
        ("1--1", None),
        ("1-1-1", None),
        ("1-x", None),
    ] {
        let expected = expected.map(|(millis, sequence)| Some(StreamId::new(millis, sequence)));
        for cut in 0..=text.len() {
            let (mut state, (start, rest)) = (Default::default(), text.as_bytes().split_at(cut));
            let mut feed =
                |bytes, last| StreamId::feed(&mut state, Item::Bytes(Chunk { bytes, last }));
            let read = feed(start, false).and_then(|_| feed(rest, true));
            assert_eq!(read.ok(), expected, "{text} at {cut}");
        }
    }
}
