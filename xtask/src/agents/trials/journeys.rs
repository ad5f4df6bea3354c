//! The two ways from nothing to finished work: a plan for an idea, and a feature's documentation.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::agents::install;
use crate::agents::model::{PYTHON, claim, read, say, serve, write};
use crate::agents::project::Project;
use crate::agents::vendors::Vendor;
use crate::workspace::output;

const IDEA: &str = "Give tasks a priority (high, medium or low) that can be seen, set and filtered";
const SITE_PORT: &str = "8100";

fn sample(path: &str) -> PathBuf {
    install::copy_of("rig/samples").join(path)
}

fn answer(path: &str) -> Result<Value> {
    Ok(say(&format!("Here it is.\n\n```json\n{}```", fs::read_to_string(sample(path))?)))
}

/// The steps in which the model writes each file of `folder` into the project, and claims a story.
fn implement(project: &Project, folder: &Path) -> Result<Vec<Value>> {
    let mut steps = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = project.path(entry.file_name());
        // An agent's tool will not replace a file that it has not read.
        steps.extend(path.exists().then(|| read(&path)));
        steps.push(write(&path, &fs::read_to_string(entry.path())?));
    }
    steps.push(claim());
    Ok(steps)
}

fn tests_run(verdicts: Vec<Value>) -> Vec<Value> {
    let checks = verdicts.into_iter().filter(|verdict| verdict["plugin"] == "command");
    checks.map(|verdict| verdict["tests_run"].clone()).collect()
}

pub fn idea_to_pushed_branch(project: &Project, vendors: &[Vendor]) -> Result<()> {
    let Vendor { name, model, .. } = vendors[0];
    output(Command::new("cp").arg("-R").arg(sample("priorities/start/.")).arg(&project.root))?;
    project.commit(&[])?;
    project.git(&["clone", "--quiet", "--bare", ".", "../remote.git"])?;
    project.git(&["remote", "add", "origin", "../remote.git"])?;
    project.git(&["fetch", "--quiet", "origin"])?;
    let mut steps = vec![read(&project.path("tasks.mjs")), answer("priorities/plan.json")?];
    for story in 1..=4 {
        steps.extend(implement(project, &sample(&format!("priorities/story-{story}")))?);
    }
    let scripted = project.script(&steps)?;

    let choices = ["--agent", name, "--model", model, "--name", "add-task-priorities", "--pr"];
    project.ralph(
        &[&["init", "--yes", "--no-worktree", "--check", "node --test"], &choices[..]].concat(),
        0,
    )?;
    project.commit(&[])?;
    project.ralph(&["plan", IDEA, "--yes"], 0)?;
    project.ralph(&["lint"], 0)?;
    let run = project.ralph(&["run", "--json"], 0)?;

    let requests = scripted.requests()?;
    ensure!(requests[0].contains(IDEA), "the planner was not told the idea");
    ensure!(requests[1].contains("export function addTask"), "the planner could not read");
    let counts = tests_run(run.events("verdict"));
    ensure!(counts == [2, 3, 4, 5], "the checks ran {counts:?} tests");
    let branch = "ralph/task-priority";
    project.ensure_delivered(branch, 4)?;
    let pushed = project.git(&["--git-dir=../remote.git", "rev-parse", branch])?;
    ensure!(pushed == project.git(&["rev-parse", "HEAD"])?, "the remote has other commits");
    let told = run.stdout + &run.stderr;
    ensure!(told.contains("gh pr create"), "with no gh, the command for it should be shown");
    Ok(())
}

pub fn site_to_code(project: &Project, vendors: &[Vendor]) -> Result<()> {
    let config = vendors[0].as_worker() + "[[verify]]\nrun = 'node --test'\n";
    project.commit(&[("ralph.toml", &config), (".gitignore", ".ralph*\n")])?;
    let mut site = Command::new(PYTHON);
    site.args(["-u", "-m", "http.server", "--bind", "127.0.0.1", SITE_PORT]);
    site.stderr(fs::File::create(project.outside.join("site.log"))?);
    serve(site.current_dir(sample("slugs/site")))?;
    let mut steps = Vec::new();
    for part in ["surface", "making", "checking"] {
        steps.push(answer(&format!("slugs/{part}.json"))?);
    }
    for story in 1..=2 {
        steps.extend(implement(project, &sample(&format!("slugs/story-{story}")))?);
    }
    let scripted = project.script(&steps)?;

    let address = format!("http://127.0.0.1:{SITE_PORT}/");
    let decomposed = project.ralph(&["decompose", &address, "--name", "slugs", "--json"], 0)?;
    project.ralph(&["lint"], 0)?;
    let run = project.ralph(&["run", "--json"], 0)?;

    let material = &scripted.requests()?[0];
    ensure!(material.contains("two hyphens in a row"), "the page two links away was not read");
    ensure!(!project.read("../site.log")?.contains("drafts"), "robots.txt was not honoured");
    let roles = decomposed.each("turn_ended", "role");
    ensure!(roles == ["splitter"; 3], "the turns: {roles:?}");
    let counts = tests_run(run.events("verdict"));
    ensure!(counts == [1, 2], "the checks ran {counts:?} tests");
    project.ensure_delivered("ralph/slugs", 2)
}
