//! Gathering the settings' text from a file, the environment and flags.

use std::collections::BTreeMap;
use std::env::{self, VarError};
use std::path::{Path, PathBuf};

use super::table::{SETTINGS, Setting, Value};
use super::{SettingError, Settings, file};

/// Settings that have not been checked yet. A later source overrides an earlier one, but only adds
/// to `allow` and `deny`.
#[derive(Default)]
pub struct Sources(BTreeMap<&'static str, Vec<Value>>);

impl Sources {
    /// Reads a TOML file, in which relative paths start at the file's folder.
    pub fn read_file(&mut self, path: &Path) -> Result<(), SettingError> {
        for (setting, values) in file::read(path)? {
            self.insert(setting, values);
        }
        Ok(())
    }

    /// Reads the variables that are not empty. Commas separate the values of a list.
    pub fn read_environment(&mut self) -> Result<(), SettingError> {
        for setting in SETTINGS {
            let variable = setting.variable();
            let text = match env::var(&variable) {
                Ok(text) if !text.is_empty() => text,
                Err(VarError::NotUnicode(_)) => {
                    return Err(SettingError(format!("{variable}: not UTF-8")));
                }
                _ => continue,
            };
            match setting.is_list {
                true => self.insert_texts(setting, &variable, text.split(',').map(str::trim)),
                false => self.insert_texts(setting, &variable, [text]),
            }
        }
        Ok(())
    }

    /// Gives the setting of this name its value, or its list, as flags would.
    pub fn set(
        &mut self,
        name: &str,
        texts: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<(), SettingError> {
        let setting = SETTINGS.iter().find(|setting| setting.name == name);
        let setting = setting.ok_or_else(|| SettingError(format!("unknown setting {name:?}")))?;
        let label = setting
            .flag()
            .map_or(name.into(), |flag| format!("--{flag}"));
        self.insert_texts(setting, &label, texts);
        Ok(())
    }

    /// Checks every setting, and that they fit together.
    pub fn check(&self) -> Result<Settings, SettingError> {
        let mut settings = Settings::default();
        let values = |name: &str| self.0.get(name).into_iter().flatten();
        if values("backend").next().is_some() {
            settings.backends.clear();
        }
        for setting in SETTINGS {
            for value in values(setting.name) {
                let outcome = (setting.set)(&mut settings, value);
                outcome.map_err(|error| SettingError(format!("{}: {error}", value.label)))?;
            }
        }
        let Some((names, problem)) = settings.conflict() else {
            return Ok(settings);
        };
        let culprit = names.iter().find_map(|name| values(name).next());
        let label = culprit.map_or(names[0], |value| &value.label);
        Err(SettingError(format!("{label}: {problem}")))
    }

    fn insert_texts(
        &mut self,
        setting: &Setting,
        label: &str,
        texts: impl IntoIterator<Item = impl Into<String>>,
    ) {
        let values = texts.into_iter().map(|text| Value {
            text: text.into(),
            folder: PathBuf::new(),
            label: label.into(),
        });
        self.insert(setting, values.collect());
    }

    fn insert(&mut self, setting: &Setting, values: Vec<Value>) {
        let known = self.0.entry(setting.name).or_default();
        if !matches!(setting.name, "allow" | "deny") {
            known.clear();
        }
        known.extend(values);
    }
}
