//! The embassy-time driver: a microsecond counter and a one-shot alarm, with no periodic tick.

use core::cell::{Cell, RefCell};
use core::task::Waker;

use critical_section::Mutex;
use embassy_time_driver::Driver;
use embassy_time_queue_utils::Queue;

use crate::interrupt::Interrupt;
use crate::register::Register;

const CYCLES_PER_MICROSECOND: u32 = 25;
/// Keeps the alarm within 32 bits, and has the counter read many times between its wraps.
const LONGEST_SLEEP_MICROSECONDS: u64 = 60_000_000;

// The FPGA's counter, which counts up.
const COUNTER: Register = Register::at(0x4002_8018);
const COUNTER_PRESCALE: Register = Register::at(0x4002_801c);

// Timers 0 and 1, which count cycles down.
const ALARM_CONTROL: Register = Register::at(0x4000_0000);
const ALARM_RELOAD: Register = Register::at(0x4000_0008);
const ALARM_CLEAR: Register = Register::at(0x4000_000c);
const STOPWATCH_CONTROL: Register = Register::at(0x4000_1000);
const STOPWATCH_VALUE: Register = Register::at(0x4000_1004);
const STOPWATCH_RELOAD: Register = Register::at(0x4000_1008);
const TIMER_ENABLE: u32 = 1 << 0;
const TIMER_INTERRUPT: u32 = 1 << 3;

struct Clock {
    last_reading: Mutex<Cell<u64>>,
    sleepers: Mutex<RefCell<Queue>>,
}

embassy_time_driver::time_driver_impl!(static CLOCK: Clock = Clock {
    last_reading: Mutex::new(Cell::new(0)),
    sleepers: Mutex::new(RefCell::new(Queue::new())),
});

impl Clock {
    /// Wakes the sleepers that are due and sets the alarm for the next.
    fn rearm(&self, sleepers: &mut Queue) {
        let now = self.now();
        let sleep = sleepers.next_expiration(now).saturating_sub(now);
        let sleep = sleep.clamp(1, LONGEST_SLEEP_MICROSECONDS) as u32;
        // Writing the reload value also restarts the count.
        ALARM_RELOAD.write(sleep * CYCLES_PER_MICROSECOND);
        ALARM_CLEAR.write(1);
    }
}

impl Driver for Clock {
    fn now(&self) -> u64 {
        critical_section::with(|cs| {
            let last = self.last_reading.borrow(cs);
            let elapsed = COUNTER.read().wrapping_sub(last.get() as u32);
            last.set(last.get() + u64::from(elapsed));
            last.get()
        })
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        critical_section::with(|cs| {
            let mut sleepers = self.sleepers.borrow_ref_mut(cs);
            if sleepers.schedule_wake(at, waker) {
                self.rearm(&mut sleepers);
            }
        });
    }
}

pub fn start() {
    COUNTER_PRESCALE.write(CYCLES_PER_MICROSECOND - 1);
    COUNTER.write(0);
    on_interrupt();
    ALARM_CONTROL.write(TIMER_ENABLE | TIMER_INTERRUPT);
    Interrupt::Alarm.enable();
}

pub fn on_interrupt() {
    critical_section::with(|cs| CLOCK.rearm(&mut CLOCK.sleepers.borrow_ref_mut(cs)));
}

/// Measures up to 171 seconds in cycles of the 25 MHz clock. There is only one.
pub struct Stopwatch(());

impl Stopwatch {
    /// Starts from zero.
    pub fn start() -> Self {
        STOPWATCH_RELOAD.write(u32::MAX);
        STOPWATCH_CONTROL.write(TIMER_ENABLE);
        Self(())
    }

    /// The cycles since the start.
    pub fn cycles(&self) -> u32 {
        u32::MAX - STOPWATCH_VALUE.read()
    }
}
