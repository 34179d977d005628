//! Our parser and `redis-protocol` read the same values from the same RESP2.

#![no_main]

use redis_protocol::resp2::{decode::decode, types::OwnedFrame};
use resp_nostd::{Parser, Token};

/// `None` unless the input starts with a frame that the peer can hold.
fn ours(parser: &mut Parser, input: &mut &[u8]) -> Option<OwnedFrame> {
    input.first().filter(|byte| b"+-:$*".contains(byte))?;
    Some(match parser.parse(input).ok()?? {
        Token::Null => OwnedFrame::Null,
        Token::Integer(value) => OwnedFrame::Integer(value),
        Token::Simple(bytes) => OwnedFrame::SimpleString(bytes.into()),
        Token::Bulk(bytes) => OwnedFrame::BulkString(bytes.into()),
        Token::Error(bytes) => OwnedFrame::Error(str::from_utf8(bytes).ok()?.into()),
        Token::Array(Some(len)) => OwnedFrame::Array(
            (0..len)
                .map(|_| ours(parser, input))
                .collect::<Option<_>>()?,
        ),
        _ => return None,
    })
}

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    // The peer accepts more than the protocol allows, so only what we accept is compared.
    let (mut parser, mut rest) = (Parser::new(), stream);
    if let Some(frame) = ours(&mut parser, &mut rest) {
        assert!(parser.at_boundary());
        assert_eq!(
            decode(stream).unwrap(),
            Some((frame, stream.len() - rest.len()))
        );
    }
});
