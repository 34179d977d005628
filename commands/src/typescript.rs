//! Writes the typed methods of the npm package, with the descriptions that `ts/command.ts` reads.

use crate::{
    rust::{join, type_name},
    table::{ArgKind, Command, CommandOption, Family, Reply},
};

pub fn commands(families: &[&Family]) -> String {
    let typed = || {
        let commands = families.iter().flat_map(|family| &family.commands);
        commands.filter_map(|command| Some((command, command.reply?)))
    };
    let options: String = typed()
        .filter(|(command, _)| has_own_options(command))
        .map(|(command, _)| options(command))
        .collect();
    let descriptions: String = typed().map(|(c, reply)| description(c, reply)).collect();
    let methods: String = typed().map(|(c, reply)| method(c, reply)).collect();
    format!(
        r#"import {{ Form }} from "../pkg/engine.js";
import * as write from "./command.js";
import type {{ Integer, OneOf, Pairs, Value }} from "./types.js";
{options}
{descriptions}
/** The typed commands, with strings of type `S` in their results. */
export abstract class Commands<S> {{
  /** @internal */
  protected abstract send<T>(command: write.Command, args: readonly unknown[]): Promise<T>;
{methods}}}
"#
    )
}

/// The command that goes on the wire. A twin that only reads would change the result's unit.
fn sent(command: &Command) -> &str {
    let counts_seconds = |kind| matches!(kind, ArgKind::Seconds | ArgKind::UnixSeconds);
    match &command.in_millis {
        Some(twin) if command.args.iter().any(|arg| counts_seconds(arg.kind)) => twin,
        _ => &command.name,
    }
}

fn has_own_options(command: &Command) -> bool {
    !command.options.is_empty() && sent(command) == command.name
}

fn description(command: &Command, reply: Reply) -> String {
    let words = join(sent(command).split(' ').map(|word| format!("{word:?}")));
    let parameters = join(command.args.iter().map(|arg| writer(arg.kind)));
    let options = match command.options.as_slice() {
        [] => String::new(),
        _ => format!(", options: {}_OPTIONS", constant(sent(command))),
    };
    format!(
        "const {}: write.Command = {{ words: [{words}], parameters: [{parameters}], form: {}{options} }};\n",
        constant(&command.name),
        form(reply),
    )
}

/// The type of a command's options, and their descriptions.
fn options(command: &Command) -> String {
    let name = type_name(&command.name);
    let groups = command.groups();
    let takes = |option: &CommandOption, group: &str| {
        option.group == group || option.excludes.as_deref() == Some(group)
    };
    let (mut fields, mut descriptions) = (String::new(), String::new());
    for option in &command.options {
        let property = property(option);
        let (unit, value_type) = option
            .value
            .map_or(("", "boolean"), |kind| (unit(kind), parameter_type(kind)));
        fields += &format!(
            "  /** {}{unit} */\n  {property}?: {value_type} | undefined;\n",
            option.doc
        );
        let bits = (0..groups.len()).filter(|&index| takes(option, groups[index]));
        descriptions += &format!(
            "  {property}: {{ token: {:?}, groups: {}{}{} }},\n",
            option.in_millis.as_ref().unwrap_or(&option.token),
            bits.map(|index| 1 << index).sum::<u32>(),
            field("value", option.value.map(writer)),
            field("form", option.reply.map(form)),
        );
    }
    let mut exclusions = String::new();
    for group in &groups {
        let rivals = command.options.iter().filter(|option| takes(option, group));
        let rivals: Vec<_> = rivals.map(|o| format!("{:?}", property(o))).collect();
        if rivals.len() > 1 {
            exclusions += &format!(" & OneOf<{name}Fields, {}>", rivals.join(" | "));
        }
    }
    format!(
        "
export interface {name}Fields {{
{fields}}}

export type {name}Options = {name}Fields{exclusions};

const {}_OPTIONS = {{
{descriptions}}};
",
        constant(&command.name)
    )
}

fn method(command: &Command, reply: Reply) -> String {
    let name = method_name(&command.name);
    let units: String = command.args.iter().map(|arg| unit(arg.kind)).collect();
    let doc = format!("  /** {}{units}{} */\n", command.doc, reply_note(reply));
    let signature = |options: Option<String>, result: &str| {
        let parameters = command.args.iter();
        let parameters =
            parameters.map(|arg| format!("{}: {}", arg.name, parameter_type(arg.kind)));
        let parameters = join(parameters.chain(options));
        format!("  {name}(...args: [{parameters}]): Promise<{result}>")
    };
    let options_type = type_name(sent(command)) + "Options";
    let options = (!command.options.is_empty()).then(|| format!("options?: {options_type}"));

    // An option that changes the result gets an overload, and so does leaving all of those out.
    let (mut overloads, mut absent) = (String::new(), String::new());
    let mut any_result = result_type(reply).to_owned();
    for option in &command.options {
        let Some(reply) = option.reply else { continue };
        let given = format!("options: {options_type} & {{ {}: true }}", property(option));
        overloads += &format!("{doc}{};\n", signature(Some(given), result_type(reply)));
        absent += &format!(" & {{ {}?: false }}", property(option));
        any_result += &format!(" | {}", result_type(reply));
    }
    let general = signature(options.clone(), &any_result);
    let head = if overloads.is_empty() {
        doc
    } else {
        let plain = signature(options.map(|it| it + &absent), result_type(reply));
        format!("{doc}{plain};\n{overloads}{doc}{general};\n")
    };
    let constant = constant(&command.name);
    format!("\n{head}{general} {{ return this.send({constant}, args); }}\n")
}

fn writer(kind: ArgKind) -> String {
    let name = match kind {
        ArgKind::Key | ArgKind::Value => "value",
        ArgKind::Keys => "values",
        ArgKind::Pairs => "pairs",
        ArgKind::Integer => "integer",
        ArgKind::Millis => "millis",
        ArgKind::Seconds => "seconds",
        ArgKind::UnixMillis => "unixMillis",
        ArgKind::UnixSeconds => "unixSeconds",
    };
    format!("write.{name}")
}

fn parameter_type(kind: ArgKind) -> &'static str {
    match kind {
        ArgKind::Key | ArgKind::Value => "Value",
        ArgKind::Keys => "Value | readonly Value[]",
        ArgKind::Pairs => "Pairs",
        ArgKind::Integer => "Integer",
        ArgKind::Millis | ArgKind::Seconds => "number",
        ArgKind::UnixMillis | ArgKind::UnixSeconds => "number | Date",
    }
}

/// A number does not show its unit, so the doc line does.
fn unit(kind: ArgKind) -> &'static str {
    match kind {
        ArgKind::Millis => " In milliseconds.",
        ArgKind::Seconds => " In seconds.",
        ArgKind::UnixMillis => " A date, or milliseconds since 1970.",
        ArgKind::UnixSeconds => " A date, or seconds since 1970.",
        _ => "",
    }
}

fn reply_note(reply: Reply) -> String {
    let kind = match reply {
        Reply::MillisLeft | Reply::ExpiryMillis => ArgKind::Millis,
        Reply::SecondsLeft | Reply::ExpirySeconds => ArgKind::Seconds,
        _ => return String::new(),
    };
    format!(
        "{} Gives -1 if it has no expiry, and -2 if it is missing.",
        unit(kind)
    )
}

fn form(reply: Reply) -> String {
    let has_strings = matches!(reply, Reply::OptionalValue | Reply::Values | Reply::Pairs);
    let binary = if has_strings { " | Form.Binary" } else { "" };
    format!("Form.{}{binary}", reply.shape())
}

fn result_type(reply: Reply) -> &'static str {
    match reply {
        Reply::Pong => "string",
        Reply::Boolean => "boolean",
        Reply::Count => "number",
        Reply::OptionalValue => "S | null",
        Reply::Values => "S[]",
        Reply::Pairs => "Record<string, S>",
        Reply::Integer
        | Reply::MillisLeft
        | Reply::SecondsLeft
        | Reply::ExpiryMillis
        | Reply::ExpirySeconds => "Integer",
    }
}

fn field(name: &str, value: Option<String>) -> String {
    value.map_or(String::new(), |value| format!(", {name}: {value}"))
}

fn property(option: &CommandOption) -> String {
    option.js.clone().unwrap_or(option.token.to_lowercase())
}

fn constant(name: &str) -> String {
    name.replace([' ', '.', '-'], "_")
}

fn method_name(name: &str) -> String {
    let name = type_name(name);
    name[..1].to_lowercase() + &name[1..]
}
