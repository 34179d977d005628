//! What the measured firmware has in common: the board, the work, and canned servers.

#![no_std]

#[cfg(target_arch = "arm")]
pub mod canned;
#[cfg(target_arch = "arm")]
pub mod counter;
#[cfg(target_arch = "arm")]
pub mod ladders;
#[cfg(target_arch = "riscv32")]
mod riscv_board;
#[cfg(target_arch = "arm")]
pub mod scripted;

use core::net::{Ipv4Addr, SocketAddrV4};

#[cfg(target_arch = "arm")]
pub use qemu_board::{Executor, entry, network, seed};
#[cfg(target_arch = "riscv32")]
pub use riscv_board::{Executor, entry, network, seed};

pub const SERVER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(10, 0, 2, 100), 6379);
pub const TCP_BUFFER_SIZE: usize = 1024;

pub const KEY: &str = "sensor:1";
pub const VALUE: &str = "21.5";
pub const CHANNEL: &str = "readings";

/// Ends the emulator with a status that says whether the firmware did its work.
pub fn finish(succeeded: bool) -> ! {
    semihosting::process::exit(i32::from(!succeeded))
}

/// Prints nothing: formatting code would outweigh what is being measured.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    finish(false)
}
