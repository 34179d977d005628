//! Skipping the like requests of a pipeline.

use super::{argument, count};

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
    pub fn skip(&self, input: &mut &[u8], most: u64, max_bytes: usize) -> u64 {
        let (mut rest, mut skipped) = (*input, 0);
        while skipped < most
            && let Some(after) = self.after_one(rest)
            && rest.len() - after.len() <= max_bytes
        {
            (rest, skipped) = (after, skipped + 1);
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
