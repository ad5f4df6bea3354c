//! Two stories go to verified commits, with a false claim on the way.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::agents::model::{claim, shell};
use crate::agents::project::Project;
use crate::agents::run::Run;
use crate::agents::vendors::Vendor;

const BRANCH: &str = "ralph/greetings";
const CHECK: &str =
    r#"grep -qsx "$1" "$1.txt" || { echo "$1.txt says: $(cat "$1.txt")"; exit 1; }"#;

pub fn by_its_own_adapter(project: &Project, vendors: &[Vendor]) -> Result<()> {
    let vendor = &vendors[0];
    ensure_watched(&two_stories(project, &vendor.as_worker())?, vendor)?;
    let tested = format!("{} {}, the tested version", vendor.name, vendor.version);
    let doctor = project.ralph(&["doctor", "--json"], 0)?;
    ensure!(doctor.stdout.contains(&tested), "the adapter names another version than is tried");
    Ok(())
}

pub fn by_a_wrapper(project: &Project, vendors: &[Vendor]) -> Result<()> {
    // With the agent under another name, nothing but the wrapper can start it.
    let vendor = &vendors[0];
    let bin = project.outside.join("bin");
    fs::rename(bin.join(vendor.name), bin.join("wrapped"))?;
    fs::write(bin.join("wrapper"), "#!/bin/sh\nwrapped \"$@\"\n")?;
    fs::set_permissions(bin.join("wrapper"), Permissions::from_mode(0o755))?;
    let config = own_agent(vendor, "adapter = 'cc-compatible'\nbinary = 'wrapper'");
    ensure_watched(&two_stories(project, &config)?, vendor)
}

/// As plain text, codex echoes the prompt, and with it the tag that makes a claim.
pub fn by_a_shell_command(project: &Project, vendors: &[Vendor]) -> Result<()> {
    let settings = r#"adapter = 'custom'
        command = 'codex exec --yolo --model "$MODEL" - < "$PROMPT_FILE"'"#;
    let run = two_stories(project, &own_agent(&vendors[0], settings))?;
    ensure!(run.activity("text").contains("The work is finished."), "its text was not shown");
    Ok(())
}

/// The settings are those that the manual gives.
pub fn by_the_protocol(project: &Project, vendors: &[Vendor]) -> Result<()> {
    let Vendor { command, model, .. } = vendors[0];
    let settings = match command {
        "gemini" => format!("args = ['--acp', '--skip-trust', '--model', '{model}']"),
        "copilot" => format!("args = ['--acp', '--model', '{model}']"),
        _ => format!("args = ['acp']\nmodel = '{model}'"),
    };
    let config =
        format!("agent = 'own'\n[agents.own]\nadapter = 'acp'\nbinary = '{command}'\n{settings}");
    ensure_shown(&two_stories(project, &config)?)
}

fn own_agent(vendor: &Vendor, settings: &str) -> String {
    format!("agent = 'own'\n[agents.own]\nmodel = '{}'\n{settings}\n", vendor.model)
}

/// Over 300 KB, yet few enough tokens for the smallest context window.
fn long_description() -> String {
    let awkward = "別れの挨拶 \"goodbye\" it's $(not) `run` \\n ";
    format!("--- {}end", (awkward.to_owned() + &"understanding ".repeat(70)).repeat(300))
}

fn two_stories(project: &Project, config: &str) -> Result<Run> {
    let long = long_description();
    let story = |number: u32, word: &str, description: &str| {
        json!({
            "id": format!("US-00{number}"), "title": format!("Say {word}"), "priority": number,
            "description": description, "acceptanceCriteria": [format!("{word}.txt says {word}")],
            "check": format!("sh check.sh {word}"), "passes": false,
        })
    };
    let stories = [story(1, "hello", "Greet the reader."), story(2, "goodbye", &long)];
    let plan = json!({ "branchName": BRANCH, "userStories": stories }).to_string();
    project.commit(&[("prd.json", &plan), ("check.sh", CHECK), ("ralph.toml", config)])?;
    let model = project.script(&[
        json!({ "say": "I will write the greeting.", "shell": "echo hullo > hello.txt" }),
        claim(),
        shell("echo hello > hello.txt"),
        claim(),
        shell("echo goodbye > goodbye.txt"),
        claim(),
    ])?;

    let run = project.ralph(&["run", "--json", "--max-iterations=3"], 0)?;
    ensure!(run.each("failed", "item") == ["US-001"], "the first claim alone should be rejected");
    ensure!(run.each("done", "verified") == [true, true], "both stories should be verified");
    project.ensure_delivered(BRANCH, 2)?;
    ensure!(project.git(&["show", "HEAD~:hello.txt"])? == "hello", "the fix was not committed");
    let requests = model.requests()?;
    ensure!(requests[2].contains("hello.txt says: hullo"), "the model was not told of the fault");
    ensure!(!requests[2].contains("echo hullo"), "the second iteration was not a fresh agent");
    ensure!(requests[4].contains(&long), "a story of {} bytes did not arrive whole", long.len());
    Ok(run)
}

fn ensure_watched(run: &Run, vendor: &Vendor) -> Result<()> {
    ensure_shown(run)?;
    run.ensure_usage("worker", vendor, &[2, 2, 2])
}

fn ensure_shown(run: &Run) -> Result<()> {
    let text = run.activity("text");
    let tools = run.activity("tool_call");
    ensure!(text.contains("I will write the greeting."), "the text shown was: {text}");
    ensure!(tools.contains("echo hullo > hello.txt"), "the tool calls shown were: {tools}");
    Ok(())
}
