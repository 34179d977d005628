//! An argument whose bytes are fetched while its command is sent.

use core::cell::Cell;

use super::{ArgWriter, Fragment, ToArg, ToArgs, visit};
use crate::InvalidArgument;

/// Stands for a value that [`Call::upload`](crate::command::Call::upload) fetches piece by piece.
#[derive(Clone, Copy, Debug)]
pub struct Upload {
    len: usize,
}

impl Upload {
    /// A value of `len` bytes.
    pub const fn of_len(len: usize) -> Self {
        Self { len }
    }
}

impl ToArg for Upload {
    /// It writes its end alone, which the encoder refuses unless a `Streamed` fills the gap.
    fn write_arg(&self, out: &mut ArgWriter<'_>) {
        if out.wants_next() {
            out.visit(&[], self.len, self.len);
        }
        out.index += 1;
    }
}

fn is_gap(fragment: &Fragment<'_>) -> bool {
    fragment.bytes.is_empty() && fragment.offset > 0
}

/// A whole command, with one piece in the place of its [`Upload`].
pub(crate) struct Streamed<'b, A> {
    args: A,
    buffer: &'b mut [u8],
    /// The length of the upload, and which of its bytes the buffer holds.
    len: usize,
    start: usize,
    end: usize,
    /// Whether the encoder has taken them all, and has room for more.
    drained: Cell<bool>,
}

impl<'b, A: ToArgs> Streamed<'b, A> {
    pub(crate) fn new(args: A, buffer: &'b mut [u8]) -> Self {
        Self {
            args,
            buffer,
            len: 0,
            start: 0,
            end: 0,
            drained: Cell::new(false),
        }
    }

    /// Finds the upload among the arguments.
    pub(crate) fn prepare(&mut self) -> Result<(), InvalidArgument> {
        let mut uploads = 0;
        visit(&self.args, 0..usize::MAX, &mut |fragment| {
            if is_gap(fragment) {
                (uploads, self.len) = (uploads + 1, fragment.len);
            }
            true
        })?;
        match uploads {
            2.. => Err(InvalidArgument::Unstable),
            1 if self.buffer.is_empty() => Err(InvalidArgument::BufferTooSmall),
            _ => Ok(()),
        }
    }

    /// Moves on to the next piece, and gives its offset and the room that it must fill.
    pub(crate) fn next_piece(&mut self) -> Option<(usize, &mut [u8])> {
        let len = self.buffer.len().min(self.len - self.end);
        (self.start, self.end) = (self.end, self.end + len);
        self.drained.set(false);
        Some((self.start, self.buffer.get_mut(..len).filter(|_| len > 0)?))
    }

    pub(crate) fn needs_next_piece(&self) -> bool {
        self.drained.get() && self.end < self.len
    }

    /// Whether the start of the value has left the buffer, so that it cannot be encoded again.
    pub(crate) fn has_moved_on(&self) -> bool {
        self.start > 0
    }
}

impl<A: ToArgs> ToArgs for Streamed<'_, A> {
    fn write_args(&self, out: &mut ArgWriter<'_>) {
        let piece = Fragment {
            bytes: self.buffer.get(..self.end - self.start).unwrap_or_default(),
            offset: self.start,
            len: self.len,
        };
        let mut fill_gap = |fragment: &Fragment<'_>| {
            if !is_gap(fragment) {
                return (out.visitor)(fragment);
            }
            self.drained.set((out.visitor)(&piece));
            self.drained.get() && self.end == self.len
        };
        match visit(&self.args, out.wanted.clone(), &mut fill_gap) {
            Ok(count) => out.index = count,
            Err(reason) => out.refuse(reason),
        }
    }
}
