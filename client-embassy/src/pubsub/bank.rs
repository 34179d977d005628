//! All of a client's inboxes. To the core, each name of each inbox is a subscriber.

use core::{
    mem,
    ops::Range,
    task::{Poll, Waker},
};

use resplet_core::{
    Error,
    args::ToArgs,
    reply::Chunk,
    session::{Feed, Membership, Notice, PubSub, Subscribers, Subscriptions},
};

use super::{
    Event, NO_FREE_INBOX,
    inbox::{Inbox, Name},
    index::{self, Node},
};
use crate::shared;

/// Room for `COUNT` subscriptions at once, each to as many as `NAMES` channels or patterns; see
/// [`Runner::with_inboxes`](crate::Runner::with_inboxes).
///
/// Each has `BYTES` for its names and its unread messages. A message takes 12 bytes more than its
/// length and, if a pattern matched it, that of its channel. One that does not fit is dropped and
/// [reported](Event::Dropped).
pub struct Inboxes<const COUNT: usize, const BYTES: usize, const NAMES: usize = 4>(
    PubSub<Bank<COUNT, BYTES, NAMES>>,
);

struct Bank<const COUNT: usize, const BYTES: usize, const NAMES: usize> {
    inboxes: [Inbox<BYTES, NAMES>; COUNT],
    index: [[Node; NAMES]; COUNT],
    /// The chain that holds the receivers of the message that is arriving.
    arriving: usize,
    /// Where the search for a free inbox starts.
    next_claim: usize,
}

/// [`Inboxes`] without their capacities. The core must be told of the ids that a method gives.
pub(crate) trait InboxSet: Subscriptions + Send {
    /// Takes an inbox that has no owner. Its last subscription may still be leaving.
    fn claim(&mut self) -> Option<usize>;
    fn open(
        &mut self,
        inbox: usize,
        names: &dyn ToArgs,
        longest_name: usize,
        membership: Membership,
    ) -> Result<Range<usize>, Error>;
    fn leave(&mut self, inbox: usize) -> Range<usize>;
    fn disown(&mut self, inbox: usize);
    fn register(&mut self, inbox: usize, waker: &Waker);
    fn poll_left(&mut self, inbox: usize) -> Poll<Result<(), Error>>;
    fn poll_confirmed(&mut self, inbox: usize) -> Poll<Result<(), Error>>;
    fn poll_event(&mut self, inbox: usize) -> Poll<Result<Event<Message<'_>>, Error>>;
}

/// A channel and a payload.
pub(super) type Message<'a> = (&'a [u8], &'a [u8]);

impl<const COUNT: usize, const BYTES: usize, const NAMES: usize> Inboxes<COUNT, BYTES, NAMES> {
    /// Inboxes that no client uses yet.
    pub const fn new() -> Self {
        const { assert!(NAMES >= 1, "NAMES must be at least 1") };
        Self(PubSub::new(Bank {
            inboxes: [Inbox::EMPTY; COUNT],
            index: [[Node::EMPTY; NAMES]; COUNT],
            arriving: 0,
            next_claim: 0,
        }))
    }

    pub(crate) fn as_set(&mut self) -> &mut dyn InboxSet {
        &mut self.0
    }
}

impl<const COUNT: usize, const BYTES: usize, const NAMES: usize> Default
    for Inboxes<COUNT, BYTES, NAMES>
{
    fn default() -> Self {
        Self::new()
    }
}

impl<const COUNT: usize, const BYTES: usize, const NAMES: usize> Bank<COUNT, BYTES, NAMES> {
    fn inbox(&mut self, inbox: usize) -> Result<&mut Inbox<BYTES, NAMES>, Error> {
        self.inboxes.get_mut(inbox).ok_or(NO_FREE_INBOX)
    }

    fn entry(&mut self, id: usize) -> Option<&mut Name> {
        self.inboxes.get_mut(id / NAMES)?.names.get_mut(id % NAMES)
    }

    fn name(&self, id: usize) -> &[u8] {
        let inbox = self.inboxes.get(id / NAMES);
        inbox.map_or(&[], |inbox| inbox.name(id % NAMES))
    }

    fn membership(&self, id: usize) -> Option<Membership> {
        let inbox = self.inboxes.get(id / NAMES)?;
        inbox.names.get(id % NAMES)?.membership
    }

    fn chain_of(&self, name: &[u8]) -> usize {
        index::chain_of(self.index.as_flattened(), name)
    }

    /// The newest subscriber of this feed and name that passes `test`.
    fn find(&self, feed: Feed, name: &[u8], test: fn(&Membership) -> bool) -> Option<usize> {
        index::ids(self.index.as_flattened(), self.chain_of(name)).find(|&id| {
            let passes = |member: Membership| member.feed() == feed && test(&member);
            self.membership(id).is_some_and(passes) && self.name(id) == name
        })
    }

    fn unindex(&mut self, id: usize) {
        if self.entry(id).is_some_and(|it| mem::take(&mut it.indexed)) {
            let chain = self.chain_of(self.name(id));
            index::remove(self.index.as_flattened_mut(), chain, id);
        }
    }

    /// Visits the inbox, and the name in it, of each id in the chain of the arriving message.
    fn visit_arriving(&mut self, mut visit: impl FnMut(&mut Inbox<BYTES, NAMES>, usize)) {
        for id in index::ids(self.index.as_flattened(), self.arriving) {
            if let Some(inbox) = self.inboxes.get_mut(id / NAMES) {
                visit(inbox, id % NAMES);
            }
        }
    }

    fn deliver(&mut self, chunk: Chunk<'_>, take: fn(&mut Inbox<BYTES, NAMES>, Chunk<'_>)) {
        self.visit_arriving(|inbox, index| {
            if inbox.names.get(index).is_some_and(|name| name.receiving) {
                take(inbox, chunk);
            }
        });
    }
}

impl<const COUNT: usize, const BYTES: usize, const NAMES: usize> Subscribers
    for Bank<COUNT, BYTES, NAMES>
{
    fn id_limit(&self) -> usize {
        COUNT * NAMES
    }

    fn get(&mut self, id: usize) -> Option<(&[u8], &mut Membership)> {
        self.inboxes.get_mut(id / NAMES)?.member(id % NAMES)
    }

    fn shares_channel(&self, id: usize) -> bool {
        let listener =
            |own: Membership| self.find(own.feed(), self.name(id), Membership::is_listening);
        self.membership(id).and_then(listener).is_some()
    }

    fn find_confirmed(&self, feed: Feed, name: &[u8]) -> Option<usize> {
        self.find(feed, name, Membership::is_confirmed)
    }

    fn notify(&mut self, id: usize, notice: Notice) {
        if notice == Notice::Left {
            self.unindex(id);
        }
        if let Some(inbox) = self.inboxes.get_mut(id / NAMES) {
            inbox.notify(id % NAMES, notice);
        }
    }

    fn begin_message(&mut self, feed: Feed, name: &[u8]) {
        self.arriving = self.chain_of(name);
        self.visit_arriving(|inbox, index| {
            let receiving = inbox.member(index).is_some_and(|(own, member)| {
                member.is_listening() && member.feed() == feed && own == name
            });
            if let Some(entry) = inbox.names.get_mut(index) {
                entry.receiving = receiving;
            }
            if receiving {
                inbox.begin(index);
            }
        });
    }

    fn continue_channel(&mut self, chunk: Chunk<'_>) {
        self.deliver(chunk, Inbox::take_channel);
    }

    fn continue_message(&mut self, chunk: Chunk<'_>) {
        self.deliver(chunk, Inbox::take);
    }
}

impl<const COUNT: usize, const BYTES: usize, const NAMES: usize> InboxSet
    for PubSub<Bank<COUNT, BYTES, NAMES>>
{
    fn claim(&mut self) -> Option<usize> {
        let bank = &mut self.subscribers;
        let find = |test: fn(&Inbox<BYTES, NAMES>) -> bool| {
            let mut order = (bank.next_claim..COUNT).chain(0..bank.next_claim);
            order.find(|&inbox| bank.inboxes.get(inbox).is_some_and(test))
        };
        let inbox = find(|it| !it.owned && it.has_left()).or_else(|| find(|it| !it.owned))?;
        bank.inboxes.get_mut(inbox)?.owned = true;
        bank.next_claim = inbox + 1;
        Some(inbox)
    }

    fn open(
        &mut self,
        inbox: usize,
        names: &dyn ToArgs,
        longest_name: usize,
        membership: Membership,
    ) -> Result<Range<usize>, Error> {
        let (bank, topic) = (&mut self.subscribers, membership.topic());
        bank.inbox(inbox)?.open(topic, names, longest_name)?;
        let ids = inbox * NAMES..inbox * NAMES + bank.inbox(inbox)?.name_count;
        for id in ids.clone() {
            // A name that is given twice counts once.
            let newest = bank.find(membership.feed(), bank.name(id), |_| true);
            if !newest.is_some_and(|twin| ids.contains(&twin)) {
                let chain = bank.chain_of(bank.name(id));
                index::insert(bank.index.as_flattened_mut(), chain, id);
                bank.inbox(inbox)?.join(id % NAMES, membership);
            }
        }
        Ok(ids)
    }

    fn leave(&mut self, inbox: usize) -> Range<usize> {
        let bank = &mut self.subscribers;
        let ids = inbox * NAMES..inbox * NAMES + bank.inbox(inbox).map_or(0, |it| it.name_count);
        for id in ids.clone() {
            bank.unindex(id);
            if let Some((_, membership)) = bank.get(id) {
                membership.leave();
            }
        }
        ids
    }

    fn disown(&mut self, inbox: usize) {
        if let Ok(inbox) = self.subscribers.inbox(inbox) {
            (inbox.owned, inbox.waker) = (false, None);
        }
    }

    fn register(&mut self, inbox: usize, waker: &Waker) {
        if let Ok(inbox) = self.subscribers.inbox(inbox) {
            shared::register(&mut inbox.waker, waker);
        }
    }

    fn poll_left(&mut self, inbox: usize) -> Poll<Result<(), Error>> {
        match self.subscribers.inbox(inbox)?.has_left() {
            true => Poll::Ready(Ok(())),
            false => Poll::Pending,
        }
    }

    fn poll_confirmed(&mut self, inbox: usize) -> Poll<Result<(), Error>> {
        self.subscribers.inbox(inbox)?.poll_confirmed()
    }

    fn poll_event(&mut self, inbox: usize) -> Poll<Result<Event<Message<'_>>, Error>> {
        self.subscribers.inbox(inbox)?.poll_event()
    }
}
