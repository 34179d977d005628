//! Encodes a command into as many bufferfuls as it takes.

use core::mem;

use resp_nostd::{CRLF, Header};

use super::{Fragment, ToArgs, count, visit};
use crate::InvalidArgument;

/// A link's send buffer: the front end's memory, filled by the core.
#[derive(Debug, Default)]
pub struct Outbox<'a> {
    buffer: &'a mut [u8],
    len: usize,
}

/// How far a command has been encoded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor {
    /// How many parts are complete: the command's header, then each argument.
    parts: usize,
    /// How much of the next one is out, framing included.
    offset: usize,
    /// What the headers have announced, to which later bufferfuls must keep.
    count: usize,
    len: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Complete,
    /// The rest must wait for an empty buffer.
    OutOfRoom,
    /// The rest must wait for an argument that is streamed.
    Starved,
}

impl Cursor {
    pub(crate) const START: Self = Self {
        parts: 0,
        offset: 0,
        count: 0,
        len: 0,
    };

    pub(crate) fn is_mid_command(&self) -> bool {
        self.parts | self.offset != 0
    }

    pub(crate) fn rewind(&mut self) {
        (self.parts, self.offset) = (0, 0);
    }
}

impl<'a> Outbox<'a> {
    /// An empty outbox in `buffer`.
    pub const fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0 }
    }

    /// What is waiting to be sent.
    pub fn bytes(&self) -> &[u8] {
        self.buffer.get(..self.len).unwrap_or_default()
    }

    /// Whether nothing is waiting to be sent.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Forgets what has been sent.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Trades its buffer for another, and gives the number of bytes that were waiting in it.
    pub fn swap(&mut self, buffer: &mut &'a mut [u8]) -> usize {
        mem::swap(&mut self.buffer, buffer);
        mem::take(&mut self.len)
    }

    /// Encodes a command from `cursor` on.
    ///
    /// A command is cut only if it does not fit the empty buffer, because abandoning a cut command
    /// costs the link. After an error, the buffer and the cursor are as they were.
    pub(crate) fn encode(
        &mut self,
        args: &dyn ToArgs,
        cursor: &mut Cursor,
    ) -> Result<Progress, InvalidArgument> {
        #[cfg(feature = "alloc")]
        if !cursor.is_mid_command()
            && let Some(room) = self.buffer.get_mut(self.len..)
            && let Some(len) = args.encode_whole(room)
        {
            self.len += len;
            return Ok(Progress::Complete);
        }
        let count = count(args)?;
        if cursor.is_mid_command() && cursor.count != count {
            return Err(InvalidArgument::Unstable);
        }
        let capacity = self.buffer.len();
        let mut window = Window {
            room: self.buffer.get_mut(self.len..).unwrap_or_default(),
            at: Cursor { count, ..*cursor },
            stable: true,
        };
        if window.at.parts == 0 && !window.put_whole(|room| Header::write_array(count, room)) {
            let end = window.put(0, Header::array(count).as_bytes());
            window.close_part(end);
        }
        if let Some(done) = window.at.parts.checked_sub(1)
            && (visit(args, done..count, &mut |part| window.take(part))? != count || !window.stable)
        {
            return Err(InvalidArgument::Unstable);
        }
        let progress = if window.at.parts > count {
            cursor.rewind();
            Progress::Complete
        } else if window.room.is_empty() && self.len > 0 && !cursor.is_mid_command() {
            return Ok(Progress::OutOfRoom);
        } else {
            *cursor = window.at;
            match window.room {
                [] => Progress::OutOfRoom,
                _ => Progress::Starved,
            }
        };
        self.len = capacity - window.room.len();
        Ok(progress)
    }
}

/// The part of a command's encoding that goes out now.
struct Window<'a> {
    room: &'a mut [u8],
    at: Cursor,
    stable: bool,
}

impl Window<'_> {
    /// Says whether there is room for more.
    #[inline]
    fn take(&mut self, fragment: &Fragment<'_>) -> bool {
        let &Fragment { bytes, len, .. } = fragment;
        if bytes.len() != len || !self.put_whole(|room| write_argument(bytes, room)) {
            self.take_part(fragment);
        }
        self.stable && !self.room.is_empty()
    }

    /// The usual case: a part that has not begun fits whole. `write` gives the room behind it.
    #[inline]
    fn put_whole(&mut self, write: impl FnOnce(&mut [u8]) -> Option<&mut [u8]>) -> bool {
        if self.at.offset == 0
            && let Some(left) = write(self.room).map(|rest| rest.len())
        {
            let used = self.room.len() - left;
            self.room = mem::take(&mut self.room)
                .get_mut(used..)
                .unwrap_or_default();
            self.at.parts += 1;
            return true;
        }
        false
    }

    #[cold]
    fn take_part(&mut self, &Fragment { bytes, offset, len }: &Fragment<'_>) {
        self.stable = self.at.offset == 0 || self.at.len == len;
        self.at.len = len;
        let body = self.put(0, Header::bulk(len).as_bytes());
        // An upload that starts over no longer has the bytes that are next.
        self.stable &= self.at.offset >= body + offset || self.room.is_empty();
        self.put(body + offset, bytes);
        // Not earlier, even if the body is out: the later pieces would pass for the next argument.
        if offset + bytes.len() == len {
            let end = self.put(body + len, CRLF);
            self.close_part(end);
        }
    }

    /// Copies those of `bytes` that are next, given that they belong at `position` in the current
    /// part, and gives the position after them.
    #[inline(never)]
    fn put(&mut self, position: usize, bytes: &[u8]) -> usize {
        if let Some(rest) = bytes.get(self.at.offset.wrapping_sub(position)..) {
            let len = rest.len().min(self.room.len());
            if let Some((target, source)) = self.room.split_off_mut(..len).zip(rest.get(..len)) {
                target.copy_from_slice(source);
            }
            self.at.offset += len;
        }
        position + bytes.len()
    }

    fn close_part(&mut self, end: usize) {
        if self.at.offset == end {
            self.at.parts += 1;
            self.at.offset = 0;
        }
    }
}

#[inline]
fn write_argument<'r>(bytes: &[u8], room: &'r mut [u8]) -> Option<&'r mut [u8]> {
    let (body, rest) = Header::write_bulk(bytes.len(), room)?.split_at_mut_checked(bytes.len())?;
    let (end, rest) = rest.split_first_chunk_mut()?;
    body.copy_from_slice(bytes);
    *end = *b"\r\n";
    Some(rest)
}
