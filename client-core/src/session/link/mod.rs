//! One connection: its life from connecting to closing, and its place in the ring.

mod deadlines;
mod errands;
mod input;
mod output;

use core::mem;

use resp_nostd::Parser;

use self::{errands::Errands, input::Frame};
use super::{
    CallId, FrontEnd, Membership, Turn,
    context::Context,
    ring::{Index, Place, Queue},
};
use crate::{Cause, Instant, args::Cursor, config::Protocol};

/// Memory for one connection.
#[derive(Clone, Debug)]
pub struct Link {
    phase: Phase,
    id: u16,
    /// The input waits for the call at the head of `written`.
    held: bool,
    /// Whatever is next to be encoded has found the outbox too full.
    blocked: bool,
    /// The reader that holds the input, and the caller next to encode, were there at the last check.
    reader_warned: bool,
    writer_warned: bool,
    protocol: Protocol,
    frame: Frame,
    cause: Option<Cause>,
    errands: Errands,
    // The ring's cursors cut this link's calls into three runs, oldest first.
    /// Handed to the transport, and owed a reply.
    written: Queue,
    /// In the outbox.
    encoded: Queue,
    /// Waiting for their turn.
    queued: Queue,
    /// How far the command that is being encoded has come.
    cursor: Cursor,
    /// Failures since the server last answered anything but a handshake.
    failures: u32,
    disconnects: u32,
    /// When this phase must end; on a ready link, when the server was last heard or first asked.
    timer: Instant,
    stall_check: Instant,
    first_failure: Instant,
    parser: Parser,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// Closed until something needs it.
    Idle,
    /// Closed, and to be opened at once.
    Wanted,
    /// Closed until the timer.
    Waiting,
    /// The front end is connecting.
    Opening,
    /// The handshake is under way.
    Greeting,
    Ready,
    /// Half a command is out, so nothing more can be sent. The replies that are owed still come.
    Draining,
    /// The front end is closing it.
    Closing,
}

/// How a link is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinkStatus {
    /// Where it stands now.
    pub state: LinkState,
    /// Why it last closed or failed to connect.
    pub cause: Option<Cause>,
    /// How often it has closed or failed to connect.
    pub disconnects: u32,
}

/// Where a link stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LinkState {
    /// Closed until a call needs it: it is a spare, or the retry policy has given up.
    #[default]
    Idle,
    /// Closed, and waiting to try again.
    Waiting,
    /// Connecting or logging in.
    Connecting,
    /// Taking commands.
    Ready(Protocol),
}

impl Link {
    /// A link for a session that has not started.
    pub const EMPTY: Self = Self {
        phase: Phase::Idle,
        id: 0,
        held: false,
        blocked: false,
        reader_warned: false,
        writer_warned: false,
        protocol: Protocol::Resp2,
        frame: Frame::Between,
        cause: None,
        errands: Errands::NONE,
        written: Queue::EMPTY,
        encoded: Queue::EMPTY,
        queued: Queue::EMPTY,
        cursor: Cursor::START,
        failures: 0,
        disconnects: 0,
        timer: Instant::from_micros(0),
        stall_check: Instant::NEVER,
        first_failure: Instant::from_micros(0),
        parser: Parser::new(),
    };

    pub(super) fn assign(&mut self, id: usize) {
        self.id = id as u16;
    }

    pub(super) fn start<F: FrontEnd>(&mut self, cx: &mut Context<F>) {
        if self.phase == Phase::Idle {
            self.enter(cx, Phase::Wanted);
        }
    }

    pub(super) fn status(&self) -> LinkStatus {
        let state = match self.phase {
            Phase::Idle => LinkState::Idle,
            Phase::Waiting | Phase::Draining | Phase::Closing => LinkState::Waiting,
            Phase::Wanted | Phase::Opening | Phase::Greeting => LinkState::Connecting,
            Phase::Ready => LinkState::Ready(self.protocol),
        };
        LinkStatus {
            state,
            cause: self.cause,
            disconnects: self.disconnects,
        }
    }

    /// Why the link is not taking commands, if it is not.
    pub(super) fn outage(&self) -> Option<Cause> {
        match self.phase {
            Phase::Ready | Phase::Draining => None,
            _ => Some(self.cause.unwrap_or(Cause::Unreachable)),
        }
    }

    #[inline]
    pub(super) fn is_held(&self) -> bool {
        self.held
    }

    #[inline]
    pub(super) fn turn(&self, call: CallId) -> Turn {
        if self.held && self.written.head() == Some(call.index) {
            Turn::Read(self.id())
        } else if self.next_to_encode() == Some(call.index) {
            Turn::Encode(self.id())
        } else {
            Turn::Wait
        }
    }

    /// The caller is expected to ask for its turn at once, so it is not woken.
    #[inline]
    pub(super) fn enqueue<F: FrontEnd>(&mut self, cx: &mut Context<F>, call: CallId) {
        cx.ring.push(&mut self.queued, call.index);
        if cx.stopped {
            self.fail_queued(cx, Cause::Stopped);
        } else {
            self.start(cx);
        }
    }

    #[inline]
    pub(super) fn poll_open<F: FrontEnd>(&mut self, cx: &mut Context<F>) -> bool {
        match self.phase {
            Phase::Opening | Phase::Greeting | Phase::Ready | Phase::Draining => true,
            Phase::Waiting | Phase::Closing => false,
            Phase::Idle if !self.has_subscriptions(cx) => false,
            Phase::Idle | Phase::Wanted => {
                self.phase = Phase::Opening;
                self.timer = cx.now.after(cx.settings.timeout);
                cx.arm(self.timer);
                true
            }
        }
    }

    pub(super) fn handle_opened<F: FrontEnd>(&mut self, cx: &mut Context<F>) {
        if self.phase == Phase::Opening {
            self.enter(cx, Phase::Greeting);
            self.greet(cx.settings.protocol);
        }
    }

    pub(super) fn handle_closed<F: FrontEnd>(&mut self, cx: &mut Context<F>, reported: Cause) {
        let cause = match (self.phase, reported) {
            (Phase::Idle | Phase::Wanted | Phase::Waiting, _) => return,
            (Phase::Closing, _) => self.cause.unwrap_or(reported),
            (_, Cause::ClosedByPeer) if self.errands.awaits_hello() => Cause::ClosedOnHello,
            _ => reported,
        };
        self.requeue_unsent(cx, cause);
        if let Some(subscriptions) = cx.subscriptions_on(self.id()) {
            subscriptions.handle_closed();
        }
        if self.failures == 0 {
            self.first_failure = cx.now;
        }
        *self = Self {
            id: self.id,
            cause: Some(cause),
            queued: self.queued,
            failures: self.failures.saturating_add(1),
            disconnects: self.disconnects.wrapping_add(1),
            first_failure: self.first_failure,
            ..Self::EMPTY
        };
        self.plan_retry(cx, cause);
        self.settle(cx);
    }

    pub(super) fn stop<F: FrontEnd>(&mut self, cx: &mut Context<F>) {
        self.enter(cx, Phase::Closing);
        self.cause = Some(Cause::Stopped);
        self.handle_closed(cx, Cause::Stopped);
    }

    /// Catches up with calls that have ended, and wakes whoever is next. Every change ends here.
    #[inline]
    pub(super) fn settle<F: FrontEnd>(&mut self, cx: &mut Context<F>) {
        if self.held
            && self
                .written
                .head()
                .and_then(|head| cx.ring.id(head))
                .is_none()
        {
            self.held = false;
            cx.attention = true;
        }
        if !self.queued.is_empty() {
            self.settle_queued(cx);
        }
        if self.phase == Phase::Draining && !self.owes() {
            self.close(cx, Cause::HalfSent);
        }
        cx.attention |= !self.encoded.is_empty() && self.batch_is_complete();
    }

    fn settle_queued<F: FrontEnd>(&mut self, cx: &mut Context<F>) {
        while let Some(head) = self.queued.head() {
            if let Some(call) = cx.ring.id(head) {
                if self.next_to_encode().is_some() {
                    cx.front_end.wake(call);
                    self.watch_for_stall(cx);
                }
                return;
            }
            if self.is_mid_call() {
                self.cursor = Cursor::START;
                if self.phase == Phase::Ready {
                    self.enter(cx, Phase::Draining);
                }
            }
            self.writer_warned = false;
            cx.ring.pop(&mut self.queued);
            cx.ring.retire(head);
        }
    }

    #[inline]
    fn id(&self) -> usize {
        self.id.into()
    }

    fn has_subscriptions<F: FrontEnd>(&self, cx: &mut Context<F>) -> bool {
        cx.subscriptions_on(self.id())
            .is_some_and(|subscriptions| !subscriptions.is_empty())
    }

    /// Whether the server has something to answer, or is about to.
    #[inline]
    fn owes(&self) -> bool {
        !(self.written.is_empty() && self.encoded.is_empty() && self.errands.is_idle())
    }

    fn enter<F: FrontEnd>(&mut self, cx: &mut Context<F>, phase: Phase) {
        self.phase = phase;
        cx.attention = true;
    }

    /// Asks the front end to close the connection.
    fn close<F: FrontEnd>(&mut self, cx: &mut Context<F>, cause: Cause) {
        if self.phase != Phase::Closing {
            self.enter(cx, Phase::Closing);
            self.cause = Some(cause);
            self.held = false;
        }
    }

    /// Fails the calls that may have run, and keeps the rest, in order, for the next connection.
    fn requeue_unsent<F: FrontEnd>(&mut self, cx: &mut Context<F>, cause: Cause) {
        if self.is_mid_call()
            && let Some(head) = self.queued.head()
        {
            // A server hangs up on a command that is too big for it, and would do so again.
            cx.fail(head, cause);
        }
        let mut kept = Queue::EMPTY;
        let mut may_have_run = cause != Cause::Drained;
        for mut run in [self.written, self.encoded] {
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
        cx.ring.append(&mut kept, self.queued);
        self.queued = kept;
    }

    fn plan_retry<F: FrontEnd>(&mut self, cx: &mut Context<F>, cause: Cause) {
        let (elapsed, random) = (cx.now.since(self.first_failure), cx.random());
        let delay = cx.settings.retry.span(self.failures, elapsed, random);
        match delay {
            _ if cause == Cause::Unused => self.failures = 0,
            Some(delay) if !cx.stopped => {
                self.phase = Phase::Waiting;
                self.timer = cx.now.after(delay);
                cx.arm(self.timer);
                // Waiting longer would not make a wrong password right.
                if cause == Cause::Refused {
                    self.fail_queued(cx, cause);
                    if self.id() == cx.subscriber_link
                        && let Some(subscriptions) = cx.front_end.subscriptions()
                    {
                        subscriptions.handle_timeout(Membership::LAST_DEADLINE, cause, &cx.refusal);
                    }
                }
            }
            _ => {
                self.failures = 0;
                self.fail_queued(cx, cause);
                if self.id() == cx.subscriber_link {
                    cx.fail_subscriptions(cause);
                }
            }
        }
    }

    fn fail_queued<F: FrontEnd>(&mut self, cx: &mut Context<F>, cause: Cause) {
        let mut queued = mem::replace(&mut self.queued, Queue::EMPTY);
        while let Some(index) = cx.ring.pop(&mut queued) {
            cx.fail(index, cause);
            cx.ring.retire(index);
        }
    }

    /// The newest call that the server will answer.
    fn last_encoded(&self) -> Option<Index> {
        self.encoded.tail().or(self.written.tail())
    }
}
