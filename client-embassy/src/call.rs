//! A call's way through the client: into the ring, into the outbox, and out with its reply.
//!
//! The caller does its own encoding and decoding, between its own values and the link's buffers,
//! so nothing is copied in between and no pointer into its future is ever kept.

use core::{
    pin::Pin,
    task::{Context, Poll, Waker, ready},
};

use embassy_sync::blocking_mutex::raw::RawMutex;
use pin_project_lite::pin_project;
use resplet_core::{
    Error, Instant, args,
    command::{Driver, Exchange},
    session::{CallId, Fault, Lease, LinkStatus, Terms, Turn, Watch},
};

use crate::{
    shared::{Buffers, Shared, State, Visit},
    waiting_room::Place,
};

/// What a [`Client`](crate::Client) holds: a reference to its [`Resources`](crate::Resources).
pub struct Handle<'a, M: RawMutex>(pub(crate) &'a Shared<'a, M>);

impl<'a, M: RawMutex> Handle<'a, M> {
    pub(crate) fn new(shared: &'a Shared<'a, M>) -> Self {
        Self(shared)
    }
}

impl<M: RawMutex> Clone for Handle<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M: RawMutex> Copy for Handle<'_, M> {}

#[derive(Clone, Copy)]
enum Stage {
    New,
    InWaitingRoom,
    InRing(CallId),
    Over,
}

pin_project! {
    /// The client's part of a call's future.
    pub struct Pending<'a, M: RawMutex> {
        shared: &'a Shared<'a, M>,
        stage: Stage,
        #[pin]
        place: Place,
    }

    impl<M: RawMutex> PinnedDrop for Pending<'_, M> {
        fn drop(this: Pin<&mut Self>) {
            if matches!(this.stage, Stage::InWaitingRoom | Stage::InRing(_)) {
                let this = this.project();
                this.shared.with(|state| state.abandon(*this.stage, this.place));
            }
        }
    }
}

impl<'a, M: RawMutex> Driver for Handle<'a, M> {
    type Pending = Pending<'a, M>;

    #[inline]
    fn begin(self) -> Self::Pending {
        Pending {
            shared: self.0,
            stage: Stage::New,
            place: Place::new(),
        }
    }

    fn of(pending: &Self::Pending) -> Self {
        Self(pending.shared)
    }

    fn poll(
        pending: Pin<&mut Self::Pending>,
        terms: &Terms,
        exchange: &mut dyn Exchange,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Error>> {
        let this = pending.project();
        let (shared, stage) = (*this.shared, this.stage);
        let outcome = ready!(shared.with(|state| {
            let waker = cx.waker();
            let may_go_on = match *stage {
                Stage::New => state.enter(stage, this.place, terms, shared.now, waker),
                Stage::InWaitingRoom => state.wait_for_slot(stage, this.place, waker),
                Stage::InRing(_) | Stage::Over => true,
            };
            match *stage {
                Stage::InRing(call) => state.take_turn(call, exchange, waker),
                _ if may_go_on => Poll::Pending,
                _ => Poll::Ready(Err(state.session.overdue(terms.link()))),
            }
        }));
        *stage = Stage::Over;
        // Not `map_err`, which would copy an error's room on success too.
        match outcome {
            Ok(()) => Poll::Ready(Ok(())),
            Err(fault) => Poll::Ready(Err(shared.explain(fault))),
        }
    }

    fn status(self) -> LinkStatus {
        self.0.with(|state| state.session.status(0))
    }

    fn input_capacity(self) -> usize {
        self.0.with(|state| state.input_capacity)
    }

    fn check_out(self, shared_too: bool) -> Result<Lease, Error> {
        self.0.with(|state| state.session.check_out(shared_too))
    }

    fn check_in(self, lease: Lease) {
        self.0.with(|state| state.session.check_in(lease));
    }

    fn set_watching(self, lease: Lease, watching: bool) -> Watch {
        self.0
            .with(|state| state.session.set_watching(lease, watching))
    }

    fn read_clock(self) {
        self.0
            .lock(|state| state.session.handle_time((self.0.now)()));
    }

    fn abandon_watch(self, lease: Lease) {
        self.0.with(|state| state.session.abandon_watch(lease));
    }
}

impl<M: RawMutex> Shared<'_, M> {
    #[cold]
    fn explain(&self, fault: Fault) -> Error {
        self.lock(|state| state.session.explain(fault))
    }
}

impl State<'_> {
    /// Gives a new call a slot or a place in line, or else gives false.
    #[inline(never)]
    fn enter(
        &mut self,
        stage: &mut Stage,
        place: Pin<&mut Place>,
        terms: &Terms,
        now: fn() -> Instant,
        waker: &Waker,
    ) -> bool {
        self.session.handle_time(now());
        let request = self.session.request(terms);
        if self.waiting_room.is_empty()
            && let Some(call) = self.session.submit(&request)
        {
            *stage = Stage::InRing(call);
        } else if self.session.may_wait(&request) {
            self.waiting_room.join(place, request, waker);
            *stage = Stage::InWaitingRoom;
        } else {
            return false;
        }
        true
    }

    /// Gives false if the call has been sent away without a slot.
    #[cold]
    fn wait_for_slot(&mut self, stage: &mut Stage, place: Pin<&mut Place>, waker: &Waker) -> bool {
        match self.waiting_room.poll(place, waker) {
            Poll::Ready(Some(call)) => *stage = Stage::InRing(call),
            Poll::Ready(None) => return false,
            Poll::Pending => {}
        }
        true
    }

    fn take_turn(
        &mut self,
        call: CallId,
        exchange: &mut dyn Exchange,
        waker: &Waker,
    ) -> Poll<Result<(), Fault>> {
        let session = &mut self.session;
        let (turn, link) = session.poll_call(call)?;
        // First, as the turn itself may wake this call, whose task need not be the last one's.
        session.front_end().register(call, waker);
        match (turn, self.buffers.get_mut(link)) {
            (Turn::Encode(mut index), Some(Buffers { outbox, .. })) => {
                while session.handle_encode(link, exchange.command(index), outbox)? {
                    index += 1;
                }
            }
            (Turn::Read, Some(buffers)) => {
                let mut visit = Visit {
                    call: Some((call, exchange)),
                };
                buffers.parse(session, link, &mut visit);
                if visit.call.is_none() {
                    return Poll::Ready(Ok(()));
                }
            }
            // Encoding would refuse a bad argument too, but the link may stay down for long.
            (Turn::Queue, _) => {
                args::count(exchange.command(0)).inspect_err(|_| session.release(call))?;
            }
            _ => {}
        }
        // A turn uses up the room or the input that there is, so the next one takes a wake-up.
        Poll::Pending
    }

    #[cold]
    fn abandon(&mut self, stage: Stage, place: Pin<&mut Place>) {
        let call = match stage {
            Stage::InRing(call) => Some(call),
            _ => self.waiting_room.leave(place),
        };
        if let Some(call) = call {
            self.session.release(call);
        }
    }
}
