//! Lints the templates and the examples, which are outside the workspace. No component is built.

use std::path::Path;

use anyhow::Result;

use super::trial::{RUST, Trial};
use crate::workspace::{copy_files, root};

const SCRIPT_KINDS: [&str; 3] = ["adapter", "verifier", "plan-format"];

pub fn run(trial: &Trial) -> Result<()> {
    trial.allow(RUST)?;
    super::languages::allow_tools(trial)?;
    super::languages::install_tools(trial)?;
    for folder in ["wit", "wit/1.0"] {
        copy_files(&root().join(folder), &trial.folder.join(folder))?;
    }
    let new = |kind: &str, language: &str| {
        let name = format!("{kind}-{language}");
        let script = format!("ralph plugin new {kind} {name} --lang {language}");
        trial.shell(&script, &trial.folder).map(|_| trial.folder.join(name))
    };
    for kind in SCRIPT_KINDS {
        python(trial, &new(kind, "python")?, kind)?;
        let rules = "--config ../tools/eslint.config.js plugin.js";
        let lint = format!("eslint {rules}; tsc --project jsconfig.json");
        javascript(trial, &new(kind, "javascript")?, kind, &lint)?;
    }
    for kind in SCRIPT_KINDS.into_iter().chain(["tracker", "forge"]) {
        rust(trial, &new(kind, "rust")?)?;
    }
    // The tools' folder is a copy of the examples in these two languages.
    let examples = trial.folder.join("tools");
    python(trial, &examples, "verifier")?;
    javascript(trial, &examples, "verifier", "eslint plugin.js eslint.config.js; tsc")?;
    rust(trial, &root().join("sdk/examples/aider"))
}

pub fn rust(trial: &Trial, folder: &Path) -> Result<()> {
    let script = "cargo fmt --check && cargo clippy --quiet --all-targets -- -D warnings";
    trial.shell(script, folder).map(drop)
}

fn python(trial: &Trial, folder: &Path, kind: &str) -> Result<()> {
    let script = format!(
        "PATH=../tools/.venv/bin:$PATH; rm -rf sdk/types
        componentize-py --wit-path ../wit/plugin.wit --world {kind}-plugin bindings sdk/types
        ruff check plugin.py; ruff format --check plugin.py; mypy"
    );
    trial.shell(&script, folder).map(drop)
}

fn javascript(trial: &Trial, folder: &Path, kind: &str, lint: &str) -> Result<()> {
    let script = format!(
        r#"PATH=../tools/node_modules/.bin:$PATH; rm -rf sdk/types; wit=../wit/plugin.wit
        grep -q '^contract = "1.1"' ralph-plugin.toml || wit=../wit/1.0/plugin.wit
        jco guest-types --world-name {kind}-plugin $wit --out-dir sdk/types; {lint}"#
    );
    trial.shell(&script, folder).map(drop)
}
