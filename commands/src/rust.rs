//! Writes the typed methods of `resplet_core::Client`.

use crate::table::{ArgKind, Command, CommandOption, Family, Reply};

/// The module that lists the families.
pub fn index(families: &[&Family]) -> String {
    families
        .iter()
        .map(|family| format!("pub mod {};\n", family.name))
        .collect()
}

pub fn family(family: &Family) -> String {
    let typed = || family.commands.iter().filter_map(|c| Some((c, c.reply?)));
    let methods: String = typed().map(|(c, reply)| method(c, reply)).collect();
    let builders: String = typed()
        .filter(|(command, _)| command.in_millis.is_none() && !command.options.is_empty())
        .map(|(command, _)| builder(command))
        .collect();
    format!(
        "//! Commands on {name}.

        use crate::command::prelude::*;

        /// Commands on {name}.
        impl<D: Driver> Client<D> {{ {methods} }}

        {builders}",
        name = family.name
    )
}

fn method(command: &Command, reply: Reply) -> String {
    let sent = command.in_millis.as_ref().unwrap_or(&command.name);
    let words = sent.split(' ').map(|word| format!("{word:?}"));
    let values = command.args.iter().map(|a| value(&a.name, a.kind));
    let mut args = format!("({},)", join(words.chain(values)));
    let mut args_type = "impl ToArgs".to_owned();
    if !command.options.is_empty() {
        let unset = join(command.groups().iter().map(|_| "()".to_owned()));
        args = format!("{}({args}, {unset})", type_name(sent));
        args_type = format!("{}<{args_type}>", type_name(sent));
    }
    let (generics, output) = reply_type(reply);
    format!(
        "
        /// {doc}{note}
        pub fn {name}{generics}(self, {parameters}) -> Call<D, {args_type}, Reply<{output}>> {{
            self.start({args}, Shape::{shape})
        }}\n",
        doc = command.doc,
        note = match &command.in_millis {
            Some(twin) => format!("\n///\n/// Sent as `{twin}`, which keeps the milliseconds."),
            None => String::new(),
        },
        name = command.name.to_lowercase().replace([' ', '.'], "_"),
        parameters = join(command.args.iter().map(|a| parameter(&a.name, a.kind))),
        shape = reply.shape(),
    )
}

/// A struct with one field for each option group, `()` until an option fills it.
fn builder(command: &Command) -> String {
    let name = type_name(&command.name);
    let groups = join(command.groups().into_iter().map(type_name));
    let defaults = join(command.groups().iter().map(|g| type_name(g) + " = ()"));
    let bounded = join(command.groups().iter().map(|g| type_name(g) + ": ToArgs"));
    let fields = join((0..=command.groups().len()).map(|index| format!("&self.{index}")));
    let options: String = command
        .options
        .iter()
        .filter(|option| option.in_millis.is_none())
        .map(|option| option_method(command, option))
        .collect();
    format!(
        "
        /// The arguments of `{command}`. Its options are methods of [`Call`].
        pub struct {name}<A, {defaults}>(A, {groups});

        impl<A: ToArgs, {bounded}> ToArgs for {name}<A, {groups}> {{
            fn write_args(&self, out: &mut ArgWriter<'_>) {{ {writes} }}
        }}
        {options}",
        command = command.name,
        writes = fields.replace('&', "").replace(", ", ".write_args(out);") + ".write_args(out);",
    )
}

fn option_method(command: &Command, option: &CommandOption) -> String {
    let name = type_name(&command.name);
    let groups = command.groups();
    // Spells out one item per group: this option's own, the one that it excludes, any other.
    let per_group = |own: &str, excluded: &str, other: fn(&str) -> String| {
        let items = groups.iter().map(|&group| match group {
            _ if group == option.group => own.to_owned(),
            _ if Some(group) == option.excludes.as_deref() => excluded.to_owned(),
            _ => other(group),
        });
        join(items.filter(|item| !item.is_empty()))
    };
    let token = format!("{:?}", option.token);
    let (parameter, filled, filled_type) = match option.value {
        None => (String::new(), token, "Keyword".to_owned()),
        Some(kind) => (
            parameter(value_name(kind), kind),
            format!("({token}, {})", value(value_name(kind), kind)),
            format!("Keyed<{}>", value_type(kind)),
        ),
    };
    let (generics, output) = match option.reply.map(reply_type) {
        Some((generics, output)) => (generics, format!("Reply<{output}>")),
        None => ("", "X".to_owned()),
    };
    format!(
        "
        impl<D: Driver, A, {others}, X> Call<D, {name}<A, {before}>, X> {{
            /// `{token}`: {doc}
            pub fn {method}{generics}(self, {parameter}) -> Call<D, {name}<A, {after}>, {output}> {{
                self.map_args(|{name}(args, {pattern})| {name}(args, {fields})){reshape}
            }}
        }}\n",
        others = per_group("", "", type_name),
        before = per_group("()", "()", type_name),
        after = per_group(&filled_type, "Excluded", type_name),
        pattern = per_group("()", "()", str::to_owned),
        fields = per_group(&filled, "Excluded", str::to_owned),
        token = option.token,
        doc = option.doc,
        method = option.rust.clone().unwrap_or(option.token.to_lowercase()),
        reshape = option.reply.map_or(String::new(), |reply| format!(
            ".map_decoder(|_| Reply::new(Shape::{}))",
            reply.shape()
        )),
    )
    .replace(", ,", ",")
}

fn parameter(name: &str, kind: ArgKind) -> String {
    let rust_type = match kind {
        ArgKind::Key | ArgKind::Value => "impl ToArg",
        ArgKind::Keys | ArgKind::Pairs => "impl ToArgs",
        _ => value_type(kind),
    };
    match kind {
        ArgKind::Millis | ArgKind::Seconds => format!("{name}: impl Into<Duration>"),
        ArgKind::UnixMillis | ArgKind::UnixSeconds => format!("{name}: impl Into<UnixTime>"),
        _ => format!("{name}: {rust_type}"),
    }
}

fn value(name: &str, kind: ArgKind) -> String {
    match kind {
        ArgKind::Millis | ArgKind::Seconds => format!("Millis({name}.into())"),
        ArgKind::UnixMillis | ArgKind::UnixSeconds => format!("Millis({name}.into().0)"),
        _ => name.to_owned(),
    }
}

fn value_type(kind: ArgKind) -> &'static str {
    match kind {
        ArgKind::Integer => "i64",
        _ => "Millis",
    }
}

fn value_name(kind: ArgKind) -> &'static str {
    match kind {
        ArgKind::Millis | ArgKind::Seconds => "ttl",
        ArgKind::UnixMillis | ArgKind::UnixSeconds => "time",
        _ => "value",
    }
}

/// The method's type parameters and its result.
fn reply_type(reply: Reply) -> (&'static str, &'static str) {
    match reply {
        Reply::Pong => ("", "()"),
        Reply::Boolean => ("", "bool"),
        Reply::Integer => ("", "i64"),
        Reply::Count => ("", "u64"),
        Reply::OptionalValue => ("<T: FromReply>", "Option<T>"),
        Reply::Values | Reply::Pairs => ("<T: FromReply>", "T"),
        Reply::MillisLeft | Reply::SecondsLeft => ("", "Expiry<Duration>"),
        Reply::ExpiryMillis | Reply::ExpirySeconds => ("", "Expiry<UnixTime>"),
    }
}

pub fn type_name(name: &str) -> String {
    name.split([' ', '.', '_'])
        .map(|word| word[..1].to_uppercase() + &word[1..].to_lowercase())
        .collect()
}

pub fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
