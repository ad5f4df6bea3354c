//! The command line: a file for each subcommand, which parses, calls and prints.

mod decompose;
mod doctor;
mod generate;
mod init;
mod lint;
mod plan;
mod plugin;

use clap::{Parser, Subcommand};

use crate::error::{Exit, Result};

/// An autonomous coding loop: it starts an agent on one small piece of work at a time, verifies
/// each claim of "done" itself, commits, and goes on.
#[derive(Parser)]
#[command(name = "ralph", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Set ralph up in this project
    Init(init::Args),
    /// Turn a description of a feature into prd.json
    Plan(plan::Args),
    /// Check a plan without starting an agent
    Lint(lint::Args),
    /// Break an existing feature, from its documentation, into prd.json
    Decompose(decompose::Args),
    /// Check that git, the agents and the configuration are ready
    Doctor(doctor::Args),
    /// Install, inspect and write adapters and verifiers
    Plugin(plugin::Args),
    /// Print shell completions, the man page or a JSON Schema
    Generate(generate::Args),
}

pub fn main() -> Result<Exit> {
    crate::process::serve_if_helper();
    crate::plugin::serve_if_helper();
    match Cli::parse().command {
        Command::Init(args) => init::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Lint(args) => lint::run(args),
        Command::Decompose(args) => decompose::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Plugin(args) => plugin::run(args),
        Command::Generate(args) => generate::run(args),
    }
}
