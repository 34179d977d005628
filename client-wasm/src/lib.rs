//! The Rust half of the npm package `resplet`: it drives `resplet-core` over WebSockets.
//!
//! It is a `cdylib`, so Rust programs cannot depend on it. Pages use the npm package: its README,
//! which is this crate's too, has the set-up and examples. For Rust, see `resplet-embassy`.
//!
//! Crossing between JavaScript and wasm costs more than parsing, so both directions go in bulk.
//! The calls of one microtask come in as one batch, and the replies of one WebSocket message go
//! out as one tape. Promises and values are made in JavaScript, by the code in `ts/`.
//!
//! A plain command goes straight from the batch to the ring. Whatever takes more is one of the
//! core's futures, which `tasks` runs over the page's `driver`.

#![no_std]
#![cfg_attr(not(feature = "engine"), allow(dead_code, unused_imports))]

extern crate alloc;
#[cfg(not(target_family = "wasm"))]
extern crate std;

mod batch;
mod calls;
mod client;
mod cluster;
mod driver;
#[cfg(feature = "engine")]
mod engine;
mod failure;
mod host;
mod link;
mod options;
#[cfg(feature = "sharding")]
pub mod sharding;
mod subscribers;
mod tape;
mod tasks;
mod time;

#[cfg(feature = "engine")]
pub use engine::{Engine, key_slot};

/// A page shows no panic's message, so it downloads neither those nor the code that formats them.
#[cfg(target_family = "wasm")]
#[panic_handler]
fn trap(_: &core::panic::PanicInfo<'_>) -> ! {
    core::arch::wasm32::unreachable()
}

/// A smaller download than the default allocator.
#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();
