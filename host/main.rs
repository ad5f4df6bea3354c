//! ralph: an autonomous coding loop. `docs/architecture.md` is the map of these modules.

mod agent;
mod authoring;
mod cli;
mod config;
mod debug_log;
mod engine;
mod error;
mod files;
mod finish;
mod git;
mod http;
mod input;
mod journal;
mod material;
mod plan;
mod plugin;
mod process;
mod prompts;
mod secrets;
mod setup;
mod text;
mod ui;
mod verify;
mod work;

use std::process::ExitCode;

fn main() -> ExitCode {
    process::serve_if_helper();
    plugin::serve_if_helper();
    debug_log::init();
    let exit = cli::main().unwrap_or_else(|error| {
        ui::say::error(&error);
        error.exit
    });
    ExitCode::from(exit as u8)
}
