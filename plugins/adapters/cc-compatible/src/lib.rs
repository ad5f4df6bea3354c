//! Any program that takes Claude Code's flags and prints what it prints.

use ralph_adapter_claude_code::Stream;
use ralph_plugin_sdk::adapter::{Channel, Conclusion, Event, Exit, Request};
use ralph_plugin_sdk::{
    Adapter, Command, Manifest, Result, Setting, SettingKind, export_adapter, feature,
};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Settings {
    binary: String,
}

pub struct Compatible(Stream);

impl Adapter for Compatible {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let description = "A wrapper or a fork of Claude Code, under its own name";
        Manifest::new("cc-compatible", env!("CARGO_PKG_VERSION"), description)
            .feature(feature::RESUME)
            .feature(feature::READ_ONLY)
            .feature(feature::COST)
            .setting(Setting::required("binary", SettingKind::Program, "The program to start"))
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        Ok(ralph_adapter_claude_code::command(Command::new(settings.binary), request))
    }

    fn start(_: &Request) -> Self {
        Self(Stream::default())
    }

    fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        self.0.line(channel, line, events);
    }

    fn finish(self, exit: &Exit) -> Conclusion {
        self.0.finish(exit)
    }
}

export_adapter!(Compatible);

#[cfg(test)]
ralph_adapter_common::property_tests!(Compatible);
