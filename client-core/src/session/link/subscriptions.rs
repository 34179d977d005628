//! What a link does for the subscriptions. It is reached through one pointer, which a firmware
//! that never subscribes leaves unset.

use super::{
    Link, Phase, Tenancy,
    errands::{PING, SUBSCRIPTIONS},
};
use crate::{
    Cause, Instant,
    args::{Outbox, Progress},
    reply::Item,
    session::{
        FrontEnd, Layout, MAIN_LINK, Membership, Subscriptions,
        context::Context,
        pubsub::{Arrival, Heard},
    },
};

/// [`Link::tend_subscriptions`].
pub(in crate::session) type Tend<F> = fn(&mut Link, &mut Context<F>, Occasion<'_, '_>) -> bool;

/// Why a link turns to the subscriptions.
pub(in crate::session) enum Occasion<'a, 'b> {
    /// The link could start a batch of their commands.
    Lull,
    /// It is their turn to encode. The answer is whether all fitted.
    Encoding(&'a mut Outbox<'b>),
    /// An item has come for them.
    Heard {
        item: &'a Item<'a>,
        is_reply: bool,
        last: bool,
    },
    Timeout,
    /// The connection has closed.
    Closed {
        cause: Cause,
        gave_up: bool,
    },
    /// The server needs a link for them alone, and the client has none.
    Homeless,
}

impl Link {
    pub(super) fn tend<F: FrontEnd>(
        &mut self,
        cx: &mut Context<F>,
        occasion: Occasion<'_, '_>,
    ) -> bool {
        cx.tend.is_some_and(|tend| tend(self, cx, occasion))
    }

    pub(in crate::session) fn has_subscriptions<F: FrontEnd>(&self, cx: &mut Context<F>) -> bool {
        self.subscriptions(cx).is_some_and(|s| !s.is_empty())
    }

    /// Gives false where the occasion asks no question.
    pub(in crate::session) fn tend_subscriptions<F: FrontEnd>(
        &mut self,
        cx: &mut Context<F>,
        occasion: Occasion<'_, '_>,
    ) -> bool {
        match occasion {
            Occasion::Lull => self.plan_subscriptions(cx),
            Occasion::Encoding(outbox) => return self.encode_subscriptions(cx, outbox),
            Occasion::Heard {
                item,
                is_reply,
                last,
            } => self.tell_subscriptions(cx, *item, is_reply, last),
            Occasion::Timeout => self.expire_subscriptions(cx, cx.now),
            Occasion::Closed { cause, gave_up } => self.lose_subscriptions(cx, cause, gave_up),
            Occasion::Homeless => fail_all(cx, Cause::NoSpareLink),
        }
        false
    }

    /// The subscriptions, if they go over this link.
    fn subscriptions<'c, F: FrontEnd>(
        &self,
        cx: &'c mut Context<F>,
    ) -> Option<&'c mut dyn Subscriptions> {
        if self.id() != cx.subscriber_link {
            return None;
        }
        cx.front_end.subscriptions()
    }

    fn plan_subscriptions<F: FrontEnd>(&mut self, cx: &mut Context<F>) {
        let is_ours = self.id() == MAIN_LINK || self.tenancy == Tenancy::Shared;
        let can_start = is_ours
            && cx.layout != Layout::Unknown
            && self.phase == Phase::Ready
            && self.wire.errands.is_idle();
        if can_start
            && !self.is_mid_call()
            && self.subscriptions(cx).is_some_and(|s| s.has_changed())
        {
            self.start_errand(cx, SUBSCRIPTIONS);
        }
    }

    fn encode_subscriptions<F: FrontEnd>(
        &mut self,
        cx: &mut Context<F>,
        outbox: &mut Outbox<'_>,
    ) -> bool {
        let Some(subscriptions) = cx.front_end.subscriptions() else {
            return true;
        };
        let cursor = &mut self.wire.cursor;
        let complete =
            subscriptions.encode(&mut |args| outbox.encode(args, cursor) == Ok(Progress::Complete));
        if subscriptions.is_owed() {
            self.wire.errands.expect(SUBSCRIPTIONS);
        }
        complete
    }

    fn tell_subscriptions<F: FrontEnd>(
        &mut self,
        cx: &mut Context<F>,
        item: Item<'_>,
        is_reply: bool,
        last: bool,
    ) {
        let (errands, now) = (&self.wire.errands, cx.now);
        let due = errands.is_next().then(|| errands.oldest());
        let arrival = Arrival {
            is_reply,
            is_due: due == Some(SUBSCRIPTIONS),
            last,
            is_shared: self.id() == MAIN_LINK,
        };
        match self.subscriptions(cx).map(|s| s.hear(item, arrival, now)) {
            Some(Heard::Answered) => self.handle_errand_answered(cx, SUBSCRIPTIONS),
            Some(Heard::Pong) if due == Some(PING) => self.handle_errand_answered(cx, PING),
            Some(Heard::Unfit(cause)) => self.close(cx, cause),
            _ => {}
        }
    }

    fn lose_subscriptions<F: FrontEnd>(&self, cx: &mut Context<F>, cause: Cause, gave_up: bool) {
        let Some(subscriptions) = self.subscriptions(cx) else {
            return;
        };
        subscriptions.handle_closed();
        if gave_up {
            fail_all(cx, cause);
        } else if cause == Cause::Refused {
            self.expire_subscriptions(cx, Membership::LAST_DEADLINE);
        }
    }

    /// Fails the subscriptions whose first confirmation is overdue at `time`.
    fn expire_subscriptions<F: FrontEnd>(&self, cx: &mut Context<F>, time: Instant) {
        if self.id() == cx.subscriber_link
            && let Some(subscriptions) = cx.front_end.subscriptions()
        {
            let cause = self.outage().unwrap_or(Cause::TimedOut);
            let next = subscriptions.handle_timeout(time, cause, &cx.refusal);
            cx.attention |= subscriptions.has_changed();
            cx.arm(next);
        }
    }
}

fn fail_all<F: FrontEnd>(cx: &mut Context<F>, cause: Cause) {
    if let Some(subscriptions) = cx.front_end.subscriptions() {
        subscriptions.fail_all(cause, &cx.refusal);
    }
}
