//! The bounded ring of calls in flight.
//!
//! Slots are threaded by index rather than laid side by side. A call that ends out of turn then
//! frees its slot at once, and several links share the slots without waiting for each other.

use core::ops::DerefMut;

use super::{Request, Terms};
use crate::{Cause, Instant};

/// The most slots that a ring uses.
pub const MAX_SLOTS: usize = Index::NONE.0 as usize;

/// A slot's place in the ring's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Index(u16);

impl Index {
    /// Beyond every slot, so that looking it up gives `None`.
    const NONE: Self = Self(u16::MAX);
}

/// Names a call from its submission to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallId {
    pub(crate) index: Index,
    evictions: u32,
}

impl CallId {
    /// The call's slot, under which a front end can keep what belongs to it.
    pub fn slot(self) -> usize {
        self.index.0.into()
    }
}

/// The caller's side of a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Caller {
    Gone,
    Present,
    NotSent(Cause),
    Unknown(Cause),
}

/// The link's side of a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// In no link's queue.
    Out,
    /// In a link's queue, with none of its commands encoded in full.
    Queued,
    /// At least one command is encoded: nothing but the loss of its link keeps it from the server.
    Encoded,
}

/// Memory for one call in flight. It is free once both the caller and the link are done with it.
#[derive(Clone, Debug)]
#[repr(C)] // Small fields first, where a Cortex-M0 reaches them in one instruction.
pub struct Slot {
    pub(crate) caller: Caller,
    pub(crate) place: Place,
    next: Index,
    /// How often the slot was taken from a caller that may still come back. That happens at most
    /// once in a stall limit, so the count does not come round.
    evictions: u32,
    pub(crate) request: Request,
}

impl Slot {
    /// A slot for a session that has not started.
    pub const EMPTY: Self = Self {
        request: Request {
            deadline: Instant::from_micros(0),
            terms: Terms::DEFAULT,
        },
        caller: Caller::Gone,
        place: Place::Out,
        next: Index(0),
        evictions: 0,
    };
}

/// A first-in, first-out run of slots.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Queue {
    head: Index,
    tail: Index,
}

impl Queue {
    pub(crate) const EMPTY: Self = Self {
        head: Index::NONE,
        tail: Index::NONE,
    };

    pub(crate) fn is_empty(self) -> bool {
        self.head == Index::NONE
    }

    pub(crate) fn head(self) -> Option<Index> {
        (!self.is_empty()).then_some(self.head)
    }

    pub(crate) fn tail(self) -> Option<Index> {
        (!self.is_empty()).then_some(self.tail)
    }
}

pub(crate) struct Ring<S> {
    slots: S,
    /// The free slots, as a stack: the last one used is the one that is still in the cache.
    free: Index,
}

impl<S: DerefMut<Target = [Slot]>> Ring<S> {
    pub(crate) fn new(mut slots: S) -> Self {
        let mut free = Index::NONE;
        for (index, slot) in (0..Index::NONE.0).zip(slots.iter_mut()) {
            slot.next = free;
            free = Index(index);
        }
        Self { slots, free }
    }

    pub(crate) fn indices(&self) -> impl Iterator<Item = Index> + use<S> {
        (0..self.slots.len().min(MAX_SLOTS) as u16).map(Index)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.free == Index::NONE
    }

    pub(crate) fn get(&self, index: Index) -> Option<&Slot> {
        self.slots.get(usize::from(index.0))
    }

    pub(crate) fn get_mut(&mut self, index: Index) -> Option<&mut Slot> {
        self.slots.get_mut(usize::from(index.0))
    }

    /// The call in this slot, if its caller is waiting for it.
    pub(crate) fn id(&self, index: Index) -> Option<CallId> {
        let slot = self.get(index)?;
        (slot.caller == Caller::Present).then_some(CallId {
            index,
            evictions: slot.evictions,
        })
    }

    /// How this call stands and which link it is on, unless it has lost its slot.
    pub(crate) fn caller(&self, call: CallId) -> Option<(Caller, usize)> {
        let slot = self.get(call.index)?;
        (slot.evictions == call.evictions).then_some((slot.caller, slot.request.terms.link()))
    }

    pub(crate) fn claim(&mut self, request: &Request) -> Option<CallId> {
        let index = self.free;
        let slot = self.slots.get_mut(usize::from(index.0))?;
        self.free = slot.next;
        slot.request = *request;
        slot.caller = Caller::Present;
        slot.place = Place::Queued;
        Some(CallId {
            index,
            evictions: slot.evictions,
        })
    }

    /// The caller is done with its slot.
    pub(crate) fn release(&mut self, index: Index) {
        self.update(index, |slot| slot.caller = Caller::Gone);
    }

    /// Takes a slot from a caller that has not collected its failure.
    pub(crate) fn evict(&mut self, index: Index) {
        self.update(index, |slot| {
            slot.caller = Caller::Gone;
            slot.evictions = slot.evictions.wrapping_add(1);
        });
    }

    /// The link is done with this slot, and has taken it out of its queues.
    pub(crate) fn retire(&mut self, index: Index) {
        self.update(index, |slot| slot.place = Place::Out);
    }

    pub(crate) fn push(&mut self, queue: &mut Queue, index: Index) {
        if let Some(slot) = self.get_mut(index) {
            slot.next = Index::NONE;
        }
        let (head, tail) = (index, index);
        self.append(queue, Queue { head, tail });
    }

    pub(crate) fn append(&mut self, queue: &mut Queue, more: Queue) {
        if more.is_empty() {
            return;
        }
        match queue.tail().and_then(|tail| self.get_mut(tail)) {
            Some(tail) => tail.next = more.head,
            None => queue.head = more.head,
        }
        queue.tail = more.tail;
    }

    pub(crate) fn pop(&self, queue: &mut Queue) -> Option<Index> {
        let index = queue.head;
        queue.head = self.get(index)?.next;
        Some(index)
    }

    /// Frees the slot if `change` ends the last use of it.
    fn update(&mut self, index: Index, change: impl FnOnce(&mut Slot)) {
        let is_free = |slot: &Slot| slot.caller == Caller::Gone && slot.place == Place::Out;
        if let Some(slot) = self.slots.get_mut(usize::from(index.0))
            && !is_free(slot)
        {
            change(slot);
            if is_free(slot) {
                slot.next = self.free;
                self.free = index;
            }
        }
    }
}
