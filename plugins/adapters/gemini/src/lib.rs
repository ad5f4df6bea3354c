//! Google's Gemini CLI, by way of `--output-format stream-json`.

use ralph_adapter_common::sandbox::Needs;
use ralph_adapter_common::{Json, Settings, Turn, Value, text};
use ralph_plugin_sdk::adapter::{Access, Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::provider::{Failure, Tokens};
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

/// The CLI adds one of these to an error with HTTP status 429, and leaves out the status.
const RATE_LIMIT_ADVICE: [&str; 2] =
    ["\nPlease wait and try again later.", "\nPossible quota limitations"];

const ESCAPE_NOTE: &str =
    "\n\n(The backslash in each \\@ above is an escape, and not part of the text.)\n";

const MAX_ATTEMPT_BYTES: usize = 2000;

const SANDBOX: Needs = Needs {
    state: ".gemini",
    settings: ".gemini/settings.json .gemini/.env .gemini/GEMINI.md \
        .gemini/google_accounts.json .gemini/trustedFolders.json .gemini/commands \
        .gemini/extensions .gemini/policies .gemini/skills",
    login: ".gemini/oauth_creds.json",
    keys: "GEMINI_API_KEY GOOGLE_API_KEY",
    hosts: "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com \
        aiplatform.googleapis.com",
    project_settings: ".gemini/settings.json .gemini/.env",
};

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
        SANDBOX.add_to(ralph_adapter_common::manifest("Gemini CLI", agent))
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
            .stdin(escape_at_signs(&request.prompt)))
    }

    fn start(_: &Request) -> Self {
        Self::default()
    }

    fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        match self.turn.event(channel, line) {
            Some(event) => self.event(&event),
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
    fn event(&mut self, event: &Value) {
        let tool_id = event["tool_id"].text();
        match event["type"].text() {
            "init" => self.turn.session(event["session_id"].text()),
            "message" if event["role"] == "assistant" => {
                self.turn.say_more(event["content"].text())
            }
            "tool_use" => {
                self.turn.tool_call(
                    tool_id,
                    event["tool_name"].text(),
                    event["parameters"].summary(),
                );
            }
            "tool_result" => {
                self.turn.tool_result(tool_id, event["status"] == "error", &event["output"])
            }
            "error" => {
                self.turn.notice(event["message"].text());
                if event["severity"] == "error" {
                    self.turn.fail(failure(event["message"].text()));
                }
            }
            "result" => self.result(event),
            _ => {}
        }
    }

    fn result(&mut self, result: &Value) {
        let [total, input, cache_read] = ["total_tokens", "input_tokens", "cached"]
            .map(|key| result["stats"][key].as_u64().unwrap_or(0));
        // Thoughts are billed as output, but only the total counts them.
        let output = total.saturating_sub(input);
        self.turn
            .report(Tokens { input, cache_read, cache_write: 0, output }.without_cached_input());
        if result["status"] != "success" {
            let cause = result["error"]["message"].as_str().unwrap_or(result["status"].text());
            self.turn.fail(failure(cause));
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
        attempt.extend([&text::shorten(line, MAX_ATTEMPT_BYTES), "\n"]);
        if line.contains(". Retrying ") {
            self.turn.retry(Failure::classify(None, &attempt));
        } else if attempt.len() < MAX_ATTEMPT_BYTES {
            self.attempt = Some(attempt);
        }
    }
}

fn failure(message: &str) -> Failure {
    let is_rate_limit = RATE_LIMIT_ADVICE.iter().any(|advice| message.contains(advice));
    Failure::classify(is_rate_limit.then_some(429), message)
}

/// The CLI takes any `@word` for part of a file's name, and puts that file's path in its place.
/// It skips `\@`, but passes the backslash on to the model.
fn escape_at_signs(prompt: &str) -> String {
    let mut escaped = String::with_capacity(prompt.len());
    for (at, character) in prompt.char_indices() {
        let starts_word = || prompt[at + 1..].starts_with(|next: char| !next.is_ascii_whitespace());
        if character == '@' && starts_word() && !escaped.ends_with('\\') {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    if escaped.len() > prompt.len() {
        escaped.push_str(ESCAPE_NOTE);
    }
    escaped
}

export_adapter!(Gemini);

#[cfg(test)]
mod tests {
    use ralph_adapter_common::properties::outcome_of;
    use ralph_plugin_sdk::adapter::Outcome::*;
    use serde_json::json;

    use super::*;

    ralph_adapter_common::property_tests!(Gemini);

    #[test]
    fn advice_about_a_quota_marks_a_rate_limit_though_it_mentions_logging_in() {
        let message = "[API Error: New wording]\nPlease wait and try again later. Or switch to another /auth method";
        let event = json!({ "type": "result", "status": "error", "error": { "message": message } });
        assert_eq!(outcome_of::<Gemini>(&[event]), RateLimited(None));
    }

    #[test]
    fn only_an_at_sign_that_would_be_rewritten_is_escaped() {
        let escaped = escape_at_signs("Add @types, pin react@18 and keep \\@this");
        assert_eq!(
            escaped,
            ["Add \\@types, pin react\\@18 and keep \\@this", ESCAPE_NOTE].concat()
        );
        assert_eq!(escape_at_signs("Meet @ noon @"), "Meet @ noon @");
    }
}
