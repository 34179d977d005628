// @generated from commands/table by `cargo xtask generate`. Do not edit.

//! The typed commands, by family.

#![allow(clippy::type_complexity)]

pub mod connection;
pub mod hashes;
pub mod keys;
pub mod lists;
pub mod pubsub;
pub mod strings;
