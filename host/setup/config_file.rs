//! Puts the choices into `ralph.toml`. Only what changes is touched, so edits and comments stay.

use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::choices::Choices;
use crate::config::{Config, FILE_NAME, without_fence};
use crate::error::{Context, Result};
use crate::files;
use crate::input::encoding::{BYTE_ORDER_MARK, decode_exactly};
use crate::input::fold;

/// The file's new bytes, in the encoding and with the line ends that it had.
pub fn with_choices(config: &Config, choices: &Choices) -> Result<Vec<u8>> {
    let old = files::read_optional(&config.root.join(FILE_NAME))?.unwrap_or_default();
    let (old, encoding) = decode_exactly(old, FILE_NAME)?;
    let mark = &old[..old.len() - old.trim_start_matches(BYTE_ORDER_MARK).len()];
    let text = without_fence(&crate::input::decode(old.as_bytes(), FILE_NAME)?);
    let is_new = text.trim().is_empty();
    let text = if is_new { include_str!("ralph.toml.in") } else { &text };

    let mut editor = Editor(text.parse().context(|| format!("cannot edit {FILE_NAME}"))?);
    editor.apply(config, choices, is_new);
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    Ok(encoding.encode([mark, &editor.0.to_string().replace('\n', line_end)].concat()))
}

struct Editor(DocumentMut);

impl Editor {
    fn apply(&mut self, config: &Config, choices: &Choices, is_new: bool) {
        let Choices { agent, model, name, pull_request, base, .. } = choices;
        let same_agent = config.chosen_agent().is_some_and(|old| config.entry(&old).0 == *agent);
        if is_new || !same_agent {
            self.set(&[], "agent", agent.into());
        }
        if is_new || !same_agent || config.worker_model(agent) != *model {
            self.set(&[], "model", model.as_deref().unwrap_or("default").into());
        }
        if is_new || config.name.as_ref() != Some(name) {
            self.set(&[], "name", name.into());
        }
        if is_new || config.finish.pull_request != *pull_request {
            self.set(&["finish"], "pull_request", (*pull_request).into());
        }
        if let (true, Some(base), None) = (pull_request, base, &config.finish.base) {
            self.set(&["finish"], "base", base.into());
        }
        if is_new || config.workspace.worktree != choices.worktree {
            self.set(&["workspace"], "worktree", choices.worktree.into());
        }
        if config.wants_sandbox() != choices.sandbox {
            self.set(&["sandbox"], "enabled", choices.sandbox.into());
        }
        for (key, value) in &choices.agent_keys {
            self.set(&["agents", agent], key, from_json(value));
        }
        if config.configured_checks() != choices.checks || config.has_oracle() != choices.oracle {
            self.set_verifiers(choices);
        }
    }

    fn set(&mut self, tables: &[&str], key: &str, mut value: Value) {
        let mut table: &mut dyn TableLike = self.0.as_table_mut();
        for name in tables {
            let mut missing = last_table();
            missing.set_implicit(true);
            let name = spelling(table, name);
            if !table.contains_key(&name) {
                table.insert(&name, Item::Table(missing));
            }
            let Some(inner) = table.get_mut(&name).and_then(Item::as_table_like_mut) else {
                return;
            };
            table = inner;
        }
        let key = spelling(table, key);
        match table.get_mut(&key).and_then(Item::as_value_mut) {
            Some(old) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            None => _ = table.insert(&key, value.into()),
        }
    }

    /// Leaves every other plugin, and each check that is still wanted, as it is.
    fn set_verifiers(&mut self, choices: &Choices) {
        let mut missing: Vec<(&str, &str)> =
            choices.checks.iter().map(|run| ("run", &**run)).collect();
        missing.extend(choices.oracle.then_some(("plugin", "oracle")));
        let mut comments = String::new();
        let mut stays = |entry: &dyn TableLike, written: String| {
            let text = |key: &str| entry.get(&spelling(entry, key)).and_then(Item::as_str);
            let plugin = text("plugin").map(fold).unwrap_or_default();
            let this = match plugin.as_str() {
                "" | "command" => ("run", text("run").unwrap_or_default()),
                "oracle" => ("plugin", "oracle"),
                _ => return true,
            };
            missing.retain(|entry| *entry != this);
            let wanted = match this {
                ("run", run) => choices.checks.iter().any(|check| check == run),
                _ => choices.oracle,
            };
            if !wanted && written.contains('#') {
                comments.push_str(&as_comment(&written));
            }
            wanted
        };

        let key = spelling(self.0.as_table(), "verify");
        let list = self.0.entry(&key).or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
        into_list(list);
        let entry = |(key, text): (&str, &str)| match key {
            "run" => InlineTable::from_iter([("plugin", "command"), (key, text)]),
            _ => InlineTable::from_iter([(key, text)]),
        };
        if let Some(tables) = list.as_array_of_tables_mut() {
            tables.retain(|table| {
                let above = table.decor().prefix().and_then(|text| text.as_str()).unwrap_or("");
                let beside = table.decor().suffix().and_then(|text| text.as_str()).unwrap_or("");
                stays(table, format!("{above}[[{key}]]{beside}\n{table}"))
            });
            for entry in missing.into_iter().map(entry) {
                let mut table = last_table();
                table.extend(entry);
                tables.push(table);
            }
        } else if let Some(values) = list.as_array_mut() {
            values.retain(|value| {
                value.as_inline_table().is_none_or(|table| stays(table, value.to_string()))
            });
            values.extend(missing.into_iter().map(entry));
        }
        let trailing = self.0.trailing().as_str().unwrap_or_default().to_owned();
        self.0.set_trailing(trailing + &comments);
    }
}

/// The key as the user spelled it, if it is there.
fn spelling(table: &dyn TableLike, key: &str) -> String {
    let mut keys = table.iter().map(|(written, _)| written);
    let similar = || keys.find(|written| fold(written) == fold(key));
    table.contains_key(key).then_some(key).or_else(similar).unwrap_or(key).to_owned()
}

/// A table that is written after all that the file had.
fn last_table() -> Table {
    let mut table = Table::new();
    table.set_position(Some(isize::MAX));
    table
}

/// One verifier may be written without the list around it.
fn into_list(item: &mut Item) {
    *item = match std::mem::take(item) {
        Item::Table(mut only) => {
            only.set_dotted(false);
            Item::ArrayOfTables(ArrayOfTables::from_iter([only]))
        }
        Item::Value(Value::InlineTable(mut only)) => {
            let decor = std::mem::take(only.decor_mut());
            let mut list = Value::from_iter([only]);
            *list.decor_mut() = decor;
            list.into()
        }
        list => list,
    };
}

/// An entry that holds a comment is commented out, so that the user's words are not deleted.
fn as_comment(written: &str) -> String {
    let lines = written.lines().map(str::trim).filter(|line| !line.is_empty());
    let commented =
        |line: &str| format!("{}{line}\n", if line.starts_with('#') { "" } else { "# " });
    format!("\n{}", lines.map(commented).collect::<String>())
}

/// A plugin's setting, which is never a table.
fn from_json(value: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match value {
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => number.as_i64().unwrap_or_default().into(),
        Json::Array(items) => items.iter().map(from_json).collect(),
        text => text.as_str().unwrap_or_default().into(),
    }
}
