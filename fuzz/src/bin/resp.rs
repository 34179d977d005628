//! The parser gives the same tokens and the same error however its input is cut.

#![no_main]

use resp_nostd::{ParseError, Parser, Token};

/// Each token with whether it ends a frame, then the error if there is one.
fn parse(stream: &[u8], step: usize) -> (Vec<(Token<'_>, bool)>, Option<ParseError>) {
    let (mut parser, mut tokens, mut start) = (Parser::new(), Vec::new(), 0);
    for end in (step..stream.len()).step_by(step).chain([stream.len()]) {
        let mut input = &stream[start..end];
        loop {
            match parser.parse(&mut input) {
                // A streamed string comes in whatever pieces have arrived.
                Ok(Some(Token::Piece(_))) => {}
                Ok(Some(token)) => tokens.push((token, parser.at_boundary())),
                Ok(None) => break,
                Err(error) => return (tokens, Some(error)),
            }
        }
        start = end - input.len();
    }
    (tokens, None)
}

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let whole = parse(stream, stream.len() + 1);
    for step in [1, 7] {
        assert_eq!(parse(stream, step), whole);
    }

    // In pieces, 32 bytes are always enough to go on.
    let (mut parser, mut rest) = (Parser::new(), stream);
    while let Some(mut window) = rest.get(..32) {
        let Ok(token) = parser.parse_piece(&mut window) else {
            return assert!(whole.1.is_some());
        };
        assert!(token.is_some() || window.len() < 32);
        rest = &rest[32 - window.len()..];
    }
});
