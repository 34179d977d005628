//! The two interrupts that wake the CPU.

use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::NVIC;

use crate::{clock, ethernet};

#[derive(Clone, Copy)]
pub enum Interrupt {
    Alarm = 8,
    Ethernet = 13,
}

// SAFETY: each variant is one fixed line of the board's interrupt controller.
unsafe impl InterruptNumber for Interrupt {
    fn number(self) -> u16 {
        self as u16
    }
}

impl Interrupt {
    pub fn enable(self) {
        // SAFETY: critical sections here disable all interrupts; none relies on a line's mask.
        unsafe { NVIC::unmask(self) }
    }
}

#[cortex_m_rt::exception]
unsafe fn DefaultHandler(line: i16) {
    if line == Interrupt::Alarm as i16 {
        clock::on_interrupt();
    } else if line == Interrupt::Ethernet as i16 {
        ethernet::on_interrupt();
    } else {
        panic!("unexpected interrupt");
    }
}

#[cortex_m_rt::exception(trampoline = false)]
unsafe fn HardFault() -> ! {
    panic!("hard fault");
}
