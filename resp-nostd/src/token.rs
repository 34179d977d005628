//! What the parser hands out.

/// One scalar, one aggregate header, or one part of a string.
///
/// An aggregate's elements are the tokens that follow its header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// `_`, or RESP2's `$-1` and `*-1`.
    Null,
    /// `#t` or `#f`.
    Boolean(bool),
    /// `:`, exact over the whole range.
    Integer(i64),
    /// `+`, a line such as `OK`.
    Simple(&'a [u8]),
    /// `$`, any bytes.
    Bulk(&'a [u8]),
    /// `-` or `!`, an error from the server. Its first word is the code.
    Error(&'a [u8]),
    /// `,`, as the server's text, so that no floating-point code is linked.
    Double(&'a [u8]),
    /// `(`, as the server's text.
    BigNumber(&'a [u8]),
    /// `=`, text meant to be shown as it is.
    Verbatim {
        /// Such as `txt` or `mkd`.
        format: [u8; 3],
        /// What follows the format and its colon.
        text: &'a [u8],
    },
    /// `*` with its number of elements, or `None` if it is streamed and runs to [`Token::End`].
    Array(Option<u32>),
    /// `~` with its number of elements, or `None` if it is streamed.
    Set(Option<u32>),
    /// `%` with its number of pairs, or `None` if it is streamed.
    Map(Option<u32>),
    /// `>` with its number of elements: a frame that answers no command.
    Push(u32),
    /// `|` with its number of pairs. They describe the value that follows them, and do not count
    /// as an element of the aggregate around them.
    Attribute(u32),
    /// `.`, which closes a streamed aggregate.
    End,
    /// Part of a string.
    Piece(Piece<'a>),
}

/// Part of a string that is streamed (`$?`) or has not all arrived.
///
/// Nothing comes between the pieces of one string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    /// The token that the whole string would have been.
    pub kind: StringKind,
    /// The next bytes of the string. May be empty.
    pub bytes: &'a [u8],
    /// Whether this piece begins the string.
    pub first: bool,
    /// Whether this piece ends the string.
    pub last: bool,
}

/// The kinds of [`Token`] that can come in pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StringKind {
    /// See [`Token::Simple`].
    Simple,
    /// See [`Token::Bulk`].
    Bulk,
    /// See [`Token::Error`].
    Error,
    /// See [`Token::Double`].
    Double,
    /// See [`Token::BigNumber`].
    BigNumber,
    /// See [`Token::Verbatim`]. The pieces hold the text, without the format.
    Verbatim,
}
