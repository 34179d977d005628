//! Skipping the like requests of a pipeline.

use std::{iter, mem};

use resp_nostd::CRLF;

use super::{argument, count};
use crate::stencil::{Stencil, Streak};

/// Enough for a command with a key and a value.
const STENCIL_WORDS: usize = 4;

/// Whole requests in a row that have one name and count of arguments, and whose first arguments
/// have one prefix. Skipping them notes no positions, which makes it quicker than a [`Head`](super::Head).
pub struct Run<'a> {
    /// The count and the name, as they are encoded.
    opening: &'a [u8],
    prefix: &'a [u8],
    /// How many arguments follow the first.
    others: usize,
}

impl<'a> Run<'a> {
    /// The run that `input` starts, if it has this name and `prefix_of` its first argument has one.
    pub fn at(
        input: &'a [u8],
        name: &str,
        prefix_of: impl FnOnce(&[u8]) -> Option<&'a [u8]>,
    ) -> Option<Self> {
        let mut rest = input;
        let others = count(&mut rest).ok()?.checked_sub(2)?;
        (argument(&mut rest, usize::MAX).ok()? == name.as_bytes()).then_some(())?;
        Some(Self {
            opening: &input[..input.len() - rest.len()],
            prefix: prefix_of(argument(&mut rest, usize::MAX).ok()?)?,
            others,
        })
    }

    /// Moves `input` past up to `most` requests of up to `max_bytes` each, and counts them.
    #[inline(never)] // Inside its caller, the loop's state would live on the stack.
    pub fn skip(&self, input: &mut &[u8], most: usize, max_bytes: usize) -> usize {
        let (mut rest, mut skipped, mut streak) = (*input, 0, Streak::default());
        while skipped < most
            && let Some(after) = self.after_one(rest)
            && rest.len() - after.len() <= max_bytes
        {
            let request = &rest[..rest.len() - after.len()];
            (rest, skipped) = (after, skipped + 1);
            if streak.ends_with(request)
                && let Some(stencil) = self.stencil(request)
            {
                let fitting = stencil.fitting(rest, most - skipped);
                (rest, skipped) = (&rest[fitting * request.len()..], skipped + fitting);
            }
        }
        *input = rest;
        skipped
    }

    #[inline(always)]
    fn after_one<'i>(&self, input: &'i [u8]) -> Option<&'i [u8]> {
        let mut rest = after_prefix(input, self.opening)?;
        after_prefix(argument(&mut rest, usize::MAX).ok()?, self.prefix)?;
        for _ in 0..self.others {
            argument(&mut rest, usize::MAX).ok()?;
        }
        Some(rest)
    }

    /// Leaves open the arguments of a `request` of this run, but for the first one's prefix.
    #[cold]
    fn stencil(&self, request: &[u8]) -> Option<Stencil<STENCIL_WORDS>> {
        let (mut rest, mut kept) = (&request[self.opening.len()..], self.prefix.len());
        let hole = || {
            let len = argument(&mut rest, usize::MAX).ok()?.len() - mem::take(&mut kept);
            let end = request.len() - rest.len() - CRLF.len();
            Some(end - len..end)
        };
        Stencil::cut(request, iter::from_fn(hole))
    }
}

/// `strip_prefix`, without its call to `memcmp` where two words that may overlap cover the prefix.
#[inline(always)]
fn after_prefix<'a>(bytes: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    fn ends_match<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    let (start, rest) = bytes.split_at_checked(prefix.len())?;
    let is_same = match prefix.len() {
        0 => true,
        4..8 => ends_match::<4>(start, prefix),
        8..=16 => ends_match::<8>(start, prefix),
        _ => start == prefix,
    };
    is_same.then_some(rest)
}
