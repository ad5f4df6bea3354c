//! The verifiers in Python and JavaScript, against an agent that errs once and then fixes its work.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use super::trial::{Trial, events};
use super::{CACHE, page};
use crate::workspace::{copy_files, root};

/// What the agent writes to `path` in its two turns. The fault is on line 2.
struct Work<'a> {
    path: &'a str,
    faulty: &'a str,
    fixed: &'a str,
    /// They excuse the same fault under `samples/`.
    settings: &'a str,
}

pub fn coverage(trial: &Trial) -> Result<()> {
    trial.allow_python()?;
    trial.allow("node")?;
    install(trial)?;
    let test = "import test from 'node:test';\n\
        import { sign } from './sign.mjs';\nimport './samples/sign.mjs';\n\
        test('sign', () => { sign(1); });\n";
    trial.write("project/sign.test.mjs", test)?;
    let work = Work {
        path: "sign.mjs",
        faulty: "export function sign(x) { if (x < 0) {\nx = -x;\nreturn -1; }\nreturn 1; }\n",
        fixed: "export function sign(x) {\nreturn Math.sign(x);\n}\n",
        settings: "command = 'node --test --experimental-test-coverage --test-reporter=lcov \
            --test-reporter-destination=\"$LCOV_FILE\"'\nmin = 82.5\nexclude = ['samples/*']",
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
        fixed: "const token = process.env.TOKEN;\n",
        settings: "allow = [\"samples\"]",
    };
    rejects_then_accepts(trial, &work)?;
    ensure!(!trial.read("prompt-2")?.contains(&made_up), "the rejection repeats the secret");
    Ok(())
}

/// Follows the README in a copy of the example, where its tools stay for the next time.
fn install(trial: &Trial) -> Result<()> {
    let example = Path::new(CACHE).join("examples").join(&trial.name);
    copy_files(&root().join("sdk/examples").join(&trial.name), &example)?;
    page::follow(trial, &example.join("README.md"), &example)
}

fn rejects_then_accepts(trial: &Trial, work: &Work) -> Result<()> {
    let name = &trial.name;
    let Work { path, settings, .. } = work;
    trial.write("work-1", work.faulty)?;
    trial.write("work-2", work.fixed)?;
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
        [[verify]]\nplugin = \"{name}\"\n{settings}\n"
    );
    let project = trial.start_project(&config, "Write the file")?;
    let printed = trial.shell("ralph run --json --max-iterations 2", &project)?;

    let verdicts =
        events(&printed, "verdict").into_iter().filter(|event| event["plugin"] == **name);
    let verdicts = verdicts.map(|verdict| {
        let findings = verdict["findings"].as_array().into_iter().flatten();
        let places: Vec<_> = findings.map(|found| json!([found["path"], found["line"]])).collect();
        json!([verdict["verdict"], places])
    });
    let expected = [json!(["fail", [[path, 2]]]), json!(["pass", []])];
    ensure!(verdicts.eq(expected), "expected one rejection and then a pass:\n{printed}");
    let told = trial.read("prompt-2")?.contains(&format!("{path}:2"));
    ensure!(told, "the second prompt does not say where the fault is");
    ensure!(trial.committed(path)? == work.fixed, "the fixed file was not committed");
    Ok(())
}
