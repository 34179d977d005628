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
    Error,
    command::{Driver, Exchange},
    session::{CallId, LinkStatus, Turn},
};

use crate::{
    shared::{Shared, State, Visit},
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
                this.shared.with(|state| abandon(state, *this.stage, this.place));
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

    fn poll(
        pending: Pin<&mut Self::Pending>,
        exchange: &mut Exchange<'_>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Error>> {
        let this = pending.project();
        let (shared, stage, waker) = (*this.shared, this.stage, cx.waker());
        let poll = shared.with(|state| {
            let call = match *stage {
                Stage::New => {
                    let request = exchange.prepare(&mut state.session, (shared.now)())?;
                    let Some(call) = state.session.submit(request) else {
                        state.waiting_room.join(this.place, request, waker);
                        *stage = Stage::InWaitingRoom;
                        return Poll::Pending;
                    };
                    call
                }
                Stage::InWaitingRoom => ready!(state.waiting_room.poll(this.place, waker))
                    .ok_or_else(|| state.session.overdue())?,
                Stage::InRing(call) => call,
                Stage::Over => return Poll::Pending,
            };
            *stage = Stage::InRing(call);
            take_turns(state, call, exchange, waker)
        });
        if poll.is_ready() {
            *stage = Stage::Over;
        }
        poll
    }

    fn status(self) -> LinkStatus {
        self.0.with(|state| state.session.status(0))
    }
}

#[inline]
fn take_turns(
    state: &mut State<'_>,
    call: CallId,
    exchange: &mut Exchange<'_>,
    waker: &Waker,
) -> Poll<Result<(), Error>> {
    match state.session.poll_call(call)? {
        Turn::Wait => {}
        Turn::Encode(link) => {
            if let Some(buffers) = state.buffers.get_mut(link) {
                state
                    .session
                    .handle_encode(link, exchange.args(), &mut buffers.outbox)?;
            }
        }
        Turn::Read(link) => {
            let mut visit = Visit {
                call,
                exchange,
                outcome: None,
            };
            state.parse_input(link, Some(&mut visit));
            if let Some(outcome) = visit.outcome {
                return Poll::Ready(outcome);
            }
        }
    }
    // A turn uses up the room or the input that there is, so the next one takes a wake-up.
    state.session.front_end().register(call, waker);
    Poll::Pending
}

fn abandon(state: &mut State<'_>, stage: Stage, place: Pin<&mut Place>) {
    let call = match stage {
        Stage::InRing(call) => Some(call),
        _ => state.waiting_room.leave(place),
    };
    if let Some(call) = call {
        state.session.release(call);
    }
}
