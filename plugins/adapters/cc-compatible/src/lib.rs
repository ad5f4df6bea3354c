//! Any program that takes Claude Code's flags and prints what it prints.

use ralph_adapter_claude_code::ClaudeCode;
use ralph_adapter_common::Program;
use ralph_plugin_sdk::{Command, Manifest, Setting, SettingKind, export_adapter, feature};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Settings {
    binary: String,
}

pub struct Compatible;

impl Program for Compatible {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let description = "A wrapper or a fork of Claude Code, under its own name";
        Manifest::new("cc-compatible", env!("CARGO_PKG_VERSION"), description)
            .feature(feature::RESUME)
            .feature(feature::READ_ONLY)
            .feature(feature::COST)
            .setting(Setting::required("binary", SettingKind::Program, "The program to start"))
    }

    fn command(settings: Settings) -> Command {
        Command::new(settings.binary)
    }
}

export_adapter!(ClaudeCode<Compatible>);

#[cfg(test)]
ralph_adapter_common::property_tests!(ClaudeCode<Compatible>);
