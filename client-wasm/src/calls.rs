//! The calls that have not ended, and the core's view of this front end.

use std::collections::VecDeque;

use resplet_core::{
    reply::Item,
    session::{self, CallId, Flow, FrontEnd, PubSub, Reader, Request, Slot, Subscriptions},
};

use crate::{batch::Call, subscribers::Subscribers, tape::Tape};

pub type Session = session::Session<Page>;

/// What the core reaches by itself.
pub struct Page {
    pub failed: Vec<CallId>,
    pub pubsub: PubSub<Subscribers>,
}

impl FrontEnd for Page {
    type Slots = Vec<Slot>;
    type Links = Vec<session::Link>;

    /// No caller has to run for its turn: its arguments are at hand, and the tape takes its reply.
    fn wake(&mut self, _: CallId) {}

    fn fail(&mut self, call: CallId) {
        self.failed.push(call);
    }

    fn subscriptions(&mut self) -> Option<&mut dyn Subscriptions> {
        Some(&mut self.pubsub)
    }
}

pub struct Calls {
    /// By slot.
    pub in_ring: Vec<Option<Call>>,
    /// Those that found the ring full, oldest first.
    pub waiting: VecDeque<(Request, Call)>,
}

impl Calls {
    pub fn new(ring_size: usize) -> Self {
        Self {
            in_ring: (0..ring_size).map(|_| None).collect(),
            waiting: VecDeque::new(),
        }
    }
}

/// Lays one link's replies on its tape.
pub struct Replies<'a> {
    pub calls: &'a mut [Option<Call>],
    pub tape: &'a mut Tape,
}

impl Reader for Replies<'_> {
    fn reads(&self, _: CallId) -> bool {
        true
    }

    #[inline(always)]
    fn read(&mut self, call: CallId, item: Item<'_>, last: bool) -> Flow {
        if self.tape.open_id().is_none() {
            let Some(call) = &self.calls[call.slot()] else {
                return Flow::Done;
            };
            self.tape.start(call.id, call.is_binary());
            self.tape.shape(call.shape);
        }
        self.tape.push_shaped(item);
        if last {
            self.tape.finish();
            self.calls[call.slot()] = None;
        }
        Flow::More
    }
}
