//! Which commands are forwarded.

use std::fmt;

use resplet_router::Flags;

use crate::SettingError;

/// No command or subcommand has a longer name.
pub const MAX_NAME_BYTES: usize = 64;

/// Commands that no setting allows, each with the reason.
const NEVER: [(&str, Option<&str>, &str); 4] = [
    ("CLIENT", Some("REPLY"), "it would silence refusals"),
    ("SCRIPT", Some("DEBUG"), "the debugger has its own commands"),
    ("SYNC", None, "what follows it is not RESP"),
    ("PSYNC", None, "what follows it is not RESP"),
];

/// What a page needs to route by itself.
const ROUTING: [&str; 4] = ["ASKING", "CLUSTER SLOTS", "READONLY", "READWRITE"];

/// The commands whose second word is a subcommand. A refusal repeats that word; the second word of
/// any other command may be a secret.
const CONTAINERS: [&str; 17] = [
    "ACL",
    "CLIENT",
    "CLUSTER",
    "COMMAND",
    "COMMANDLOG",
    "CONFIG",
    "DEBUG",
    "FUNCTION",
    "LATENCY",
    "MEMORY",
    "MODULE",
    "OBJECT",
    "PUBSUB",
    "SCRIPT",
    "SLOWLOG",
    "XGROUP",
    "XINFO",
];

/// The first words of a request.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    pub name: &'a [u8],
    /// The first argument, if there is one that is short enough to be a subcommand.
    pub second: Option<&'a [u8]>,
}

impl Words<'_> {
    pub fn is(self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name.as_bytes())
    }

    /// A rule without a subcommand covers them all.
    fn fall_under(self, name: &str, subcommand: Option<&str>) -> bool {
        let second = self.second.unwrap_or_default();
        self.is(name) && subcommand.is_none_or(|word| second.eq_ignore_ascii_case(word.as_bytes()))
    }

    fn why_never(self) -> Option<&'static str> {
        let mut rules = NEVER.into_iter();
        let rule = rules.find(|&(name, subcommand, _)| self.fall_under(name, subcommand));
        rule.map(|(.., reason)| reason)
    }
}

/// The command table's defaults, and what the operator has added.
#[derive(Default)]
pub struct Policy {
    added: Vec<(String, Option<String>)>,
}

impl Policy {
    /// Adds `NAME`, `NAME SUBCOMMAND` or, as ACL rules write it, `NAME|SUBCOMMAND`.
    pub fn allow(&mut self, command: &str) -> Result<(), SettingError> {
        let fail = |why: &str| Err(SettingError(format!("cannot allow {command:?}: {why}")));
        let spaced = command.to_ascii_uppercase().replacen('|', " ", 1);
        let (name, subcommand) = match spaced.split_whitespace().collect::<Vec<_>>()[..] {
            [name] => (name, None),
            [name, subcommand] => (name, Some(subcommand)),
            _ => return fail(r#"give one command at a time, such as FLUSHDB or "CONFIG GET""#),
        };
        let words = Words {
            name: name.as_bytes(),
            second: subcommand.map(str::as_bytes),
        };
        if !is_name(words.name) || !words.second.is_none_or(is_name) {
            return fail("it is not a command's name; give one command at a time, with no pattern");
        }
        // Modules, whose commands have a dot, may bring subcommands of their own.
        if subcommand.is_some() && !is_container(words) && !name.contains('.') {
            return fail(&format!(
                "{name} has no subcommands; give one command at a time"
            ));
        }
        if let Some(reason) = words.why_never() {
            return fail(reason);
        }
        self.added.push((name.into(), subcommand.map(Into::into)));
        Ok(())
    }

    pub fn permits(&self, words: Words) -> bool {
        let by_default = resplet_router::find(words.name, words.second).is_some_and(|command| {
            command.flags.contains(Flags::BRIDGE_DEFAULT) || ROUTING.contains(&command.name)
        });
        by_default || (self.was_added(words) && words.why_never().is_none())
    }

    fn was_added(&self, words: Words) -> bool {
        let mut rules = self.added.iter();
        rules.any(|(name, subcommand)| words.fall_under(name, subcommand.as_deref()))
    }
}

/// What the operator has added, for the log.
impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commands = self.added.iter().map(|rule| match rule {
            (name, Some(subcommand)) => format!("{name} {subcommand}"),
            (name, None) => name.clone(),
        });
        f.debug_list().entries(commands).finish()
    }
}

/// The reply to a command that the policy does not permit. It repeats only words that are names,
/// so a page's text can break neither the reply nor a shell that the advice is pasted into.
pub fn noperm_reply(words: Words) -> Vec<u8> {
    if !is_name(words.name) {
        return b"-NOPERM the bridge does not allow this: it is not a command's name\r\n".into();
    }
    let upper = |word| String::from_utf8_lossy(word).to_ascii_uppercase();
    let command = match words.second {
        Some(second) if is_container(words) && is_name(second) => {
            format!("\"{} {}\"", upper(words.name), upper(second))
        }
        _ => upper(words.name),
    };
    let reply = match words.why_never() {
        Some(reason) => format!("-NOPERM the bridge never allows {command}: {reason}\r\n"),
        None => format!(
            "-NOPERM the bridge does not allow {command}; start it with --allow {command}\r\n"
        ),
    };
    reply.into_bytes()
}

fn is_container(words: Words) -> bool {
    CONTAINERS.iter().any(|name| words.is(name))
}

/// Covers names such as `GET`, `EVAL_RO`, `JSON.GET` and `NO-EVICT`.
fn is_name(word: &[u8]) -> bool {
    let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
    word.len() <= MAX_NAME_BYTES
        && word.first().is_some_and(u8::is_ascii_alphabetic)
        && word.iter().all(is_name_byte)
}
