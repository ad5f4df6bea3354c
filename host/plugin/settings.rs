//! The settings that a manifest declares, and whether a user's values fit them.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::contract::{self, Manifest, SettingKind};
use crate::error::{Error, Result};
use crate::process::find_program;
use crate::text::one_line;

/// The contract's `setting-kind`, and the kinds that a setting's details add to it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ValueKind {
    Text,
    Integer,
    Boolean,
    TextList,
    Program,
    Number,
    Table,
    Command,
}

/// A setting of a manifest, with the details that `extras` gives for it.
#[derive(Serialize)]
pub struct Setting<'a> {
    pub name: &'a str,
    pub kind: ValueKind,
    pub required: bool,
    pub help: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    kind: String,
    choices: Vec<String>,
    default: Option<Value>,
}

fn details(manifest: &Manifest, name: &str) -> serde_json::Result<Details> {
    let extra = manifest.extras.iter().find(|(key, _)| key.strip_prefix("setting:") == Some(name));
    extra.map_or(Ok(Details::default()), |(_, json)| serde_json::from_str(json))
}

pub fn declared(manifest: &Manifest) -> impl Iterator<Item = Setting<'_>> {
    manifest.settings.iter().map(|contract::Setting { name, kind, required, help }| {
        let Details { kind: detailed, choices, default } =
            details(manifest, name).unwrap_or_default();
        let kind = match (detailed.as_str(), kind) {
            ("number", _) => ValueKind::Number,
            ("table", _) => ValueKind::Table,
            ("command", _) => ValueKind::Command,
            (_, SettingKind::Text) => ValueKind::Text,
            (_, SettingKind::Integer) => ValueKind::Integer,
            (_, SettingKind::Boolean) => ValueKind::Boolean,
            (_, SettingKind::TextList) => ValueKind::TextList,
            (_, SettingKind::Program) => ValueKind::Program,
        };
        Setting { name, kind, required: *required, help, choices, default }
    })
}

/// What is wrong with the details that a manifest gives, if anything.
pub(super) fn flaw(manifest: &Manifest) -> Option<String> {
    declared(manifest).find_map(|setting| {
        let runs = matches!(setting.kind, ValueKind::Program | ValueKind::Command);
        let has_choices = !setting.choices.is_empty();
        let why = match (details(manifest, setting.name), &setting.default) {
            (Err(error), _) => format!("has details that cannot be read: {error}"),
            // Its value is a grant, which only the user may give.
            _ if runs && (has_choices || setting.default.is_some()) => {
                "names something to run, so it can have no default and no choices".into()
            }
            _ if has_choices && setting.kind != ValueKind::Text => {
                "has choices, but is not text".into()
            }
            _ if setting.choices.iter().any(|choice| *choice != choice.trim().to_lowercase()) => {
                "has a choice that is not a lower-case word".into()
            }
            (_, Some(default)) if !setting.accepts(default) => {
                format!("has a default that is not {}", setting.in_words())
            }
            _ => return None,
        };
        Some(format!("the setting `{}` {why}", setting.name))
    })
}

/// `given`, and the default of each setting that it leaves out.
pub(super) fn with_defaults(
    manifest: &Manifest,
    mut given: Map<String, Value>,
) -> Map<String, Value> {
    for setting in declared(manifest) {
        if let Some(default) = setting.default {
            given.entry(setting.name).or_insert(default);
        }
    }
    given
}

/// The error comes with the key that it is about.
pub(super) fn check(
    manifest: &Manifest,
    given: &Map<String, Value>,
) -> Result<(), (String, Error)> {
    let plugin = &manifest.name;
    let settings: Vec<Setting> = declared(manifest).collect();
    for (key, value) in given {
        let Some(setting) = settings.iter().find(|setting| setting.name == key) else {
            let error = Error::new(format!("plugin `{plugin}` has no setting `{key}`"));
            let error = match settings.as_slice() {
                [] => error.hint("remove it: this plugin has no settings"),
                _ => error.suggest(key, settings.iter().map(|setting| setting.name)),
            };
            return Err((key.clone(), error));
        };
        if !setting.accepts(value) {
            let shown = one_line(&value.to_string(), 60);
            let wanted = setting.in_words();
            let message = format!("`{key}` of plugin `{plugin}` must be {wanted}, not {shown}");
            let mut error = Error::new(message).hint(format!("{key}: {}", setting.help));
            if setting.kind == ValueKind::Program && value.as_str().is_some_and(has_arguments) {
                error =
                    error.hint("it takes no arguments: put the command in a script, and name that");
            }
            return Err((key.clone(), error));
        }
    }
    let is_missing = |setting: &&Setting| setting.required && !given.contains_key(setting.name);
    settings.iter().find(is_missing).map_or(Ok(()), |setting| {
        let key = setting.name;
        let error = Error::new(format!("plugin `{plugin}` needs the setting `{key}`"));
        let hint = format!("set `{key}` to {}: {}", setting.in_words(), setting.help);
        Err((key.to_owned(), error.hint(hint)))
    })
}

/// A path may hold a space too, so the first word must be a program, and the whole not.
fn has_arguments(text: &str) -> bool {
    let is_program = |name: &str| find_program(name, Path::new(".")).is_some();
    text.split_once(' ').is_some_and(|(first, _)| is_program(first) && !is_program(text))
}

impl Setting<'_> {
    fn accepts(&self, value: &Value) -> bool {
        let text = value.as_str().filter(|text| !text.trim().is_empty());
        match self.kind {
            _ if !self.choices.is_empty() => self.choices.iter().any(|choice| value == choice),
            ValueKind::Text => value.is_string(),
            ValueKind::Program => text.is_some_and(|text| !has_arguments(text)),
            ValueKind::Command => text.is_some(),
            ValueKind::Integer => value.is_i64(),
            ValueKind::Number => value.is_number(),
            ValueKind::Boolean => value.is_boolean(),
            ValueKind::Table => value.is_object(),
            ValueKind::TextList => {
                value.as_array().is_some_and(|list| list.iter().all(Value::is_string))
            }
        }
    }

    pub fn in_words(&self) -> String {
        if !self.choices.is_empty() {
            return format!("one of {}", one_line(&self.choices.join(", "), 300));
        }
        String::from(match self.kind {
            ValueKind::Text => "a string",
            ValueKind::Integer => "a whole number",
            ValueKind::Boolean => "true or false",
            ValueKind::TextList => "a list of strings",
            ValueKind::Program => "the name or path of a program",
            ValueKind::Number => "a number",
            ValueKind::Table => "a table",
            ValueKind::Command => "a shell command",
        })
    }
}
