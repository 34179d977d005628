//! Drives a parser as a caller would, and records what it says.
#![allow(dead_code, reason = "each test file uses a part")]

pub mod streams;

use resp_nostd::{ParseError, Parser, Piece, StringKind, Token};

/// The most bytes that `parse_piece` may leave waiting.
const MAX_WAITING: usize = 31;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Whole,
    Pieces,
    /// Changes between the two at every call.
    Mixed,
}

pub const METHODS: [Method; 3] = [Method::Whole, Method::Pieces, Method::Mixed];

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A string, with its pieces joined.
    String(StringKind, Vec<u8>),
    Other(Token<'static>),
}

/// A value, and where the parser stood after it.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub value: Value,
    pub end: usize,
    pub at_boundary: bool,
    pub in_attribute: bool,
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub events: Vec<Event>,
    pub error: Option<ParseError>,
}

/// All the tokens of a valid stream that is offered at once.
pub fn tokens(mut stream: &[u8]) -> Vec<Token<'_>> {
    let mut parser = Parser::new();
    let tokens = std::iter::from_fn(|| parser.parse(&mut stream).unwrap()).collect();
    assert!(stream.is_empty() && parser.at_boundary());
    tokens
}

/// Parses `stream` as it arrives, in reads of the sizes that `read` gives.
pub fn feed(stream: &[u8], method: Method, mut read: impl FnMut() -> usize) -> Outcome {
    let mut parser = Parser::new();
    let (mut events, mut open) = (Vec::new(), None);
    let (mut taken, mut arrived, mut pieces) = (0, 0, method == Method::Pieces);
    let error = loop {
        let mut input = &stream[taken..arrived];
        pieces ^= method == Method::Mixed;
        let result = if pieces {
            parser.parse_piece(&mut input)
        } else {
            parser.parse(&mut input)
        };
        let end = arrived - input.len();
        assert_eq!(
            end > taken,
            matches!(result, Ok(Some(_))),
            "only a token takes bytes"
        );
        taken = end;
        match result {
            Ok(Some(token)) => {
                let (at_boundary, in_attribute) = (parser.at_boundary(), parser.in_attribute());
                match join(&mut open, token) {
                    Some(value) => events.push(Event {
                        value,
                        end,
                        at_boundary,
                        in_attribute,
                    }),
                    None => assert!(!at_boundary, "a boundary inside a string"),
                }
            }
            Ok(None) => {
                assert!(!pieces || input.len() <= MAX_WAITING, "no progress");
                if arrived == stream.len() {
                    break None;
                }
                arrived = arrived.saturating_add(read()).min(stream.len());
            }
            Err(error) => {
                assert_eq!(parser.parse(&mut input), Err(error), "an error stays");
                break Some(error);
            }
        }
    };
    Outcome { events, error }
}

/// The value that `token` completes. `open` holds the pieces so far.
fn join(open: &mut Option<(StringKind, Vec<u8>)>, token: Token<'_>) -> Option<Value> {
    let continues = matches!(token, Token::Piece(Piece { first: false, .. }));
    assert_eq!(open.is_some(), continues);
    let string = |kind, bytes: &[u8]| Value::String(kind, bytes.to_vec());
    Some(match token {
        Token::Piece(piece) => {
            let (kind, mut bytes) = open.take().unwrap_or((piece.kind, Vec::new()));
            assert_eq!(kind, piece.kind);
            bytes.extend(piece.bytes);
            if !piece.last {
                *open = Some((kind, bytes));
                return None;
            }
            Value::String(kind, bytes)
        }
        Token::Simple(bytes) => string(StringKind::Simple, bytes),
        Token::Bulk(bytes) => string(StringKind::Bulk, bytes),
        Token::Error(bytes) => string(StringKind::Error, bytes),
        Token::Double(bytes) => string(StringKind::Double, bytes),
        Token::BigNumber(bytes) => string(StringKind::BigNumber, bytes),
        Token::Verbatim { text, .. } => string(StringKind::Verbatim, text),
        Token::Null => Value::Other(Token::Null),
        Token::Boolean(value) => Value::Other(Token::Boolean(value)),
        Token::Integer(value) => Value::Other(Token::Integer(value)),
        Token::Array(len) => Value::Other(Token::Array(len)),
        Token::Set(len) => Value::Other(Token::Set(len)),
        Token::Map(len) => Value::Other(Token::Map(len)),
        Token::Push(len) => Value::Other(Token::Push(len)),
        Token::Attribute(len) => Value::Other(Token::Attribute(len)),
        Token::End => Value::Other(Token::End),
    })
}

/// RESP from text in which a space stands for CR LF, and one more ends it.
pub fn resp(text: &str) -> Vec<u8> {
    format!("{text} ").replace(' ', "\r\n").into_bytes()
}

/// The numbers around each change in the count of digits or of bits.
pub fn edges() -> impl Iterator<Item = u64> {
    let powers = (0..20)
        .map(|digits| 10_u64.pow(digits))
        .chain((0..64).map(|bit| 1 << bit));
    powers
        .flat_map(|power| [power - 1, power, power + 1])
        .chain([u64::MAX])
}
