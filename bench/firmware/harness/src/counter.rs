//! Counts instructions, by the clock of an emulator that runs with `-icount shift=7`.

use core::cell::RefCell;

use critical_section::Mutex;
use qemu_board::Stopwatch;

/// That option makes an instruction take 128 ns, and a clock cycle takes 40 ns.
const INSTRUCTION_NANOSECONDS: u64 = 128;
const CYCLE_NANOSECONDS: u64 = 40;

/// The cycles so far, and the stopwatch if it runs. Each pause keeps it from running over.
static COUNTER: Mutex<RefCell<(u64, Option<Stopwatch>)>> = Mutex::new(RefCell::new((0, None)));

/// Starts or stops counting, and says whether it was counting before.
#[inline(never)]
pub fn switch(on: bool) -> bool {
    critical_section::with(|cs| {
        let (cycles, stopwatch) = &mut *COUNTER.borrow_ref_mut(cs);
        let lap = stopwatch.as_ref().map(Stopwatch::cycles);
        *cycles += u64::from(lap.unwrap_or(0));
        *stopwatch = on.then(Stopwatch::start);
        lap.is_some()
    })
}

/// Runs what is no part of a client's work.
pub fn uncounted<R>(action: impl FnOnce() -> R) -> R {
    let was_on = switch(false);
    let result = action();
    switch(was_on);
    result
}

/// Stops counting, and gives the instructions since this was last called.
pub fn take() -> u64 {
    switch(false);
    let cycles = critical_section::with(|cs| core::mem::take(&mut COUNTER.borrow_ref_mut(cs).0));
    cycles * CYCLE_NANOSECONDS / INSTRUCTION_NANOSECONDS
}

/// Prints a figure for `cargo xtask` to read.
pub fn report(name: impl core::fmt::Display, figure: u64) {
    semihosting::println!("{name} {figure}");
}
