//! The verifiers in Python and JavaScript, against an agent that errs once and then mends its work.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use super::trial::{Trial, events};
use super::{CACHE, page};
use crate::workspace::{copy_files, output, root};

/// What the agent writes to `path` in its two turns. The fault is on line 2.
struct Work<'a> {
    path: &'a str,
    faulty: &'a str,
    mended: &'a str,
    /// A setting that excuses the same fault under `samples/`.
    excuse: &'a str,
}

pub fn python_syntax(trial: &Trial) -> Result<()> {
    // A version manager's shim would not work on the trial's PATH.
    let python = output(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]))?;
    trial.link("python3", Path::new(python.trim()))?;
    install(trial)?;
    let work = Work {
        path: "greet.py",
        faulty: "import sys\ndef greet(:\n    pass\n",
        mended: "def greet():\n    pass\n",
        excuse: "exclude = [\"samples/*\"]",
    };
    rejects_then_accepts(trial, &work)
}

pub fn secrets(trial: &Trial) -> Result<()> {
    trial.allow("node npm")?;
    install(trial)?;
    let made_up = format!("ghp_{}", "x".repeat(36));
    let work = Work {
        path: "client.js",
        faulty: &format!("// The client.\nconst token = \"{made_up}\";\n"),
        mended: "const token = process.env.TOKEN;\n",
        excuse: "allow = [\"samples\"]",
    };
    rejects_then_accepts(trial, &work)?;
    ensure!(!trial.read("prompt-2")?.contains(&made_up), "the rejection repeats the secret");
    Ok(())
}

/// Follows the README in a copy of the example, where its tools stay for the next time.
fn install(trial: &Trial) -> Result<()> {
    let copy = Path::new(CACHE).join(&trial.name).join("sdk");
    for folder in ["wit", &format!("examples/{}", trial.name)] {
        copy_files(&root().join("sdk").join(folder), &copy.join(folder))?;
    }
    let example = copy.join("examples").join(&trial.name);
    page::follow(trial, &example.join("README.md"), &example)
}

fn rejects_then_accepts(trial: &Trial, work: &Work) -> Result<()> {
    let (name, Work { path, excuse, .. }) = (&trial.name, work);
    trial.write("work-1", work.faulty)?;
    trial.write("work-2", work.mended)?;
    let agent = format!(
        "cp \"$1\" ../prompt-$RALPH_ITERATION\n\
        cp ../work-$RALPH_ITERATION {path}\n\
        mkdir -p samples && cp ../work-1 samples/{path}\n\
        echo '<promise>DONE</promise>'\n"
    );
    trial.write("agent.sh", &agent)?;
    let config = format!(
        "agent = \"scripted\"\n\
        [agents.scripted]\nadapter = \"custom\"\ncommand = 'sh -e ../agent.sh \"$PROMPT_FILE\"'\n\
        [[verify]]\nplugin = \"{name}\"\n{excuse}\n"
    );
    let project = trial.start_project(&config, "Write the file")?;
    let printed = trial.shell("ralph run --json --max-iterations 2", &project)?;

    let verdicts = events(&printed, "verdict").into_iter().filter(|it| it["plugin"] == **name);
    let verdicts = verdicts.map(|verdict| {
        let findings = verdict["findings"].as_array().into_iter().flatten();
        let places: Vec<_> = findings.map(|it| json!([it["path"], it["line"]])).collect();
        json!([verdict["verdict"], places])
    });
    let expected = [json!(["fail", [[path, 2]]]), json!(["pass", []])];
    ensure!(verdicts.eq(expected), "expected one rejection and then a pass:\n{printed}");
    let told = trial.read("prompt-2")?.contains(&format!("{path}:2"));
    ensure!(told, "the second prompt does not say where the fault is");
    ensure!(trial.committed(path)? == work.mended, "the mended file was not committed");
    Ok(())
}
