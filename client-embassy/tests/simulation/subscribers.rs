//! Tasks that come and go on classic and shard channels, and count the messages.

use resplet_core::command::{Client, Subscribe};
use resplet_embassy::{Cause, Error, Event, Subscription};

use crate::{
    executor::{MILLI, SECOND, pause, pick, within},
    topology::TAGS,
    world::{trace, world},
};

/// A driver whose subscriptions are the embassy client's.
pub trait Subscribing<'a>: Subscribe<Subscription = Subscription<'a>> {}

impl<'a, D: Subscribe<Subscription = Subscription<'a>>> Subscribing<'a> for D {}

pub struct Listener<'a> {
    subscription: Subscription<'a>,
    tag: usize,
    /// How each of its messages starts.
    prefix: String,
    last: Option<u64>,
    /// The last message that was published before the subscription was confirmed.
    before: u64,
    /// It has been told that it may miss messages.
    is_warned: bool,
    /// It has missed some, and is yet to be told.
    is_owed_a_warning: bool,
}

impl<'a> Listener<'a> {
    pub async fn start(redis: Client<impl Subscribing<'a>>) -> Result<Self, Error> {
        let (tag, kind) = (pick(&[0, 0, 1, 2]), pick(&["", "s"]));
        trace(format_args!("{kind}subscribe to {} starts", TAGS[tag].0));
        let subscription = match kind {
            "s" => redis.ssubscribe(TAGS[tag].0).await,
            _ => redis.subscribe(TAGS[tag].0).await,
        };
        let failure = subscription.as_ref().err();
        trace(format_args!(
            "{kind}subscribe to {} ends: {failure:?}",
            TAGS[tag].0
        ));
        Ok(Self {
            subscription: subscription?,
            tag,
            prefix: format!("{kind}:{tag}:"),
            last: None,
            before: world(|world| world.published[tag]),
            is_warned: false,
            is_owed_a_warning: false,
        })
    }

    /// Listens until the message with this number has come.
    async fn listen(&mut self, until: u64) -> Result<(), Error> {
        while self.last < Some(until) {
            let event = self.subscription.next::<String>().await;
            trace(format_args!("{} hears {event:?}", self.prefix));
            let Event::Message(text) = event? else {
                (self.is_warned, self.is_owed_a_warning) = (true, false);
                continue;
            };
            let number = text
                .strip_prefix(&self.prefix)
                .expect("another channel's message");
            let number: u64 = number.parse().unwrap();
            let last = self.last.replace(number).unwrap_or(0);
            assert!(number > last, "message {text} came after {last}");
            self.is_owed_a_warning |= number > last.max(self.before) + 1 && !self.is_warned;
            self.is_warned = false;
        }
        Ok(())
    }

    /// Once the faults are over, a subscription has either ended with an error or works.
    pub async fn check_recovery(mut self) {
        if within(MILLI, self.listen(u64::MAX)).await.is_some() {
            return;
        }
        let number = world(|world| {
            world.publish(self.tag);
            world.published[self.tag]
        });
        let heard = within(SECOND, self.listen(number)).await;
        if heard
            .expect("a subscription is dead, and was not told")
            .is_ok()
        {
            assert!(
                !self.is_owed_a_warning,
                "{} missed messages unwarned",
                self.prefix
            );
        }
    }
}

/// Gives its last subscription, if that was made.
pub async fn subscriber<'a>(redis: Client<impl Subscribing<'a>>) -> Option<Listener<'a>> {
    for _ in 0..fastrand::u8(..4) {
        pause(0..20 * MILLI).await;
        let listen = async { Listener::start(redis).await?.listen(u64::MAX).await };
        if let Some(Err(error)) = within(fastrand::u64(..pick(&[3, 200]) * MILLI), listen).await {
            let is_expected = matches!(
                error,
                Error::NotSent(Cause::NoSpareLink | Cause::NoFreeInbox | Cause::Evicted)
            );
            assert!(
                is_expected || world(|it| it.faults.are_harsh()),
                "a subscription failed: {error}"
            );
        }
    }
    Listener::start(redis).await.ok()
}
