//! Drives aider. Its output mixes the model's words with its own, so the last reply is taken from
//! its log of the conversation, where every line names who said it.

mod output;
#[cfg(test)]
mod tests;

use ralph_plugin_sdk::adapter::{
    Access, Channel, Conclusion, Event, Exit, Outcome, Request, ToolCall, Usage,
};
use ralph_plugin_sdk::{
    Adapter, AgentInfo, Command, Manifest, Result, Setting, SettingKind, export_adapter, feature,
};

const CONVERSATION: &str = "conversation.log";

/// ralph makes the commits, and nobody is at the terminal.
const UNATTENDED: [&str; 13] = [
    "--yes-always",
    "--no-auto-commits",
    "--no-dirty-commits",
    "--no-pretty",
    "--no-fancy-input",
    "--no-check-update",
    "--no-analytics",
    "--no-show-release-notes",
    "--no-show-model-warnings",
    "--no-detect-urls",
    "--no-suggest-shell-commands",
    "--no-restore-chat-history",
    // When it streams, aider estimates usage and does not take the provider's figures.
    "--no-stream",
];

#[derive(serde::Deserialize)]
struct Settings {
    #[serde(default)]
    read: Vec<String>,
}

#[derive(Default)]
struct Aider {
    /// aider has printed its banner, so a line may now be the model's.
    started: bool,
    usage: Usage,
    failure: Option<(Outcome, String)>,
}

impl Adapter for Aider {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let login = "set your provider's key, such as OPENAI_API_KEY";
        let agent = AgentInfo::new("aider", "pipx install aider-chat", login);
        let read = "Files that aider may read but not edit";
        Manifest::new("aider", env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"))
            .agent(agent.tested_version("0.86.2"))
            .command(["aider"])
            .env("BROWSER")
            .env("COLUMNS")
            .feature(feature::READ_ONLY)
            .feature(feature::COST)
            .setting(Setting::optional("read", SettingKind::TextList, read))
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        let read_only = ["--chat-mode=ask", "--dry-run", "--no-gitignore", "--map-tokens=0"];
        Ok(Command::new("aider")
            .args(UNATTENDED)
            .args(["--message-file", &request.prompt_file])
            .args(["--llm-history-file", &request.scratch_path(CONVERSATION)])
            .args(["--chat-history-file", &request.scratch_path("chat.md")])
            .args(["--input-history-file", &request.scratch_path("input")])
            .option("--model", request.model.as_deref())
            .args(settings.read.iter().map(|path| format!("--read={path}")))
            .args(&request.args)
            .args(read_only.into_iter().filter(|_| request.access == Access::ReadOnly))
            .collect(CONVERSATION)
            // `--yes-always` also agrees to open each address in an error message.
            .env("BROWSER", "true")
            // Keeps an error on one line.
            .env("COLUMNS", "10000"))
    }

    fn start(_: &Request) -> Self {
        Self::default()
    }

    fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        if let Some(outcome) = output::failure(line) {
            self.failure = Some((outcome, line.into()));
            events.push(Event::Notice(line.into()));
            // With no key at all, aider would wait for a login in a browser.
            if !self.started && outcome == Outcome::Unauthorized {
                events.push(Event::Ended);
            }
        } else if channel == Channel::Stderr {
            events.push(Event::Notice(line.into()));
        } else if output::add_usage(line, &mut self.usage) {
            events.push(Event::Usage(self.usage.clone()));
        } else if let Some(path) = line.strip_prefix("Applied edit to ") {
            let call = ToolCall { id: String::new(), name: "edit".into(), summary: path.into() };
            events.push(Event::ToolCall(call));
        } else if self.started {
            events.push(Event::Text(format!("{line}\n")));
        } else {
            self.started = line.starts_with("Aider v");
        }
    }

    fn finish(self, exit: &Exit) -> Conclusion {
        // aider exits with 0 when the model fails, so only a reply shows that it did not.
        let reply = output::last_reply(exit.file(CONVERSATION).unwrap_or_default());
        if exit.status.success() && !reply.is_empty() {
            return Conclusion::new(Outcome::Finished, reply);
        }
        let unexplained = || (Outcome::Failed, format!("aider {} with no reply", exit.status));
        let (outcome, message) = self.failure.unwrap_or_else(unexplained);
        Conclusion::new(outcome, message)
    }
}

export_adapter!(Aider);
