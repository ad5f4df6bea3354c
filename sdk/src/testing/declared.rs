//! Holds a plugin under test to what its manifest declares.

use serde_json::{Map, Value};

use crate::types::parse_settings;
use crate::{Command, Error, Manifest, Result, SettingKind};

#[derive(Debug, Clone)]
pub struct Declared {
    manifest: Manifest,
    settings: Map<String, Value>,
}

impl Declared {
    /// Fails on settings that ralph would refuse before it called the plugin.
    pub fn new(manifest: Manifest, settings: &str) -> Result<Self> {
        let settings: Map<String, Value> = parse_settings(settings)?;
        let is_declared = |key: &String| manifest.settings.iter().any(|known| known.name == *key);
        if let Some(key) = settings.keys().find(|key| !is_declared(key)) {
            return Err(Error::new(format!("the manifest declares no setting `{key}`")));
        }
        for setting in &manifest.settings {
            let fault = match settings.get(&setting.name) {
                None if setting.required => "is required",
                Some(value) if !is_of_kind(value, setting.kind) => "is not of its declared kind",
                _ => continue,
            };
            return Err(Error::new(format!("the setting `{}` {fault}", setting.name)));
        }
        Ok(Self { manifest, settings })
    }

    pub fn feature(&self, name: &str) -> Result<(), String> {
        match self.manifest.features.iter().any(|feature| feature == name) {
            true => Ok(()),
            false => Err(format!("the manifest does not declare the feature `{name}`")),
        }
    }

    pub fn command(&self, command: &Command) -> Result<(), String> {
        let listed = self.manifest.commands.iter().any(|words| begins_with(command, words));
        let named_by_user = self.manifest.settings.iter().any(|setting| {
            setting.kind == SettingKind::Program
                && self.settings.get(&setting.name).is_some_and(|value| *value == command.program)
        });
        if !listed && !named_by_user {
            return Err(format!("the manifest does not declare `{}`", command_line(command)));
        }
        match command.env.iter().find(|(name, _)| !self.manifest.env.contains(name)) {
            Some((name, _)) => Err(format!("the manifest does not declare the variable {name}")),
            None => Ok(()),
        }
    }
}

fn is_of_kind(value: &Value, kind: SettingKind) -> bool {
    match kind {
        SettingKind::Text | SettingKind::Program => value.is_string(),
        SettingKind::Integer => value.is_i64(),
        SettingKind::Boolean => value.is_boolean(),
        SettingKind::TextList => {
            value.as_array().is_some_and(|list| list.iter().all(Value::is_string))
        }
    }
}

pub fn begins_with(command: &Command, words: &[String]) -> bool {
    let Some((program, args)) = words.split_first() else { return false };
    command.program == *program && command.args.starts_with(args)
}

pub fn command_line(command: &Command) -> String {
    [std::slice::from_ref(&command.program), &command.args].concat().join(" ")
}
