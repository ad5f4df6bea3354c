//! An agent's recorded output, `CASE.stdout` and `CASE.stderr`, and `CASE.json`, which says how the
//! turn began and ended and what an adapter should make of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use super::turn::{Reading, Turn, exit, request};
use super::{Checked, Remark, Subject, require};
use crate::error::{Context, Error, Result};
use crate::input;
use crate::plugin::Plugin;
use crate::plugin::contract::{Access, Event, ExitStatus, Outcome, Request, ScratchFile, Session};
use crate::text::one_line;

pub const FORMAT_VERSION: u64 = 1;
const EXAMPLE: &str = r#"{"version": 1, "exit": 0, "expect": {"outcome": "finished"}}"#;

pub struct Recording {
    pub name: String,
    stdout: String,
    stderr: String,
    case: Case,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    version: u64,
    #[serde(deserialize_with = "exit_status")]
    exit: ExitStatus,
    now: Option<u64>,
    #[serde(default)]
    utc_offset_seconds: i32,
    #[serde(default)]
    request: Asked,
    #[serde(default)]
    files: BTreeMap<String, String>,
    expect: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Asked {
    prompt: Option<String>,
    model: Option<String>,
    resume: Option<Session>,
    access: Option<AskedAccess>,
    args: Vec<String>,
    settings: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum AskedAccess {
    Full,
    ReadOnly,
}

fn exit_status<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ExitStatus, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let number = |value: &Value| value.as_i64()?.try_into().ok();
    let code = number(&value).map(ExitStatus::Code);
    code.or(number(&value["signal"]).map(ExitStatus::Signal))
        .or((value == "timed-out").then_some(ExitStatus::TimedOut))
        .ok_or_else(|| serde::de::Error::custom(r#"`exit` is 0, {"signal": 9} or "timed-out""#))
}

/// The keys of `expect`.
const FACTS: [&str; 12] = [
    "outcome",
    "message",
    "message_contains",
    "session",
    "memo",
    "tool_calls",
    "ended",
    "reset",
    "usage",
    "sent",
    "sent_contains",
    "on_stop",
];

impl Recording {
    /// Every case in `folder`, by name.
    pub fn read_all(folder: &Path) -> Result<Vec<Self>> {
        let entries =
            fs::read_dir(folder).context(|| format!("cannot read {}", folder.display()))?;
        let mut names = BTreeSet::new();
        for file in entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()) {
            if let Some((name, "json" | "stdout" | "stderr")) = file.rsplit_once('.') {
                names.extend((!file.starts_with('.')).then(|| name.to_owned()));
            }
        }
        names.into_iter().map(|name| Self::read(folder, name)).collect()
    }

    fn read(folder: &Path, name: String) -> Result<Self> {
        let file = |extension| folder.join(format!("{name}.{extension}"));
        let output = |extension| -> Result<String> {
            let bytes = file(extension).exists().then(|| input::read_bytes(&file(extension)));
            Ok(String::from_utf8_lossy(&bytes.transpose()?.unwrap_or_default()).into_owned())
        };
        let origin = file("json").display().to_string();
        let invalid = |why: String| Error::new(format!("{origin}: {why}"));
        let example = format!("the least that it holds is {EXAMPLE}");
        if !file("json").exists() {
            return Err(invalid("there is no such file".into()).hint(example));
        }
        let value = input::parse_json(&input::read_text(&file("json"))?, &origin)?;
        if value["version"].as_u64().is_some_and(|version| version > FORMAT_VERSION) {
            return Err(invalid("it is for a newer ralph".into()).hint("upgrade ralph"));
        }
        let case: Case = serde_json::from_value(value)
            .map_err(|error| invalid(error.to_string()).hint(&example))?;
        if let Some(key) = case.expect.keys().find(|key| !FACTS.contains(&key.as_str())) {
            return Err(invalid(format!("`expect` has no key `{key}`")).suggest(key, FACTS));
        }
        if case.version != FORMAT_VERSION || !case.expect.contains_key("outcome") {
            return Err(invalid("it needs `version` 1 and `expect.outcome`".into()).hint(example));
        }
        Ok(Self { stdout: output("stdout")?, stderr: output("stderr")?, name, case })
    }

    pub(super) fn setting(&self, name: &str) -> Option<&Value> {
        self.case.request.settings.get(name)
    }

    /// The `expect` that describes what `plugin` makes of this turn today.
    pub fn observe(plugin: &Plugin, case: &Value, stdout: &str, stderr: &str) -> Result<Value> {
        let case = Case::deserialize(case).context(|| "cannot make a recording of this turn")?;
        let recording =
            Self { name: String::new(), stdout: stdout.into(), stderr: stderr.into(), case };
        let reading = recording.reading(plugin, Map::new()).map_err(
            |(Remark::Fault(why) | Remark::Warning(why) | Remark::Skipped(why))| Error::new(why),
        )?;
        let mut facts = facts(&reading);
        if let Some(facts) = facts.as_object_mut() {
            let says_nothing = |value: &Value| value.is_null() || *value == json!([]);
            facts.retain(|key, value| !key.ends_with("_contains") && !says_nothing(value));
            if let Some(Value::Object(usage)) = facts.get_mut("usage") {
                usage.retain(|_, figure| !says_nothing(figure));
            }
        }
        Ok(facts)
    }

    fn reading(
        &self,
        plugin: &Plugin,
        mut settings: Map<String, Value>,
    ) -> Result<Reading, Remark> {
        let Case { request: asked, files, .. } = &self.case;
        settings.extend(asked.settings.clone());
        let request = Request {
            model: asked.model.clone(),
            resume: asked.resume.clone(),
            access: match asked.access {
                Some(AskedAccess::ReadOnly) => Access::ReadOnly,
                Some(AskedAccess::Full) | None => Access::Full,
            },
            args: asked.args.clone(),
            ..request(asked.prompt.as_deref().unwrap_or("Do the task."), &settings)
        };
        let mut exit = exit(self.case.exit);
        exit.now = self.case.now.unwrap_or(exit.now);
        exit.utc_offset_seconds = self.case.utc_offset_seconds;
        let files = files.clone().into_iter();
        exit.files = files.map(|(name, contents)| ScratchFile { name, contents }).collect();

        Turn { request, stdout: &self.stdout, stderr: &self.stderr, exit }.read(plugin)
    }

    pub(super) fn replay(&self, subject: &Subject) -> Checked {
        let facts = facts(&self.reading(subject.plugin, subject.settings.clone())?);
        let show = |value: &Value| one_line(&value.to_string(), 400);
        let mut faults = Vec::new();
        for (key, wanted) in &self.case.expect {
            if !fits(key, wanted, &facts[key]) {
                faults.push(format!(
                    "`{key}` should be {}, not {}",
                    show(wanted),
                    show(&facts[key])
                ));
            }
        }
        require(faults.is_empty(), faults.join("\n"))
    }
}

/// What a reading shows, under the keys of `expect`.
fn facts(Reading { events, conclusion, sent, stop_line }: &Reading) -> Value {
    let mut session = None;
    let mut usage = None;
    let mut tools = Vec::new();
    for event in events {
        match event {
            Event::Session(id) => session = Some(id),
            Event::Usage(newest) => usage = Some(newest),
            Event::ToolCall(call) => tools.push(&call.name),
            _ => {}
        }
    }
    let (outcome, reset) = match conclusion.outcome {
        Outcome::Finished => ("finished", None),
        Outcome::RateLimited(reset) => ("rate-limited", reset),
        Outcome::Unauthorized => ("unauthorized", None),
        Outcome::Misconfigured => ("misconfigured", None),
        Outcome::ContextOverflow => ("context-overflow", None),
        Outcome::SessionLost => ("session-lost", None),
        Outcome::Transient => ("transient", None),
        Outcome::Failed => ("failed", None),
    };
    json!({
        "outcome": outcome,
        "message": conclusion.message,
        "message_contains": conclusion.message,
        "session": session,
        "memo": conclusion.memo,
        "tool_calls": tools,
        "ended": events.contains(&Event::Ended),
        "reset": reset,
        "usage": usage,
        "sent": sent,
        "sent_contains": sent.join("\n"),
        "on_stop": stop_line,
    })
}

fn fits(key: &str, wanted: &Value, actual: &Value) -> bool {
    match (key, wanted, actual) {
        ("message_contains" | "sent_contains", Value::String(part), Value::String(all)) => {
            all.contains(part)
        }
        ("message_contains" | "sent_contains", Value::Array(parts), _) => {
            parts.iter().all(|part| fits(key, part, actual))
        }
        ("tool_calls", Value::Number(_), Value::Array(names)) => *wanted == names.len(),
        // A figure that is left out is not checked.
        ("usage", Value::Object(figures), _) => {
            figures.iter().all(|(name, figure)| actual.get(name) == Some(figure))
        }
        _ => wanted == actual,
    }
}
