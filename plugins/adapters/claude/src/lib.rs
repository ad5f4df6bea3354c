//! Anthropic's Claude Code.

use ralph_adapter_claude_code::ClaudeCode;
use ralph_adapter_common::{Program, Settings};
use ralph_plugin_sdk::{AgentInfo, Command, Manifest, export_adapter, feature};

pub struct Claude;

impl Program for Claude {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let install = "npm install -g @anthropic-ai/claude-code";
        let agent = AgentInfo::new("claude", install, "run `claude` and type /login")
            .tested_version("2.1.358")
            .skills_directory(".claude/skills");
        ralph_adapter_common::manifest("Claude Code", agent).feature(feature::COST)
    }

    fn command(settings: Settings) -> Command {
        settings.command("claude")
    }
}

export_adapter!(ClaudeCode<Claude>);

#[cfg(test)]
ralph_adapter_common::property_tests!(ClaudeCode<Claude>);
