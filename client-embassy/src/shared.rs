//! The state that the callers and the runner share, behind one short lock.

use core::{cell::RefCell, ops::ControlFlow, task::Waker};

use embassy_sync::blocking_mutex::{Mutex, raw::RawMutex};
use resplet_core::{
    Error, Instant,
    args::Outbox,
    command::Exchange,
    reply::Item,
    session::{CallId, FrontEnd, Link, Reader, Session, Slot, Subscriptions},
};

use crate::{pubsub::InboxSet, waiting_room::WaitingRoom};

pub(crate) struct Shared<'a, M: RawMutex> {
    state: Mutex<M, RefCell<State<'a>>>,
    pub(crate) now: fn() -> Instant,
}

pub(crate) struct State<'a> {
    pub(crate) buffers: &'a mut [Buffers<'a>],
    pub(crate) input_capacity: usize,
    pub(crate) waiting_room: WaitingRoom,
    /// Taken when it is woken, so that a burst of calls wakes the runner once.
    pub(crate) runner: Option<Waker>,
    /// When the runner will wake by itself.
    pub(crate) runner_alarm: Instant,
    pub(crate) session: Session<Callers<'a>>,
}

/// A link's buffers. The runner moves one out for as long as the transport uses it, and leaves an
/// empty one behind: callers then find no room or no input, and wait.
pub(crate) struct Buffers<'a> {
    pub(crate) outbox: Outbox<'a>,
    pub(crate) input: Input<'a>,
}

/// A receive buffer, of which `start..end` has not been parsed.
#[derive(Default)]
pub(crate) struct Input<'a> {
    buffer: &'a mut [u8],
    start: usize,
    end: usize,
    /// The rest is less than a token. Offering it again would wake its caller for nothing.
    needs_more: bool,
}

/// The way from the core to the tasks that wait on it.
pub(crate) struct Callers<'a> {
    /// One for each slot: tasks that shared a waker would keep waking each other.
    pub(crate) wakers: &'a mut [Option<Waker>],
    pub(crate) inboxes: Option<&'a mut dyn InboxSet>,
}

/// A caller that has come to read its reply.
pub(crate) struct Visit<'v, 'e> {
    pub(crate) call: CallId,
    pub(crate) exchange: &'v mut Exchange<'e>,
    pub(crate) outcome: Option<Result<(), Error>>,
}

impl<'a, M: RawMutex> Shared<'a, M> {
    pub(crate) fn new(
        session: Session<Callers<'a>>,
        buffers: &'a mut [Buffers<'a>],
        input_capacity: usize,
        now: fn() -> Instant,
    ) -> Self {
        let state = State {
            buffers,
            input_capacity,
            waiting_room: WaitingRoom::new(),
            runner: None,
            runner_alarm: Instant::NEVER,
            session,
        };
        Self {
            state: Mutex::new(RefCell::new(state)),
            now,
        }
    }

    /// Runs `action` under the lock, then wakes whoever it has given something to do.
    #[inline]
    pub(crate) fn with<R>(&self, action: impl FnOnce(&mut State<'a>) -> R) -> R {
        self.state.lock(|state| {
            let mut state = state.borrow_mut();
            let result = action(&mut state);
            state.follow_up();
            result
        })
    }
}

impl State<'_> {
    /// Parses what has been received, up to the first reply that is for an absent caller.
    pub(crate) fn parse_input(&mut self, link: usize, visit: Option<&mut Visit<'_, '_>>) {
        if let Some(Buffers { input, .. }) = self.buffers.get_mut(link)
            && !input.needs_more
        {
            let mut rest = input.buffer.get(input.start..input.end).unwrap_or_default();
            let capacity = self.input_capacity;
            self.session
                .handle_input(link, &mut rest, capacity, &mut Visitor(visit));
            input.start = input.end - rest.len();
            input.needs_more = !self.session.is_held(link);
        }
    }

    fn follow_up(&mut self) {
        if !self.waiting_room.is_empty() {
            self.waiting_room.admit(&mut self.session);
        }
        if (self.session.poll_attention() || self.session.poll_timeout() < self.runner_alarm)
            && let Some(runner) = self.runner.take()
        {
            runner.wake();
        }
    }
}

impl Buffers<'_> {
    pub(crate) const fn empty() -> Self {
        Self {
            outbox: Outbox::new(&mut []),
            input: Input::new(&mut []),
        }
    }
}

impl<'a> Input<'a> {
    pub(crate) const fn new(buffer: &'a mut [u8]) -> Self {
        Self {
            buffer,
            start: 0,
            end: 0,
            needs_more: false,
        }
    }

    /// Moves the unparsed bytes to the front, and gives the room behind them.
    pub(crate) fn room(&mut self) -> &mut [u8] {
        if self.start > 0 && self.start < self.end && self.end <= self.buffer.len() {
            self.buffer.copy_within(self.start..self.end, 0);
        }
        self.end -= self.start;
        self.start = 0;
        self.buffer.get_mut(self.end..).unwrap_or_default()
    }

    pub(crate) fn commit(&mut self, len: usize) {
        self.end += len;
        self.needs_more = false;
    }

    pub(crate) fn clear(&mut self) {
        self.start = self.end;
    }
}

impl Callers<'_> {
    #[inline]
    pub(crate) fn register(&mut self, call: CallId, waker: &Waker) {
        if let Some(slot) = self.wakers.get_mut(call.slot()) {
            register(slot, waker);
        }
    }
}

#[inline]
pub(crate) fn register(place: &mut Option<Waker>, waker: &Waker) {
    if !place.as_ref().is_some_and(|known| known.will_wake(waker)) {
        *place = Some(waker.clone());
    }
}

impl<'a> FrontEnd for Callers<'a> {
    type Slots = &'a mut [Slot];
    type Links = &'a mut [Link];

    #[inline]
    fn wake(&mut self, call: CallId) {
        if let Some(Some(waker)) = self.wakers.get(call.slot()) {
            waker.wake_by_ref();
        }
    }

    fn fail(&mut self, call: CallId) {
        self.wake(call);
    }

    #[inline]
    fn subscriptions(&mut self) -> Option<&mut dyn Subscriptions> {
        Some(self.inboxes.as_deref_mut()?)
    }
}

/// One reader type for callers and for the runner, so that the input path is compiled once.
struct Visitor<'r, 'v, 'e>(Option<&'r mut Visit<'v, 'e>>);

impl Reader for Visitor<'_, '_, '_> {
    #[inline]
    fn reads(&self, call: CallId) -> bool {
        self.0.as_ref().is_some_and(|visit| visit.call == call)
    }

    #[inline]
    fn read(&mut self, _: CallId, item: Item<'_>, last: bool) -> ControlFlow<()> {
        if let Some(visit) = &mut self.0 {
            match visit.exchange.feed(item, last) {
                Ok(false) => return ControlFlow::Continue(()),
                outcome => visit.outcome = Some(outcome.map(drop)),
            }
        }
        ControlFlow::Break(())
    }
}
