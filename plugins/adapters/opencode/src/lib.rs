//! OpenCode, by way of `opencode run --format json`.

use ralph_adapter_common::sandbox::{Needs, PROVIDER_KEYS};
use ralph_adapter_common::{Json, Settings, Turn, Value};
use ralph_adapter_opencode_family::{REVIEWER, Steps, read_log, reviewer};
use ralph_plugin_sdk::adapter::{Access, Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::provider::Failure;
use ralph_plugin_sdk::{Adapter, AgentInfo, Command, Manifest, Result, export_adapter, feature};

const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

const SIGNS: &[(&str, Outcome)] = &[
    ("Session not found", Outcome::SessionLost),
    ("ModelNotFoundError", Outcome::Misconfigured),
    ("ConfigInvalidError", Outcome::Misconfigured),
    ("Configuration is invalid", Outcome::Misconfigured),
];

const SANDBOX: Needs = Needs {
    state: ".config/opencode .local/share/opencode .local/state/opencode",
    settings: ".config/opencode/* .local/state/opencode/model.json",
    login: ".local/share/opencode/auth.json",
    keys: "OPENCODE_API_KEY",
    hosts: "opencode.ai models.dev",
    project_settings: "opencode.json opencode.jsonc .opencode/opencode.json \
        .opencode/opencode.jsonc .opencode/plugin .opencode/plugins \
        .opencode/tool .opencode/tools",
};

#[derive(Default)]
pub struct OpenCode {
    turn: Turn,
    steps: Steps,
}

impl Adapter for OpenCode {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let install = "npm install -g opencode-ai";
        let agent = AgentInfo::new("opencode", install, "run `opencode auth login`")
            .tested_version("1.19.5")
            .skills_directory(".opencode/skills");
        let manifest = ralph_adapter_common::manifest("OpenCode", agent)
            .feature(feature::COST)
            .env(CONFIG_VARIABLE);
        Needs { keys: &format!("{} {PROVIDER_KEYS}", SANDBOX.keys), ..SANDBOX }.add_to(manifest)
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        let command = settings
            .command("opencode")
            .args(["run", "--format", "json", "--thinking"])
            // Only the log shows a retry, an unknown model, or that a sub-agent is still at work.
            .args(["--print-logs", "--log-level", "INFO"])
            // With no title it spends a request on one, and with no folder it believes $PWD.
            .args(["--title", "ralph", "--dir", &request.workspace]);
        let command = match request.access {
            Access::Full => command.arg("--auto"),
            Access::ReadOnly => {
                command.args(["--agent", REVIEWER]).env(CONFIG_VARIABLE, reviewer().to_string())
            }
        };
        Ok(command
            .option("--model", request.model.as_deref())
            .option("--session", request.session_id())
            .args(&request.args)
            .stdin(&request.prompt))
    }

    fn start(_: &Request) -> Self {
        Self::default()
    }

    fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        if channel == Channel::Stderr && line.starts_with("timestamp=") {
            read_log(&mut self.turn, line);
        } else if let Some(event) = self.turn.event(channel, line) {
            self.event(&event);
        }
        self.turn.flush(events);
    }

    fn finish(mut self, exit: &Exit) -> Conclusion {
        // A step that was refused a permission ends the turn too, and says nothing of it.
        if exit.status.success() && self.turn.has_begun() && !self.turn.has_given_up() {
            self.turn.complete();
        }
        self.turn.conclude(exit, SIGNS)
    }
}

impl OpenCode {
    fn event(&mut self, event: &Value) {
        let part = &event["part"];
        self.turn.session(event["sessionID"].text());
        match event["type"].text() {
            "step_start" => self.turn.progress(),
            "text" => self.turn.say(part["text"].text()),
            "reasoning" => self.turn.reason(part["text"].text()),
            "tool_use" => self.tool(part),
            "step_finish" => {
                self.turn.usage.context_tokens = Some(Steps::tokens(part).total());
                self.steps.report(&mut self.turn, part);
                if part["reason"] == "stop" {
                    self.turn.complete();
                }
            }
            // It may yet recover, as by shortening a conversation that overflowed.
            "error" => self.turn.fail(failure(&event["error"])),
            _ => {}
        }
    }

    /// A tool is reported only when it has ended.
    fn tool(&mut self, part: &Value) {
        let id = part["callID"].text();
        let state = &part["state"];
        self.turn.tool_call(id, part["tool"].text(), state["input"].summary());
        if state["status"] == "error" {
            self.turn.tool_result(id, true, &state["error"]);
        } else {
            let failed = state["metadata"]["exit"].as_u64() > Some(0);
            self.turn.tool_result(id, failed, &state["output"]);
        }
    }
}

fn failure(error: &Value) -> Failure {
    let name = error["name"].text();
    let data = &error["data"];
    let message = data["message"].as_str().unwrap_or(name);
    match name {
        "ContextOverflowError" => Failure::new(Outcome::ContextOverflow, message),
        "ProviderAuthError" => Failure::new(Outcome::Unauthorized, message),
        // Its own server, not the provider's. The cause is in the log.
        "UnknownError" if !data["ref"].is_null() => Failure::new(Outcome::Failed, message),
        _ => {
            let with_body = format!("{message}\n{}", data["responseBody"].text());
            Failure::classify(data["statusCode"].as_u64(), &with_body)
                .wait(data["responseHeaders"]["retry-after"].text().parse().ok())
        }
    }
}

export_adapter!(OpenCode);

#[cfg(test)]
ralph_adapter_common::property_tests!(OpenCode);
