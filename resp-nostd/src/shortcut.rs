//! The commonest tokens, read without the grammar when they are whole and well formed.
//!
//! Whatever is in doubt here, every error included, is left to the grammar.

use crate::{Token, grammar};

/// So many digits cannot overflow an `i64`.
const INTEGER_DIGITS: usize = 18;
/// So many digits cannot pass [`MAX_LEN`](crate::MAX_LEN), even when they count pairs.
const LENGTH_DIGITS: usize = 9;

/// The length in a bulk string's header, and what follows the header.
#[inline(always)]
pub(crate) fn bulk_header(input: &[u8]) -> Option<(usize, &[u8])> {
    // No bulk string is shorter than this window, and it holds a header of up to three digits.
    let window @ [b'$', first, second, third, ..]: &[u8; 6] = input.first_chunk()? else {
        return None;
    };
    #[expect(
        clippy::indexing_slicing,
        reason = "`at` is a constant within the window"
    )]
    let ends_at = |at: usize| after_crlf(&window[at..]).is_some();
    let first = digit(*first)?;
    let (len, rest) = if ends_at(2) {
        (first, input.get(4..)?)
    } else if first != 0 && ends_at(3) {
        (first * 10 + digit(*second)?, input.get(5..)?)
    } else if first != 0 && ends_at(4) {
        (
            first * 100 + digit(*second)? * 10 + digit(*third)?,
            input.get(6..)?,
        )
    } else {
        number(input.get(1..)?, LENGTH_DIGITS)?
    };
    Some((len as usize, rest))
}

/// Another common token, how many elements it announces, and what follows it.
#[inline(always)]
pub(crate) fn other(input: &[u8]) -> Option<(Token<'_>, u32, &[u8])> {
    let (&type_byte, input) = input.split_first()?;
    match type_byte {
        b'+' => {
            let (bytes, rest) = string(input, grammar::line_len(input, 0))?;
            Some((Token::Simple(bytes), 0, rest))
        }
        b':' => {
            let (value, rest) = number(input, INTEGER_DIGITS)?;
            Some((Token::Integer(value as i64), 0, rest))
        }
        b'*' => {
            let (len, rest) = number(input, LENGTH_DIGITS)?;
            Some((Token::Array(Some(len as u32)), len as u32, rest))
        }
        b'%' => {
            let (pairs, rest) = number(input, LENGTH_DIGITS)?;
            Some((Token::Map(Some(pairs as u32)), 2 * pairs as u32, rest))
        }
        b'_' => Some((Token::Null, 0, after_crlf(input)?)),
        _ => None,
    }
}

/// A status, a count or a bulk string, and what follows it: the one shortcut that is worth its
/// flash on a small chip.
#[inline(always)]
pub(crate) fn scalar(input: &[u8]) -> Option<(Token<'_>, &[u8])> {
    let (&type_byte, line) = input.split_first()?;
    if type_byte == b'+' {
        let (bytes, rest) = string(line, grammar::line_len(line, 0))?;
        return Some((Token::Simple(bytes), rest));
    }
    let (value, rest) = short_number(line)?;
    match type_byte {
        b'$' => string(rest, value as usize).map(|(bytes, rest)| (Token::Bulk(bytes), rest)),
        b':' => Some((Token::Integer(value.into()), rest)),
        _ => None,
    }
}

/// [`number`] in 32 bits.
#[inline(always)]
fn short_number(mut input: &[u8]) -> Option<(u32, &[u8])> {
    let mut value = 0;
    loop {
        let [first, second, third, rest @ ..] = input else {
            return None;
        };
        value += Some(u32::from(*first).wrapping_sub(b'0'.into())).filter(|&digit| digit <= 9)?;
        if *second == b'\r' {
            return (*third == b'\n').then_some((value, rest));
        } else if !(1..100_000_000).contains(&value) {
            return None;
        }
        (value, input) = (value * 10, input.get(1..)?);
    }
}

/// `len` bytes, then CR LF.
#[inline(always)]
pub(crate) fn string(input: &[u8], len: usize) -> Option<(&[u8], &[u8])> {
    let (bytes, rest) = input.split_at_checked(len)?;
    Some((bytes, after_crlf(rest)?))
}

/// At most `max_digits` digits with no sign or leading zero, then CR LF.
#[inline(always)]
fn number(input: &[u8], max_digits: usize) -> Option<(u64, &[u8])> {
    let first = digit(*input.first()?)?;
    let (mut value, mut len) = (first, 1);
    // Checking the count afterwards keeps the loop tight, and keeps it from being unrolled.
    while let Some(next) = digit(*input.get(len)?) {
        (value, len) = (value.wrapping_mul(10).wrapping_add(next), len + 1);
    }
    let (_, rest) = string(input, len)?;
    (len <= max_digits && (first != 0 || len == 1)).then_some((value, rest))
}

#[inline(always)]
fn digit(byte: u8) -> Option<u64> {
    Some(u64::from(byte).wrapping_sub(u64::from(b'0'))).filter(|&digit| digit <= 9)
}

#[inline(always)]
fn after_crlf(input: &[u8]) -> Option<&[u8]> {
    let (ending, rest) = input.split_first_chunk()?;
    (ending == b"\r\n").then_some(rest)
}
