//! Keeps the server's subscriptions in step with the application's, and delivers messages.
//!
//! A subscriber is one name. A front end that offers several in one subscription groups them.

mod frame;
mod machine;
mod membership;

pub use machine::PubSub;
pub use membership::{Membership, Topic};

use crate::{
    Cause, Error, Instant, ServerError,
    args::ToArgs,
    reply::{Chunk, Item},
};

/// Where a front end keeps its subscribers, each under a small id.
pub trait Subscribers {
    /// One more than the highest id that may be in use.
    fn id_limit(&self) -> usize;

    /// The name and the membership of the subscriber with this id.
    fn get(&mut self, id: usize) -> Option<(&[u8], &mut Membership)>;

    /// Whether any subscriber of this one's topic and name [is listening](Membership::is_listening).
    fn shares_channel(&self, id: usize) -> bool;

    /// Any subscriber of this topic and name that [is confirmed](Membership::is_confirmed).
    fn find_confirmed(&self, topic: Topic, name: &[u8]) -> Option<usize>;

    /// Tells one subscriber how its subscription is doing.
    fn notify(&mut self, id: usize, notice: Notice);

    /// A message begins, for the subscribers of this topic and name that are listening. An earlier
    /// message that has not had its last chunk was cut off, and must be forgotten.
    fn begin_message(&mut self, topic: Topic, name: &[u8]);

    /// The next bytes of the channel that a pattern matched. They come before the message's own.
    fn continue_channel(&mut self, chunk: Chunk<'_>);

    /// The next bytes of that message.
    fn continue_message(&mut self, chunk: Chunk<'_>);
}

/// News of a subscription.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// The server has confirmed it.
    Subscribed,
    /// It was lost and has been restored. Messages may have been missed.
    Gap,
    /// It could not be made or restored, and has ended. [`Notice::Left`] follows.
    Failed(Error),
    /// The core is done with this id.
    Left,
}

/// What a frame that the subscriptions have read means to the link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heard {
    Nothing,
    /// The last reply that they were owed.
    Answered,
    /// The answer to a probe.
    Pong,
    /// The connection is in a state that no later command can trust.
    Unfit(Cause),
}

/// Where an item stands on its link.
#[derive(Clone, Copy)]
pub struct Arrival {
    /// Its frame is an ordinary reply, not a push or an array that stands for one.
    pub is_reply: bool,
    /// The next reply is owed to the subscriptions.
    pub is_due: bool,
    /// It ends its frame.
    pub last: bool,
    /// The link carries other callers' commands too.
    pub is_shared: bool,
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
    fn hear(&mut self, item: Item<'_>, arrival: Arrival, now: Instant) -> Heard;
    fn handle_closed(&mut self);
    /// Fails first subscriptions that are overdue, and gives the next deadline.
    fn handle_timeout(&mut self, now: Instant, cause: Cause, refusal: &ServerError) -> Instant;
    fn fail_all(&mut self, cause: Cause, refusal: &ServerError);
}
