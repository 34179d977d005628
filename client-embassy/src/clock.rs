//! Where the runner gets the time.

use core::{
    future::poll_fn,
    mem,
    pin::Pin,
    task::{Context, Poll},
};

use resplet_core::Instant;

/// A monotonic clock that can wake a task.
pub trait Clock: Default {
    /// The time now.
    fn now() -> Instant;

    /// Wakes the task at `time` or soon after, in place of any earlier request.
    fn wake_at(&mut self, time: Instant, cx: &mut Context<'_>);
}

/// The clock of `embassy-time`.
#[derive(Clone, Copy, Debug, Default)]
pub struct EmbassyClock {
    requested: Instant,
}

impl Clock for EmbassyClock {
    #[inline]
    fn now() -> Instant {
        Instant::from_micros(embassy_time::Instant::now().as_micros())
    }

    #[inline]
    fn wake_at(&mut self, time: Instant, cx: &mut Context<'_>) {
        if let Some(due) = embassy_time::Instant::try_from_micros(time.as_micros()) {
            // One tick more, as the conversion rounds down and waking early would spin. A repeated
            // request adds another: the timer queue leaves the hardware alone for a later time.
            let repeated = mem::replace(&mut self.requested, time) == time;
            let ticks = embassy_time::Duration::from_ticks(1 + u64::from(repeated));
            let time = due.saturating_add(ticks);
            // A new timer always schedules its wake-up, which outlives it.
            let _ = Pin::new(&mut embassy_time::Timer::at(time)).poll(cx);
        }
    }
}

pub(crate) fn sleep_until<K: Clock>(deadline: Instant) -> impl Future<Output = ()> {
    let mut clock = K::default();
    poll_fn(move |cx| {
        if K::now() >= deadline {
            return Poll::Ready(());
        }
        clock.wake_at(deadline, cx);
        Poll::Pending
    })
}
