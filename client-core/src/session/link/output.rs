//! The way out: whose turn it is to encode, and when the outbox is worth a write.

use core::mem;

use super::{Link, Phase};
use crate::{
    InvalidArgument,
    args::{Outbox, Progress, ToArgs},
    config::Login,
    session::{
        FrontEnd,
        context::Context,
        ring::{Index, Place, Queue},
    },
};

impl Link {
    /// The core's own commands go first: they restore the connection.
    #[inline]
    pub(in crate::session) fn next_to_encode(&self) -> Option<Index> {
        let open = self.phase == Phase::Ready && !self.blocked && !self.errands.has_unsent();
        self.queued.head().filter(|_| open)
    }

    /// Whether part of the call at the head of the queue is out.
    pub(super) fn is_mid_call(&self) -> bool {
        self.cursor.is_mid_command() && !self.errands.has_unsent()
    }

    /// Whether the outbox holds all that is about to come.
    ///
    /// Callers that were woken to encode, or to read a reply and ask again, run one after another.
    /// Waiting for the last of them makes one write of what would be dozens. The stall limit bounds
    /// the wait.
    #[inline]
    pub(super) fn batch_is_complete(&self) -> bool {
        self.blocked || (!self.held && self.next_to_encode().is_none())
    }

    #[inline]
    pub(in crate::session) fn encode_call<F: FrontEnd>(
        &mut self,
        cx: &mut Context<F>,
        args: &dyn ToArgs,
        outbox: &mut Outbox<'_>,
    ) -> Result<(), InvalidArgument> {
        let Some(call) = self.next_to_encode().and_then(|index| cx.ring.id(index)) else {
            return Ok(());
        };
        let Some(slot) = cx.ring.get_mut(call.index) else {
            return Ok(());
        };
        let progress = outbox.encode(args, slot.request.count, &mut self.cursor);
        match progress {
            Ok(Progress::Complete) => {
                slot.place = Place::Encoded;
                self.start_owing(cx);
                cx.ring.pop(&mut self.queued);
                cx.ring.push(&mut self.encoded, call.index);
            }
            Ok(Progress::OutOfRoom) => {
                self.start_owing(cx);
                self.blocked = true;
                cx.attention = true;
            }
            Err(_) => cx.ring.release(call),
        }
        self.writer_warned = false;
        self.settle(cx);
        progress.map(drop)
    }

    #[inline]
    pub(in crate::session) fn poll_write<F: FrontEnd>(
        &mut self,
        cx: &mut Context<F>,
        login: &Login<'_>,
        outbox: &mut Outbox<'_>,
    ) -> bool {
        if !matches!(self.phase, Phase::Greeting | Phase::Ready | Phase::Draining) {
            return false;
        }
        self.plan_subscriptions(cx);
        if self.errands.has_unsent() && !self.blocked {
            self.encode_errands(cx, login, outbox);
        }
        !outbox.is_empty() && self.batch_is_complete()
    }

    #[inline]
    pub(in crate::session) fn handle_written<F: FrontEnd>(&mut self, cx: &mut Context<F>) {
        let encoded = mem::replace(&mut self.encoded, Queue::EMPTY);
        cx.ring.append(&mut self.written, encoded);
    }

    #[inline]
    pub(in crate::session) fn handle_room<F: FrontEnd>(&mut self, cx: &mut Context<F>) {
        if mem::take(&mut self.blocked) {
            self.settle(cx);
        }
    }

    /// The server's silence counts from the first thing that it owes, not from later ones: a
    /// client that keeps sending must still notice a dead peer.
    #[inline]
    pub(super) fn start_owing<F: FrontEnd>(&mut self, cx: &mut Context<F>) {
        if !self.owes() {
            self.timer = cx.now;
            cx.arm(cx.now.after(cx.settings.timeout));
        }
    }
}
