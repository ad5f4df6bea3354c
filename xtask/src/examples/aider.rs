//! The real aider, against the scripted model, in the rig's sandbox.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::trial::{RUST, Trial, events};
use super::{CACHE, page};
use crate::workspace::{copy_files, output, root};

/// The system's own, which the sandbox's user can run.
const PYTHON: &str = "/usr/bin/python3";
const PORT: u16 = 8099;

const CONFIG: &str = "agent = \"aider\"\nmodel = \"openai/gpt-4o\"\n\
    [[verify]]\nrun = \"grep -qx hello greeting.txt\"\n";

pub fn run(trial: &Trial) -> Result<()> {
    let example = root().join("sdk/examples/aider");
    trial.allow(RUST)?;
    install(trial, &example.join("requirements.txt"))?;
    page::follow(trial, &example.join("README.md"), &example)?;
    trial.start_project(CONFIG, "Write hello in greeting.txt")?;

    let (code, printed) = run_against(trial, &json!([{ "error": "unauthorized", "plain": true }]))?;
    let explained = printed.contains("Incorrect API key");
    ensure!(code == Some(4) && explained, "a wrong key should stop the run with 4:\n{printed}");

    let (code, printed) =
        run_against(trial, &json!([edit("", "hullo\n"), edit("hullo\n", "hello\n")]))?;
    ensure!(code == Some(0), "the run did not finish:\n{printed}");
    let rejected_once = events(&printed, "failed").len() == 1;
    ensure!(rejected_once, "the first claim alone should be rejected:\n{printed}");
    ensure!(trial.committed("greeting.txt")? == "hello\n", "the fixed file was not committed");
    let turns = events(&printed, "turn_ended");
    let usage = turns
        .iter()
        .map(|turn| json!([turn["usage"]["output_tokens"], turn["usage"]["cost_micros"]]));
    // The model reports 1,200 tokens in and 34 out, and aider rounds their price.
    ensure!(usage.eq([json!([34, 3100]), json!([34, 3100])]), "the usage is wrong:\n{printed}");
    Ok(())
}

fn install(trial: &Trial, requirements: &Path) -> Result<()> {
    let tools = Path::new(CACHE).join("aider");
    if !tools.join("bin/pip").exists() {
        output(Command::new(PYTHON).args(["-m", "venv"]).arg(&tools))?;
    }
    // Compiling every module takes a minute, and a turn imports few of them.
    let mut pip = Command::new(tools.join("bin/pip"));
    output(pip.args(["install", "--no-compile", "--requirement"]).arg(requirements))?;
    trial.link("aider", &tools.join("bin/aider"))?;

    // With a fresh list of prices, aider does not try to download one.
    let prices = json!({ "gpt-4o": {
        "litellm_provider": "openai",
        "max_input_tokens": 128_000,
        "input_cost_per_token": 2.5e-6,
        "output_cost_per_token": 1e-5,
    }});
    trial.write("home/.aider/caches/model_prices_and_context_window.json", &prices.to_string())?;
    copy_files(&root().join("xtask/rig"), &trial.folder.join("rig"))
}

/// A step in which the model edits the file in aider's format, and claims the story.
fn edit(old: &str, new: &str) -> Value {
    let block = format!("```\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```");
    json!({ "say": format!("greeting.txt\n{block}\n\n<promise>DONE</promise>"), "plain": true })
}

/// The exit code of `ralph run`, and all that it printed.
fn run_against(trial: &Trial, script: &Value) -> Result<(Option<i32>, String)> {
    trial.write("script.json", &script.to_string())?;
    let paths = trial.environment().into_iter().chain([
        ("HOME", trial.folder.join("home")),
        ("PYTHONPYCACHEPREFIX", trial.folder.join("cache/python")),
    ]);
    // The model ends with the sandbox.
    let inside = format!(
        "exec 2>&1; read -r _ < <({PYTHON} ../rig/model.py 127.0.0.1:{PORT} ../script.json ../requests.jsonl) \
        && ralph run --json --allow-dirty --max-iterations 2"
    );
    let ran = Command::new("/bin/sh")
        .arg(trial.folder.join("rig/sandbox.sh"))
        .arg(&trial.folder)
        .args(paths.map(|(name, path)| format!("{name}={}", path.display())))
        .args(["LANG=C.UTF-8", "OPENAI_API_KEY=dummy", "LITELLM_LOCAL_MODEL_COST_MAP=True"])
        .arg(format!("OPENAI_API_BASE=http://127.0.0.1:{PORT}/v1"))
        .args(["bash", "-c", &inside])
        .current_dir(trial.folder.join("project"))
        .env_clear()
        .stdin(Stdio::null())
        .output()?;
    Ok((ran.status.code(), String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into()))
}
