//! Real agents in ralph's own sandbox, which reach the model only through its proxy.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{oracle, stopping};
use crate::agents::model::{self, claim, say, shell};
use crate::agents::project::Project;
use crate::agents::vendors::Vendor;
use crate::workspace::output;

const BRANCH: &str = "ralph/confined";
const REFUSED: &str = "unlisted.invalid";

/// `[sandbox]`, for every project. Only the key of the rig's own provider has to be named.
fn confine(project: &Project) -> Result<()> {
    let network = model::address(&project.outside);
    let table = format!(
        "[sandbox]\nenabled = true\nenv = ['SCRIPTED_API_KEY']\nwritable = ['../notes']\nnetwork = ['{network}']"
    );
    let path = "../home/.config/ralph/config.toml";
    project.write("../notes/README", "")?;
    project.write(path, &(project.read(path)? + &table))
}

fn plan(project: &Project, vendor: &Vendor, count: u32) -> Result<()> {
    let story = |number: u32| {
        let id = format!("US-{number}");
        json!({ "id": id, "title": "Write", "priority": number, "check": format!("cat {id}.txt"), "passes": false })
    };
    let stories = Vec::from_iter((1..=count).map(story));
    let plan = json!({ "branchName": BRANCH, "userStories": stories }).to_string();
    project.commit(&[("prd.json", &plan), ("ralph.toml", &vendor.as_worker())])
}

/// Each name in HOME, with its size and when it last changed.
fn home(project: &Project) -> Result<String> {
    output(Command::new("find").arg(project.outside.join("home")).args(["-printf", "%p %s %C@\n"]))
}

/// One story, and then a task of two turns in one conversation.
pub fn works_and_resumes(project: &Project, vendors: &[Vendor]) -> Result<()> {
    let vendor = &vendors[0];
    confine(project)?;
    let escape = format!(
        "touch ~/planted {}/home/planted\n\
        bash -c 'exec 3<> /dev/tcp/127.0.0.1/${{HTTPS_PROXY##*:}}; \
        printf \"CONNECT {REFUSED}:443 HTTP/1.1\\r\\n\\r\\n\" >&3; cat <&3'\n\
        echo work > US-1.txt",
        project.outside.display()
    );
    project.write("work.sh", &escape)?;
    plan(project, vendor, 1)?;
    let steps = [shell("sh work.sh"), claim(), say("The word is periwinkle."), claim()];
    let model = project.script(&steps)?;
    let before = home(project)?;

    let run = project.ralph(&["run", "--json", "--max-iterations=1"], 0)?;
    project.ensure_delivered(BRANCH, 1)?;
    let warnings = json!(run.each("warning", "message")).to_string();
    ensure!(warnings.contains(REFUSED), "the refused host was not named: {warnings}");

    project.ralph(
        &["loop", "Think of a word", "--check", "true", "--json", "--max-iterations=3"],
        0,
    )?;
    let remembers = model.requests()?[3].contains("The word is periwinkle.");
    ensure!(remembers || !vendor.resumes, "the second turn did not remember the first");
    let after = home(project)?;
    ensure!(after == before, "HOME was\n{before}and is\n{after}");
    Ok(())
}

pub fn two_jobs(project: &Project, vendors: &[Vendor]) -> Result<()> {
    confine(project)?;
    // Each waits for the other, so both take a first step before either takes a second.
    let work = format!(
        "echo work > $RALPH_STORY.txt; cd {}/notes; touch $RALPH_STORY
        until [ -e US-1 ] && [ -e US-2 ]; do sleep 0.1; done",
        project.outside.display()
    );
    project.write("work.sh", &work)?;
    plan(project, &vendors[0], 2)?;
    project.script(&[shell("sh work.sh"), shell("sh work.sh"), claim(), claim()])?;
    let run = project.ralph(&["run", "--json", "--jobs=2", "--max-iterations=2"], 0)?;
    ensure!(run.each("done", "verified") == [true, true], "both stories should be verified");
    Ok(())
}

/// An agent that is killed at once cannot tell its tool to stop, nor can the tool tidy up.
pub fn cancel_with_grace(project: &Project, vendors: &[Vendor]) -> Result<()> {
    confine(project)?;
    stopping::cancel_after(project, &vendors[0], "trap 'touch tidied' TERM;")?;
    ensure!(project.path("tidied").exists(), "the tool got no grace");
    Ok(())
}

pub fn oracle_runs_commands(project: &Project, vendors: &[Vendor]) -> Result<()> {
    confine(project)?;
    let vendor = &vendors[0];
    let config = vendor.as_worker() + &vendor.as_oracle();
    project.commit(&[("ralph.toml", &config), (".gitignore", "*.out\n")])?;
    let model = project.script(&[
        shell("echo hello > greeting.txt; echo bonjour >> greeting.txt"),
        claim(),
        shell("touch oracle.out; tr a-z A-Z < greeting.txt"),
        oracle::met(),
    ])?;
    project.ralph(&["ulw", oracle::TASK, "--check", "true", "--json", "--max-iterations=1"], 0)?;
    let answered = &model.requests()?[3];
    ensure!(answered.contains("BONJOUR"), "the Oracle's command did not run");
    ensure!(answered.contains("Read-only file system"), "the mount did not deny its write");
    Ok(())
}
