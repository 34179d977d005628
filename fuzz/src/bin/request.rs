//! The bridge finds the same commands in a page's bytes as a RESP parser, however they are cut. If
//! it did not, a command could pass it unjudged.

#![no_main]

#[expect(dead_code, reason = "the policy's part is not used")]
#[path = "../../../bridge/src/request.rs"]
mod request;

use request::{Head, Stop};
use resp_nostd::{Parser, Token};

const MAX_BYTES: usize = 1 << 20;

/// The arguments of the first command, and its length.
fn parse(stream: &[u8]) -> Option<(Vec<&[u8]>, usize)> {
    let (mut parser, mut rest) = (Parser::new(), stream);
    let Token::Array(Some(len @ 1..)) = parser.parse(&mut rest).ok()?? else {
        return None;
    };
    let argument = |_| match parser.parse(&mut rest) {
        Ok(Some(Token::Bulk(bytes))) => Some(bytes),
        _ => None,
    };
    let arguments = (0..len).map(argument).collect::<Option<_>>()?;
    Some((arguments, stream.len() - rest.len()))
}

/// The length of the first command, if it is judged once `judged_at` of its bytes have come.
fn scan(stream: &[u8], judged_at: usize, expected: &[&[u8]]) -> Option<usize> {
    let mut head = Head::default();
    for end in 0..=stream.len() {
        match head.scan(&stream[..end], MAX_BYTES) {
            Err(Stop::Bad(_)) => return None,
            Err(Stop::NeedMore) if end < judged_at || head.request(stream).arrived() == 0 => {
                continue;
            }
            _ => {}
        }
        let request = head.request(stream);
        for (position, argument) in expected.iter().enumerate().take(request.arrived()) {
            assert_eq!(request.argument(position), *argument);
        }
        let mut rest = stream;
        if let Some(mut tail) = head.finish(&mut rest) {
            tail.skip(&mut rest).ok()?;
        }
        return Some(stream.len() - rest.len());
    }
    None
}

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let (arguments, len) = parse(stream).unzip();
    for judged_at in [0, stream.len() / 2, usize::MAX] {
        assert_eq!(
            scan(stream, judged_at, arguments.as_deref().unwrap_or_default()),
            len
        );
    }
});
