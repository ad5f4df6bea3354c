//! A plugin in Python or JavaScript. Its tools are installed in its own folder.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::build::Form;
use super::{tool, vendored};
use crate::error::{Context, Error, Result};
use crate::plugin::Kind;
use crate::process::{Spec, find_program};
use crate::{files, input};

/// Marks the folder, and says how to build it.
pub const FILE_NAME: &str = "ralph-plugin.toml";
const FORMAT_VERSION: i64 = 1;

/// What each build writes anew: the contract, and its types for an editor or a type checker.
const CONTRACT: &str = "sdk/plugin.wit";
const TYPES: &str = "sdk/types";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Recipe {
    #[serde(rename = "version")]
    _version: Option<i64>,
    kind: Kind,
    language: Language,
    /// Text, but people also write the bare number.
    contract: toml::Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Language {
    Python,
    JavaScript,
}

pub fn build(root: &Path, form: Form) -> Result<Vec<u8>> {
    if form == Form::Native {
        return Err(Error::new("only a Rust plugin can be native").hint("leave out --native"));
    }
    let Recipe { kind, language, contract, .. } = read_recipe(&root.join(FILE_NAME))?;
    let version = contract.as_str().map_or_else(|| contract.to_string(), Into::into);
    files::write_atomically(&root.join(CONTRACT), vendored::contract(&version)?.as_bytes())?;
    files::remove(&root.join(TYPES))?;

    let folder = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
    let component = folder.path().join("plugin.wasm");
    let world = format!("{kind}-plugin");
    match language {
        Language::Python => build_python(root, &world, &component)?,
        Language::JavaScript => build_javascript(root, &world, &component)?,
    }
    fs::read(&component).context(|| "cannot read the component that was built")
}

fn read_recipe(path: &Path) -> Result<Recipe> {
    let cannot_read = || format!("cannot read {}", path.display());
    let text = input::read_text(path)?;
    let table: toml::Table = text.parse().context(cannot_read)?;
    if table.get("version").and_then(toml::Value::as_integer) > Some(FORMAT_VERSION) {
        let message = format!("{} is for a newer ralph", path.display());
        return Err(Error::new(message).hint("upgrade ralph"));
    }
    toml::from_str(&text).context(cannot_read)
}

fn build_python(root: &Path, world: &str, component: &Path) -> Result<()> {
    let environment = root.join(".venv");
    let program = environment.join("bin/componentize-py");
    if !program.exists() {
        let pip = environment.join("bin/pip");
        if !pip.exists() {
            require("python3", "Python 3", root)?;
            tool::run("python3", &Spec::new("python3", root).args(["-m", "venv", ".venv"]))?;
        }
        let install = ["install", "--disable-pip-version-check", "-r", "requirements.txt"];
        tool::run("pip", &Spec::new(pip, root).args(install))?;
    }
    // It bundles the packages of the environment that this variable names.
    let start = || {
        let spec = Spec::new(&program, root).env("VIRTUAL_ENV", &environment);
        spec.args(["--quiet", "--wit-path", CONTRACT, "--world", world])
    };
    tool::run("componentize-py", &start().args(["bindings", TYPES]))?;
    tool::run("componentize-py", &start().args(["componentize", "plugin", "-o"]).args([component]))
}

fn build_javascript(root: &Path, world: &str, component: &Path) -> Result<()> {
    require("node", "Node.js", root)?;
    let program = root.join("node_modules/.bin/jco");
    if !program.exists() {
        require("npm", "npm", root)?;
        tool::run("npm", &Spec::new("npm", root).args(["install", "--include=dev"]))?;
    }
    let start = |command| Spec::new(&program, root).args([command, "--world-name", world]);
    tool::run("jco", &start("guest-types").args([CONTRACT, "--out-dir", TYPES, "--quiet"]))?;
    let componentize = start("componentize")
        .args(["plugin.js", "--wit", CONTRACT])
        // A plugin has no network, and ralph refuses one that imports it.
        .args(["--disable", "http", "fetch-event", "--out"])
        .args([component]);
    tool::run("jco", &componentize)
}

fn require(program: &str, package: &str, root: &Path) -> Result<()> {
    find_program(program, root).map(drop).ok_or_else(|| {
        Error::new(format!("building this plugin needs {package}, and `{program}` is not on PATH"))
            .hint(format!("install {package}, then build again"))
    })
}
