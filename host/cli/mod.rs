//! The command line: a file for each subcommand, which parses, calls and prints.

mod catch_up;
mod clean;
mod decompose;
mod demo;
mod detach;
mod diff;
mod doctor;
mod flags;
mod follow;
mod generate;
mod hand_over;
mod init;
mod lint;
mod logs;
mod plan;
mod plugin;
mod report;
mod resume;
mod reverify;
mod run;
mod running;
mod status;
mod steer;
mod story;
mod task;
mod values;
mod verify;
mod verify_range;
mod watch;
mod worker;

use clap::{Parser, Subcommand};

use crate::error::{Exit, Result};

/// An autonomous coding loop: it starts an agent on one small piece of work at a time, verifies
/// each claim of "done" itself, commits, and goes on.
#[derive(Parser)]
#[command(name = "ralph", version, max_term_width = 100, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch the loop work through a sample project, with no agent or account
    Demo(demo::Args),
    /// Set ralph up in this project
    Init(init::Args),
    /// Turn a description of a feature into prd.json
    Plan(plan::Args),
    /// Check a plan without starting an agent
    Lint(lint::Args),
    /// Break an existing feature, from its documentation, into prd.json
    Decompose(decompose::Args),
    /// Work through the stories of a plan, with one verified commit for each
    Run(run::Args),
    /// Work on one task, in place, until it is verified
    Loop(task::Args),
    /// The same as loop, with the Oracle and no cap on iterations
    Ulw(task::Args),
    /// Go on with the run that was stopped or cut off
    Resume(resume::Args),
    /// Watch the branch's pull request, and work on its comments, failed jobs and conflicts
    Follow(follow::Args),
    /// Stop the run in this checkout
    Cancel(steer::Cancel),
    /// Give the agent advice, which lasts until its story or task is settled
    Hint(steer::Hint),
    /// Finish, skip, reopen, redo or revert a story, also during a run
    Story(story::Args),
    /// Show a story's commit, or the work that was saved when it was blocked
    Diff(diff::Args),
    /// Bring the branch up to date with its base, and verify the result
    CatchUp(catch_up::Args),
    /// Show where the plan and the newest run stand
    Status(status::Args),
    /// Show what happened in a run
    Logs(logs::Args),
    /// Follow and steer a run on a dashboard
    Watch(watch::Args),
    /// Report what is done, on what evidence, and what needs a person
    Report(report::Args),
    /// Run the verifiers by hand
    Verify(verify::Args),
    /// List and remove old worktrees, saved refs and logs
    Clean(clean::Args),
    /// Check that git, the agents and the configuration are ready
    Doctor(doctor::Args),
    /// Run agents and checks for another ralph, which starts this through [[workers]]
    Worker,
    /// Install, inspect and write plugins
    Plugin(plugin::Args),
    /// Print shell completions, the man page or a JSON Schema
    Generate(generate::Args),
}

pub fn main() -> Result<Exit> {
    match Cli::parse().command {
        Command::Demo(args) => demo::run(args),
        Command::Init(args) => init::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Lint(args) => lint::run(args),
        Command::Decompose(args) => decompose::run(args),
        Command::Run(args) => run::run(args),
        Command::Loop(args) => task::run(args, false),
        Command::Ulw(args) => task::run(args, true),
        Command::Resume(args) => resume::run(args),
        Command::Follow(args) => follow::run(args),
        Command::Cancel(args) => steer::cancel(args),
        Command::Hint(args) => steer::hint(args),
        Command::Story(args) => story::run(args),
        Command::Diff(args) => diff::run(args),
        Command::CatchUp(args) => catch_up::run(args),
        Command::Status(args) => status::run(args),
        Command::Logs(args) => logs::run(args),
        Command::Watch(args) => watch::run(args),
        Command::Report(args) => report::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Clean(args) => clean::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Worker => worker::run(),
        Command::Plugin(args) => plugin::run(args),
        Command::Generate(args) => generate::run(args),
    }
}
