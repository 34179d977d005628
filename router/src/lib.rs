#![doc = include_str!("../README.md")]
#![no_std]

mod command;
mod table;

pub use command::{Command, Flags, Keys, Shape};

/// Every command in the table, sorted by name.
pub fn commands() -> &'static [Command] {
    table::TABLE
}

/// Looks a command up by the first two arguments of a request, in any case.
///
/// `subcommand` matters only for commands such as `CLIENT`, which the table lists by subcommand.
pub fn find(name: &[u8], subcommand: Option<&[u8]>) -> Option<&'static Command> {
    let upper_case = || name.iter().map(u8::to_ascii_uppercase);
    let first = commands().partition_point(|command| command.words().0.bytes().lt(upper_case()));
    commands()
        .get(first..)?
        .iter()
        .take_while(|command| command.words().0.as_bytes().eq_ignore_ascii_case(name))
        .find(|command| match (command.words().1, subcommand) {
            (None, _) => true,
            (Some(listed), Some(given)) => listed.as_bytes().eq_ignore_ascii_case(given),
            (Some(_), None) => false,
        })
}
