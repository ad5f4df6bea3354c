//! `ralph plugin new` and `build`.

use std::path::PathBuf;

use crate::authoring::{self, Form};
use crate::error::{Exit, Result};
use crate::plugin::Kind;
use crate::text::{shell_word, shown_path};
use crate::ui::say;

#[derive(clap::Args)]
pub struct NewArgs {
    /// An adapter drives an agent. A verifier judges a claim that work is done
    #[arg(ignore_case = true)]
    kind: Kind,
    /// The name of the plugin and of its new folder
    name: String,
}

pub fn new(NewArgs { kind, name }: NewArgs) -> Result<Exit> {
    authoring::scaffold(kind, &name)?;
    say::note(&format!(
        "Created the {kind} {name}. It works as it is; edit {name}/src/lib.rs to make it yours.\n\n  \
        cd {name}\n  cargo test\n  ralph plugin build\n  ralph plugin add {name}.wasm"
    ));
    Ok(Exit::Done)
}

#[derive(clap::Args)]
pub struct BuildArgs {
    /// The crate's folder, or one inside it
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Build a shared library for this machine, which will run with no sandbox
    #[arg(long)]
    native: bool,
}

pub fn build(BuildArgs { folder, native }: BuildArgs) -> Result<Exit> {
    let (form, flag) = if native { (Form::Native, " --native") } else { (Form::Component, "") };
    let file = shown_path(&authoring::build(&folder, form)?);
    say::data(&file);
    let file = shell_word(&file);
    say::note(&format!(
        "\nBuilt. To check it and install it:\n  \
        ralph plugin test {file}{flag}\n  ralph plugin add {file}{flag}"
    ));
    Ok(Exit::Done)
}
