//! A run that cannot go on ends with the right code, and leaves no process behind.

use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::agents::model::{claim, shell};
use crate::agents::processes;
use crate::agents::project::Project;
use crate::agents::vendors::Vendor;
use crate::workspace::output;

const SLOW_TOOL: &str = "sleep 3600";

fn set_up(project: &Project, vendor: &Vendor) -> Result<()> {
    let story = json!({ "id": "US-001", "title": "Build it", "priority": 1, "passes": false });
    project.commit(&[
        ("prd.json", &json!({ "userStories": [story] }).to_string()),
        ("ralph.toml", &vendor.as_worker()),
    ])
}

pub fn wrong_key(project: &Project, vendors: &[Vendor]) -> Result<()> {
    set_up(project, &vendors[0])?;
    project.script(&[json!({ "error": "unauthorized" })])?;
    let run = project.ralph(&["run", "--json"], 4)?;
    let outcomes = run.each("turn_ended", "outcome");
    ensure!(outcomes == ["unauthorized"], "the turns ended in {outcomes:?}");
    let hints = json!(run.each("run_ended", "hints")).to_string();
    ensure!(hints.contains("login") || hints.contains("sign in"), "the hints were {hints}");
    Ok(())
}

/// Left to themselves, some go on retrying this for minutes.
pub fn no_credit(project: &Project, vendors: &[Vendor]) -> Result<()> {
    set_up(project, &vendors[0])?;
    project.script(&[json!({ "error": vendors[0].no_credit })])?;
    let outcomes = project.ralph(&["run", "--json"], 4)?.each("turn_ended", "outcome");
    ensure!(outcomes == ["unauthorized"], "the turns ended in {outcomes:?}");
    Ok(())
}

pub fn cancel_in_a_tool(project: &Project, vendors: &[Vendor]) -> Result<()> {
    cancel_after(project, &vendors[0], "")
}

/// The tool runs the shell commands `first`, and then hangs.
pub fn cancel_after(project: &Project, vendor: &Vendor, first: &str) -> Result<()> {
    project.write("build.sh", &format!("{first} echo begun > build.txt; {SLOW_TOOL}"))?;
    set_up(project, vendor)?;
    // Told to stop, droid kills its tool and goes on with the turn, so it reaches the claim.
    project.script(&[shell("sh build.sh"), claim()])?;
    let mut running = project.start(&["run", "--json", "--max-iterations=1"])?;
    while !processes::running()?.values().any(|command| command == SLOW_TOOL) {
        ensure!(!running.has_ended()?, "the run ended before the tool began");
        thread::sleep(Duration::from_millis(50));
    }

    // What is left is counted once the run has ended, which may be later than this.
    output(Command::new("ralph").arg("cancel").current_dir(&project.root))?;
    let run = running.exits(130)?;
    ensure!(run.each("run_ended", "resumable") == [true], "the run cannot be resumed");
    ensure!(run.events("done").is_empty(), "a cancelled turn's claim was believed");
    ensure!(project.read("build.txt")? == "begun\n", "the work so far was lost");
    Ok(())
}
