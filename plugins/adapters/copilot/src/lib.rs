//! GitHub Copilot CLI, by way of `--output-format json`.

use ralph_adapter_common::{Failure, Field, Settings, Tokens, Turn};
use ralph_plugin_sdk::adapter::{Access, Channel, Conclusion, Event, Exit, Outcome, Request};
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
        ralph_adapter_common::manifest("GitHub Copilot CLI", agent)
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
            self.event(event);
        }
        self.turn.flush(events);
    }

    fn finish(mut self, exit: &Exit) -> Conclusion {
        let file = Field::new(exit.file(USAGE_FILE).unwrap_or_default());
        let [models, input, output] =
            file.pick(["modelMetrics", "lastCallInputTokens", "lastCallOutputTokens"]);
        if models.is_present() {
            let mut totals = Tokens::default();
            models.items().for_each(|model| totals += Tokens::read(model.get("usage"), TOKENS));
            if let (Some(input @ 1..), Some(output)) = (input.count(), output.count()) {
                self.turn.usage.context_tokens = Some(input.saturating_add(output));
            }
            self.turn.report_running(totals.without_cached_input());
        }
        self.turn.conclude(exit, SIGNS)
    }
}

impl Copilot {
    fn event(&mut self, event: Field) {
        let data = || event.get("data");
        match event.get("type").name() {
            "assistant.message" => {
                let [content, parent] = data().pick(["content", "parentToolCallId"]);
                if !parent.is_present() && !event.get("agentId").is_present() {
                    self.turn.say(&content.text());
                }
            }
            "assistant.reasoning" => self.turn.reason(&data().get("content").text()),
            "tool.execution_start" => {
                let [id, name, input] = data().pick(["toolCallId", "toolName", "arguments"]);
                self.turn.tool_call(id, name.name(), input.summary());
            }
            "tool.execution_complete" => self.tool_result(data()),
            "model.call_failure" => {
                let [status, source, message] =
                    data().pick(["statusCode", "source", "errorMessage"]);
                if !source.is_present() || source.name() == "top_level" {
                    self.turn.retry(Failure::classify(status.count(), &message.text()));
                }
            }
            "session.error" => {
                let [status, message] = data().pick(["statusCode", "message"]);
                self.turn.fail(Failure::classify(status.count(), &message.text()));
            }
            "session.warning" => self.turn.notice(&data().get("message").text()),
            "abort" => self.aborted = true,
            "result" => {
                let [session, code] = event.pick(["sessionId", "exitCode"]);
                self.turn.session(session);
                // It reports success when it is interrupted, too.
                if code.count() == Some(0) && !self.aborted && !self.turn.has_given_up() {
                    self.turn.complete();
                }
                self.turn.end();
            }
            _ => {}
        }
    }

    fn tool_result(&mut self, data: Field) {
        let [id, success, shell, result, error, telemetry] = data.pick([
            "toolCallId",
            "success",
            "shellExecution",
            "result",
            "error",
            "toolTelemetry",
        ]);
        let failed = success.flag() == Some(false) || shell.get("exitCode").count() > Some(0);
        let output = if error.is_present() { error } else { result.get("content") };
        self.turn.tool_result(id, failed, output);
        let window = telemetry.get("metrics").get("context_token_limit").count();
        self.turn.usage.context_window = window.or(self.turn.usage.context_window);
    }
}

export_adapter!(Copilot);

#[cfg(test)]
ralph_adapter_common::property_tests!(Copilot);
