//! The syntax of headers, in nom. Nothing here keeps state.

use nom::{Err, IResult, Needed, Parser as _, sequence::terminated};

use crate::{ParseErrorKind as Kind, StringKind, Token};

/// The most bytes in a counted string or chunk, and the most values that the open aggregates may
/// owe at once. A pair is two values.
pub const MAX_LEN: u32 = i32::MAX as u32;

type Parsed<'a, T> = IResult<&'a [u8], T, Fault>;

pub(crate) struct Fault(pub Kind);

impl nom::error::ParseError<&[u8]> for Fault {
    fn from_error_kind(_: &[u8], _: nom::error::ErrorKind) -> Self {
        Self(Kind::ExpectedCrlf)
    }

    fn append(_: &[u8], _: nom::error::ErrorKind, other: Self) -> Self {
        other
    }
}

pub(crate) enum Head {
    Token(Token<'static>),
    Line(StringKind),
    Counted(StringKind, u32, [u8; 3]),
    Chunked,
}

fn fail<T>(kind: Kind) -> Result<T, Err<Fault>> {
    Err(Err::Error(Fault(kind)))
}

fn byte(input: &[u8]) -> Parsed<'_, u8> {
    match input {
        [byte, rest @ ..] => Ok((rest, *byte)),
        [] => Err(Err::Incomplete(Needed::Unknown)),
    }
}

pub(crate) fn crlf(input: &[u8]) -> Parsed<'_, ()> {
    match input {
        [b'\r', b'\n', rest @ ..] => Ok((rest, ())),
        [] | [b'\r'] => Err(Err::Incomplete(Needed::Unknown)),
        _ => fail(Kind::ExpectedCrlf),
    }
}

fn digits(input: &[u8]) -> Parsed<'_, u64> {
    let (mut rest, first) = byte(input)?;
    if !first.is_ascii_digit() {
        return fail(Kind::InvalidNumber);
    }
    let mut value = u64::from(first - b'0');
    while let (after, digit @ b'0'..=b'9') = byte(rest)? {
        if value == 0 {
            return fail(Kind::InvalidNumber);
        }
        if value >> 60 != 0 {
            return fail(Kind::Overflow);
        }
        value = value * 10 + u64::from(digit - b'0');
        rest = after;
    }
    Ok((rest, value))
}

fn integer(input: &[u8]) -> Parsed<'_, i64> {
    let (after, sign) = byte(input)?;
    let input = if matches!(sign, b'-' | b'+') {
        after
    } else {
        input
    };
    let (rest, magnitude) = terminated(digits, crlf).parse(input)?;
    let value = match sign {
        b'-' => 0i64.checked_sub_unsigned(magnitude),
        _ => i64::try_from(magnitude).ok(),
    };
    value.map_or(fail(Kind::Overflow), |value| Ok((rest, value)))
}

fn length(input: &[u8]) -> Parsed<'_, u32> {
    let (rest, len) = terminated(digits, crlf).parse(input)?;
    if len > u64::from(MAX_LEN) {
        return fail(Kind::TooLong);
    }
    Ok((rest, len as u32))
}

pub(crate) fn chunk(input: &[u8]) -> Parsed<'_, u32> {
    match byte(input)? {
        (rest, b';') => length(rest),
        _ => fail(Kind::ExpectedChunk),
    }
}

pub(crate) fn head(input: &[u8]) -> Parsed<'_, Head> {
    let (rest, tag) = byte(input)?;
    let bare = |rest, token| crlf(rest).map(|(rest, ())| (rest, Head::Token(token)));
    match tag {
        b'+' => return Ok((rest, Head::Line(StringKind::Simple))),
        b'-' => return Ok((rest, Head::Line(StringKind::Error))),
        b',' => return Ok((rest, Head::Line(StringKind::Double))),
        b'(' => return Ok((rest, Head::Line(StringKind::BigNumber))),
        b':' => return integer(rest).map(|(rest, n)| (rest, Head::Token(Token::Integer(n)))),
        b'_' => return bare(rest, Token::Null),
        b'.' => return bare(rest, Token::End),
        b'#' => {
            return match byte(rest)? {
                (rest, flag @ (b't' | b'f')) => bare(rest, Token::Boolean(flag == b't')),
                _ => fail(Kind::InvalidBoolean),
            };
        }
        b'$' | b'!' | b'=' | b'*' | b'~' | b'%' | b'>' | b'|' => {}
        _ => return fail(Kind::UnknownType),
    }
    match (tag, byte(rest)?) {
        (b'$', (rest, b'?')) => return crlf(rest).map(|(rest, ())| (rest, Head::Chunked)),
        (b'*', (rest, b'?')) => return bare(rest, Token::Array(None)),
        (b'~', (rest, b'?')) => return bare(rest, Token::Set(None)),
        (b'%', (rest, b'?')) => return bare(rest, Token::Map(None)),
        (b'$' | b'*', (rest, b'-')) => {
            return match byte(rest)? {
                (rest, b'1') => bare(rest, Token::Null),
                _ => fail(Kind::InvalidNumber),
            };
        }
        _ => {}
    }
    let (rest, len) = length(rest)?;
    let head = match tag {
        b'$' => Head::Counted(StringKind::Bulk, len, [0; 3]),
        b'!' => Head::Counted(StringKind::Error, len, [0; 3]),
        b'*' => Head::Token(Token::Array(Some(len))),
        b'~' => Head::Token(Token::Set(Some(len))),
        b'%' => Head::Token(Token::Map(Some(len))),
        b'>' => Head::Token(Token::Push(len)),
        b'|' => Head::Token(Token::Attribute(len)),
        _ if len < 4 => return fail(Kind::InvalidVerbatim),
        _ => {
            return match (byte, byte, byte, byte).parse(rest)? {
                (rest, (a, b, c, b':')) => Ok((
                    rest,
                    Head::Counted(StringKind::Verbatim, len - 4, [a, b, c]),
                )),
                _ => fail(Kind::InvalidVerbatim),
            };
        }
    };
    Ok((rest, head))
}
