//! Holds a plugin, and the user's settings, to what its manifest says.

use serde_json::{Map, Value};

use super::contract::{Command, Kind, Manifest, SettingKind};
use crate::error::{Error, Result};
use crate::text::{one_line, shell_word};

pub const NAME_RULE: &str = "1 to 64 lower-case letters, digits and inner hyphens";

pub fn is_name(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=64).contains(&text.len()) && !text.starts_with('-') && text.chars().all(allowed)
}

pub fn validate(manifest: &Manifest) -> Result<()> {
    let invalid = |what: String| {
        let error = Error::new(format!("has an invalid manifest: {}", one_line(&what, 300)));
        Err(error.hint("its author must mend what `describe` returns"))
    };
    let Manifest { name, version, commands, env, settings, .. } = manifest;
    if !is_name(name) {
        return invalid(format!("a name is {NAME_RULE}, not {name:?}"));
    }
    if semver::Version::parse(version).is_err() {
        return invalid(format!("a version is in SemVer, such as 1.0.0, not {version:?}"));
    }
    // An empty list of leading words would match every command.
    if commands.iter().any(|words| words.first().is_none_or(String::is_empty)) {
        return invalid("a command names no program".into());
    }
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
    };
    if let Some(variable) = env.iter().find(|variable| !is_word(variable)) {
        return invalid(format!("an environment variable cannot be called {variable:?}"));
    }
    let mut seen = std::collections::BTreeSet::new();
    if let Some(setting) = settings.iter().find(|it| !is_word(&it.name) || !seen.insert(&it.name)) {
        return invalid(format!(
            "a setting is a plain word, declared once, unlike {:?}",
            setting.name
        ));
    }
    Ok(())
}

pub fn check_settings(
    manifest: &Manifest,
    given: &Map<String, Value>,
) -> Result<(), (String, Error)> {
    let Manifest { name: plugin, settings, .. } = manifest;
    for (key, value) in given {
        let Some(setting) = settings.iter().find(|setting| setting.name == *key) else {
            let error = Error::new(format!("plugin `{plugin}` has no setting `{key}`"));
            let error = match settings.as_slice() {
                [] => error.hint("remove it: this plugin has no settings"),
                _ => error.suggest(key, settings.iter().map(|setting| setting.name.as_str())),
            };
            return Err((key.clone(), error));
        };
        let fits = match setting.kind {
            SettingKind::Text => value.is_string(),
            SettingKind::Program => value.as_str().is_some_and(|text| !text.is_empty()),
            SettingKind::Integer => value.is_i64(),
            SettingKind::Boolean => value.is_boolean(),
            SettingKind::TextList => {
                value.as_array().is_some_and(|it| it.iter().all(Value::is_string))
            }
        };
        if !fits {
            let (kind, value) = (setting.kind.in_words(), one_line(&value.to_string(), 60));
            let message = format!("`{key}` of plugin `{plugin}` must be {kind}, not {value}");
            return Err((
                key.clone(),
                Error::new(message).hint(format!("{key}: {}", setting.help)),
            ));
        }
    }
    match settings.iter().find(|setting| setting.required && !given.contains_key(&setting.name)) {
        None => Ok(()),
        Some(setting) => {
            let key = &setting.name;
            let error = Error::new(format!("plugin `{plugin}` needs the setting `{key}`"));
            let hint = format!("set `{key}` to {}: {}", setting.kind.in_words(), setting.help);
            Err((key.clone(), error.hint(hint)))
        }
    }
}

impl SettingKind {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Text => "a string",
            Self::Integer => "a whole number",
            Self::Boolean => "true or false",
            Self::TextList => "a list of strings",
            Self::Program => "the name or path of a program",
        }
    }
}

pub fn permit(
    manifest: &Manifest,
    kind: Kind,
    command: &Command,
    settings: &Map<String, Value>,
) -> Result<()> {
    let refuse = |what: String, hint: &str| Err(Error::new(what).hint(hint));
    let words = || std::iter::once(&command.program).chain(&command.args);
    let declared = |leading: &Vec<String>| words().take(leading.len()).eq(leading);
    let named_by_user = manifest.settings.iter().any(|setting| {
        setting.kind == SettingKind::Program
            && settings.get(&setting.name).is_some_and(|value| *value == *command.program)
    });
    if !named_by_user && !manifest.commands.iter().any(declared) {
        let shown: Vec<String> =
            words().take(4).map(|word| shell_word(&one_line(word, 60))).collect();
        return refuse(
            format!("asked to run `{}`, a command that it did not declare", shown.join(" ")),
            "its author must list the command in the manifest",
        );
    }
    if let Some((name, _)) = command.env.iter().find(|(name, _)| !manifest.env.contains(name)) {
        return refuse(
            format!("asked to change `{}`, a variable that it did not declare", one_line(name, 60)),
            "its author must list the variable in the manifest",
        );
    }
    let is_plain = |name: &str| {
        kind == Kind::Adapter && !matches!(name, "" | "." | "..") && !name.contains(['/', '\0'])
    };
    let files = command.files.iter().map(|file| &file.name).chain(&command.collect);
    match files.map(String::as_str).chain(command.followed()).find(|name| !is_plain(name)) {
        None => Ok(()),
        Some(name) => refuse(
            format!("asked for the scratch file `{}`, which it may not have", one_line(name, 60)),
            "only an adapter has scratch files, and each has a plain name with no `/`",
        ),
    }
}
