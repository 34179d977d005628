//! Finding where the server's replies start, which tells a reply from a stored value that looks
//! like one.

use std::iter;

use resp_nostd::{CRLF, ParseError, Parser, Token};

use crate::stencil::{Stencil, Streak};

#[derive(Default)]
pub struct Boundaries {
    parser: Parser,
    /// How many bytes have gone past the parser, and so are missing from its offsets.
    unparsed: u64,
}

impl Boundaries {
    pub fn is_between_replies(&self) -> bool {
        self.parser.at_boundary()
    }

    /// Moves `input` past one token, and on to the next error, or with `statuses` to the next error
    /// or status, that is a reply of its own. False if more input is needed first.
    #[inline(never)] // Inside its caller, the loop's state would live on the stack.
    pub fn seek(&mut self, input: &mut &[u8], statuses: bool) -> Result<bool, ParseError> {
        let (mut rest, mut streak) = (*input, Streak::default());
        let outcome = loop {
            let before = rest;
            match self.parser.parse_piece(&mut rest) {
                Ok(Some(Token::Bulk(value))) => {
                    let string = &before[..before.len() - rest.len()];
                    if streak.ends_with(string) && self.is_between_replies() {
                        rest = self.after_like_strings(string, value, rest);
                    }
                }
                Ok(Some(_)) => {}
                Ok(None) => break Ok(false),
                Err(ParseError { kind, offset }) => {
                    let offset = offset + self.unparsed;
                    break Err(ParseError { kind, offset });
                }
            }
            let is_sought = rest.starts_with(b"-") || statuses && rest.starts_with(b"+");
            if is_sought && self.is_between_replies() {
                break Ok(true);
            }
        };
        *input = rest;
        outcome
    }

    /// What follows the replies at the front of `input` that differ from `string` only in `value`.
    #[cold]
    fn after_like_strings<'a>(&mut self, string: &[u8], value: &[u8], input: &'a [u8]) -> &'a [u8] {
        let end = string.len() - CRLF.len();
        // One word covers the header, and one the ending.
        let stencil = Stencil::<2>::cut(string, iter::once(end - value.len()..end));
        let len = stencil.map_or(0, |it| it.fitting(input, usize::MAX) * string.len());
        self.unparsed += len as u64;
        &input[len..]
    }
}
