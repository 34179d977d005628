//! The resumable pull parser.

use crate::grammar::{self, Fault, Head};
use crate::nesting::Nesting;
use crate::{ParseError, ParseErrorKind, Piece, StringKind, Token};

/// Turns a stream of bytes into [`Token`]s, one a call, borrowed from the input.
#[derive(Clone, Debug)]
pub struct Parser {
    offset: u64,
    nesting: Nesting,
    count: usize,
    state: State,
    kind: StringKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Head,
    Line,
    Counted,
    Chunk,
    ChunkHead,
}

impl Default for Parser {
    fn default() -> Self {
        Self::new()
    }
}

impl Parser {
    /// A parser at the start of a stream.
    pub const fn new() -> Self {
        Self {
            offset: 0,
            nesting: Nesting::new(),
            count: 0,
            state: State::Head,
            kind: StringKind::Bulk,
        }
    }

    /// Takes one whole token from the front of `input`. `Ok(None)` asks for more bytes: offer what
    /// is left in `input` again, with more behind it.
    pub fn parse<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<Token<'a>>, ParseError> {
        self.step(input, false)
    }

    /// Like [`parse`](Self::parse), but a string that is not all there comes as [`Token::Piece`]s.
    pub fn parse_piece<'a>(
        &mut self,
        input: &mut &'a [u8],
    ) -> Result<Option<Token<'a>>, ParseError> {
        self.step(input, true)
    }

    /// Whether the parser stands between two top-level frames.
    pub fn at_boundary(&self) -> bool {
        self.state == State::Head && self.nesting.at_boundary()
    }

    /// Whether the token last returned was an attribute's header or part of its contents.
    pub fn in_attribute(&self) -> bool {
        self.nesting.in_attribute()
    }

    fn step<'a>(
        &mut self,
        input: &mut &'a [u8],
        pieces: bool,
    ) -> Result<Option<Token<'a>>, ParseError> {
        let mut rest = *input;
        let result = self.token(&mut rest, pieces);
        let offset = self.offset + (input.len() - rest.len()) as u64;
        match result {
            Ok(token) => {
                self.offset = offset;
                *input = rest;
                Ok(Some(token))
            }
            Err(nom::Err::Incomplete(_)) => Ok(None),
            Err(nom::Err::Error(Fault(kind)) | nom::Err::Failure(Fault(kind))) => {
                Err(ParseError { kind, offset })
            }
        }
    }

    fn token<'a>(
        &mut self,
        input: &mut &'a [u8],
        pieces: bool,
    ) -> Result<Token<'a>, nom::Err<Fault>> {
        let fault = |kind: ParseErrorKind| nom::Err::Error(Fault(kind));
        let more = Err(nom::Err::Incomplete(nom::Needed::Unknown));
        let first = self.state == State::Head;
        let (mut state, mut count, mut format) = (self.state, self.count, [0; 3]);
        if first {
            let (rest, head) = grammar::head(input)?;
            match head {
                Head::Token(token) => {
                    self.nesting.count(&token).map_err(fault)?;
                    *input = rest;
                    return Ok(token);
                }
                Head::Line(kind) => (self.kind, state) = (kind, State::Line),
                Head::Counted(kind, len, f) => {
                    (self.kind, state, count, format) = (kind, State::Counted, len as usize, f);
                }
                Head::Chunked => (self.kind, state) = (StringKind::Bulk, State::ChunkHead),
            }
            *input = rest;
        } else if state == State::ChunkHead {
            let (rest, len) = grammar::chunk(input)?;
            *input = rest;
            count = len as usize;
            state = if len == 0 { State::Head } else { State::Chunk };
        }
        let mut bytes: &[u8] = &[];
        if !matches!(state, State::Head | State::ChunkHead) {
            if state == State::Line {
                while input
                    .get(count)
                    .is_some_and(|byte| !matches!(byte, b'\r' | b'\n'))
                {
                    count += 1;
                }
            }
            (bytes, *input) = input.split_at_checked(count).unwrap_or((input, &[]));
            match grammar::crlf(input) {
                Ok((rest, ())) => {
                    *input = rest;
                    state = if state == State::Chunk {
                        State::ChunkHead
                    } else {
                        State::Head
                    };
                }
                Err(nom::Err::Incomplete(_)) if bytes.is_empty() || (first && !pieces) => {
                    if state == State::Line {
                        self.count = count;
                    }
                    return more;
                }
                Err(nom::Err::Incomplete(_)) => {}
                Err(error) => return Err(error),
            }
            count -= bytes.len();
        }
        if first {
            self.nesting.count(&Token::Null).map_err(fault)?;
        }
        (self.state, self.count) = (state, count);
        let (kind, last) = (self.kind, state == State::Head);
        Ok(match kind {
            _ if !(first && last) => Token::Piece(Piece {
                kind,
                bytes,
                first,
                last,
            }),
            StringKind::Simple => Token::Simple(bytes),
            StringKind::Bulk => Token::Bulk(bytes),
            StringKind::Error => Token::Error(bytes),
            StringKind::Double => Token::Double(bytes),
            StringKind::BigNumber => Token::BigNumber(bytes),
            StringKind::Verbatim => Token::Verbatim {
                format,
                text: bytes,
            },
        })
    }
}
