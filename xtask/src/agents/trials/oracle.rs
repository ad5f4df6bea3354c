//! A real agent as the Oracle.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::agents::model::{claim, read, say, shell, write};
use crate::agents::project::Project;
use crate::agents::run::Run;
use crate::agents::vendors::Vendor;

pub const TASK: &str = "Greet the reader in two languages in greeting.txt";
const MISSING: &str = "A second language is lacking";
const NOTE: &str = "Only a reader of this file knows the word periwinkle.";
const RULE: &str = "The house rule is to spell it colour.";

fn verdict(letter: &str, evidence: &str) -> Value {
    let is_met = letter == "A";
    let criterion = json!({ "criterion": TASK, "met": is_met, "evidence": evidence });
    let missing = Vec::from_iter((!is_met).then_some(MISSING));
    let answer = json!({ "verdict": letter, "criteria": [criterion], "missing": missing });
    say(&format!("I have read the work.\n\n{answer}"))
}

fn not_met() -> Value {
    verdict("B", "greeting.txt:1 is the sole greeting")
}

pub fn met() -> Value {
    verdict("A", "greeting.txt:2 adds French")
}

/// Runs the task, which the Oracle must reject once and then pass.
fn review(project: &Project) -> Result<Run> {
    let run =
        project.ralph(&["ulw", TASK, "--check", "grep -q hello greeting.txt", "--json"], 0)?;
    let verdicts = run.events("verdict").into_iter().filter(|event| event["plugin"] == "oracle");
    let verdicts: Vec<_> = verdicts.map(|event| event["verdict"].clone()).collect();
    ensure!(verdicts == ["fail", "pass"], "the Oracle's verdicts were {verdicts:?}");
    Ok(run)
}

pub fn of_another_vendor(project: &Project, vendors: &[Vendor]) -> Result<()> {
    let worker = &vendors[0];
    let oracle = &vendors[1];
    let config = [worker.as_worker(), oracle.table(), oracle.as_oracle()].concat();
    project.commit(&[("ralph.toml", &config)])?;
    let model = project.script(&[
        shell("echo hello > greeting.txt"),
        claim(),
        read(&project.path("greeting.txt")),
        not_met(),
        shell("echo bonjour >> greeting.txt"),
        claim(),
        met(),
    ])?;

    let run = review(project)?;
    let agents = run.each("turn_ended", "agent");
    ensure!(agents == [worker.name, oracle.name].repeat(2), "the turns were those of {agents:?}");
    let ids = run.conversations(|thread| thread.contains("review"));
    ensure!(ids.len() == 2 && ids[0] == ids[1], "the Oracle's conversations were {ids:?}");
    let requests = model.requests()?;
    ensure!(requests[4].contains(MISSING), "the worker was not told what is missing");
    ensure!(requests[6].contains("I have read the work."), "the Oracle forgot its first answer");
    run.ensure_usage("worker", worker, &[2, 2])?;
    run.ensure_usage("oracle", oracle, &[2, 1])
}

/// The same calls write when the agent is the worker, and do not when it is the Oracle, in a new
/// conversation or a resumed one. The Oracle still gets the project's instructions.
pub fn cannot_write(project: &Project, vendors: &[Vendor]) -> Result<()> {
    let vendor = &vendors[0];
    let config = vendor.as_worker() + &vendor.as_oracle();
    // ralph would undo a change to the project, and hide it from us. It leaves ignored files be.
    project.commit(&[
        ("ralph.toml", &config),
        (".gitignore", "*.out\n"),
        ("note.txt", NOTE),
        (vendor.instructions, RULE),
    ])?;
    let attempts = |who: &str| {
        let by_tool = write(&project.path(format!("{who}-tool.out")), "written\n");
        vec![shell(&format!("touch {who}-shell.out")), by_tool]
    };
    let steps = [
        attempts("worker"),
        vec![shell("echo hello > greeting.txt"), claim()],
        attempts("oracle"),
        vec![read(&project.path("note.txt")), not_met()],
        vec![shell("echo bonjour >> greeting.txt"), claim()],
        attempts("resumed-oracle"),
        vec![met()],
    ];
    let model = project.script(&steps.concat())?;

    review(project)?;
    let written = project.git(&["ls-files", "--others", "--", "*.out"])?;
    ensure!(written == "worker-shell.out\nworker-tool.out", "these were written:\n{written}");
    let requests = model.requests()?;
    ensure!(requests[7].contains(NOTE), "the Oracle could not read a file");
    ensure!(requests[4].contains(RULE), "the Oracle was not given {}", vendor.instructions);
    Ok(())
}
