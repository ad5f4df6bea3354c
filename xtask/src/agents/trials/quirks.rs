//! What one agent does and the others do not.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::agents::model::{claim, say, shell};
use crate::agents::project::Project;
use crate::agents::run::Run;
use crate::agents::vendors::Vendor;

/// Runs a task that must be done in one iteration, and leave `built.txt`.
fn build(project: &Project, task: &str) -> Result<Run> {
    let check = "--check=test -f built.txt";
    project.ralph(&["loop", task, check, "--max-iterations=1", "--json"], 0)
}

fn in_background(command: &str) -> Value {
    json!({ "shell": command, "arguments": { "run_in_background": true } })
}

/// claude prints a result, waits for the build, and only then makes its claim. The server that it
/// also started never ends, and is not waited for.
pub fn background_command(project: &Project, vendors: &[Vendor]) -> Result<()> {
    project.commit(&[("ralph.toml", &vendors[0].as_worker())])?;
    // The build lasts longer than ralph lets an agent linger after its last result.
    let waits =
        "until grep -qs result_index .git/ralph/runs/1/turns/1/stdout.log; do sleep 1; done";
    let model = project.script(&[
        in_background("sleep 3600"),
        in_background(&format!("{waits}; sleep 5; touch built.txt")),
        say("I will be told when the build ends."),
        claim(),
    ])?;

    build(project, "Build it")?.ensure_usage("worker", &vendors[0], &[4])?;
    model.requests().map(drop)
}

/// The project's Stop hook makes claude call a tool and say more after its claim.
pub fn stop_hook(project: &Project, vendors: &[Vendor]) -> Result<()> {
    let hook = "test -f notes.txt || { echo Take notes >&2; exit 2; }";
    let hooks =
        json!({ "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": hook }] }] } });
    let settings = (".claude/settings.json", &*hooks.to_string());
    project.commit(&[("ralph.toml", &vendors[0].as_worker()), settings])?;
    let model = project.script(&[
        shell("touch built.txt"),
        claim(),
        shell("touch notes.txt"),
        say("It is noted."),
    ])?;

    build(project, "Build it")?;
    model.requests().map(drop)
}

/// gemini would replace `@types` with the path of a file that has the word in its name.
pub fn at_signs(project: &Project, vendors: &[Vendor]) -> Result<()> {
    project.commit(&[("ralph.toml", &vendors[0].as_worker()), ("src/types.ts", "periwinkle")])?;
    let model = project.script(&[shell("touch built.txt"), claim()])?;

    build(project, "Add @types and pin react@18.2.0")?;
    let request = &model.requests()?[0];
    ensure!(request.contains(r"Add \@types and pin react\@18.2.0"), "the task was rewritten");
    ensure!(!request.contains("periwinkle"), "a file was attached");
    Ok(())
}
