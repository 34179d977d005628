//! The Rust peers. Each builds a tree, with one allocation an aggregate, which is walked and
//! dropped. redis-rs also copies each string; the others borrow it.
//!
//! For the peers that come near the front, the walk is inlined as ours is.

use std::io::Read;

use bytes::Bytes;
use redis_protocol::{resp2, resp3};

use super::used;

#[inline(always)]
pub fn redis_protocol_2(mut input: &[u8]) -> usize {
    use resp2::types::RangeFrame;
    #[inline(always)]
    fn sum(frame: &RangeFrame) -> usize {
        match frame {
            RangeFrame::SimpleString((start, end)) | RangeFrame::BulkString((start, end)) => {
                end - start
            }
            RangeFrame::Integer(value) => *value as usize,
            RangeFrame::Array(elements) => sum_all(elements),
            _ => unreachable!("no row has this type"),
        }
    }
    fn sum_all(elements: &[RangeFrame]) -> usize {
        elements.iter().map(|element| 1 + sum(element)).sum()
    }
    let mut total = 0;
    while !input.is_empty() {
        let (frame, len) = resp2::decode::decode_range(input)
            .expect("valid")
            .expect("whole");
        total += sum(&frame);
        input = &input[len..];
    }
    total
}

pub fn redis_protocol_3(input: &[u8]) -> usize {
    use resp3::types::RangeFrame;
    fn sum(frame: &RangeFrame) -> usize {
        match frame {
            RangeFrame::BlobString {
                data: (start, end), ..
            } => end - start,
            RangeFrame::Map { data, .. } => data
                .iter()
                .map(|(key, value)| 2 + sum(key) + sum(value))
                .sum(),
            _ => unreachable!("no row has this type"),
        }
    }
    sum(&resp3::decode::complete::decode_range(input)
        .expect("valid")
        .expect("whole")
        .0)
}

#[inline(always)]
pub fn resp_rs_2(mut input: Bytes) -> usize {
    use resp_rs::resp2::{Frame, parse_frame};
    #[inline(always)]
    fn sum(frame: &Frame) -> usize {
        match frame {
            Frame::SimpleString(bytes) | Frame::BulkString(Some(bytes)) => used(bytes),
            Frame::Integer(value) => *value as usize,
            Frame::Array(Some(elements)) => sum_all(elements),
            _ => unreachable!("no row has this type"),
        }
    }
    fn sum_all(elements: &[Frame]) -> usize {
        elements.iter().map(|element| 1 + sum(element)).sum()
    }
    let mut total = 0;
    while !input.is_empty() {
        let frame;
        (frame, input) = parse_frame(input).expect("valid");
        total += sum(&frame);
    }
    total
}

pub fn resp_rs_3(input: Bytes) -> usize {
    use resp_rs::resp3::{Frame, parse_frame};
    fn sum(frame: &Frame) -> usize {
        match frame {
            Frame::BulkString(Some(bytes)) => used(bytes),
            Frame::Map(pairs) => pairs
                .iter()
                .map(|(key, value)| 2 + sum(key) + sum(value))
                .sum(),
            _ => unreachable!("no row has this type"),
        }
    }
    sum(&parse_frame(input).expect("valid").0)
}

#[inline(always)]
pub fn redis_zero(mut input: &[u8]) -> usize {
    use redis_zero_protocol_parser::{Value, parse};
    #[inline(always)]
    fn sum(value: &Value<'_>) -> usize {
        match value {
            Value::String(text) => used(text.as_bytes()),
            Value::Blob(bytes) => used(bytes),
            Value::Integer(value) => *value as usize,
            Value::Array(elements) => sum_all(elements),
            _ => unreachable!("no row has this type"),
        }
    }
    fn sum_all(elements: &[Value<'_>]) -> usize {
        elements.iter().map(|element| 1 + sum(element)).sum()
    }
    let mut total = 0;
    while !input.is_empty() {
        let value;
        (input, value) = parse(input).expect("valid");
        total += sum(&value);
    }
    total
}

pub fn redis_rs(parser: &mut redis::Parser, mut input: impl Read, frames: usize) -> usize {
    use redis::Value;
    fn sum(value: &Value) -> usize {
        match value {
            Value::Okay => "OK".len(),
            Value::BulkString(bytes) => used(bytes),
            Value::Int(value) => *value as usize,
            Value::Array(elements) => elements.iter().map(|element| 1 + sum(element)).sum(),
            Value::Map(pairs) => pairs
                .iter()
                .map(|(key, value)| 2 + sum(key) + sum(value))
                .sum(),
            _ => unreachable!("no row has this type"),
        }
    }
    (0..frames)
        .map(|_| sum(&parser.parse_value(&mut input).expect("valid")))
        .sum()
}
