//! The scripted model: the steps that it plays, and what it was asked.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::install;

/// The system's own, which the sandbox's user can run.
pub const PYTHON: &str = "/usr/bin/python3";
const PORT: &str = "8099";

/// Whether the trial in `folder` uses ralph's own sandbox.
pub fn is_confined(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"sandbox"))
}

/// Where the model of the trial in `folder` listens. A confined agent asks the proxy for any
/// address of loopback but the usual one.
pub fn address(folder: &Path) -> String {
    format!("127.0.0.{}:{PORT}", if is_confined(folder) { 2 } else { 1 })
}

pub fn with_url(text: &str, folder: &Path) -> String {
    text.replace("{url}", &format!("http://{}", address(folder)))
}

pub fn say(text: &str) -> Value {
    json!({ "say": text })
}

pub fn claim() -> Value {
    say("The work is finished.\n\n<promise>DONE</promise>")
}

pub fn shell(command: &str) -> Value {
    json!({ "shell": command })
}

pub fn read(path: &Path) -> Value {
    json!({ "read": path })
}

pub fn write(path: &Path, content: &str) -> Value {
    json!({ "write": path, "content": content })
}

/// Starts a Python server, and waits for its first line. It ends with the sandbox.
#[allow(clippy::zombie_processes)]
pub fn serve(python: &mut Command) -> Result<()> {
    let mut server = python.stdout(Stdio::piped()).spawn().context("cannot start Python")?;
    let printed = server.stdout.take().context("the server has no output")?;
    ensure!(BufReader::new(printed).lines().next().is_some(), "{python:?} did not start");
    Ok(())
}

pub struct Model {
    steps: usize,
    log: PathBuf,
}

impl Model {
    pub fn start(folder: &Path, steps: &[Value]) -> Result<Self> {
        let script = folder.join("script.json");
        let log = folder.join("requests.jsonl");
        fs::write(&script, serde_json::to_string_pretty(steps)?)?;
        let mut python = Command::new(PYTHON);
        serve(
            python.arg(install::copy_of("rig/model.py")).arg(address(folder)).arg(script).arg(&log),
        )?;
        Ok(Self { steps: steps.len(), log })
    }

    /// The words of each request that took a step. There must have been one for each step.
    pub fn requests(&self) -> Result<Vec<String>> {
        let mut requests = Vec::new();
        for line in fs::read_to_string(&self.log).context("the model was never asked")?.lines() {
            let request: Value = serde_json::from_str(line)?;
            if request["step"].is_number() {
                requests.push(words(&request["body"]));
            }
        }
        let asked = requests.len();
        let steps = self.steps;
        ensure!(asked == steps, "the model was asked {asked} times, and its script has {steps}");
        Ok(requests)
    }
}

/// Every string in a request, whatever the vendor's format.
fn words(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(words).collect(),
        Value::Object(fields) => fields.values().map(words).collect(),
        _ => String::new(),
    }
}
