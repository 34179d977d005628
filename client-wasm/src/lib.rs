//! The Rust half of the npm package `resplet`: it drives `resplet-core` over WebSockets.
//!
//! Crossing between JavaScript and wasm costs more than parsing, so both directions go in bulk.
//! The calls of one microtask come in as one batch, and the replies of one WebSocket message go
//! out as one tape. Promises and values are made in JavaScript, by the code in `ts/`.
//!
//! A plain command goes straight from the batch to the ring. Whatever takes more is one of the
//! core's futures, which `tasks` runs over the page's `driver`.

mod batch;
mod calls;
mod client;
mod cluster;
mod driver;
mod engine;
mod failure;
mod host;
mod link;
mod options;
mod subscribers;
mod tape;
mod tasks;
mod time;

pub use engine::{Engine, key_slot};

/// A smaller download than the default allocator.
#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();
