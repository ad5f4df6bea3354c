//! New plugins in Python and JavaScript, with no Rust on PATH.

use anyhow::Result;

use super::page;
use super::trial::Trial;
use crate::workspace::{copy_files, root};

pub fn allow_tools(trial: &Trial) -> Result<()> {
    trial.allow_python()?;
    trial.allow("node npm ln")
}

/// Installs the build tools and the linters that the examples pin into `tools/`.
pub fn install_tools(trial: &Trial) -> Result<()> {
    let tools = trial.folder.join("tools");
    for example in ["coverage", "secrets"] {
        copy_files(&root().join("sdk/examples").join(example), &tools)?;
    }
    let script = "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt && npm ci";
    trial.shell(script, &tools).map(drop)
}

pub fn manual(trial: &Trial) -> Result<()> {
    allow_tools(trial)?;
    page::follow(trial, &root().join("docs/plugin-languages.md"), &trial.folder)?;
    ["no-todo", "parrot"].iter().try_for_each(|name| trial.ensure_first_contract(name))
}

/// Those that the manual does not show.
pub fn other_templates(trial: &Trial) -> Result<()> {
    allow_tools(trial)?;
    install_tools(trial)?;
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
    }
    Ok(())
}
