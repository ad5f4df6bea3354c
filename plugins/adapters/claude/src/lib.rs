//! Anthropic's Claude Code.

use ralph_adapter_claude_code::Stream;
use ralph_adapter_common::Settings;
use ralph_plugin_sdk::adapter::{Channel, Conclusion, Event, Exit, Request};
use ralph_plugin_sdk::{Adapter, AgentInfo, Command, Manifest, Result, export_adapter, feature};

pub struct Claude(Stream);

impl Adapter for Claude {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let install = "npm install -g @anthropic-ai/claude-code";
        let agent = AgentInfo::new("claude", install, "run `claude` and type /login")
            .tested_version("2.1.358")
            .skills_directory(".claude/skills");
        ralph_adapter_common::manifest("Claude Code", agent).feature(feature::COST)
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        Ok(ralph_adapter_claude_code::command(settings.command("claude"), request))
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

export_adapter!(Claude);

#[cfg(test)]
ralph_adapter_common::property_tests!(Claude);
