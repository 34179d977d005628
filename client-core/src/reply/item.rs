//! Reply tokens, normalised so that their reader cannot tell RESP2 from RESP3.

use resp_nostd::{Piece, StringKind, Token};

use super::DecodeError;

/// One step through a reply, depth first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item<'a> {
    /// A missing value.
    Null,
    /// A yes or a no.
    Boolean(bool),
    /// An integer.
    Integer(i64),
    /// A floating-point number, as text.
    Double(&'a [u8]),
    /// An integer of any size, as text.
    BigNumber(&'a [u8]),
    /// A string, or part of one.
    Bytes(Chunk<'a>),
    /// An error message, or part of one.
    Error(Chunk<'a>),
    /// This many values follow, or with `None` all values up to an [`Item::End`].
    List(Option<u32>),
    /// This many pairs of values follow, or with `None` all pairs up to an [`Item::End`].
    Map(Option<u32>),
    /// Closes a list or a map that gave no length.
    End,
}

/// Bytes of a string. One that fits the receive buffer comes whole, unless the server streams it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunk<'a> {
    /// The next bytes.
    pub bytes: &'a [u8],
    /// Whether the string ends here.
    pub last: bool,
}

impl<'a> Item<'a> {
    /// A whole string.
    pub const fn whole(bytes: &'a [u8]) -> Self {
        Self::Bytes(Chunk { bytes, last: true })
    }

    #[inline]
    pub(crate) fn new(token: Token<'a>) -> Self {
        match token {
            Token::Null => Self::Null,
            Token::Boolean(value) => Self::Boolean(value),
            Token::Integer(value) => Self::Integer(value),
            Token::Double(text) => Self::Double(text),
            Token::BigNumber(text) => Self::BigNumber(text),
            Token::Simple(bytes) | Token::Bulk(bytes) | Token::Verbatim { text: bytes, .. } => {
                Self::whole(bytes)
            }
            Token::Error(bytes) => Self::Error(Chunk { bytes, last: true }),
            Token::Piece(Piece {
                kind, bytes, last, ..
            }) => match kind {
                StringKind::Error => Self::Error(Chunk { bytes, last }),
                _ => Self::Bytes(Chunk { bytes, last }),
            },
            Token::Array(len) | Token::Set(len) => Self::List(len),
            Token::Push(len) => Self::List(Some(len)),
            Token::Map(len) => Self::Map(len),
            Token::Attribute(len) => Self::Map(Some(len)),
            Token::End => Self::End,
        }
    }

    /// The bytes of a string that is short enough to come whole.
    pub(crate) fn word(self) -> Result<&'a [u8], DecodeError> {
        match self {
            Self::Bytes(Chunk { bytes, last: true }) => Ok(bytes),
            _ => Err(DecodeError::OtherKind),
        }
    }

    /// See [`Shape::Flag`](super::Shape::Flag).
    #[inline]
    pub(crate) fn flag(self) -> Result<bool, DecodeError> {
        match self {
            Self::Null => Ok(false),
            Self::Boolean(value) => Ok(value),
            Self::Integer(value) => Ok(value != 0),
            Self::Bytes(Chunk {
                bytes: b"OK",
                last: true,
            }) => Ok(true),
            _ => Err(DecodeError::OtherKind),
        }
    }
}
