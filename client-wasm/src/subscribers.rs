//! Keeps the page's subscribers for the core, and lays their messages on a tape.
//!
//! A message for a pattern is the list `[message, channel]`.

use alloc::vec::Vec;
use core::mem;

use resplet_core::{
    reply::{Chunk, Item, Shape},
    session::{self, Feed, Membership, Notice, Topic},
};
use wasm_bindgen::prelude::*;

use crate::tape::Tape;

/// A [`Topic`], for JavaScript.
#[wasm_bindgen]
pub enum Kind {
    Channel,
    Pattern,
    Shard,
}

impl From<Kind> for Topic {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Channel => Self::Channel,
            Kind::Pattern => Self::Pattern,
            Kind::Shard => Self::Shard,
        }
    }
}

struct Subscriber {
    channel: Vec<u8>,
    binary: bool,
    membership: Membership,
}

pub struct Subscribers {
    /// By the id that JavaScript chose.
    entries: Vec<Option<Subscriber>>,
    /// The ids in use, by their channel's [`bucket`] and then in the order of their channels. With
    /// one list, each subscription would move half of all the others.
    by_channel: Vec<Vec<usize>>,
    /// Who gets the message that is arriving, and whether as bytes.
    receivers: Vec<(usize, bool)>,
    /// The chunks of that message so far, while they are within the limit, and their size.
    chunks: Vec<u8>,
    size: usize,
    /// How many of those bytes are the channel that a pattern matched.
    channel_len: Option<usize>,
    max_size: usize,
    pub tape: Tape,
    pub notices: Vec<(usize, Notice)>,
}

#[inline(never)]
fn bucket(channel: &[u8]) -> usize {
    let mix = |hash: u8, &byte| hash.wrapping_mul(31).wrapping_add(byte);
    channel.iter().fold(0, mix).into()
}

impl Subscribers {
    pub fn new(max_size: u32) -> Self {
        Self {
            entries: Vec::new(),
            by_channel: (0..=u8::MAX).map(|_| Vec::new()).collect(),
            receivers: Vec::new(),
            chunks: Vec::new(),
            size: 0,
            channel_len: None,
            max_size: max_size as usize,
            tape: Tape::new(max_size),
            notices: Vec::new(),
        }
    }

    pub fn add(&mut self, id: usize, channel: Vec<u8>, binary: bool, membership: Membership) {
        let ids = &self.by_channel[bucket(&channel)];
        let place = ids.partition_point(|&id| self.channel(id) <= &channel[..]);
        self.by_channel[bucket(&channel)].insert(place, id);
        if self.entries.len() <= id {
            self.entries.resize_with(id + 1, || None);
        }
        self.entries[id] = Some(Subscriber {
            channel,
            binary,
            membership,
        });
    }

    fn gather(&mut self, bytes: &[u8]) {
        self.size = self.size.saturating_add(bytes.len());
        if self.size <= self.max_size {
            self.chunks.extend_from_slice(bytes);
        }
    }

    fn channel(&self, id: usize) -> &[u8] {
        self.entries[id].as_ref().map_or(&[], |it| &it.channel)
    }

    /// The ids in the bucket of `channel`, from its first subscriber on.
    #[inline(never)]
    fn ids_from(&self, channel: &[u8]) -> &[usize] {
        let ids = &self.by_channel[bucket(channel)];
        &ids[ids.partition_point(|&id| self.channel(id) < channel)..]
    }

    /// The subscribers that take the messages of `channel`, and whether each wants bytes.
    fn listeners(&self, feed: Feed, channel: &[u8]) -> impl Iterator<Item = (usize, bool)> {
        self.ids_from(channel)
            .iter()
            .filter_map(|&id| Some((id, self.entries[id].as_ref()?)))
            .take_while(move |(_, subscriber)| subscriber.channel == channel)
            .filter(move |(_, it)| it.membership.feed() == feed && it.membership.is_listening())
            .map(|(id, subscriber)| (id, subscriber.binary))
    }
}

impl session::Subscribers for Subscribers {
    fn id_limit(&self) -> usize {
        self.entries.len()
    }

    fn get(&mut self, id: usize) -> Option<(&[u8], &mut Membership)> {
        let subscriber = self.entries.get_mut(id)?.as_mut()?;
        Some((&subscriber.channel, &mut subscriber.membership))
    }

    fn shares_channel(&self, id: usize) -> bool {
        let is_shared = |it: &Subscriber| {
            let mut listeners = self.listeners(it.membership.feed(), &it.channel);
            listeners.next().is_some()
        };
        self.entries[id].as_ref().is_some_and(is_shared)
    }

    fn find_confirmed(&self, feed: Feed, channel: &[u8]) -> Option<usize> {
        let fits = |it: &Subscriber| it.membership.is_confirmed();
        let mut ids = self.listeners(feed, channel).map(|(id, _)| id);
        ids.find(|&id| self.entries[id].as_ref().is_some_and(fits))
    }

    fn notify(&mut self, id: usize, notice: Notice) {
        if notice == Notice::Left {
            let (bucket, rest) = (bucket(self.channel(id)), self.ids_from(self.channel(id)));
            if let Some(offset) = rest.iter().position(|&it| it == id) {
                let first = self.by_channel[bucket].len() - rest.len();
                self.by_channel[bucket].remove(first + offset);
            }
            self.entries[id] = None;
            self.receivers.retain(|&(receiver, _)| receiver != id);
        }
        self.notices.push((id, notice));
    }

    fn begin_message(&mut self, feed: Feed, channel: &[u8]) {
        self.receivers.clear();
        let mut receivers = mem::take(&mut self.receivers);
        receivers.extend(self.listeners(feed, channel));
        self.receivers = receivers;
        self.chunks = Vec::new();
        self.size = 0;
        self.channel_len = None;
    }

    fn continue_channel(&mut self, chunk: Chunk<'_>) {
        self.gather(chunk.bytes);
        self.channel_len = Some(self.size);
    }

    fn continue_message(&mut self, chunk: Chunk<'_>) {
        let whole = chunk.last && self.size == 0;
        match whole {
            true => self.size = chunk.bytes.len(),
            false => self.gather(chunk.bytes),
        }
        if !chunk.last {
            return;
        }
        let chunks = mem::take(&mut self.chunks);
        let bytes = if whole { chunk.bytes } else { &chunks };
        for &(id, binary) in &self.receivers {
            let mut write = |item| self.tape.write(id as u32, binary, &Shape::Any, item);
            if self.size > self.max_size {
                self.tape.start(id as u32, binary);
                self.tape.skip_string(self.size);
            } else if let Some(len) = self.channel_len {
                write(Item::List(Some(2)));
                write(Item::whole(&bytes[len..]));
                write(Item::whole(&bytes[..len]));
            } else {
                write(Item::whole(bytes));
            }
            self.tape.end();
        }
    }
}
