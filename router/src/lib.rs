#![doc = include_str!("../README.md")]
#![no_std]

mod command;
mod keys;
mod table;

pub use command::{Command, Flags};
pub use keys::Keys;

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
        .filter(|command| match (command.words().1, subcommand) {
            (None, _) => true,
            (Some(listed), Some(given)) => listed.as_bytes().eq_ignore_ascii_case(given),
            (Some(_), None) => false,
        })
        // `COMMAND` sorts before its subcommands.
        .last()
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
    let row = table::SPECIAL.iter().find(|(listed, _)| is_named(listed));
    row.map_or(Flags::empty(), |&(_, flag)| flag)
}
