//! The client's memory, which the application sizes and places.

use core::task::Waker;

use embassy_sync::blocking_mutex::raw::{CriticalSectionRawMutex, RawMutex};
use resplet_core::{
    Instant,
    args::Outbox,
    config::Settings,
    session::{Link, MAX_SLOTS, MIN_INPUT_CAPACITY, Session, Slot},
};

use crate::shared::{Buffers, Callers, Shared};

/// All the memory of one client.
///
/// | Parameter | Meaning | When it is too small |
/// |---|---|---|
/// | `SLOTS` | Calls in flight at once | Further calls wait their turn |
/// | `TX` | Bytes of commands in one write | Commands take several writes |
/// | `RX` | Bytes of replies in one read, at least 64 | Replies take several reads |
/// | `LINKS` | Connections; spare ones carry blocking calls, watches, streams and RESP2 subscriptions | Those fail |
/// | `M` | The mutex; `NoopRawMutex` leaves interrupts on, but ties the client to one executor | |
pub struct Resources<
    'a,
    const SLOTS: usize,
    const TX: usize,
    const RX: usize,
    const LINKS: usize = 1,
    M: RawMutex = CriticalSectionRawMutex,
> {
    slots: [Slot; SLOTS],
    wakers: [Option<Waker>; SLOTS],
    links: [Link; LINKS],
    bytes: [([u8; TX], [u8; RX]); LINKS],
    buffers: [Buffers<'a>; LINKS],
    shared: Option<Shared<'a, M>>,
}

impl<'a, const SLOTS: usize, const TX: usize, const RX: usize, const LINKS: usize, M: RawMutex>
    Resources<'a, SLOTS, TX, RX, LINKS, M>
{
    /// Memory that no client uses yet.
    pub const fn new() -> Self {
        const {
            assert!(SLOTS >= 1 && SLOTS <= MAX_SLOTS, "SLOTS must be 1 to 65535");
            assert!(TX >= 1, "TX must be at least 1");
            assert!(RX >= MIN_INPUT_CAPACITY, "RX must be at least 64");
            assert!(LINKS >= 1, "LINKS must be at least 1");
        }
        Self {
            slots: [Slot::EMPTY; SLOTS],
            wakers: [const { None }; SLOTS],
            links: [Link::EMPTY; LINKS],
            bytes: [([0; TX], [0; RX]); LINKS],
            buffers: [const { Buffers::empty() }; LINKS],
            shared: None,
        }
    }

    /// Points the shared state at the rest. The borrow lasts as long as the memory does, which is
    /// what lets one field refer to the others without `unsafe`.
    pub(crate) fn share(
        &'a mut self,
        settings: Settings,
        seed: u64,
        now: fn() -> Instant,
    ) -> &'a Shared<'a, M> {
        for (buffers, (tx, rx)) in self.buffers.iter_mut().zip(&mut self.bytes) {
            buffers.outbox = Outbox::new(tx);
            buffers.input = rx;
        }
        let callers = Callers {
            wakers: &mut self.wakers,
            inboxes: None,
        };
        let session = Session::new(callers, &mut self.slots, &mut self.links, settings, seed);
        self.shared
            .insert(Shared::new(session, &mut self.buffers, RX, now))
    }
}

impl<const SLOTS: usize, const TX: usize, const RX: usize, const LINKS: usize, M: RawMutex> Default
    for Resources<'_, SLOTS, TX, RX, LINKS, M>
{
    fn default() -> Self {
        Self::new()
    }
}
