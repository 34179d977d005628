//! The commonest tokens, read without the grammar when they are whole and well formed.
//!
//! This only ever accepts. Whatever it is unsure of, every error included, is left to the grammar.

use crate::nesting::Nesting;
use crate::{Token, grammar};

/// So many digits cannot overflow an `i64`.
const INTEGER_DIGITS: usize = 18;
/// So many digits cannot pass [`MAX_LEN`](crate::MAX_LEN), even when they count pairs.
const LENGTH_DIGITS: usize = 9;

/// Returns a token and what follows it, and counts it in `nesting`, which must be plain.
#[inline(always)]
pub(crate) fn token<'a>(input: &'a [u8], nesting: &mut Nesting) -> Option<(Token<'a>, &'a [u8])> {
    let (&first, input) = input.split_first()?;
    let (token, rest) = if first == b'$' {
        let (len, rest) = number(input, LENGTH_DIGITS)?;
        let (bytes, rest) = string(rest, len as usize)?;
        (Token::Bulk(bytes), rest)
    } else {
        match (first, input) {
            (b'+', _) => {
                let (bytes, rest) = string(input, grammar::line_len(input, 0))?;
                (Token::Simple(bytes), rest)
            }
            (b':', _) => {
                let (value, rest) = number(input, INTEGER_DIGITS)?;
                (Token::Integer(value as i64), rest)
            }
            (b'_', [b'\r', b'\n', rest @ ..]) => (Token::Null, rest),
            (b'*', _) => {
                let (len, rest) = number(input, LENGTH_DIGITS)?;
                nesting.count_plain(len as u32).ok()?;
                return Some((Token::Array(Some(len as u32)), rest));
            }
            (b'%', _) => {
                let (pairs, rest) = number(input, LENGTH_DIGITS)?;
                nesting.count_plain(2 * pairs as u32).ok()?;
                return Some((Token::Map(Some(pairs as u32)), rest));
            }
            _ => return None,
        }
    };
    nesting.count_plain(0).ok()?;
    Some((token, rest))
}

/// `len` bytes, then CR LF.
#[inline(always)]
fn string(input: &[u8], len: usize) -> Option<(&[u8], &[u8])> {
    let (bytes, rest) = input.split_at_checked(len)?;
    Some((bytes, after_crlf(rest)?))
}

/// At most `max_digits` digits with no sign or leading zero, then CR LF.
#[inline(always)]
fn number(input: &[u8], max_digits: usize) -> Option<(u64, &[u8])> {
    let (&first, mut input) = input.split_first()?;
    let mut value = digit(first)?;
    for _ in 0..max_digits {
        if let Some(rest) = after_crlf(input) {
            return Some((value, rest));
        }
        let (&next, rest) = input.split_first().filter(|_| first != b'0')?;
        (value, input) = (value * 10 + digit(next)?, rest);
    }
    None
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
