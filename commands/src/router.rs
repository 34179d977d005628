//! Writes the router's table: each command's keys, flags and reply shape.

use crate::table::{ArgKind, Command, Family, Flag, Reply};

pub fn table(families: &[Family]) -> String {
    let mut commands: Vec<_> = families.iter().flat_map(|f| &f.commands).collect();
    commands.sort_by_key(|command| &command.name);
    let rows: String = commands.into_iter().map(row).collect();
    format!(
        "use crate::{{Command, Flags, Keys, Shape}};

        /// Sorted by name, for binary search.
        #[rustfmt::skip]
        pub(crate) static TABLE: &[Command] = &[\n{rows}];"
    )
}

fn row(command: &Command) -> String {
    format!(
        "    Command::new({:?}, {}, Shape::{}, &[{}]),\n",
        command.name,
        keys(command),
        command.reply.map_or("Plain", Reply::shape),
        command
            .flags
            .iter()
            .map(flag)
            .collect::<Vec<_>>()
            .join(", "),
    )
}

fn keys(command: &Command) -> String {
    let words = command.name.split(' ').count();
    let is_key = |kind| matches!(kind, ArgKind::Key | ArgKind::Keys);
    let mut keys = (words..)
        .zip(&command.args)
        .filter(|(_, arg)| is_key(arg.kind));
    let Some(first) = keys.next() else {
        return "Keys::None".to_owned();
    };
    match keys.last().unwrap_or(first) {
        (_, last) if last.kind == ArgKind::Keys => format!("Keys::From({})", first.0),
        (last, _) => format!("Keys::Between({}, {last})", first.0),
    }
}

fn flag(flag: &Flag) -> &'static str {
    match flag {
        Flag::ReadOnly => "Flags::READ_ONLY",
        Flag::Blocking => "Flags::BLOCKING",
        Flag::BlockOption => "Flags::BLOCK_OPTION",
        Flag::ConnectionState => "Flags::CONNECTION_STATE",
        Flag::Bridge => "Flags::BRIDGE_DEFAULT",
    }
}
