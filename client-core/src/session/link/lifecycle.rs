//! A link's life: opening, closing, and deciding what survives a closed connection.

use core::mem;

use super::{Link, Phase, Tenancy, Wire};
use crate::{
    Cause,
    session::{
        FrontEnd, MAIN_LINK, Membership,
        context::Context,
        ring::{Place, Queue},
    },
};

impl Link {
    pub(in crate::session) fn start<F: FrontEnd>(&mut self, cx: &mut Context<F>) {
        if self.phase == Phase::Idle {
            self.enter(cx, Phase::Wanted);
        }
    }

    pub(in crate::session) fn poll_open<F: FrontEnd>(&mut self, cx: &mut Context<F>) -> bool {
        match self.phase {
            Phase::Opening | Phase::Greeting | Phase::Ready | Phase::Draining => true,
            Phase::Waiting | Phase::Closing => false,
            Phase::Idle if !self.has_subscriptions(cx) => false,
            Phase::Idle | Phase::Wanted => {
                self.phase = Phase::Opening;
                self.timer = cx.arm_timeout();
                true
            }
        }
    }

    pub(in crate::session) fn handle_opened<F: FrontEnd>(&mut self, cx: &mut Context<F>) {
        if self.phase == Phase::Opening {
            self.enter(cx, Phase::Greeting);
            self.greet(cx.settings.protocol);
        }
    }

    pub(in crate::session) fn handle_closed<F: FrontEnd>(
        &mut self,
        cx: &mut Context<F>,
        reported: Cause,
    ) {
        let cause = match (self.phase, reported) {
            (_, Cause::Stopped) => reported,
            (Phase::Idle | Phase::Wanted | Phase::Waiting, _) => return,
            (Phase::Closing, _) => self.cause.unwrap_or(reported),
            (_, Cause::ClosedByPeer) if self.wire.errands.awaits_hello() => Cause::ClosedOnHello,
            _ => reported,
        };
        self.requeue_unsent(cx, cause);
        if let Some(subscriptions) = cx.subscriptions_on(self.id()) {
            subscriptions.handle_closed();
        }
        if self.tenancy == Tenancy::Watching && self.wire.was_ready {
            self.tenancy = Tenancy::WatchLost;
        }
        self.wire = Wire::NEW;
        self.cause = Some(cause);
        self.disconnects = self.disconnects.wrapping_add(1);
        let gave_up = !self.plan_retry(cx, cause);
        // Waiting longer would not make a wrong password right.
        if gave_up || cause == Cause::Refused || self.tenancy == Tenancy::WatchLost {
            self.fail_queued(cx, cause);
        }
        if gave_up && self.id() == cx.subscriber_link {
            cx.fail_subscriptions(cause);
        } else if cause == Cause::Refused {
            self.expire_subscriptions(cx, Membership::LAST_DEADLINE);
        }
        self.settle(cx);
    }

    pub(super) fn enter<F: FrontEnd>(&mut self, cx: &mut Context<F>, phase: Phase) {
        self.phase = phase;
        cx.attention = true;
    }

    /// Asks the front end to close the connection, if there is one.
    pub(in crate::session) fn close<F: FrontEnd>(&mut self, cx: &mut Context<F>, cause: Cause) {
        if self.phase == Phase::Opening || self.is_connected() {
            self.enter(cx, Phase::Closing);
            self.cause = Some(cause);
            self.wire.held = false;
        }
    }

    pub(super) fn is_connected(&self) -> bool {
        matches!(self.phase, Phase::Greeting | Phase::Ready | Phase::Draining)
    }

    /// Leaves a closed link closed, unless it is the shared one or a call is waiting for it.
    pub(super) fn rest<F: FrontEnd>(&mut self, cx: &mut Context<F>) {
        self.enter(cx, Phase::Idle);
        if self.id() == MAIN_LINK || !self.queued.is_empty() {
            self.start(cx);
        }
    }

    pub(super) fn fail_queued<F: FrontEnd>(&mut self, cx: &mut Context<F>, cause: Cause) {
        while let Some(index) = cx.ring.pop(&mut self.queued) {
            cx.fail(index, cause);
            cx.ring.retire(index);
        }
    }

    /// Fails the calls that may have run, and keeps the rest, in order, for the next connection.
    fn requeue_unsent<F: FrontEnd>(&mut self, cx: &mut Context<F>, cause: Cause) {
        let begun = [
            // Its first replies may have been read, so it cannot start again.
            self.answering().filter(|_| self.wire.is_mid_reply()),
            self.wire
                .encoded
                .head()
                .filter(|_| self.wire.commands_ahead > 0),
            // A server hangs up on a command that is too big for it, and would do so again.
            self.queued.head().filter(|_| self.is_mid_call()),
        ];
        for index in begun.into_iter().flatten() {
            cx.fail(index, cause);
        }
        let mut kept = Queue::EMPTY;
        // A bridge dials the server after the link has opened, so it may find it unreachable late.
        let mut may_have_run = !matches!(cause, Cause::Drained | Cause::Unreachable);
        for mut run in [self.wire.written, self.wire.encoded] {
            while let Some(index) = cx.ring.pop(&mut run) {
                if may_have_run {
                    cx.fail(index, cause);
                    cx.ring.retire(index);
                } else if let Some(slot) = cx.ring.get_mut(index) {
                    slot.place = Place::Queued;
                    cx.ring.push(&mut kept, index);
                }
            }
            may_have_run = false;
        }
        let queued = mem::replace(&mut self.queued, kept);
        cx.ring.append(&mut self.queued, queued);
    }

    /// Says whether there will be another try.
    fn plan_retry<F: FrontEnd>(&mut self, cx: &mut Context<F>, cause: Cause) -> bool {
        if matches!(cause, Cause::Unused | Cause::Abandoned) {
            // The client's own choice says nothing of the server.
            self.rest(cx);
            return true;
        }
        if self.failures == 0 {
            self.first_failure = cx.now;
        }
        self.failures = self.failures.saturating_add(1);
        let (elapsed, random) = (cx.now.since(self.first_failure), cx.random());
        match cx.settings.retry.span(self.failures, elapsed, random) {
            Some(delay) if !cx.stopped => {
                self.phase = Phase::Waiting;
                self.timer = cx.now.after(delay);
                cx.arm(self.timer);
                true
            }
            _ => {
                self.phase = Phase::Idle;
                self.failures = 0;
                false
            }
        }
    }
}
