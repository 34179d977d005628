//! Subscriptions, as the application sees them.

mod backlog;
mod inbox;

use core::{future::poll_fn, task::Poll};

use embassy_sync::blocking_mutex::raw::{CriticalSectionRawMutex, RawMutex};
pub(crate) use inbox::InboxSet;
pub use inbox::Inboxes;
use resplet_core::{
    Cause, Error,
    args::ToArg,
    command::Subscribe,
    reply::{DecodeError, FromReply, Item},
};

use self::inbox::Inbox;
use crate::{
    Handle,
    shared::{self, Shared, State},
};

/// The most that RESP puts around a channel's name, which must fit the receive buffer whole.
const NAME_FRAMING: usize = 16;

const NO_FREE_INBOX: Error = Error::NotSent(Cause::NoFreeInbox);

/// What a [`Subscription`] gives next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<T> {
    /// A message.
    Message(T),
    /// At this point, this many messages were dropped because they did not fit the inbox.
    Dropped(u32),
    /// The subscription has been restored on a new connection, and may have missed messages.
    /// State that they announce can be read again now without a race.
    Gap,
}

/// One channel's messages. Dropping it unsubscribes.
///
/// Messages wait in an [inbox](Inboxes), so a slow subscriber delays nobody else.
#[must_use = "dropping a subscription ends it"]
pub struct Subscription<'a, M: RawMutex = CriticalSectionRawMutex> {
    shared: &'a Shared<'a, M>,
    id: usize,
}

impl<'a, M: RawMutex> Subscribe for Handle<'a, M> {
    type Subscription = Subscription<'a, M>;

    async fn subscribe(self, channel: impl ToArg) -> Result<Self::Subscription, Error> {
        let shared = self.0;
        let id = shared.with(claim).ok_or(NO_FREE_INBOX)?;
        let subscription = Subscription { shared, id };
        subscription.wait(Inbox::poll_left).await?;
        shared.with(|state| subscription.open(state, &channel))?;
        subscription.wait(Inbox::poll_confirmed).await?;
        Ok(subscription)
    }
}

fn claim(state: &mut State<'_>) -> Option<usize> {
    state.session.front_end().inboxes.as_deref_mut()?.claim()
}

impl<M: RawMutex> Subscription<'_, M> {
    /// Waits for the next event. Dropping the future loses nothing.
    ///
    /// A message that does not decode as a `T` gives [`Error::Decode`], and the next one follows.
    /// Any other error means that the subscription has ended.
    pub async fn next<T: FromReply>(&mut self) -> Result<Event<T>, Error> {
        self.wait(|inbox| inbox.poll_event(decode)).await
    }

    /// Ends the subscription, and waits until the server has confirmed that or the link has closed.
    pub async fn unsubscribe(self) {
        self.shared.with(|state| self.leave(state));
        let _ = self.wait(Inbox::poll_left).await;
    }

    fn open(&self, state: &mut State<'_>, channel: &dyn ToArg) -> Result<(), Error> {
        state.session.handle_time((self.shared.now)());
        let membership = state.session.prepare_subscription()?;
        let longest_name = state.input_capacity - NAME_FRAMING;
        let inbox = self.inbox(state).ok_or(NO_FREE_INBOX)?;
        inbox.open(channel, longest_name, membership)?;
        state.session.handle_subscriber(self.id);
        Ok(())
    }

    fn wait<T>(
        &self,
        mut poll: impl FnMut(&mut Inbox) -> Poll<Result<T, Error>>,
    ) -> impl Future<Output = Result<T, Error>> {
        poll_fn(move |cx| {
            self.shared.with(|state| {
                let inbox = self.inbox(state).ok_or(NO_FREE_INBOX)?;
                shared::register(&mut inbox.waker, cx.waker());
                poll(inbox)
            })
        })
    }

    fn inbox<'s>(&self, state: &'s mut State<'_>) -> Option<&'s mut Inbox> {
        state
            .session
            .front_end()
            .inboxes
            .as_deref_mut()?
            .inbox(self.id)
    }

    fn leave(&self, state: &mut State<'_>) {
        if let Some(membership) = self.inbox(state).and_then(Inbox::membership) {
            membership.leave();
            state.session.handle_subscriber(self.id);
        }
    }
}

impl<M: RawMutex> Drop for Subscription<'_, M> {
    fn drop(&mut self) {
        self.shared.with(|state| {
            self.leave(state);
            if let Some(inbox) = self.inbox(state) {
                inbox.disown();
            }
        });
    }
}

fn decode<T: FromReply>(message: &[u8]) -> Result<T, DecodeError> {
    T::feed(&mut T::State::default(), Item::whole(message))?.ok_or(DecodeError::OtherKind)
}
