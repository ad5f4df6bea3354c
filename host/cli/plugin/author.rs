//! `ralph plugin new`, `build` and `sdk`.

use std::path::PathBuf;

use super::terminal::Consent;
use crate::authoring::{self, Form, Language};
use crate::error::{Exit, Result};
use crate::plugin::Kind;
use crate::text::{shell_word, shown_path};
use crate::ui::say;

#[derive(clap::Args)]
pub struct NewArgs {
    /// An adapter drives an agent. A verifier judges a claim that work is done. A plan format reads
    /// another tool's task file. A tracker reads issues, and a forge also handles pull requests
    #[arg(ignore_case = true)]
    kind: Kind,
    /// The name of the plugin and of its new folder
    name: String,
    /// The language to write it in
    #[arg(long = "lang", value_name = "LANGUAGE", default_value = "rust", ignore_case = true)]
    language: Language,
}

pub fn new(NewArgs { kind, name, language }: NewArgs) -> Result<Exit> {
    authoring::scaffold(kind, &name, language)?;
    let source = language.source_file();
    let steps = language.steps(&name).join("\n  ");
    say::note(&format!(
        "Created the {kind} {name}. It works as it is; edit {name}/{source} to make it yours.\n\n  \
        cd {name}\n  {steps}"
    ));
    Ok(Exit::Done)
}

#[derive(clap::Args)]
pub struct BuildArgs {
    /// The plugin's folder, or one inside it
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Build a shared library for this machine, which will run with no sandbox
    #[arg(long)]
    native: bool,
}

pub fn build(BuildArgs { folder, native }: BuildArgs) -> Result<Exit> {
    let form = if native { Form::Native } else { Form::Component };
    let flag = if native { " --native" } else { "" };
    let file = shown_path(&authoring::build(&folder, form, &Consent::default())?);
    say::data(&file);
    let file = shell_word(&file);
    say::note(&format!(
        "\nBuilt. To check it and install it:\n  \
        ralph plugin test {file}{flag}\n  ralph plugin add {file}{flag}"
    ));
    Ok(Exit::Done)
}

#[derive(clap::Args)]
pub struct SdkArgs {
    /// The plugin's folder, or one inside it
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn sdk(args: SdkArgs) -> Result<Exit> {
    say::note(&match authoring::refresh_sdk(&args.folder)? {
        None => "The copy of the SDK is up to date.".into(),
        Some(old) if old.exists() => {
            format!("Refreshed the SDK. The old copy is in {}.", shown_path(&old))
        }
        Some(_) => "Copied the SDK.".into(),
    });
    Ok(Exit::Done)
}
