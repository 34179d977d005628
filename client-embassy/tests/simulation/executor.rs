//! One thread's fake clock, random numbers and tasks. All that varies comes from the seed.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    future::poll_fn,
    ops::Range,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
};

use embassy_futures::select::{Either, select};
use resplet_embassy::{Clock, Instant};

/// Times are in microseconds.
pub const MILLI: u64 = 1_000;
pub const SECOND: u64 = 1_000 * MILLI;

const MOST_POLLS_IN_AN_INSTANT: u32 = 100_000;
const LONGEST_RUN: u64 = 3_600 * SECOND;

pub type Task<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

thread_local! {
    static NOW: Cell<u64> = const { Cell::new(0) };
    static JUMPED: Cell<u64> = const { Cell::new(0) };
    static TIMERS: RefCell<BTreeMap<u64, Vec<Waker>>> = RefCell::default();
    static SPAWNED: RefCell<Vec<Task<'static>>> = RefCell::default();
}

pub fn reset(seed: u64) {
    drop((SPAWNED.take(), TIMERS.take()));
    fastrand::seed(seed);
    // Just before a 32-bit count of microseconds or of milliseconds would come round.
    NOW.set(pick(&[SECOND, 1 << 32, MILLI << 32, 1 << 59]) - fastrand::u64(..=SECOND));
    JUMPED.set(0);
}

pub fn now() -> u64 {
    NOW.get()
}

/// The time, less the jumps, during which nothing could run.
pub fn running_time() -> u64 {
    now() - JUMPED.get()
}

/// Moves the clock on at once, as when a device has been suspended.
pub fn jump(span: u64) {
    NOW.set(now() + span);
    JUMPED.set(JUMPED.get() + span);
}

pub fn one_in(cases: u32) -> bool {
    fastrand::u32(..cases) == 0
}

pub fn pick<T: Copy>(choices: &[T]) -> T {
    choices[fastrand::usize(..choices.len())]
}

fn wake_at(time: u64, waker: &Waker) {
    TIMERS.with_borrow_mut(|timers| {
        let wakers = timers.entry(time).or_default();
        if !wakers.iter().any(|known| known.will_wake(waker)) {
            wakers.push(waker.clone());
        }
    });
}

pub async fn sleep(span: u64) {
    let end = now() + span;
    poll_fn(|cx| {
        if now() >= end {
            return Poll::Ready(());
        }
        wake_at(end, cx.waker());
        Poll::Pending
    })
    .await;
}

pub async fn pause(spans: Range<u64>) {
    sleep(fastrand::u64(spans)).await;
}

pub async fn within<T>(span: u64, work: impl Future<Output = T>) -> Option<T> {
    match select(work, sleep(span)).await {
        Either::First(output) => Some(output),
        Either::Second(()) => None,
    }
}

pub fn spawn(task: impl Future<Output = ()> + 'static) {
    SPAWNED.with_borrow_mut(|spawned| spawned.push(Box::pin(task)));
}

#[derive(Default)]
pub struct FakeClock;

impl Clock for FakeClock {
    fn now() -> Instant {
        Instant::from_micros(now())
    }

    fn wake_at(&mut self, time: Instant, cx: &mut Context<'_>) {
        wake_at(time.as_micros(), cx.waker());
    }
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// Runs until the first task ends. Only tasks that were woken are polled, in any order.
pub fn run(mut fresh: Vec<Task<'_>>) {
    let (mut tasks, mut ready) = (Vec::new(), Vec::new());
    let (start, mut polls) = (running_time(), 0);
    loop {
        fresh.extend(SPAWNED.take());
        for task in fresh.drain(..) {
            let woken = Arc::new(Woken(true.into()));
            tasks.push((Waker::from(woken.clone()), woken, task));
        }
        ready.clear();
        ready.extend((0..tasks.len()).filter(|&index| tasks[index].1.0.load(Relaxed)));
        if ready.is_empty() {
            let next = TIMERS.with_borrow_mut(BTreeMap::pop_first);
            let (time, wakers) = next.expect("every task waits for ever");
            if time > now() {
                NOW.set(time);
                polls = 0;
            }
            assert!(running_time() - start < LONGEST_RUN, "a task never ends");
            wakers.into_iter().for_each(Waker::wake);
            continue;
        }
        polls += 1;
        assert!(polls < MOST_POLLS_IN_AN_INSTANT, "a task spins");
        let index = pick(&ready);
        let (waker, woken, task) = &mut tasks[index];
        woken.0.store(false, Relaxed);
        if task
            .as_mut()
            .poll(&mut Context::from_waker(waker))
            .is_ready()
        {
            if index == 0 {
                return;
            }
            drop(tasks.swap_remove(index));
        }
    }
}
