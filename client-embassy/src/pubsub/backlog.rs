//! A bounded queue of messages that remembers where some went missing.
//!
//! Each record is the body's length, what was lost before it, its origin, then the body. Records
//! are never wrapped around, so that a message can be decoded from one slice.
//!
//! The origin tells the channel. It is the index of one of the subscription's names or, where those
//! are patterns, the length of the channel with which the body starts.

use core::mem;

use resplet_core::reply::Chunk;

use super::Event;

const HEADER_LEN: usize = 12;

/// What went missing at one point in the queue: a count of dropped messages, and a bit for a gap.
#[derive(Clone, Copy)]
struct Losses(u32);

impl Losses {
    const NONE: Self = Self(0);
    const GAP: u32 = 1 << 31;

    fn note_dropped(&mut self) {
        if (self.0 & !Self::GAP) + 1 < Self::GAP {
            self.0 += 1;
        }
    }

    fn take<T>(&mut self) -> Option<Event<T>> {
        match self.0 & !Self::GAP {
            0 => (mem::take(&mut self.0) != 0).then_some(Event::Gap),
            count => {
                self.0 &= Self::GAP;
                Some(Event::Dropped(count))
            }
        }
    }
}

/// The cursors of a queue whose bytes are the `room` that each method is given.
pub(super) struct Backlog {
    head: usize,
    tail: usize,
    /// The length so far of the message that is arriving, behind `tail`.
    arriving: Option<usize>,
    origin: usize,
    /// Since the newest record.
    losses: Losses,
}

impl Backlog {
    pub(super) const EMPTY: Self = Self {
        head: 0,
        tail: 0,
        arriving: None,
        origin: 0,
        losses: Losses::NONE,
    };

    pub(super) fn note_gap(&mut self) {
        self.losses.0 |= Losses::GAP;
    }

    /// The chunks that follow are for this queue if they have an origin.
    pub(super) fn expect(&mut self, origin: Option<usize>) {
        self.arriving = origin.map(|_| 0);
        self.origin = origin.unwrap_or_default();
    }

    /// What has arrived so far is the message's channel.
    pub(super) fn mark_origin(&mut self) {
        self.origin = self.arriving.unwrap_or_default();
    }

    /// Adds a chunk to the arriving message, and says whether there is a new event.
    pub(super) fn push(&mut self, room: &mut [u8], chunk: Chunk<'_>) -> bool {
        let Some(so_far) = self.arriving.take() else {
            return false;
        };
        let len = so_far + chunk.bytes.len();
        if self.tail + HEADER_LEN + len > room.len() && self.head > 0 {
            let end = room.len().min(self.tail + HEADER_LEN + so_far);
            room.copy_within(self.head..end, 0);
            self.tail -= mem::take(&mut self.head);
        }
        let record = room.get_mut(self.tail..self.tail + HEADER_LEN + len);
        let Some((header, body)) = record.and_then(<[u8]>::split_first_chunk_mut) else {
            self.losses.note_dropped();
            return true;
        };
        if let Some(fresh) = body.get_mut(so_far..) {
            fresh.copy_from_slice(chunk.bytes);
        }
        if chunk.last {
            let losses = mem::replace(&mut self.losses, Losses::NONE);
            *header = pack([len as u32, losses.0, self.origin as u32]);
            self.tail += HEADER_LEN + len;
        } else {
            self.arriving = Some(len);
        }
        chunk.last
    }

    pub(super) fn pop<'r>(&mut self, room: &'r mut [u8]) -> Option<Event<(usize, &'r [u8])>> {
        let records = room.get_mut(self.head..self.tail)?;
        let Some((header, rest)) = records.split_first_chunk_mut() else {
            return self.losses.take();
        };
        let [len, losses, origin] = unpack(header);
        let mut losses = Losses(losses);
        if let Some(event) = losses.take() {
            *header = pack([len, losses.0, origin]);
            return Some(event);
        }
        self.head += HEADER_LEN + len as usize;
        Some(Event::Message((origin as usize, rest.get(..len as usize)?)))
    }
}

fn pack(words: [u32; 3]) -> [u8; HEADER_LEN] {
    let mut header = [0; HEADER_LEN];
    header.copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
    header
}

fn unpack(header: &[u8; HEADER_LEN]) -> [u32; 3] {
    let mut words = header.as_chunks().0.iter().copied();
    [(); 3].map(|()| words.next().map_or(0, u32::from_le_bytes))
}
