//! Keeps the server's subscriptions in step with the application's, and delivers messages.
//!
//! Each command names one channel, so it gets exactly one reply: a confirmation or an error. The
//! commands of a batch go out in the order of the subscribers' ids, and so do their replies.

use crate::{
    Cause, Error, Instant, ServerError,
    args::ToArgs,
    reply::{Chunk, Item},
};

/// Where a front end keeps its subscribers, each under a small id.
pub trait Subscribers {
    /// One more than the highest id that may be in use.
    fn id_limit(&self) -> usize;

    /// The channel and the membership of the subscriber with this id.
    fn get(&mut self, id: usize) -> Option<(&[u8], &mut Membership)>;

    /// Whether any subscriber of this one's channel [is listening](Membership::is_listening).
    fn shares_channel(&self, id: usize) -> bool;

    /// Tells one subscriber how its subscription is doing.
    fn notify(&mut self, id: usize, notice: Notice);

    /// A message begins, for the subscribers of `channel` that are listening. An earlier message
    /// that has not had its last chunk was cut off, and must be forgotten.
    fn begin_message(&mut self, channel: &[u8]);

    /// The next bytes of that message.
    fn continue_message(&mut self, chunk: Chunk<'_>);
}

/// News of a subscription.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// The server has confirmed it.
    Subscribed,
    /// It has been restored on a new connection. Messages may have been missed.
    Gap,
    /// It could not be made or restored, and has ended. [`Notice::Left`] follows.
    Failed(Error),
    /// The core is done with this id.
    Left,
}

/// The core's record of one subscriber.
#[derive(Clone, Copy, Debug)]
pub struct Membership {
    stage: Stage,
    wanted: bool,
    /// [`Instant::NEVER`] once the first confirmation has come.
    deadline: Instant,
}

/// What the server knows of a subscriber.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Out,
    Joining,
    In,
    Leaving,
}

impl Membership {
    /// Every subscription that awaits its first confirmation is overdue by then, and no other.
    pub(super) const LAST_DEADLINE: Instant = Instant::from_micros(u64::MAX - 1);

    pub(super) fn new(deadline: Instant) -> Self {
        Self {
            stage: Stage::Out,
            wanted: true,
            deadline: deadline.min(Self::LAST_DEADLINE),
        }
    }

    /// Ends the subscription. Keep the subscriber until [`Notice::Left`].
    pub fn leave(&mut self) {
        self.wanted = false;
    }

    /// Whether the subscriber takes its channel's messages, or is about to.
    pub fn is_listening(&self) -> bool {
        self.wanted && self.stage != Stage::Out
    }
}

/// What a frame that the subscriptions have read means to the link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heard {
    Nothing,
    Confirmation,
    Pong,
}

/// The part of a frame that comes next.
#[derive(Clone, Copy)]
enum Expected {
    Header,
    Kind,
    Channel,
    Payload,
    Rest(Heard),
}

/// The subscription state machine over a front end's [`Subscribers`].
pub struct PubSub<S> {
    /// The front end's storage.
    pub subscribers: S,
    changed: bool,
    expected: Expected,
    /// The id at which the batch that is being encoded goes on, if there is one.
    encoding: Option<usize>,
    /// No subscriber below this id is owed a reply.
    answered: usize,
    owed: usize,
}

/// What a [`Session`](super::Session) asks of a [`PubSub`], the only implementation.
#[allow(missing_docs, reason = "only the core calls these")]
pub trait Subscriptions {
    fn is_empty(&mut self) -> bool;
    fn has_changed(&self) -> bool;
    fn is_owed(&self) -> bool;
    fn handle_change(&mut self, id: usize);
    /// Offers each command that is due to `encode`, until one does not fit. Says if all did.
    fn encode(&mut self, encode: &mut dyn FnMut(&dyn ToArgs) -> bool) -> bool;
    fn hear(&mut self, item: Item<'_>, last: bool) -> Heard;
    fn handle_refusal(&mut self, error: &[u8]);
    fn handle_answered(&mut self);
    fn handle_closed(&mut self);
    /// Fails first subscriptions that are overdue, and gives the next deadline.
    fn handle_timeout(&mut self, now: Instant, cause: Cause, refusal: &ServerError) -> Instant;
    fn fail_all(&mut self, cause: Cause, refusal: &ServerError);
}

impl<S> PubSub<S> {
    /// The state machine for `subscribers`, of which there are none yet.
    pub const fn new(subscribers: S) -> Self {
        Self {
            subscribers,
            changed: false,
            expected: Expected::Header,
            encoding: None,
            answered: 0,
            owed: 0,
        }
    }
}

impl<S: Subscribers> PubSub<S> {
    fn membership(&mut self, id: usize) -> Option<&mut Membership> {
        Some(self.subscribers.get(id)?.1)
    }

    /// The subscriber that the next reply is for.
    fn next_owed(&mut self) -> Option<usize> {
        let is_owed = |stage| matches!(stage, Stage::Joining | Stage::Leaving);
        self.answered = (self.answered..self.subscribers.id_limit())
            .find(|&id| self.membership(id).is_some_and(|m| is_owed(m.stage)))?;
        Some(self.answered)
    }

    /// Decides what this subscriber needs from the server, if anything.
    fn plan(&mut self, id: usize) {
        let Some(&mut Membership { stage, wanted, .. }) = self.membership(id) else {
            return;
        };
        let next = match (stage, wanted) {
            (Stage::Out, true) => Stage::Joining,
            // The server knows a channel once, however many subscribers share it.
            (Stage::In, false) if !self.subscribers.shares_channel(id) => Stage::Leaving,
            (Stage::In, false) => Stage::Out,
            _ => stage,
        };
        self.enter(id, next);
    }

    fn enter(&mut self, id: usize, stage: Stage) {
        if let Some(membership) = self.membership(id) {
            membership.stage = stage;
            if stage == Stage::Out && !membership.wanted {
                self.subscribers.notify(id, Notice::Left);
            }
        }
    }

    fn fail(&mut self, id: usize, error: impl FnOnce() -> Error) {
        if let Some(membership) = self.membership(id)
            && membership.wanted
        {
            membership.leave();
            self.subscribers.notify(id, Notice::Failed(error()));
            self.changed = true;
        }
    }

    /// Lets go of the subscribers that have left and that the server does not know.
    fn sweep(&mut self) {
        for id in 0..self.subscribers.id_limit() {
            if self.membership(id).is_some_and(|m| m.stage == Stage::Out) {
                self.enter(id, Stage::Out);
            }
        }
    }
}

impl<S: Subscribers> Subscriptions for PubSub<S> {
    fn is_empty(&mut self) -> bool {
        (0..self.subscribers.id_limit()).all(|id| self.membership(id).is_none())
    }

    fn has_changed(&self) -> bool {
        self.changed
    }

    fn is_owed(&self) -> bool {
        self.owed > 0
    }

    fn handle_change(&mut self, id: usize) {
        self.changed = true;
        if self.membership(id).is_some_and(|m| m.stage == Stage::Out) {
            self.enter(id, Stage::Out);
        }
    }

    fn encode(&mut self, encode: &mut dyn FnMut(&dyn ToArgs) -> bool) -> bool {
        let from = self.encoding.take().unwrap_or_else(|| {
            self.changed = false;
            self.answered = 0;
            0
        });
        for id in from..self.subscribers.id_limit() {
            self.plan(id);
            let command = match self.subscribers.get(id) {
                Some((channel, m)) if m.stage == Stage::Joining => ("SUBSCRIBE", channel),
                Some((channel, m)) if m.stage == Stage::Leaving => ("UNSUBSCRIBE", channel),
                _ => continue,
            };
            if !encode(&command) {
                self.encoding = Some(id);
                return false;
            }
            self.owed += 1;
        }
        true
    }

    fn hear(&mut self, item: Item<'_>, last: bool) -> Heard {
        self.expected = match (self.expected, item) {
            (Expected::Header, _) => Expected::Kind,
            (Expected::Kind, Item::Bytes(Chunk { bytes, last: true })) => match bytes {
                b"message" => Expected::Channel,
                b"subscribe" | b"unsubscribe" => Expected::Rest(Heard::Confirmation),
                b"pong" => Expected::Rest(Heard::Pong),
                _ => Expected::Rest(Heard::Nothing),
            },
            (Expected::Channel, Item::Bytes(Chunk { bytes, last: true })) => {
                self.subscribers.begin_message(bytes);
                Expected::Payload
            }
            (Expected::Payload, Item::Bytes(chunk)) => {
                self.subscribers.continue_message(chunk);
                if chunk.last {
                    Expected::Rest(Heard::Nothing)
                } else {
                    Expected::Payload
                }
            }
            (rest @ Expected::Rest(_), _) => rest,
            _ => Expected::Rest(Heard::Nothing),
        };
        if !last {
            return Heard::Nothing;
        }
        match core::mem::replace(&mut self.expected, Expected::Header) {
            Expected::Rest(heard) => heard,
            _ => Heard::Nothing,
        }
    }

    fn handle_refusal(&mut self, error: &[u8]) {
        if let Some(id) = self.next_owed() {
            self.fail(id, || Error::Server(ServerError::new(error)));
            if let Some(membership) = self.membership(id) {
                membership.stage = Stage::Leaving;
            }
        }
    }

    fn handle_answered(&mut self) {
        self.owed = self.owed.saturating_sub(1);
        let Some(id) = self.next_owed() else { return };
        let Some(membership) = self.membership(id) else {
            return;
        };
        if membership.stage == Stage::Leaving {
            return self.enter(id, Stage::Out);
        }
        membership.stage = Stage::In;
        let deadline = core::mem::replace(&mut membership.deadline, Instant::NEVER);
        match (membership.wanted, deadline) {
            (false, _) => self.changed = true,
            (true, Instant::NEVER) => self.subscribers.notify(id, Notice::Gap),
            (true, _) => self.subscribers.notify(id, Notice::Subscribed),
        }
    }

    fn handle_closed(&mut self) {
        self.changed = true;
        self.expected = Expected::Header;
        self.encoding = None;
        self.owed = 0;
        for id in 0..self.subscribers.id_limit() {
            self.enter(id, Stage::Out);
        }
    }

    fn handle_timeout(&mut self, now: Instant, cause: Cause, refusal: &ServerError) -> Instant {
        let mut next = Instant::NEVER;
        for id in 0..self.subscribers.id_limit() {
            match self.membership(id) {
                Some(m) if m.deadline <= now => self.fail(id, || Error::not_sent(cause, refusal)),
                Some(m) => next = next.min(m.deadline),
                None => {}
            }
        }
        self.sweep();
        next
    }

    fn fail_all(&mut self, cause: Cause, refusal: &ServerError) {
        for id in 0..self.subscribers.id_limit() {
            self.fail(id, || Error::not_sent(cause, refusal));
        }
        self.sweep();
    }
}
