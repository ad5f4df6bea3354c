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
                Some(value) if !fits(value, setting.kind, &details(&manifest, &setting.name)) => {
                    "is not of its declared kind"
                }
                _ => continue,
            };
            return Err(Error::new(format!("the setting `{}` {fault}", setting.name)));
        }
        Ok(Self { manifest, settings })
    }

    /// The settings as ralph hands them to the plugin.
    pub fn with_defaults(&self) -> String {
        let mut settings = self.settings.clone();
        for setting in &self.manifest.settings {
            if let Some(default) = details(&self.manifest, &setting.name).get("default") {
                settings.entry(&setting.name).or_insert(default.clone());
            }
        }
        Value::from(settings).to_string()
    }

    pub fn feature(&self, name: &str) -> Result<(), String> {
        if self.manifest.features.iter().any(|feature| feature == name) {
            return Ok(());
        }
        Err(format!("the manifest does not declare the feature `{name}`"))
    }

    pub fn command(&self, command: &Command) -> Result<(), String> {
        let listed = self.manifest.commands.iter().any(|words| begins_with(command, words));
        let named_by_user = self.manifest.settings.iter().any(|setting| {
            let Some(Value::String(text)) = self.settings.get(&setting.name) else { return false };
            if details(&self.manifest, &setting.name)["kind"] == "command" {
                return begins_with(command, &["sh".into(), "-c".into(), text.clone()]);
            }
            setting.kind == SettingKind::Program && *text == command.program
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

fn details(manifest: &Manifest, name: &str) -> Value {
    let extra = manifest.extras.iter().find(|(key, _)| key.strip_prefix("setting:") == Some(name));
    extra.and_then(|(_, json)| serde_json::from_str(json).ok()).unwrap_or_default()
}

fn fits(value: &Value, kind: SettingKind, details: &Value) -> bool {
    if let Some(choices) = details["choices"].as_array() {
        return choices.contains(value);
    }
    match kind {
        _ if details["kind"] == "number" => value.is_number(),
        _ if details["kind"] == "table" => value.is_object(),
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
