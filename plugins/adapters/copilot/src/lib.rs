//! GitHub Copilot CLI, by way of `--output-format json`.

use ralph_adapter_common::sandbox::Needs;
use ralph_adapter_common::{Json, Settings, Turn, Value, json};
use ralph_plugin_sdk::adapter::{Access, Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::provider::{Failure, Tokens};
use ralph_plugin_sdk::{Adapter, AgentInfo, Command, Manifest, Result, export_adapter};

/// The stream has no counts of tokens. This file has them, for the whole conversation.
const USAGE_FILE: &str = "usage.json";
const TOKENS: [&str; 4] = ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"];

/// The search tool is `rg` for some models and `grep` for others.
const READ_ONLY: [&str; 2] = ["--allow-all-tools", "--available-tools=view,grep,rg,glob"];

const SIGNS: &[(&str, Outcome)] = &[
    ("No session, task, or name matched", Outcome::SessionLost),
    ("from --model flag is not available", Outcome::Misconfigured),
];

const SANDBOX: Needs = Needs {
    state: ".copilot=COPILOT_HOME",
    settings: ".copilot/config.json .copilot/settings.json .copilot/mcp-config.json \
        .copilot/lsp-config.json .copilot/copilot-instructions.md .copilot/agents \
        .copilot/hooks .copilot/installed-plugins .copilot/skills",
    login: "",
    keys: "COPILOT_*",
    hosts: "*.githubcopilot.com api.github.com github.com",
    project_settings: ".github/hooks .github/copilot/settings.json \
        .github/copilot/settings.local.json .github/mcp.json .github/lsp.json \
        .mcp.json",
};

pub struct Copilot {
    turn: Turn,
    aborted: bool,
}

impl Adapter for Copilot {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let login = "run `copilot` and type /login";
        let agent = AgentInfo::new("copilot", "npm install -g @github/copilot", login)
            .tested_version("1.0.102")
            .skills_directory(".github/skills");
        SANDBOX.add_to(ralph_adapter_common::manifest("GitHub Copilot CLI", agent))
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        let access: &[&str] = match request.access {
            Access::Full => &["--yolo"],
            Access::ReadOnly => &READ_ONLY,
        };
        Ok(settings
            .command("copilot")
            .args(["--output-format", "json", "--no-ask-user"])
            .args(["--usage-output-file", &request.scratch_path(USAGE_FILE)])
            .args(access.iter().copied())
            .option("--model", request.model.as_deref())
            .option("--resume", request.session_id())
            .args(&request.args)
            .stdin(&request.prompt)
            .collect(USAGE_FILE))
    }

    fn start(request: &Request) -> Self {
        Self { turn: Turn::new(request), aborted: false }
    }

    fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        if let Some(event) = self.turn.event(channel, line) {
            self.event(&event);
        }
        self.turn.flush(events);
    }

    fn finish(mut self, exit: &Exit) -> Conclusion {
        let file = json::parse(exit.file(USAGE_FILE).unwrap_or_default());
        let models = &file["modelMetrics"];
        if !models.is_null() {
            let last_call = [&file["lastCallInputTokens"], &file["lastCallOutputTokens"]];
            if let [Some(input @ 1..), Some(output)] = last_call.map(Value::as_u64) {
                self.turn.usage.context_tokens = Some(input.saturating_add(output));
            }
            let totals = models.items().map(|model| Tokens::read(&model["usage"], TOKENS));
            self.turn.report_running(totals.sum::<Tokens>().without_cached_input());
        }
        self.turn.conclude(exit, SIGNS)
    }
}

impl Copilot {
    fn event(&mut self, event: &Value) {
        let data = &event["data"];
        match event["type"].text() {
            "assistant.message"
                if data["parentToolCallId"].is_null() && event["agentId"].is_null() =>
            {
                self.turn.say_also(data["content"].text());
            }
            "assistant.reasoning" => self.turn.reason(data["content"].text()),
            "tool.execution_start" => {
                let summary = data["arguments"].summary();
                self.turn.tool_call(data["toolCallId"].text(), data["toolName"].text(), summary);
            }
            "tool.execution_complete" => self.tool_result(data),
            "model.call_failure" if data["source"].is_null() || data["source"] == "top_level" => {
                let status = data["statusCode"].as_u64();
                self.turn.retry(Failure::classify(status, data["errorMessage"].text()));
            }
            "session.error" => self.turn.fail(session_error(data)),
            "session.warning" => self.turn.notice(data["message"].text()),
            "abort" => self.aborted = true,
            "result" => {
                self.turn.session(event["sessionId"].text());
                // It reports success when it is interrupted, too.
                if event["exitCode"] == 0 && !self.aborted && !self.turn.has_given_up() {
                    self.turn.complete();
                }
                self.turn.end();
            }
            _ => {}
        }
    }

    fn tool_result(&mut self, data: &Value) {
        let exit_code = data["shellExecution"]["exitCode"].as_u64();
        let failed = data["success"] == false || exit_code > Some(0);
        let output =
            if data["error"].is_null() { &data["result"]["content"] } else { &data["error"] };
        self.turn.tool_result(data["toolCallId"].text(), failed, output);
        let window = data["toolTelemetry"]["metrics"]["context_token_limit"].as_u64();
        self.turn.usage.context_window = window.or(self.turn.usage.context_window);
    }
}

fn session_error(error: &Value) -> Failure {
    let message = error["message"].text();
    match error["errorType"].text() {
        "authentication" | "authorization" | "quota" => {
            Failure::new(Outcome::Unauthorized, message)
        }
        "context_limit" => Failure::new(Outcome::ContextOverflow, message),
        // A provider's empty account has this type too, and only the words tell.
        "rate_limit" => Failure::classify(Some(429), message),
        _ => Failure::classify(error["statusCode"].as_u64(), message),
    }
}

export_adapter!(Copilot);

#[cfg(test)]
mod tests {
    use ralph_adapter_common::properties::outcome_of;
    use ralph_plugin_sdk::adapter::Outcome::*;
    use serde_json::json;

    use super::*;

    ralph_adapter_common::property_tests!(Copilot);

    #[test]
    fn an_error_is_read_by_its_type() {
        for (kind, outcome) in [
            ("authentication", Unauthorized),
            ("context_limit", ContextOverflow),
            ("quota", Unauthorized),
            ("rate_limit", RateLimited(None)),
        ] {
            let data = json!({ "errorType": kind, "message": "New wording" });
            let event = json!({ "type": "session.error", "data": data });
            assert_eq!(outcome_of::<Copilot>(&[event]), outcome, "{kind}");
        }
    }
}
