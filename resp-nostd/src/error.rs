//! Why parsing or encoding failed.

use core::fmt;

/// Malformed input. RESP has no way to find the next frame after it, so close the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// What is wrong.
    pub kind: ParseErrorKind,
    /// Where the faulty header, or the faulty ending of a string, begins. It counts from the
    /// first byte that the parser was given, however the stream was split.
    pub offset: u64,
}

/// What is wrong with the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParseErrorKind {
    /// A value begins with a byte that names no type.
    UnknownType,
    /// CR LF is missing, or a line holds one of the two alone.
    ExpectedCrlf,
    /// An integer or a length has no digits, a leading zero, or a sign that it may not have.
    InvalidNumber,
    /// An integer or a length does not fit an `i64`.
    Overflow,
    /// A boolean is neither `t` nor `f`.
    InvalidBoolean,
    /// A verbatim string does not begin with three bytes and a colon.
    InvalidVerbatim,
    /// A streamed string holds something other than a chunk.
    ExpectedChunk,
    /// A length, or the number of values that open aggregates still owe, is over
    /// [`MAX_LEN`](crate::MAX_LEN).
    TooLong,
    /// More than [`MAX_STREAMED_DEPTH`](crate::MAX_STREAMED_DEPTH) streamed aggregates are open.
    TooDeep,
    /// A push begins inside another frame.
    NestedPush,
    /// An end marker stands where no streamed aggregate can end.
    UnexpectedEnd,
}

impl fmt::Display for ParseErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::UnknownType => "unknown type byte",
            Self::ExpectedCrlf => "expected CR LF",
            Self::InvalidNumber => "malformed number",
            Self::Overflow => "number does not fit 64 bits",
            Self::InvalidBoolean => "boolean is neither t nor f",
            Self::InvalidVerbatim => "verbatim string has no format",
            Self::ExpectedChunk => "expected a chunk of a streamed string",
            Self::TooLong => "length is over the limit",
            Self::TooDeep => "streamed aggregates nest too deeply",
            Self::NestedPush => "push inside another frame",
            Self::UnexpectedEnd => "end marker where no streamed aggregate can end",
        })
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "invalid RESP at byte {}: {}", self.offset, self.kind)
    }
}

impl core::error::Error for ParseError {}

/// A command does not fit the buffer given to [`encode`](crate::encode()), which is unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferTooSmall {
    /// The size of the command in bytes.
    pub needed: usize,
}

impl fmt::Display for BufferTooSmall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the command needs a buffer of {} bytes", self.needed)
    }
}

impl core::error::Error for BufferTooSmall {}
