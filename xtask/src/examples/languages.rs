//! New plugins in Python and JavaScript, with no Rust on PATH.

use anyhow::Result;

use super::page;
use super::trial::Trial;
use crate::workspace::{copy_files, root};

fn allow_tools(trial: &Trial) -> Result<()> {
    trial.allow_python()?;
    trial.allow("node npm ln")
}

/// Installs the linters that the examples pin, with the build tools, into `tools/`.
fn install_linters(trial: &Trial) -> Result<()> {
    let tools = trial.folder.join("tools");
    for example in ["coverage", "secrets"] {
        copy_files(&root().join("sdk/examples").join(example), &tools)?;
    }
    let script = "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt && npm ci";
    trial.shell(script, &tools).map(drop)
}

fn lint(trial: &Trial, name: &str) -> Result<()> {
    let folder = trial.folder.join(name);
    let script = if folder.join("plugin.py").exists() {
        "PATH=../tools/.venv/bin:$PATH; ruff check; ruff format --check; mypy"
    } else {
        "PATH=../tools/node_modules/.bin:$PATH; \
        eslint --config ../tools/eslint.config.js plugin.js; tsc --project jsconfig.json"
    };
    trial.shell(script, &folder).map(drop)
}

pub fn manual(trial: &Trial) -> Result<()> {
    allow_tools(trial)?;
    page::follow(trial, &root().join("docs/plugin-languages.md"), &trial.folder)?;
    install_linters(trial)?;
    for name in ["no-todo", "parrot"] {
        lint(trial, name)?;
        trial.ensure_first_contract(name)?;
    }
    Ok(())
}

/// Those that the manual does not show.
pub fn other_templates(trial: &Trial) -> Result<()> {
    allow_tools(trial)?;
    install_linters(trial)?;
    trial.write("samples/todo.txt", "x Add login\r\n\r\nAdd logout\r\n日本語")?;
    for (kind, language) in [
        ("adapter", "python"),
        ("verifier", "javascript"),
        ("plan-format", "python"),
        ("plan-format", "javascript"),
    ] {
        let name = format!("{kind}-{language}");
        let samples = if kind == "plan-format" { "--samples ../samples" } else { "" };
        let script = format!(
            "ralph plugin new {kind} {name} --lang {language}; cd {name}; \
            ln -s ../tools/.venv ../tools/node_modules .; \
            ralph plugin build; ralph plugin test {name}.wasm {samples}"
        );
        trial.shell(&script, &trial.folder)?;
        lint(trial, &name)?;
    }
    Ok(())
}
