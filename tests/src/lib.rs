//! Support for the tests that cross crates.
//!
//! The tests find the programs that they need through environment variables, which
//! `cargo xtask test` sets. A test whose program is missing fails; it never skips.

#[cfg(doctest)]
mod capacities;
mod cluster;
mod process;
mod server;
mod twemproxy;

pub use cluster::Cluster;
pub use process::{Process, eventually, free_port, program};
/// An independent client, for set-up and checks that must not rely on the code under test.
pub use redis;
pub use server::{Kind, Server};
pub use twemproxy::{Backend, Twemproxy};
