//! Climbs the ladders of many tasks that call at once: with a slot for each, and with one for all.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use embassy_executor::Spawner;
use embassy_futures::select::select;
use embassy_sync::{blocking_mutex::raw::CriticalSectionRawMutex, signal::Signal};
use harness::{KEY, counter::uncounted, ladders::*, scripted::Server};
use ours::{CONFIG, Canned, until_ready};
use resplet_embassy::{Client, Resources};
use static_cell::ConstStaticCell;

static CALLS_LEFT: AtomicUsize = AtomicUsize::new(0);
static DONE: Signal<CriticalSectionRawMutex, ()> = Signal::new();

/// A client's memory, which is never given back.
macro_rules! slots {
    ($slots:literal) => {{
        static MEMORY: ConstStaticCell<Resources<$slots, 256, 256>> =
            ConstStaticCell::new(Resources::new());
        MEMORY.take()
    }};
}

#[embassy_executor::main(executor = "harness::Executor", entry = "harness::entry")]
async fn main(spawner: Spawner) {
    measure(spawner, slots!(1), RING, &[1]).await;
    measure(spawner, slots!(10), RING, &[10]).await;
    measure(spawner, slots!(100), RING, &[100]).await;
    measure(spawner, slots!(300), RING, &[300]).await;
    measure(spawner, slots!(1), ONE_SLOT, &[1, 10, 100, 300]).await;
    harness::finish(true);
}

async fn measure<const SLOTS: usize>(
    spawner: Spawner,
    resources: &'static mut Resources<'static, SLOTS, 256, 256>,
    ladder: Ladder,
    sizes: &[usize],
) {
    let (redis, mut runner) = resplet_embassy::new(Canned(Server), CONFIG, resources, 0);
    let call_at_once = async |tasks| {
        CALLS_LEFT.store(tasks, Relaxed);
        // Finding a free task takes a search of the pool.
        uncounted(|| (0..tasks).for_each(|_| spawner.spawn(call(redis).unwrap())));
        DONE.wait().await;
        true
    };
    let work = async {
        until_ready(redis).await;
        for size in sizes {
            ladder.rung(*size, call_at_once).await;
        }
    };
    Server::greet(HELLO);
    select(runner.run(), work).await;
}

#[embassy_executor::task(pool_size = 300)]
async fn call(redis: Client<'static>) {
    assert!(redis.incr(KEY).await == Ok(7));
    CALLS_LEFT.store(CALLS_LEFT.load(Relaxed) - 1, Relaxed);
    if CALLS_LEFT.load(Relaxed) == 0 {
        DONE.signal(());
    }
}
