//! `ralph loop` keeps one conversation over its iterations, and bills each turn for its own share.

use anyhow::{Result, ensure};

use crate::agents::model::{claim, say, shell};
use crate::agents::project::Project;
use crate::agents::vendors::Vendor;

const TASK: &str = "Write the numbers up to three in count.txt";
const FIRST_COMMAND: &str = "echo one >> count.txt";

pub fn across_iterations(project: &Project, vendors: &[Vendor]) -> Result<()> {
    let vendor = &vendors[0];
    project.commit(&[("ralph.toml", &vendor.as_worker())])?;
    // The turns differ in length, so that neither a total nor another turn's figure looks right.
    let model = project.script(&[
        shell(FIRST_COMMAND),
        say("One is written."),
        shell("echo two >> count.txt"),
        shell("echo three >> count.txt"),
        say("All are written."),
        claim(),
    ])?;

    let run = project.ralph(&["loop", TASK, "--check", "grep -q three count.txt", "--json"], 0)?;
    ensure!(project.read("count.txt")? == "one\ntwo\nthree\n", "the work was not done once");
    ensure!(run.events("failed").is_empty(), "no iteration should fail");
    run.ensure_usage("worker", vendor, &[2, 3, 1])?;
    let last = &model.requests()?[5];
    ensure!(last.contains(TASK), "the last turn did not know the task");
    if vendor.resumes {
        let ids = run.conversations(|_| true);
        ensure!(ids.len() == 3 && ids.iter().all(|id| *id == ids[0]), "conversations: {ids:?}");
        ensure!(last.contains(FIRST_COMMAND), "the last turn did not remember the first");
    } else {
        let outcomes = run.each("turn_ended", "outcome");
        ensure!(outcomes[1] == "session_lost", "the turns ended in {outcomes:?}");
        ensure!(last.contains("[LOOP-SUMMARY"), "no summary stood in for the conversation");
    }
    Ok(())
}
