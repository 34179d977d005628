//! JavaScript's numbers as lengths of time, and its clock and timers.

use core::time::Duration;

use resplet_core::{Instant, InvalidArgument};
use wasm_bindgen::prelude::*;

use crate::host;

/// Beyond this a number does not count single milliseconds.
const MAX_SAFE_INTEGER: f64 = ((1_u64 << 53) - 1) as f64;

/// `setTimeout` takes a longer delay for none at all.
const LONGEST_DELAY_MILLIS: u64 = i32::MAX as u64;

/// The duration that a number of milliseconds stands for.
#[inline(never)]
pub fn duration(millis: f64) -> Result<Duration, InvalidArgument> {
    if millis.is_nan() {
        return Err(InvalidArgument::NotANumber);
    } else if !(0.0..=MAX_SAFE_INTEGER).contains(&millis) {
        return Err(InvalidArgument::TimeOutOfRange);
    }
    // 2.007 seconds come to 2007.0000000000002 ms, and that excess is not the caller's.
    let whole = millis as u64;
    let fraction = Some(millis - whole as f64).filter(|fraction| *fraction > millis * f64::EPSILON);
    let nanos = fraction.unwrap_or(0.0) * 1e6;
    let rounded_up = nanos as u64 + u64::from(nanos > nanos as u64 as f64);
    Ok(Duration::from_millis(whole) + Duration::from_nanos(rounded_up))
}

pub fn now() -> Instant {
    Instant::from_micros((host::now() * 1e3) as u64)
}

/// One `setTimeout`, which is moved only to bring it forward.
pub struct Timer {
    /// Of the same type as a socket's, so that a page downloads one adapter.
    callback: Closure<dyn Fn(JsValue)>,
    handle: JsValue,
    due: Instant,
}

impl Timer {
    pub fn new(callback: impl Fn() + 'static) -> Self {
        Self {
            callback: Closure::new(move |_| callback()),
            handle: JsValue::UNDEFINED,
            due: Instant::NEVER,
        }
    }

    pub fn ring_by(&mut self, due: Instant, now: Instant) {
        if due < self.due {
            self.clear();
            let millis = due
                .as_micros()
                .saturating_sub(now.as_micros())
                .div_ceil(1_000);
            let callback = self.callback.as_ref().unchecked_ref();
            self.handle = host::set_timeout(callback, millis.min(LONGEST_DELAY_MILLIS) as u32);
            self.due = due;
        }
    }

    pub fn clear(&mut self) {
        host::clear_timeout(&self.handle);
        self.due = Instant::NEVER;
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.clear();
    }
}
