//! Reading the settings from TOML.
//!
//! Errors are worded here, because the TOML library's own quote the faulty line, which may hold
//! the backend's password.

use std::fs;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::{SettingError, Settings};

const SETTINGS: [&str; 4] = ["listen", "backend", "allow", "static"];

/// Why a file cannot be used: its path and, for a mistake in it, the line and the setting.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigFileError(String);

/// What is wrong, and at which byte of the file.
struct Mistake {
    offset: usize,
    message: String,
}

impl Settings {
    /// The defaults, overridden by a TOML file. A relative `static` starts at the file's folder.
    pub fn from_file(path: &Path) -> Result<Self, ConfigFileError> {
        let shown = path.display();
        let text = fs::read_to_string(path)
            .map_err(|error| ConfigFileError(format!("cannot read {shown}: {error}")))?;
        parse(&text, path.parent().unwrap_or(path)).map_err(|Mistake { offset, message }| {
            let newlines = text.bytes().take(offset).filter(|&byte| byte == b'\n');
            let line = newlines.count() + 1;
            ConfigFileError(format!("{shown}, line {line}: {message}"))
        })
    }
}

fn parse(text: &str, folder: &Path) -> Result<Settings, Mistake> {
    let table = DeTable::parse(text).map_err(|error| syntax_mistake(text, &error))?;
    let mut settings = Settings::default();
    for (key, value) in table.get_ref() {
        let name: &str = key.get_ref();
        match name {
            "listen" => apply(name, value, |address| settings.set_listen(address))?,
            "backend" => apply(name, value, |url| settings.set_backend(url))?,
            "static" => apply(name, value, |path| settings.set_static(&folder.join(path)))?,
            "allow" => {
                let commands = value.get_ref().as_array().ok_or_else(|| Mistake {
                    offset: value.span().start,
                    message: r#"allow: expected a list, such as ["FLUSHDB", "CONFIG GET"]"#.into(),
                })?;
                for command in commands {
                    apply(name, command, |command| settings.allow(command))?;
                }
            }
            _ => {
                let known = SETTINGS.join(", ");
                return Err(Mistake {
                    offset: key.span().start,
                    message: format!("unknown setting {name:?}; the settings are {known}"),
                });
            }
        }
    }
    Ok(settings)
}

/// Hands a string value to its setter.
fn apply(
    name: &str,
    value: &Spanned<DeValue>,
    set: impl FnOnce(&str) -> Result<(), SettingError>,
) -> Result<(), Mistake> {
    let outcome = match value.get_ref().as_str() {
        Some(text) => set(text),
        None => Err(SettingError("expected a string in quotes".into())),
    };
    outcome.map_err(|error| Mistake {
        offset: value.span().start,
        message: format!("{name}: {error}"),
    })
}

/// Names the setting too, if the faulty line starts with one.
fn syntax_mistake(text: &str, error: &toml::de::Error) -> Mistake {
    let offset = error.span().map_or(0, |span| span.start);
    let line_start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[line_start..].trim_start_matches([' ', '\t', '\u{feff}']);
    let message = match SETTINGS.iter().find(|&name| line.starts_with(name)) {
        Some(name) => format!("{name}: {}", error.message()),
        None => error.message().to_owned(),
    };
    Mistake { offset, message }
}
