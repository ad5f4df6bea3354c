//! ralph: an autonomous coding loop. `docs/architecture.md` is the map of these modules.

mod agent;
mod attempt;
mod authoring;
mod cli;
mod config;
mod core;
mod debug_log;
mod error;
mod files;
mod finish;
mod git;
mod http;
mod input;
mod journal;
mod material;
mod paths;
mod plan;
mod plugin;
mod process;
mod prompts;
mod record;
mod runner;
mod sandbox;
mod secrets;
mod setup;
mod story_actions;
mod text;
mod toolset;
mod ui;
mod verify;
mod work;
mod worker;

use std::process::ExitCode;

fn main() -> ExitCode {
    process::serve_if_helper();
    sandbox::serve_if_helper();
    plugin::serve_if_helper();
    attempt::crash::serve_if_helper();
    verify::trial::serve_if_helper();
    debug_log::init();
    let exit = cli::main().unwrap_or_else(|error| {
        ui::say::error(&error);
        error.exit()
    });
    ExitCode::from(exit as u8)
}
