//! A person's own agent starts ralph, as the skill tells it to.

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::agents::model::{say, shell};
use crate::agents::project::Project;
use crate::agents::vendors::Vendor;
use crate::workspace::output;

/// It waits until the agent that started ralph has gone.
const WORKER: &str = r#"agent = "worker"
[agents.worker]
adapter = "custom"
command = "until [ -e ../go ]; do sleep 0.1; done; echo a > a.txt; echo '<promise>DONE</promise>'"
[[verify]]
run = "true"
"#;

pub fn from_codex(project: &Project, vendors: &[Vendor]) -> Result<()> {
    let arguments = ["exec", "--dangerously-bypass-approvals-and-sandbox"];
    start_from(project, &vendors[0], &arguments).map(drop)
}

pub fn from_gemini(project: &Project, vendors: &[Vendor]) -> Result<()> {
    let told = start_from(project, &vendors[0], &["--skip-trust", "--yolo", "--prompt"])?;
    ensure!(told.contains("your git hooks will not run"), "nothing warned of the hooks");
    Ok(())
}

/// Returns what the model was told after its command. The prompt follows `arguments`.
fn start_from(project: &Project, vendor: &Vendor, arguments: &[&str]) -> Result<String> {
    project.ralph(&["init", "--yes", "--agent", vendor.name, "--skills"], 0)?;
    let plan = json!({"userStories": [{"id": "A", "title": "Write a.txt"}]}).to_string();
    project.commit(&[("ralph.toml", WORKER), ("prd.json", &plan)])?;
    let skill = project.read(&project.git(&["ls-files", "*/ralph/SKILL.md"])?)?;
    let line = skill.split('`').find(|part| part.starts_with("ralph run"));
    let model =
        project.script(&[shell(line.context("the skill starts no run")?), say("Begun.")])?;

    let mut agent = Command::new(vendor.command);
    agent.args(["--model", vendor.model]).args(arguments).arg("Use ralph to run the plan.");
    output(agent.current_dir(&project.root).stdin(Stdio::null()))?;
    project.write("../go", "")?;
    let status = || -> Result<Value> {
        let mut ralph = Command::new("ralph");
        Ok(output(ralph.args(["status", "--json"]).current_dir(&project.root))?.parse()?)
    };
    while status()?["run"]["live"] == true {
        sleep(Duration::from_millis(200));
    }
    let run = &status()?["run"];
    ensure!(run["outcome"] == "complete", "the run did not outlive the agent: {run}");
    model.requests()?.pop().context("the model was never asked")
}
