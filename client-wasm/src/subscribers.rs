//! Keeps the page's subscribers for the core, and lays their messages on a tape.

use std::mem;

use resplet_core::{
    reply::{Chunk, Item},
    session::{self, Membership, Notice, Topic},
};

use crate::tape::Tape;

struct Subscriber {
    channel: Vec<u8>,
    binary: bool,
    membership: Membership,
}

pub struct Subscribers {
    /// By the id that JavaScript chose.
    entries: Vec<Option<Subscriber>>,
    /// The ids in use, in the order of their channels.
    by_channel: Vec<usize>,
    /// Who gets the message that is arriving, and whether as bytes.
    receivers: Vec<(usize, bool)>,
    /// The chunks of that message so far, while they are within the limit, and their size.
    chunks: Vec<u8>,
    size: usize,
    max_size: usize,
    pub tape: Tape,
    pub notices: Vec<(usize, Notice)>,
}

impl Subscribers {
    pub fn new(max_size: u32) -> Self {
        Self {
            entries: Vec::new(),
            by_channel: Vec::new(),
            receivers: Vec::new(),
            chunks: Vec::new(),
            size: 0,
            max_size: max_size as usize,
            tape: Tape::new(max_size),
            notices: Vec::new(),
        }
    }

    pub fn add(&mut self, id: usize, channel: Vec<u8>, binary: bool, membership: Membership) {
        let place = self
            .by_channel
            .partition_point(|&id| self.channel(id) <= &channel[..]);
        self.by_channel.insert(place, id);
        if self.entries.len() <= id {
            self.entries.resize_with(id + 1, || None);
        }
        self.entries[id] = Some(Subscriber {
            channel,
            binary,
            membership,
        });
    }

    fn channel(&self, id: usize) -> &[u8] {
        self.entries[id].as_ref().map_or(&[], |it| &it.channel)
    }

    /// The subscribers that take the messages of `channel`, and whether each wants bytes.
    fn listeners(&self, channel: &[u8]) -> impl Iterator<Item = (usize, bool)> {
        let first = self
            .by_channel
            .partition_point(|&id| self.channel(id) < channel);
        self.by_channel[first..]
            .iter()
            .filter_map(|&id| Some((id, self.entries[id].as_ref()?)))
            .take_while(move |(_, subscriber)| subscriber.channel == channel)
            .filter(|(_, subscriber)| subscriber.membership.is_listening())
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
        self.listeners(self.channel(id)).next().is_some()
    }

    fn find_confirmed(&self, topic: Topic, channel: &[u8]) -> Option<usize> {
        let fits = |it: &Subscriber| it.membership.topic() == topic && it.membership.is_confirmed();
        let mut ids = self.listeners(channel).map(|(id, _)| id);
        ids.find(|&id| self.entries[id].as_ref().is_some_and(fits))
    }

    fn notify(&mut self, id: usize, notice: Notice) {
        if notice == Notice::Left {
            let channel = self.channel(id);
            let first = self
                .by_channel
                .partition_point(|&id| self.channel(id) < channel);
            if let Some(offset) = self.by_channel[first..].iter().position(|&it| it == id) {
                self.by_channel.remove(first + offset);
            }
            self.entries[id] = None;
            self.receivers.retain(|&(receiver, _)| receiver != id);
        }
        self.notices.push((id, notice));
    }

    fn begin_message(&mut self, _: Topic, channel: &[u8]) {
        self.receivers.clear();
        let mut receivers = mem::take(&mut self.receivers);
        receivers.extend(self.listeners(channel));
        self.receivers = receivers;
        self.chunks = Vec::new();
        self.size = 0;
    }

    fn continue_channel(&mut self, _: Chunk<'_>) {}

    fn continue_message(&mut self, chunk: Chunk<'_>) {
        let whole = chunk.last && self.size == 0;
        self.size = self.size.saturating_add(chunk.bytes.len());
        let fits = self.size <= self.max_size;
        if fits && !whole {
            self.chunks.extend_from_slice(chunk.bytes);
        }
        if !chunk.last {
            return;
        }
        let chunks = mem::take(&mut self.chunks);
        let message = if whole { chunk.bytes } else { &chunks };
        for &(id, binary) in &self.receivers {
            self.tape.start(id as u32, binary);
            if fits {
                self.tape.push(Item::whole(message));
            } else {
                self.tape.skip_string(self.size);
            }
            self.tape.finish();
        }
    }
}
