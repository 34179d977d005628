//! The `parse` rows: replies to values.
//!
//! Each entrant visits every value and returns one sum: of the strings' lengths, the integers, and
//! the aggregates' numbers of elements. The sum is checked, so no entrant can skip work.

mod hiredis;
mod trees;

use std::hint::black_box;

use bytes::Bytes;
use resp_nostd::{Parser, Token};

use crate::race::Race;

const READ_SIZE: usize = 64;

/// Some RESP, its number of top-level frames, and the sum of its values.
struct Replies {
    bytes: Bytes,
    frames: usize,
    sum: usize,
}

impl Replies {
    fn new(text: String, sum: usize) -> Self {
        // Static, so that resp-rs counts no references when it slices them.
        Self {
            bytes: Bytes::from_static(text.leak().as_bytes()),
            frames: 1,
            sum,
        }
    }

    /// `count` bulk strings of `len` bytes each.
    fn bulks(count: usize, len: usize) -> Self {
        let text = (0..count)
            .map(|index| format!("${len}\r\n{index:0len$}\r\n"))
            .collect();
        Self {
            frames: count,
            ..Self::new(text, count * len)
        }
    }

    /// An aggregate with `header`, of `count` short bulk strings.
    fn aggregate(header: &str, count: usize) -> Self {
        let strings = (0..count).map(|index| format!("element:{index}"));
        let sum = strings.clone().map(|string| 1 + string.len()).sum();
        let elements = strings.map(|string| format!("${}\r\n{string}\r\n", string.len()));
        Self::new(format!("{header}\r\n{}", elements.collect::<String>()), sum)
    }
}

pub fn run() {
    let array_1000 = Replies::aggregate("*1000", 1000);
    at_once("ok", &Replies::new("+OK\r\n".into(), 2));
    at_once("integer", &Replies::new(":1234567\r\n".into(), 1_234_567));
    at_once("bulk-256", &Replies::bulks(1, 256));
    at_once("array-10", &Replies::aggregate("*10", 10));
    at_once("array-1000", &array_1000);
    at_once("map-100", &Replies::aggregate("%100", 200));
    at_once("pipeline-100", &Replies::bulks(100, 256));
    in_reads("array-1000-pieces", &array_1000);
}

fn at_once(row: &'static str, Replies { bytes, frames, sum }: &Replies) {
    let input = || black_box(&bytes[..]);
    // Like a connection, an entrant that has state keeps it from one reply to the next.
    let mut parser = Parser::new();
    let mut hiredis = hiredis::Reader::new();
    let mut redis_rs = redis::Parser::new();

    let mut race = Race::new("parse", row);
    race.enter("resp-nostd", *sum, || {
        ours(black_box(&mut parser), &mut input())
    });
    race.enter("hiredis", *sum, || hiredis.feed(input()));
    race.enter("redis-rs", *sum, || {
        trees::redis_rs(&mut redis_rs, input(), *frames)
    });
    // RESP2 parsers are the faster ones, so only the map goes to those for RESP3.
    if bytes.starts_with(b"%") {
        race.enter("redis-protocol", *sum, || trees::redis_protocol_3(input()));
        race.enter("resp-rs", *sum, || {
            trees::resp_rs_3(black_box(bytes).clone())
        });
    } else {
        race.enter("redis-protocol", *sum, || trees::redis_protocol_2(input()));
        race.enter("resp-rs", *sum, || {
            trees::resp_rs_2(black_box(bytes).clone())
        });
        race.enter("redis-zero-protocol-parser", *sum, || {
            trees::redis_zero(input())
        });
    }
    race.run();
}

/// Only the peers that keep their place enter. The others would start again after every read.
fn in_reads(row: &'static str, Replies { bytes, frames, sum }: &Replies) {
    let input = || black_box(&bytes[..]);
    let mut parser = Parser::new();
    let mut hiredis = hiredis::Reader::new();
    let mut redis_rs = redis::Parser::new();

    let mut race = Race::new("parse", row);
    race.enter("resp-nostd", *sum, || {
        // The peers copy each read into a buffer of their own, so ours is charged for one too.
        let (mut buffer, mut kept, mut sum) = ([0; 2 * READ_SIZE], 0, 0);
        for read in input().chunks(READ_SIZE) {
            let filled = kept + read.len();
            buffer[kept..filled].copy_from_slice(read);
            let mut rest = &buffer[..filled];
            sum += ours(black_box(&mut parser), &mut rest);
            kept = rest.len();
            buffer.copy_within(filled - kept..filled, 0);
        }
        sum
    });
    race.enter("hiredis", *sum, || {
        input()
            .chunks(READ_SIZE)
            .map(|read| hiredis.feed(read))
            .sum()
    });
    race.enter("redis-rs", *sum, || {
        trees::redis_rs(&mut redis_rs, ShortReads(input()), *frames)
    });
    race.run();
}

#[inline(always)]
fn ours(parser: &mut Parser, input: &mut &[u8]) -> usize {
    let mut sum = 0;
    while !input.is_empty() {
        sum += match parser.parse(input).expect("valid RESP") {
            Some(Token::Simple(bytes) | Token::Bulk(bytes)) => used(bytes),
            Some(Token::Integer(value)) => value as usize,
            Some(Token::Array(Some(len))) => len as usize,
            Some(Token::Map(Some(pairs))) => 2 * pairs as usize,
            Some(_) => unreachable!("no row has this type"),
            None => break,
        };
    }
    sum
}

/// The length of a string, whose address the compiler must also work out.
#[inline(always)]
fn used(bytes: &[u8]) -> usize {
    black_box(bytes.as_ptr());
    bytes.len()
}

/// A reader that gives at most [`READ_SIZE`] bytes a call.
struct ShortReads<'a>(&'a [u8]);

impl std::io::Read for ShortReads<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let len = buffer.len().min(READ_SIZE);
        self.0.read(&mut buffer[..len])
    }
}
