//! A module for `keySlot` alone, which cannot wait until the engine has been unpacked.
//!
//! It does without wasm-bindgen and an allocator, which would make it four times as large.

#![no_std]

#[cfg(not(target_family = "wasm"))]
extern crate std;

/// The cluster slot of the `len` bytes at `key`.
///
/// # Safety
///
/// They must lie in memory that the caller has added to the module's.
#[expect(unsafe_code, reason = "JavaScript hands over a pointer")]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn key_slot(key: *const u8, len: usize) -> u16 {
    // SAFETY: added memory is initialised, does not start at 0, and is used by nothing else here.
    resp_nostd::key_slot(unsafe { core::slice::from_raw_parts(key, len) })
}

#[cfg(target_family = "wasm")]
#[panic_handler]
fn trap(_: &core::panic::PanicInfo<'_>) -> ! {
    core::arch::wasm32::unreachable()
}
