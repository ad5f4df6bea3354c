//! One `ralph` command, and the events that it printed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::processes;
use super::vendors::Vendor;

/// The tokens that the model reports for each answer: new input, cached input and output.
const ANSWER_TOKENS: [u64; 3] = [1000, 200, 34];

pub struct Running {
    child: Child,
    log: PathBuf,
    earlier: BTreeMap<u32, String>,
}

impl Running {
    /// What the command prints is kept in `folder`, under the subcommand's name.
    pub fn start(ralph: &mut Command, folder: &Path) -> Result<Self> {
        let log = folder.join(ralph.get_args().next().context("ralph needs a subcommand")?);
        ralph.stdout(File::create(log.with_extension("stdout"))?);
        ralph.stderr(File::create(log.with_extension("stderr"))?);
        Ok(Self { earlier: processes::running()?, child: ralph.spawn()?, log })
    }

    pub fn has_ended(&mut self) -> Result<bool> {
        Ok(self.child.try_wait()?.is_some())
    }

    pub fn exits(mut self, code: i32) -> Result<Run> {
        let status = self.child.wait()?;
        let mut left = processes::running()?;
        left.retain(|id, _| !self.earlier.contains_key(id));
        let printed = |stream| fs::read_to_string(self.log.with_extension(stream));
        let run = Run { stdout: printed("stdout")?, stderr: printed("stderr")? };
        let last_line = run.stdout.lines().last().unwrap_or_default();
        ensure!(
            status.code() == Some(code),
            "ralph should exit with {code}, but ended with {status}\n{last_line}\n{}",
            run.stderr
        );
        ensure!(left.is_empty(), "ralph left processes behind: {left:?}");
        Ok(run)
    }
}

pub struct Run {
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.stdout.lines().filter_map(|line| line.parse::<Value>().ok());
        events.filter(|event| event["type"] == kind).collect()
    }

    /// One field of each event of a kind.
    pub fn each(&self, kind: &str, field: &str) -> Vec<Value> {
        self.events(kind).iter().map(|event| event[field].clone()).collect()
    }

    /// All that was shown live of one kind, such as `text` or `tool_call`.
    pub fn activity(&self, kind: &str) -> String {
        let shown = self.events("activity").into_iter().filter(|event| event["kind"] == kind);
        shown.filter_map(|event| event["text"].as_str().map(String::from)).collect()
    }

    /// The ids of the conversations that were kept after each turn, on some threads.
    pub fn conversations(&self, is_thread: impl Fn(&str) -> bool) -> Vec<Value> {
        let events = self.events("conversation").into_iter();
        let kept = events.filter(|event| event["thread"].as_str().is_some_and(&is_thread));
        kept.map(|event| event["conversation"]["id"].clone()).filter(Value::is_string).collect()
    }

    /// Checks that the finished turns of `role` were each billed for so many answers, and no more.
    pub fn ensure_usage(&self, role: &str, vendor: &Vendor, answers: &[u64]) -> Result<()> {
        let turns = self.events("turn_ended").into_iter();
        let finished = turns.filter(|turn| turn["role"] == role && turn["outcome"] == "finished");
        let keys = ["input_tokens", "cache_read_tokens", "output_tokens", "cost_micros"];
        let billed: Value =
            finished.map(|turn| json!(keys.map(|key| &turn["usage"][key]))).collect();
        let expected = answers.iter().map(|count| {
            let [input, cached, output] = ANSWER_TOKENS.map(|tokens| tokens * count);
            json!([input, cached, output, vendor.price.map(|price| price * count)])
        });
        let expected: Value = expected.collect();
        ensure!(billed == expected, "the {role}'s {keys:?} should be {expected}, not {billed}");
        Ok(())
    }
}
