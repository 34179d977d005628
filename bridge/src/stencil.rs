//! Passing frames that are laid out like the one before them.
//!
//! A parser cannot start on a frame until it has read the lengths in the last. Where a pipeline's
//! frames are all as long, their places are known, and it is enough to compare their framing.

use std::ops::Range;
use std::{array, iter, mem};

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
pub struct Stencil<const WORDS: usize> {
    frame_bytes: usize,
    patches: [Patch; WORDS],
}

/// The word at `start`, of which `mask` picks the bytes that matter.
#[derive(Clone, Copy, Default)]
struct Patch {
    start: usize,
    wanted: Word,
    mask: Word,
}

impl<const WORDS: usize> Stencil<WORDS> {
    /// All of `model` but its `holes`, which must be in order. `None` if it is shorter than a word,
    /// or takes too many.
    pub fn cut(model: &[u8], holes: impl Iterator<Item = Range<usize>>) -> Option<Self> {
        let frame_bytes = model.len();
        let last_start = frame_bytes.checked_sub(WORD_BYTES)?;
        let mut patches = [Patch::default(); WORDS];
        let (mut unused, mut from) = (patches.iter_mut(), 0);
        for hole in holes.chain(iter::once(frame_bytes..frame_bytes)) {
            for first in (from..hole.start).step_by(WORD_BYTES) {
                let (patch, start) = (unused.next()?, first.min(last_start));
                (patch.start, patch.wanted) = (start, word(model, start));
                patch.mask[first - start..WORD_BYTES.min(hole.start - start)].fill(u8::MAX);
            }
            from = hole.end;
        }
        Some(Self {
            frame_bytes,
            patches,
        })
    }

    /// Counts the whole frames that fit at the front of `input`, up to `most`.
    #[inline(never)] // Its loop needs all the registers.
    pub fn fitting(&self, input: &[u8], most: usize) -> usize {
        let fits = |frame: &&[u8]| {
            let differences = self.patches.iter().fold(Word::default(), |sum, patch| {
                let found = word(frame, patch.start);
                array::from_fn(|at| sum[at] | (found[at] ^ patch.wanted[at]) & patch.mask[at])
            });
            differences == Word::default()
        };
        let frames = input.chunks_exact(self.frame_bytes);
        frames.take(most).take_while(fits).count()
    }
}

#[inline]
fn word(frame: &[u8], start: usize) -> Word {
    *frame[start..].first_chunk().expect("it lies in the frame")
}
