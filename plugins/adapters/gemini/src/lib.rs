//! Google's Gemini CLI, by way of `--output-format stream-json`.

use ralph_adapter_common::{Failure, Field, Settings, Tokens, Turn, text};
use ralph_plugin_sdk::adapter::{Access, Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::{Adapter, AgentInfo, Command, Manifest, Result, export_adapter};

const POLICY_FILE: &str = "read-only.toml";
/// No approval mode is enough, since the model can leave plan mode with every tool allowed.
const POLICY: &str = r#"[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = ["read_file", "read_many_files", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 999
"#;

const SIGNS: &[(&str, Outcome)] = &[
    ("Error resuming session", Outcome::SessionLost),
    ("Please set an Auth method", Outcome::Unauthorized),
    ("Requested entity was not found", Outcome::Misconfigured),
];

const ATTEMPT_BYTES: usize = 2000;

#[derive(Default)]
pub struct Gemini {
    turn: Turn,
    /// The lines so far about a request that failed. The last will say that it is retried.
    attempt: Option<String>,
}

impl Adapter for Gemini {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let login = "run `gemini` and sign in, or set GEMINI_API_KEY";
        let agent = AgentInfo::new("gemini", "npm install -g @google/gemini-cli", login)
            .tested_version("0.72.0")
            .skills_directory(".gemini/skills");
        ralph_adapter_common::manifest("Gemini CLI", agent)
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        let command =
            settings.command("gemini").args(["--skip-trust", "--output-format", "stream-json"]);
        let command = match request.access {
            Access::Full => command.arg("--yolo"),
            Access::ReadOnly => command
                .args([
                    "--approval-mode",
                    "default",
                    "--policy",
                    &request.scratch_path(POLICY_FILE),
                ])
                .file(POLICY_FILE, POLICY),
        };
        Ok(command
            .option("--model", request.model.as_deref())
            .option("--resume", request.session_id())
            .args(&request.args)
            .stdin(&request.prompt))
    }

    fn start(_: &Request) -> Self {
        Self::default()
    }

    fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        match self.turn.event(channel, line) {
            Some(event) => self.event(event),
            None if channel == Channel::Stderr => self.watch_retries(line),
            None => {}
        }
        self.turn.flush(events);
    }

    fn finish(self, exit: &Exit) -> Conclusion {
        self.turn.conclude(exit, SIGNS)
    }
}

impl Gemini {
    fn event(&mut self, event: Field) {
        match event.get("type").name() {
            "init" => self.turn.session(event.get("session_id")),
            "message" if event.get("role").name() == "assistant" => {
                self.turn.say_more(&event.get("content").text());
            }
            "tool_use" => {
                let [name, id, input] = event.pick(["tool_name", "tool_id", "parameters"]);
                self.turn.tool_call(id, name.name(), input.summary());
            }
            "tool_result" => {
                let [id, status, output] = event.pick(["tool_id", "status", "output"]);
                self.turn.tool_result(id, status.name() == "error", output);
            }
            "error" => {
                let message = event.get("message").text();
                self.turn.notice(&message);
                if event.get("severity").name() == "error" {
                    self.turn.fail(Failure::classify(None, &message));
                }
            }
            "result" => self.result(event),
            _ => {}
        }
    }

    fn result(&mut self, result: Field) {
        let [status, error, stats] = result.pick(["status", "error", "stats"]);
        let [total, input, cache_read] = stats
            .pick(["total_tokens", "input_tokens", "cached"])
            .map(|it| it.count().unwrap_or(0));
        // Thoughts are billed as output, but only the total counts them.
        let output = total.saturating_sub(input);
        self.turn
            .report(Tokens { input, cache_read, cache_write: 0, output }.without_cached_input());
        if status.name() != "success" {
            let cause = if error.is_present() { error.get("message") } else { status };
            self.turn.fail(Failure::classify(None, &cause.text()));
        } else if total == 0 && !self.turn.has_begun() {
            let message = "gemini sent nothing to the model, as it does when a prompt is too large";
            self.turn.fail(Failure::new(Outcome::ContextOverflow, message));
        } else {
            self.turn.complete();
        }
        self.turn.end();
    }

    fn watch_retries(&mut self, line: &str) {
        let opening = line.strip_prefix("Attempt ").and_then(|rest| rest.split_once(' '));
        if opening.is_some_and(|(_, rest)| rest.starts_with("failed")) {
            self.attempt = Some(String::new());
        }
        let Some(mut attempt) = self.attempt.take() else { return };
        attempt.extend([&text::shorten(line, ATTEMPT_BYTES), "\n"]);
        if line.contains(". Retrying ") {
            self.turn.retry(Failure::classify(None, &attempt));
        } else if attempt.len() < ATTEMPT_BYTES {
            self.attempt = Some(attempt);
        }
    }
}

export_adapter!(Gemini);

#[cfg(test)]
ralph_adapter_common::property_tests!(Gemini);
