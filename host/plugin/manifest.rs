//! Holds a plugin to what its manifest says.

use serde_json::{Map, Value};

use super::contract::{Command, Kind, Manifest};
use super::settings::{self, ValueKind};
use crate::error::{Error, Result};
use crate::sandbox::Needs;
use crate::text::{one_line, shell_word};

pub const NAME_RULE: &str = "1 to 64 lower-case letters, digits and inner hyphens";

pub fn is_name(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=64).contains(&text.len()) && !text.starts_with('-') && text.chars().all(allowed)
}

pub fn validate(manifest: &Manifest) -> Result<()> {
    let invalid = |what: String| {
        let error = Error::new(format!("has an invalid manifest: {}", one_line(&what, 300)));
        Err(error.hint("its author must fix what `describe` returns"))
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
    if let Some(setting) =
        settings.iter().find(|setting| !is_word(&setting.name) || !seen.insert(&setting.name))
    {
        return invalid(format!(
            "a setting is a plain word, declared once, unlike {:?}",
            setting.name
        ));
    }
    let flaw = settings::flaw(manifest).or_else(|| Needs::from_extras(&manifest.extras).flaw());
    flaw.map_or(Ok(()), invalid)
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
    let named_by_user = settings::declared(manifest).any(|setting| {
        match (setting.kind, settings.get(setting.name).and_then(Value::as_str)) {
            (ValueKind::Program, Some(program)) => command.program == program,
            (ValueKind::Command, Some(script)) => words().take(3).eq(["sh", "-c", script]),
            _ => false,
        }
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
