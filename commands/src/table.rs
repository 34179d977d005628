//! Reads `table/*.toml`. README.md describes the format.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use serde::{Deserialize, de::IntoDeserializer};

/// The commands of one file.
pub struct Family {
    pub name: String,
    pub commands: Vec<Command>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Command {
    /// In upper case, with its subcommand if it has one.
    #[serde(skip)]
    pub name: String,
    #[serde(default)]
    pub doc: String,
    #[serde(default)]
    pub args: Vec<Arg>,
    #[serde(default)]
    pub options: Vec<CommandOption>,
    /// A command without a reply type gets no methods.
    pub reply: Option<Reply>,
    pub flags: Vec<Flag>,
    /// The twin command that counts in milliseconds, and is sent instead wherever that is exact.
    pub in_millis: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Arg {
    pub name: String,
    pub kind: ArgKind,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ArgKind {
    Key,
    Keys,
    Value,
    Pairs,
    Integer,
    Millis,
    Seconds,
    UnixMillis,
    UnixSeconds,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct CommandOption {
    pub token: String,
    pub doc: String,
    /// A call takes at most one option of each group.
    pub group: String,
    /// A second group that cannot be used with this option.
    pub excludes: Option<String>,
    pub value: Option<ArgKind>,
    /// The command's reply type when this option is given.
    pub reply: Option<Reply>,
    /// The twin option that is sent instead. Rust has a method for that twin only.
    pub in_millis: Option<String>,
    /// The method's name, where the token in lower case will not do.
    pub rust: Option<String>,
    /// The property's name, where the token in lower case will not do.
    pub js: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    Pong,
    Boolean,
    Integer,
    Count,
    OptionalValue,
    Values,
    Pairs,
    MillisLeft,
    SecondsLeft,
    ExpiryMillis,
    ExpirySeconds,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flag {
    ReadOnly,
    Blocking,
    BlockOption,
    ConnectionState,
    Bridge,
}

impl Command {
    /// The option groups, in the order in which they go on the wire.
    pub fn groups(&self) -> Vec<&str> {
        let mut groups: Vec<_> = self.options.iter().map(|o| o.group.as_str()).collect();
        groups.dedup();
        groups
    }
}

impl Reply {
    /// The variant of `resplet_router::Shape` that normalises this reply.
    pub fn shape(self) -> &'static str {
        match self {
            Self::Boolean => "Boolean",
            Self::Pairs => "Pairs",
            _ => "Plain",
        }
    }
}

impl TryFrom<String> for Arg {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        let Some((name, kind)) = text.split_once(": ") else {
            bail!("write the argument `{text}` as `name: kind`");
        };
        let kind: serde::de::value::StrDeserializer<'_, serde::de::value::Error> =
            kind.into_deserializer();
        Ok(Self {
            name: name.to_owned(),
            kind: ArgKind::deserialize(kind)?,
        })
    }
}

/// Reads every family in `folder`, in the order of their names.
pub fn load(folder: &Path) -> Result<Vec<Family>> {
    let mut paths = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.sort();
    paths
        .iter()
        .map(|path| load_family(path).with_context(|| format!("in {}", path.display())))
        .collect()
}

fn load_family(path: &Path) -> Result<Family> {
    let mut entries: IndexMap<String, toml::Table> = toml::from_str(&fs::read_to_string(path)?)?;
    let mut commands = Vec::new();
    for name in entries.keys().cloned().collect::<Vec<_>>() {
        if let Some(model) = entries[&name].remove("like") {
            let Some(model) = model.as_str().and_then(|model| entries.get(model)) else {
                bail!("{name} is like {model}, which is not in this file");
            };
            let mut merged = model.clone();
            merged.extend(entries[&name].clone());
            entries[&name] = merged;
        }
        let command: Command = entries[&name]
            .clone()
            .try_into()
            .with_context(|| format!("in {name}"))?;
        commands.push(Command { name, ..command });
    }
    let name = path.file_stem().context("no file name")?;
    Ok(Family {
        name: name.to_string_lossy().into_owned(),
        commands,
    })
}
