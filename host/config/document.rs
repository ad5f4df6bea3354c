//! One configuration file as checked values, and the line that each came from.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toml::de::{DeTable, DeValue};

use super::conform::{self, Fault};
use super::format::{VERSION, schema};
use crate::error::{Error, Result};
use crate::input::{self, LineIndex};
use crate::text::shown_path;

#[derive(Default)]
pub struct Document {
    pub table: Map<String, Value>,
    pub places: Places,
}

/// `file:line` for each setting, such as `limits.pause` or `verify[1].run`, however it was spelled.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Places(HashMap<String, String>);

impl Places {
    /// Puts the place of a setting, or else of the table around it, in front of the message.
    pub fn blame(&self, setting: &str, mut error: Error) -> Error {
        let tables = setting.rmatch_indices(['.', '[']).map(|(end, _)| &setting[..end]);
        let mut candidates = [setting].into_iter().chain(tables);
        if let Some(place) = candidates.find_map(|path| self.0.get(&input::fold(path))) {
            error.message = format!("{place}: {}", error.message);
        }
        error
    }

    pub fn has(&self, setting: &str) -> bool {
        self.0.contains_key(&input::fold(setting))
    }

    pub fn locate(&self, fault: Fault) -> Error {
        self.blame(&fault.setting, fault.error)
    }
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&input::read_text(path)?, &shown_path(path))
    }

    pub fn parse(text: &str, origin: &str) -> Result<Self> {
        let text = without_fence(text);
        let mut reader = Reader { origin, lines: LineIndex::of(&text), places: Places::default() };
        let parsed = DeTable::parse(&text).map_err(|error| reader.syntax_error(&text, &error))?;
        let table = reader.table(parsed.get_ref(), "");
        let places = reader.places;
        // First, because a newer file's other keys may all be unknown.
        refuse_newer(&table).map_err(|error| places.blame("version", error))?;
        let table = conform::table(table, &schema(), "").map_err(|fault| places.locate(fault))?;
        Ok(Self { table, places })
    }

    /// Each document overrides those before it.
    pub fn merge(documents: Vec<Self>) -> Self {
        let configured = documents.iter().rev().find_map(Self::agent);
        let mut merged = Self::default();
        for mut document in documents {
            if let Some(owner) = document.agent().or(merged.agent()).or(configured.clone()) {
                document.give_model_to(&owner);
            }
            overlay(&mut merged.table, document.table);
            merged.places.0.extend(document.places.0);
        }
        merged
    }

    fn agent(&self) -> Option<String> {
        let name = self.table.get("agent")?.as_str()?.trim();
        (!name.is_empty()).then(|| name.to_owned())
    }

    /// A model's name means something to one agent only, so it must not follow a change of agent.
    fn give_model_to(&mut self, agent: &str) {
        if let Some(model) = self.table.shift_remove("model") {
            let agents = self.table.entry("agents").or_insert(Map::new().into());
            let mut names = agents.as_object().into_iter().flat_map(Map::keys);
            let name = names.find(|name| name.eq_ignore_ascii_case(agent)).cloned();
            agents[name.as_deref().unwrap_or(agent)]["model"] = model;
        }
    }
}

/// Tables are joined key by key, unless they describe different plugins. All else is replaced.
fn overlay(under: &mut Map<String, Value>, over: Map<String, Value>) {
    let differ = |old: &Map<String, Value>, new: &Map<String, Value>| {
        let changed = |key: &str| old.get(key).zip(new.get(key)).is_some_and(|(a, b)| a != b);
        ["adapter", "source", "version"].into_iter().any(changed)
    };
    for (key, value) in over {
        match (under.get_mut(&key), value) {
            (Some(Value::Object(old)), Value::Object(new)) if !differ(old, &new) => {
                overlay(old, new);
            }
            (_, value) => _ = under.insert(key, value),
        }
    }
}

fn refuse_newer(table: &Map<String, Value>) -> Result<()> {
    match input::field(table, &["version"]).and_then(conform::whole_number) {
        Some(version) if version > VERSION.into() => Err(Error::new(format!(
            "this file has version {version}, and this ralph reads up to version {VERSION}"
        ))
        .hint("install a newer ralph")),
        _ => Ok(()),
    }
}

/// Blanks the lines of a code fence around the whole text, so that line numbers still hold.
pub fn without_fence(text: &str) -> String {
    let mut lines: Vec<&str> = text.split('\n').collect();
    let filled = |line: &&str| !line.trim().is_empty();
    let fence = |line: &str| ["```", "~~~"].iter().any(|marker| line.trim().starts_with(marker));
    if let (Some(first), Some(last)) =
        (lines.iter().position(filled), lines.iter().rposition(filled))
        && fence(lines[first])
        && fence(lines[last])
    {
        (lines[first], lines[last]) = ("", "");
    }
    lines.join("\n")
}

/// Turns parsed TOML into JSON values, and records the line of each.
struct Reader<'a> {
    origin: &'a str,
    lines: LineIndex,
    places: Places,
}

impl Reader<'_> {
    fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.origin, self.lines.line_at(offset))
    }

    fn record(&mut self, setting: &str, offset: usize) {
        self.places.0.insert(input::fold(setting), self.place(offset));
    }

    fn table(&mut self, table: &DeTable, path: &str) -> Map<String, Value> {
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let entries = entries.into_iter().map(|(key, value)| {
            let setting = conform::below(path, key.get_ref());
            self.record(&setting, key.span().start);
            (key.get_ref().to_string(), self.value(value.get_ref(), &setting))
        });
        entries.collect()
    }

    /// A value that JSON has no form for stays as the text that was typed.
    fn value(&mut self, value: &DeValue, setting: &str) -> Value {
        match value {
            DeValue::String(text) => text.as_ref().into(),
            DeValue::Boolean(flag) => (*flag).into(),
            DeValue::Datetime(time) => time.to_string().into(),
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string().into(), Value::from),
            // As text, a model called 4.10 does not become 4.1.
            DeValue::Float(number) => number.as_str().into(),
            DeValue::Table(table) => self.table(table, setting).into(),
            DeValue::Array(items) => {
                let items = items.iter().enumerate().map(|(index, item)| {
                    let setting = format!("{setting}[{index}]");
                    self.record(&setting, item.span().start);
                    self.value(item.get_ref(), &setting)
                });
                items.collect()
            }
        }
    }

    fn syntax_error(&self, text: &str, error: &toml::de::Error) -> Error {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text.split('\n').nth(self.lines.line_at(offset) - 1).unwrap_or_default().trim();
        let cause = error.message();
        let hint = if line.contains(['“', '”', '‘', '’']) {
            "use straight quotes (\"), not curly ones"
        } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
            "this line has a no-break or wide space: type a plain one"
        } else if line.starts_with("```") {
            "keep only what is inside the code fence"
        } else if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker)) {
            "resolve the merge conflict"
        } else if line.starts_with("//") || line.starts_with(';') {
            "a comment begins with #"
        } else if cause.contains("duplicate") {
            "set each key and table once; for a second verifier, write [[verify]] again"
        } else if cause.contains("escape") {
            "put text that has a backslash in 'single quotes'"
        } else {
            "TOML has one `key = value` a line, with text in quotes and true or false in lower case"
        };
        Error::new(format!("{}: not valid TOML: {cause}", self.place(offset))).hint(hint)
    }
}
