//! Which commands are forwarded.

mod grants;
mod scope;

use std::collections::HashSet;
use std::fmt;

use resplet_core::command::Script;
use resplet_core::helpers;
use resplet_router::{Command, Flags};

pub use grants::{Grants, Prefix};

use crate::SettingError;
use crate::request::Request;

/// No command or subcommand has a longer name.
const MAX_NAME_BYTES: usize = 64;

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
const CONTAINERS: [&str; 18] = [
    "ACL",
    "CLIENT",
    "CLUSTER",
    "COMMAND",
    "COMMANDLOG",
    "CONFIG",
    "DEBUG",
    "FUNCTION",
    "HOTKEYS",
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
struct Words<'a> {
    name: &'a [u8],
    second: Option<&'a [u8]>,
}

impl<'a> Words<'a> {
    fn of(request: Request<'a>) -> Self {
        let (name, second) = (request.argument(0), request.get(1));
        Self { name, second }
    }

    fn is(self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name.as_bytes())
    }

    fn is_container(self) -> bool {
        CONTAINERS.iter().any(|name| self.is(name))
    }

    /// A rule without a subcommand covers them all.
    fn fall_under(self, (name, subcommand): (&str, Option<&str>)) -> bool {
        let second = self.second.unwrap_or_default();
        self.is(name) && subcommand.is_none_or(|word| second.eq_ignore_ascii_case(word.as_bytes()))
    }

    fn why_never(self) -> Option<&'static str> {
        let mut rules = NEVER.into_iter();
        let rule = rules.find(|&(name, subcommand, _)| self.fall_under((name, subcommand)));
        rule.map(|(.., reason)| reason)
    }
}

/// Commands and subcommands that the operator has named.
#[derive(Default)]
pub struct Rules(Vec<(String, Option<String>)>);

impl Rules {
    /// Adds `NAME`, `NAME SUBCOMMAND` or, as ACL rules write it, `NAME|SUBCOMMAND`.
    fn add(
        &mut self,
        command: &str,
        check: impl Fn(Words) -> Option<&'static str>,
    ) -> Result<(), SettingError> {
        let fail = |why: &str| Err(SettingError(format!("cannot take {command:?}: {why}")));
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
        if subcommand.is_some() && !words.is_container() && !name.contains('.') {
            return fail(&format!(
                "{name} has no subcommands; give one command at a time"
            ));
        }
        if let Some(reason) = check(words) {
            return fail(reason);
        }
        self.0.push((name.into(), subcommand.map(Into::into)));
        Ok(())
    }

    #[inline]
    fn cover(&self, request: Request) -> bool {
        let mut rules = self.0.iter();
        rules.any(|(name, subcommand)| Words::of(request).fall_under((name, subcommand.as_deref())))
    }
}

impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commands = self.0.iter().map(|rule| match rule {
            (name, Some(subcommand)) => format!("{name} {subcommand}"),
            (name, None) => name.clone(),
        });
        f.debug_list().entries(commands).finish()
    }
}

/// The command table's defaults, and what the operator has changed.
pub struct Policy {
    pub added: Rules,
    pub removed: Rules,
    sources: HashSet<Vec<u8>>,
    hashes: HashSet<Vec<u8>>,
}

impl Default for Policy {
    fn default() -> Self {
        let mut policy = Self {
            added: Rules::default(),
            removed: Rules::default(),
            sources: HashSet::new(),
            hashes: HashSet::new(),
        };
        for script in helpers::SCRIPTS {
            policy.allow_script(script.source());
        }
        policy
    }
}

impl Policy {
    pub fn allow(&mut self, command: &str) -> Result<(), SettingError> {
        self.added.add(command, |words| words.why_never())
    }

    pub fn deny(&mut self, command: &str) -> Result<(), SettingError> {
        self.removed.add(command, |words| {
            let mut known = resplet_router::commands().iter();
            let is_known = match words.second {
                None => known.any(|command| words.is(command.words().0)),
                Some(_) => resplet_router::find(words.name, words.second).is_some(),
            };
            // A slip here would leave the command that was meant allowed.
            (!is_known).then_some("the bridge knows no such command")
        })
    }

    pub fn allow_script(&mut self, source: &str) {
        self.hashes.insert(Script::new(source).sha1().into());
        self.sources.insert(source.into());
    }

    /// Whether enough of a request has arrived for [`check`](Self::check).
    pub fn can_check(&self, command: Option<&Command>, request: Request, is_scoped: bool) -> bool {
        let needed = match command {
            Some(command) if command.flags.contains(Flags::CONNECTION_STATE) => request.len,
            Some(command) if !Words::of(request).is_container() || request.arrived() > 1 => {
                let script = script_position(command).map_or(0, |at| at + 1);
                match is_scoped {
                    true => script.max(scope::arguments_needed(command, request)),
                    false if self.added.cover(request) => 1,
                    false => script,
                }
            }
            _ => 2,
        };
        request.arrived() >= needed.clamp(1, request.len.max(1))
    }

    /// `command` is the request's row in the table. The error is the text of a refusal.
    #[inline]
    pub fn check(
        &self,
        command: Option<&Command>,
        request: Request,
        grants: Option<&Grants>,
    ) -> Result<(), String> {
        let by_default = command.is_some_and(|command| {
            command.flags.contains(Flags::BRIDGE_DEFAULT) || self.also_admits(command, request)
        });
        let was_added = || self.added.cover(request);
        if self.removed.cover(request) || !(by_default || was_added() && is_safe(request)) {
            return Err(self.refusal(command, request));
        }
        let outcome = match (grants, command) {
            (None, _) => Ok(()),
            (Some(grants), Some(command)) if by_default || !runs_code(command) => {
                scope::check(grants, command, request, was_added)
            }
            (Some(grants), _) if grants.is_total() => Ok(()),
            (Some(_), _) => Err(scope::UNBOUNDED),
        };
        outcome.map_err(String::from)
    }

    fn also_admits(&self, command: &Command, request: Request) -> bool {
        match script_position(command).map(|at| request.argument(at)) {
            Some(hash) if command.name.starts_with("EVALSHA") => self.hashes.contains(hash),
            Some(source) => self.sources.contains(source),
            None => ROUTING.contains(&command.name),
        }
    }

    /// It repeats only words that are names, so a page's text can break neither the reply nor a
    /// shell that the advice is pasted into.
    #[cold]
    fn refusal(&self, command: Option<&Command>, request: Request) -> String {
        let words = Words::of(request);
        if !is_name(words.name) {
            return "the bridge does not allow this: it is not a command's name".into();
        }
        let upper = |word| String::from_utf8_lossy(word).to_ascii_uppercase();
        let name = match words.second {
            Some(second) if words.is_container() && is_name(second) => {
                format!("\"{} {}\"", upper(words.name), upper(second))
            }
            _ => upper(words.name),
        };
        match words.why_never() {
            Some(reason) => format!("the bridge never allows {name}: {reason}"),
            None if self.removed.cover(request) => format!("the bridge is set to deny {name}"),
            None if command.and_then(script_position).is_some() => {
                "the bridge does not know this script; start it with --scripts FILE".into()
            }
            None => format!("the bridge does not allow {name}; start it with --allow {name}"),
        }
    }
}

/// Whether a request is none of [`NEVER`], however a server compares its subcommand.
fn is_safe(request: Request) -> bool {
    let words = Words::of(request);
    words.why_never().is_none() && (!words.is_container() || words.second.is_none_or(is_name))
}

/// Where a command has a script's source or hash.
fn script_position(command: &Command) -> Option<usize> {
    match command.name {
        "EVAL" | "EVAL_RO" | "EVALSHA" | "EVALSHA_RO" => Some(1),
        "SCRIPT LOAD" => Some(2),
        _ => None,
    }
}

/// Code can reach any key, whichever it declares.
fn runs_code(command: &Command) -> bool {
    script_position(command).is_some() || command.name.starts_with("FCALL")
}

/// Covers names such as `GET`, `EVAL_RO`, `JSON.GET` and `NO-EVICT`.
fn is_name(word: &[u8]) -> bool {
    let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
    word.len() <= MAX_NAME_BYTES
        && word.first().is_some_and(u8::is_ascii_alphabetic)
        && word.iter().all(is_name_byte)
}
