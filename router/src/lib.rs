#![doc = include_str!("../README.md")]
#![no_std]
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::todo,
    clippy::unimplemented,
    clippy::unreachable,
    clippy::unwrap_used
)]

mod command;
mod index;
mod keys;
mod redirect;
pub mod sharding;
mod slot_map;
mod table;

pub use command::{Command, Flags};
pub use index::find;
pub use keys::Keys;
pub use redirect::{Destination, MalformedRedirect, Redirect, split_host_port};
pub use sharding::Sharding;
pub use slot_map::{SlotMap, SlotRange};

/// Every command in the table, sorted by name.
pub fn commands() -> &'static [Command] {
    table::TABLE
}

/// The one flag of a request's command that a client must heed before it sends it as it is: that
/// it blocks, changes the connection or answers with a map.
///
/// Unlike [`find`], this links only the few commands that have one.
pub fn special_flag(name: &[u8], subcommand: &[u8]) -> Flags {
    let is_named = |listed: &str| {
        let mut words = listed
            .as_bytes()
            .split(|&byte| byte == b' ')
            .zip([name, subcommand]);
        words.all(|(listed, given)| listed.eq_ignore_ascii_case(given))
    };
    let initial = name.first().map(u8::to_ascii_uppercase);
    let mut rows = table::SPECIAL.iter();
    let row = rows.find(|(listed, _)| listed.bytes().next() == initial && is_named(listed));
    row.map_or(Flags::empty(), |&(_, flag)| flag)
}
