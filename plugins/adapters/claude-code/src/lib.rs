//! The adapter for Claude Code, and for any program that takes its flags and prints its output.

mod stream;

use std::marker::PhantomData;

use ralph_adapter_common::Program;
use ralph_adapter_common::sandbox::Needs;
use ralph_plugin_sdk::adapter::{Access, Channel, Conclusion, Event, Exit, Request};
use ralph_plugin_sdk::{Adapter, Command, Manifest, Result};

use self::stream::Stream;

/// The project's settings could allow more, or run hooks. The user's may hold the login.
const READ_ONLY: [&str; 7] = [
    "--tools",
    "Read,Grep,Glob",
    "--permission-mode",
    "dontAsk",
    "--setting-sources",
    "user",
    "--strict-mcp-config",
];

/// Without the project's settings the CLI loads no instructions either. It replaces each of these
/// names with the file's text, if there is such a file.
const INSTRUCTIONS: &str =
    "\n\nThe project's own instructions, if it has any: @CLAUDE.md @.claude/CLAUDE.md @AGENTS.md\n";

/// Set in the shell of a Claude Code session, where some versions refuse to start.
const NESTED_VARIABLE: &str = "CLAUDECODE";

const SANDBOX: Needs = Needs {
    state: ".claude=CLAUDE_CONFIG_DIR",
    settings: ".claude.json .claude/.claude.json .claude/settings.json .claude/CLAUDE.md \
        .claude/agents .claude/commands .claude/hooks .claude/local \
        .claude/output-styles .claude/plugins .claude/rules .claude/skills",
    login: ".claude/.credentials.json",
    keys: "ANTHROPIC_* CLAUDE_CODE_OAUTH_TOKEN",
    hosts: "api.anthropic.com platform.claude.com claude.ai",
    project_settings: ".claude/settings.json .claude/settings.local.json .claude/hooks \
        .mcp.json",
};

pub struct ClaudeCode<P>(Stream, PhantomData<P>);

impl<P: Program> Adapter for ClaudeCode<P> {
    type Settings = P::Settings;

    fn manifest() -> Manifest {
        SANDBOX.add_to(P::manifest().env(NESTED_VARIABLE))
    }

    fn command(request: &Request, settings: P::Settings) -> Result<Command> {
        let access: &[&str] = match request.access {
            Access::Full => &["--dangerously-skip-permissions"],
            Access::ReadOnly => &READ_ONLY,
        };
        // A prompt that opens with a slash would be taken for one of the CLI's own commands.
        let lead = if request.prompt.starts_with('/') { "\n" } else { "" };
        let lacks_instructions = request.access == Access::ReadOnly && request.resume.is_none();
        let instructions = if lacks_instructions { INSTRUCTIONS } else { "" };
        Ok(P::command(settings)
            .args(["-p", "--output-format", "stream-json", "--verbose"])
            .args(access.iter().copied())
            .option("--model", request.model.as_deref())
            .option("--resume", request.session_id())
            .args(&request.args)
            .env_remove(NESTED_VARIABLE)
            .stdin([lead, &request.prompt, instructions].concat()))
    }

    fn start(request: &Request) -> Self {
        Self(Stream::new(request), PhantomData)
    }

    fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        self.0.line(channel, line, events);
    }

    fn finish(self, exit: &Exit) -> Conclusion {
        self.0.finish(exit)
    }
}
