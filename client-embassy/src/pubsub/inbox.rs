//! The memory of subscriptions, which the core fills while their owners are busy elsewhere.

use core::task::{Poll, Waker};

use resplet_core::{
    Error,
    args::{self, ToArg},
    reply::{Chunk, DecodeError},
    session::{Membership, Notice, PubSub, Subscribers, Subscriptions},
};

use super::{Event, backlog::Backlog};

/// Room for `COUNT` subscriptions at once; see [`Runner::with_inboxes`](crate::Runner::with_inboxes).
///
/// Each has `BYTES` for its channel's name and its unread messages, which take 8 bytes more than
/// their length. A message that does not fit is dropped and [reported](Event::Dropped).
pub struct Inboxes<const COUNT: usize, const BYTES: usize>(PubSub<Bank<COUNT, BYTES>>);

struct Bank<const COUNT: usize, const BYTES: usize>([Inbox<[u8; BYTES]>; COUNT]);

pub(crate) struct Inbox<B: ?Sized = [u8]> {
    /// Present until the core is done with this inbox.
    membership: Option<Membership>,
    /// Whether a `Subscription` points here.
    owned: bool,
    confirmed: bool,
    failure: Option<Error>,
    pub(super) waker: Option<Waker>,
    name_len: usize,
    backlog: Backlog,
    /// The channel's name, then the backlog.
    bytes: B,
}

/// [`Inboxes`] without their capacities.
pub(crate) trait InboxSet: Subscriptions + Send {
    fn inbox(&mut self, id: usize) -> Option<&mut Inbox>;
    /// Takes an inbox that has no owner. Its last subscription may still be leaving.
    fn claim(&mut self) -> Option<usize>;
}

impl<const COUNT: usize, const BYTES: usize> Inboxes<COUNT, BYTES> {
    /// Inboxes that no client uses yet.
    pub const fn new() -> Self {
        let inboxes = [const {
            Inbox {
                membership: None,
                owned: false,
                confirmed: false,
                failure: None,
                waker: None,
                name_len: 0,
                backlog: Backlog::EMPTY,
                bytes: [0; BYTES],
            }
        }; COUNT];
        Self(PubSub::new(Bank(inboxes)))
    }

    pub(crate) fn as_set(&mut self) -> &mut dyn InboxSet {
        &mut self.0
    }
}

impl<const COUNT: usize, const BYTES: usize> Default for Inboxes<COUNT, BYTES> {
    fn default() -> Self {
        Self::new()
    }
}

impl Inbox {
    pub(super) fn open(
        &mut self,
        channel: &dyn ToArg,
        longest_name: usize,
        membership: Membership,
    ) -> Result<(), Error> {
        let room = self.bytes.len().min(longest_name);
        self.name_len = args::render(channel, self.bytes.get_mut(..room).unwrap_or_default())?;
        self.membership = Some(membership);
        self.confirmed = false;
        self.failure = None;
        self.backlog = Backlog::EMPTY;
        Ok(())
    }

    pub(super) fn disown(&mut self) {
        self.owned = false;
        self.waker = None;
    }

    pub(super) fn membership(&mut self) -> Option<&mut Membership> {
        self.membership.as_mut()
    }

    pub(super) fn poll_left(&mut self) -> Poll<Result<(), Error>> {
        match self.membership {
            Some(_) => Poll::Pending,
            None => Poll::Ready(Ok(())),
        }
    }

    pub(super) fn poll_confirmed(&mut self) -> Poll<Result<(), Error>> {
        if self.confirmed {
            return Poll::Ready(Ok(()));
        }
        self.poll_failure()
    }

    /// What arrived before a failure is still handed out.
    pub(super) fn poll_event<T>(
        &mut self,
        decode: fn(&[u8]) -> Result<T, DecodeError>,
    ) -> Poll<Result<Event<T>, Error>> {
        let room = self.bytes.get_mut(self.name_len..).unwrap_or_default();
        Poll::Ready(Ok(match self.backlog.pop(room) {
            Some(Event::Message(bytes)) => Event::Message(decode(bytes)?),
            Some(Event::Dropped(count)) => Event::Dropped(count),
            Some(Event::Gap) => Event::Gap,
            None => return self.poll_failure(),
        }))
    }

    fn poll_failure<T>(&self) -> Poll<Result<T, Error>> {
        self.failure
            .clone()
            .map_or(Poll::Pending, |error| Poll::Ready(Err(error)))
    }

    fn name(&self) -> &[u8] {
        self.bytes.get(..self.name_len).unwrap_or_default()
    }

    fn listens_to(&self, channel: &[u8]) -> bool {
        self.membership.is_some_and(|m| m.is_listening()) && self.name() == channel
    }

    fn notify(&mut self, notice: Notice) {
        match notice {
            Notice::Subscribed => self.confirmed = true,
            Notice::Gap => self.backlog.note_gap(),
            Notice::Failed(error) => self.failure = Some(error),
            Notice::Left => self.membership = None,
        }
        self.wake();
    }

    fn take(&mut self, chunk: Chunk<'_>) {
        let room = self.bytes.get_mut(self.name_len..).unwrap_or_default();
        if self.backlog.push(room, chunk) {
            self.wake();
        }
    }

    fn wake(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}

impl<const COUNT: usize, const BYTES: usize> Bank<COUNT, BYTES> {
    fn iter(&self) -> impl Iterator<Item = &Inbox> {
        self.0.iter().map(|inbox| inbox as _)
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut Inbox> {
        self.0.iter_mut().map(|inbox| inbox as _)
    }

    fn inbox(&mut self, id: usize) -> Option<&mut Inbox> {
        Some(self.0.get_mut(id)?)
    }
}

impl<const COUNT: usize, const BYTES: usize> Subscribers for Bank<COUNT, BYTES> {
    fn id_limit(&self) -> usize {
        COUNT
    }

    fn get(&mut self, id: usize) -> Option<(&[u8], &mut Membership)> {
        let inbox = self.inbox(id)?;
        Some((
            inbox.bytes.get(..inbox.name_len)?,
            inbox.membership.as_mut()?,
        ))
    }

    fn shares_channel(&self, id: usize) -> bool {
        let name = self.iter().nth(id).map(Inbox::name);
        name.is_some_and(|name| self.iter().any(|inbox| inbox.listens_to(name)))
    }

    fn notify(&mut self, id: usize, notice: Notice) {
        if let Some(inbox) = self.inbox(id) {
            inbox.notify(notice);
        }
    }

    fn begin_message(&mut self, channel: &[u8]) {
        for inbox in self.iter_mut() {
            inbox.backlog.expect(inbox.listens_to(channel));
        }
    }

    fn continue_message(&mut self, chunk: Chunk<'_>) {
        self.iter_mut().for_each(|inbox| inbox.take(chunk));
    }
}

impl<const COUNT: usize, const BYTES: usize> InboxSet for PubSub<Bank<COUNT, BYTES>> {
    fn inbox(&mut self, id: usize) -> Option<&mut Inbox> {
        self.subscribers.inbox(id)
    }

    fn claim(&mut self) -> Option<usize> {
        let inboxes = self.subscribers.iter_mut().enumerate();
        let (id, inbox) = inboxes
            .filter(|(_, inbox)| !inbox.owned)
            .min_by_key(|(_, inbox)| inbox.membership.is_some())?;
        inbox.owned = true;
        Some(id)
    }
}
