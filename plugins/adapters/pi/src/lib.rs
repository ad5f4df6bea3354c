//! The pi coding agent, by way of `pi --mode json`. Its bridge to ACP loses errors and cost.

use ralph_adapter_common::sandbox::{Needs, PROVIDER_KEYS};
use ralph_adapter_common::{Json, Settings, Turn, Value};
use ralph_plugin_sdk::adapter::{Access, Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::provider::{Failure, Tokens};
use ralph_plugin_sdk::{Adapter, AgentInfo, Command, Manifest, Result, export_adapter, feature};

/// The list of tools leaves those of MCP servers, and a project's extension can run anything.
const READ_ONLY: [&str; 4] = ["--tools", "read,grep,find,ls", "--no-mcp", "--no-approve"];

const SIGNS: &[(&str, Outcome)] = &[
    ("No session found", Outcome::SessionLost),
    ("Session found in different project", Outcome::SessionLost),
    ("No API key found", Outcome::Unauthorized),
    ("Use --list-models", Outcome::Misconfigured),
];

const TOKENS: [&str; 4] = ["input", "cacheRead", "cacheWrite", "output"];

const SANDBOX: Needs = Needs {
    state: ".pi/agent=PI_CODING_AGENT_DIR",
    settings: ".pi/agent/settings.json .pi/agent/models.json .pi/agent/mcp.json \
        .pi/agent/AGENTS.md .pi/agent/SYSTEM.md .pi/agent/bin .pi/agent/extensions \
        .pi/agent/git .pi/agent/npm .pi/agent/prompts .pi/agent/skills",
    login: ".pi/agent/auth.json",
    keys: PROVIDER_KEYS,
    hosts: "",
    project_settings: ".pi/settings.json .pi/mcp.json .pi/extensions",
};

#[derive(Default)]
pub struct Pi {
    turn: Turn,
    tokens: Tokens,
    /// The model's latest response was an error.
    error: Option<Failure>,
}

impl Adapter for Pi {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let install = "npm install -g @earendil-works/pi-coding-agent";
        let agent = AgentInfo::new("pi", install, "run `pi` and type /login")
            .tested_version("1.11.0")
            .skills_directory(".agents/skills");
        let manifest = ralph_adapter_common::yielding_manifest("The pi coding agent", agent)
            .feature(feature::COST);
        SANDBOX.add_to(manifest)
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        let access: &[&str] = match request.access {
            Access::Full => &[],
            Access::ReadOnly => &READ_ONLY,
        };
        Ok(settings
            .command("pi")
            .args(["--print", "--mode", "json"])
            .args(access.iter().copied())
            .option("--model", request.model.as_deref())
            .option("--session", request.session_id())
            .args(&request.args)
            .stdin(&request.prompt))
    }

    fn start(_: &Request) -> Self {
        Self::default()
    }

    fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        if let Some(event) = self.turn.event(channel, line) {
            self.event(&event);
        }
        self.turn.flush(events);
    }

    fn finish(self, exit: &Exit) -> Conclusion {
        self.turn.conclude(exit, SIGNS)
    }
}

impl Pi {
    fn event(&mut self, event: &Value) {
        let call_id = event["toolCallId"].text();
        match event["type"].text() {
            "session" => self.turn.session(event["id"].text()),
            "message_end" if event["message"]["role"] == "assistant" => {
                self.response(&event["message"])
            }
            "tool_execution_start" => {
                self.turn.tool_call(call_id, event["toolName"].text(), event["args"].summary());
            }
            "tool_execution_end" => {
                self.turn.tool_result(call_id, event["isError"] == true, &event["result"])
            }
            "auto_retry_start" => {
                self.turn.retry(Failure::classify(None, event["errorMessage"].text()))
            }
            "compaction_end" => self.account(&event["result"]["usage"]),
            // It exits with 0 after an error, too.
            "agent_settled" => {
                match self.error.take() {
                    Some(failure) => self.turn.fail(failure),
                    None if event["aborted"] == true => {}
                    None => self.turn.complete(),
                }
                self.turn.end();
            }
            _ => {}
        }
    }

    fn response(&mut self, message: &Value) {
        let reason = message["stopReason"].text();
        self.error = ["error", "aborted"]
            .contains(&reason)
            .then(|| Failure::classify(None, message["errorMessage"].as_str().unwrap_or(reason)));
        if self.error.is_none() {
            self.turn.begin_message();
            for block in message["content"].items() {
                self.turn.reason(block["thinking"].text());
                self.turn.say_also(block["text"].text());
            }
            self.turn.usage.context_tokens = message["usage"]["totalTokens"].as_u64();
        }
        self.account(&message["usage"]);
    }

    fn account(&mut self, usage: &Value) {
        if usage.is_object() {
            self.tokens += Tokens::read(usage, TOKENS);
            self.turn.add_cost(usage["cost"]["total"].micros());
            self.turn.report(self.tokens);
        }
    }
}

export_adapter!(Pi);

#[cfg(test)]
ralph_adapter_common::property_tests!(Pi);
