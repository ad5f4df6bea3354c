//! `ralph plugin`.

mod author;
mod install;
mod record;
mod show;
mod terminal;
mod test;

use crate::config::{Config, Overrides, project_root};
use crate::error::{Exit, Result};
use crate::plugin::Plugins;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Install a plugin for all your projects, and say what it may do
    Add(install::AddArgs),
    /// List the built-in, installed and pinned plugins
    List(show::ListArgs),
    /// Show a plugin's settings, what it may do and how to pin it
    Info(show::InfoArgs),
    /// Uninstall every build of a plugin
    Remove(install::RemoveArgs),
    /// Install and approve the plugins that this project pins under [plugins]
    Sync(install::SyncArgs),
    /// Fetch a newer build from where a plugin came from, and rewrite its pin
    Update(install::UpdateArgs),
    /// Start a plugin in Rust, Python or JavaScript
    New(author::NewArgs),
    /// Build a plugin's folder into NAME.wasm
    Build(author::BuildArgs),
    /// Check that a plugin keeps the contract, and replay recordings of its agent
    Test(test::Args),
    /// Turn an agent's turn from a run's logs into a recording for `ralph plugin test`
    Record(record::Args),
    /// Replace a Rust plugin's copy of the SDK with this ralph's
    Sdk(author::SdkArgs),
}

pub fn run(args: Args) -> Result<Exit> {
    match args.command {
        Command::Add(args) => install::add(args),
        Command::List(args) => show::list(args),
        Command::Info(args) => show::info(args),
        Command::Remove(args) => install::remove(args),
        Command::Sync(args) => install::sync(args),
        Command::New(args) => author::new(args),
        Command::Build(args) => author::build(args),
        Command::Test(args) => test::run(args),
        Command::Update(args) => install::update(args),
        Command::Record(args) => record::run(args),
        Command::Sdk(args) => author::sdk(args),
    }
}

/// The plugins as the project in this folder sees them.
fn plugins_here() -> Result<Plugins> {
    Plugins::open(&Config::load(&project_root()?, &Overrides::default())?.plugins)
}
