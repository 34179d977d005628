//! Passing frames that are laid out like the one before them.
//!
//! A parser cannot start on a frame until it has read the lengths in the last. Where a pipeline's
//! frames are all as long, their places are known, and it is enough to compare their framing.

use std::ops::Range;
use std::{iter, mem};

/// So many frames of one length make it likely that a [`Stencil`] repays its making.
const LONG_STREAK: u32 = 16;

/// As much as one vector register compares.
const WORD_BYTES: usize = 16;

type Word = [u8; WORD_BYTES];

/// Watches for frames of one length in a row.
#[derive(Default)]
pub struct Streak {
    frame_bytes: usize,
    frames: u32,
}

impl Streak {
    /// Whether `frame` completes a long streak. The count then starts anew.
    #[inline]
    pub fn ends_with(&mut self, frame: &[u8]) -> bool {
        let is_alike = mem::replace(&mut self.frame_bytes, frame.len()) == frame.len();
        self.frames = self.frames % LONG_STREAK * u32::from(is_alike) + 1;
        self.frames == LONG_STREAK
    }
}

/// The bytes of a frame that others must share, in the same places, to be read like it. A fixed
/// number of words keeps them in registers.
pub struct Stencil<'a, const WORDS: usize> {
    model: &'a [u8],
    /// Where each word starts, and which of its bytes matter.
    words: [(usize, Word); WORDS],
}

impl<'a, const WORDS: usize> Stencil<'a, WORDS> {
    /// All of `model` but its `holes`, which must be in order. `None` if it is shorter than a word,
    /// or takes too many.
    pub fn cut(model: &'a [u8], holes: impl Iterator<Item = Range<usize>>) -> Option<Self> {
        let last_start = model.len().checked_sub(WORD_BYTES)?;
        let mut words = [(0, [0; WORD_BYTES]); WORDS];
        let (mut unused, mut from) = (words.iter_mut(), 0);
        for hole in holes.chain(iter::once(model.len()..model.len())) {
            for first in (from..hole.start).step_by(WORD_BYTES) {
                let (start, mask) = unused.next()?;
                *start = first.min(last_start);
                mask[first - *start..WORD_BYTES.min(hole.start - *start)].fill(u8::MAX);
            }
            from = hole.end;
        }
        Some(Self { model, words })
    }

    /// Counts the whole frames that fit at the front of `input`, up to `most`.
    #[inline(never)] // Its loop needs all the registers.
    pub fn fitting(&self, input: &[u8], most: usize) -> usize {
        let fits = |frame: &&[u8]| {
            let mut differences = [0; WORD_BYTES];
            for &(start, mask) in &self.words {
                let (found, wanted) = (word(frame, start), word(self.model, start));
                for at in 0..WORD_BYTES {
                    differences[at] |= (found[at] ^ wanted[at]) & mask[at];
                }
            }
            differences == [0; WORD_BYTES]
        };
        let frames = input.chunks_exact(self.model.len());
        frames.take(most).take_while(fits).count()
    }
}

#[inline]
fn word(frame: &[u8], start: usize) -> Word {
    *frame[start..].first_chunk().expect("it lies in the frame")
}
