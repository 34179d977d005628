//! Finds the most heap that connect, SET, GET and PUBLISH hold at once.

#![no_std]
#![no_main]

use core::alloc::{GlobalAlloc, Layout};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use embassy_executor::Spawner;
use embedded_alloc::LlffHeap;
use harness::canned::{GET, PUBLISH, SET, Wire};

#[global_allocator]
static HEAP: WatchedHeap = WatchedHeap(LlffHeap::empty());
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct WatchedHeap(LlffHeap);

// SAFETY: every call goes to the inner allocator unchanged.
unsafe impl GlobalAlloc for WatchedHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        let block = unsafe { self.0.alloc(layout) };
        PEAK.store(PEAK.load(Relaxed).max(self.0.used()), Relaxed);
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.0.dealloc(block, layout) }
    }
}

#[embassy_executor::main(executor = "harness::Executor", entry = "harness::entry")]
async fn main(_spawner: Spawner) {
    // SAFETY: this is the program's first statement.
    unsafe { peer::init_heap(&HEAP.0) };
    let wire = Wire::default();
    let network = peer::Connected(&wire);
    let client = peer::connect(&network).await;
    wire.expect(&SET);
    assert!(client.set().await);
    wire.expect(&GET);
    assert!(client.get().await);
    wire.expect(&PUBLISH);
    assert!(client.publish().await);
    harness::counter::report("peak", PEAK.load(Relaxed) as u64);
    harness::finish(true);
}
