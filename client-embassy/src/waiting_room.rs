//! Where calls wait, in order, while the ring is full.
//!
//! Any number of tasks may wait and there is no heap, so each one's place in line lives in its own
//! future. A fixed table of wakers would overflow, and then its tasks wake each other without end.

use core::{
    pin::Pin,
    task::{Poll, Waker},
};

use pin_list::{CursorMut, Node, NodeData, PinList, id::Unchecked};
use resplet_core::session::{CallId, Request, Session};

use crate::shared::Callers;

type Types = dyn pin_list::Types<Id = Unchecked, Protected = Waiter, Removed = Option<CallId>, Unprotected = ()>;

pub(crate) struct Waiter {
    request: Request,
    waker: Waker,
}

/// One call's place in line. It must be [left](WaitingRoom::leave) before it is dropped.
pub(crate) type Place = Node<Types>;

pub(crate) struct WaitingRoom(PinList<Types>);

impl WaitingRoom {
    pub(crate) fn new() -> Self {
        #[expect(unsafe_code, reason = "a checked id needs an atomic compare-and-swap")]
        // SAFETY: a place must only ever meet the list that it joined. Each place is a private
        // field of a `Pending`, beside the one `Shared` through which it reaches any list at all.
        Self(PinList::new(unsafe { Unchecked::new() }))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[cold]
    pub(crate) fn join(&mut self, place: Pin<&mut Place>, request: Request, waker: &Waker) {
        let waker = waker.clone();
        self.0.push_back(place, Waiter { request, waker }, ());
    }

    /// Ready with the call's slot, or with none if its deadline came first.
    #[cold]
    pub(crate) fn poll(&mut self, place: Pin<&mut Place>, waker: &Waker) -> Poll<Option<CallId>> {
        if let Some(waiter) = place
            .initialized()
            .and_then(|p| p.protected_mut(&mut self.0))
        {
            waiter.waker.clone_from(waker);
            return Poll::Pending;
        }
        Poll::Ready(self.leave(place))
    }

    /// Gives the slot that the call had been granted, if any.
    pub(crate) fn leave(&mut self, place: Pin<&mut Place>) -> Option<CallId> {
        match place.initialized_mut()?.reset(&mut self.0).0 {
            NodeData::Linked(_) => None,
            NodeData::Removed(call) => call,
        }
    }

    /// Hands the free slots to the front of the line, so that no newcomer takes them first.
    #[cold]
    pub(crate) fn admit(&mut self, session: &mut Session<Callers<'_>>) {
        let mut cursor = self.0.cursor_front_mut();
        while let Some(waiter) = cursor.protected() {
            match session.submit_absent(&waiter.request) {
                Some(call) => dismiss(&mut cursor, Some(call)),
                None if session.is_full() => break,
                // Its link is leased or its node is slow, and calls further back may go elsewhere.
                None => cursor.move_next(),
            }
        }
    }

    /// Sends away the calls that can wait no longer.
    #[cold]
    #[inline(never)]
    pub(crate) fn expire(&mut self, session: &mut Session<Callers<'_>>) {
        let mut cursor = self.0.cursor_front_mut();
        while let Some(waiter) = cursor.protected() {
            if session.may_wait(&waiter.request) {
                cursor.move_next();
            } else {
                dismiss(&mut cursor, None);
            }
        }
    }
}

fn dismiss(cursor: &mut CursorMut<'_, Types>, call: Option<CallId>) {
    if let Ok(waiter) = cursor.remove_current(call) {
        waiter.waker.wake();
    }
}
