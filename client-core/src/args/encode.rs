//! Encodes a command into as many bufferfuls as it takes.

use resp_nostd::{CRLF, Header};

use super::{Fragment, ToArgs, visit};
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
    /// How many arguments are complete.
    arg: usize,
    /// How much of the next one is out, framing included.
    offset: usize,
    /// The length that was announced for it.
    len: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Complete,
    /// The rest must wait for an empty buffer.
    OutOfRoom,
}

impl Cursor {
    pub(crate) const START: Self = Self {
        arg: 0,
        offset: 0,
        len: 0,
    };

    pub(crate) fn is_mid_command(&self) -> bool {
        self.arg | self.offset != 0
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

    /// Encodes a command of `count` arguments from `cursor` on.
    ///
    /// A command is cut only if it does not fit the empty buffer, because abandoning a cut command
    /// costs the link. After an error, the buffer and the cursor are as they were.
    pub(crate) fn encode(
        &mut self,
        args: &dyn ToArgs,
        count: usize,
        cursor: &mut Cursor,
    ) -> Result<Progress, InvalidArgument> {
        let room = self.buffer.get_mut(self.len..).unwrap_or_default();
        let capacity = room.len();
        let mut window = Window {
            room,
            skip: cursor.offset,
            at: *cursor,
            count,
            progress: Ok(Progress::Complete),
        };
        let counted = visit(args, cursor.arg..count, &mut |part| window.take(part))?;
        let progress = window.progress?;
        if counted != count || (progress == Progress::Complete && window.at.arg != count) {
            return Err(InvalidArgument::Unstable);
        }
        if progress == Progress::Complete {
            *cursor = Cursor::START;
        } else if self.len == 0 {
            *cursor = window.at;
        } else {
            return Ok(progress);
        }
        self.len += capacity - window.room.len();
        Ok(progress)
    }
}

/// The part of a command's encoding that goes out now.
struct Window<'a> {
    room: &'a mut [u8],
    /// Bytes of the current argument that went out before.
    skip: usize,
    at: Cursor,
    count: usize,
    progress: Result<Progress, InvalidArgument>,
}

impl Window<'_> {
    fn take(&mut self, Fragment { bytes, offset, len }: Fragment<'_>) -> bool {
        if offset == 0 {
            if self.skip > 0 && len != self.at.len {
                self.progress = Err(InvalidArgument::Unstable);
                return false;
            }
            self.at.len = len;
            if self.at.arg == 0 {
                self.put(Header::array(self.count).as_bytes());
            }
            self.put(Header::bulk(len).as_bytes());
        }
        self.put(bytes);
        let ends = offset + bytes.len() == len;
        if ends {
            self.put(CRLF);
        }
        let fits = self.progress.is_ok_and(|state| state == Progress::Complete);
        if ends && fits {
            self.at.arg += 1;
            self.at.offset = 0;
        }
        fits
    }

    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        let skipped = self.skip.min(bytes.len());
        self.skip -= skipped;
        let len = self.room.len().min(bytes.len() - skipped);
        if skipped + len < bytes.len() {
            self.progress = Ok(Progress::OutOfRoom);
        }
        if let Some(source) = bytes.get(skipped..skipped + len)
            && let Some(target) = self.room.split_off_mut(..len)
        {
            target.copy_from_slice(source);
            self.at.offset += len;
        }
    }
}
