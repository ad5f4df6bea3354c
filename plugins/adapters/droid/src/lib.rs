//! Factory's Droid, by way of `droid exec --output-format stream-json`.

mod log;

use ralph_adapter_common::sandbox::Needs;
use ralph_adapter_common::{Json, Settings, Turn, Value};
use ralph_plugin_sdk::adapter::{Access, Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::provider::{Failure, Tokens};
use ralph_plugin_sdk::{Adapter, AgentInfo, Command, ExitStatus, Manifest, Result, export_adapter};

use self::log::{Log, Retry};

/// Its own read-only mode runs any command that the model calls harmless.
const READ_ONLY: [&str; 2] = ["--only-tools", "Read,Grep,Glob,LS"];

const TOKENS: [&str; 4] =
    ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];

const SANDBOX: Needs = Needs {
    state: ".factory",
    settings: ".factory/settings.json .factory/settings.local.json .factory/config.json \
        .factory/mcp.json .factory/hooks.json .factory/auth.v2.key .factory/AGENTS.md \
        .factory/bin .factory/commands .factory/droids .factory/plugins .factory/skills",
    login: ".factory/auth.v2.file",
    keys: "FACTORY_API_KEY",
    hosts: "*.factory.ai api.workos.com",
    project_settings: ".factory/settings.json .factory/settings.local.json .factory/mcp.json \
        .factory/hooks.json .factory/hooks",
};

pub struct Droid {
    turn: Turn,
    log: Log,
    /// It was asked to resume a conversation, and has printed no event yet.
    resuming: bool,
}

impl Adapter for Droid {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let login = "run `droid` and type /login, or set FACTORY_API_KEY";
        let agent = AgentInfo::new("droid", "npm install -g droid", login)
            .tested_version("0.225.2")
            .skills_directory(".factory/skills");
        let manifest = ralph_adapter_common::manifest("Factory Droid", agent).env(log::VARIABLE);
        SANDBOX.add_to(manifest)
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        let access: &[&str] = match request.access {
            Access::Full => &["--skip-permissions-unsafe"],
            Access::ReadOnly => &READ_ONLY,
        };
        Ok(settings
            .command("droid")
            .args(["exec", "--output-format", "stream-json"])
            .args(access.iter().copied())
            .option("--model", request.model.as_deref())
            .option("--session-id", request.session_id())
            .args(&request.args)
            .env(log::VARIABLE, request.scratch_path(log::FILE))
            .follow(log::FILE)
            .stdin(&request.prompt))
    }

    fn start(request: &Request) -> Self {
        Self { turn: Turn::new(request), log: Log::default(), resuming: request.resume.is_some() }
    }

    fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        let logged = line.strip_prefix(log::FILE).and_then(|line| line.strip_prefix(": "));
        if let Some(line) = logged.filter(|_| channel == Channel::Stderr) {
            self.log(line);
        } else if let Some(event) = self.turn.event(channel, line) {
            self.resuming = false;
            self.event(&event);
        }
        self.turn.flush(events);
    }

    fn finish(mut self, exit: &Exit) -> Conclusion {
        // It gives no reason. Any other fault will show again in a new conversation.
        if self.resuming && exit.status == ExitStatus::Code(1) {
            let message = "droid could not load the conversation";
            self.turn.fail(Failure::new(Outcome::SessionLost, message));
        }
        self.turn.conclude(exit, &[])
    }
}

impl Droid {
    fn log(&mut self, line: &str) {
        if let Some(Retry { failure, is_first }) = self.log.line(line) {
            // A sub-agent's progress shows nowhere else.
            if is_first && !self.turn.has_given_up() {
                self.turn.progress();
            }
            self.turn.retry(failure);
        }
    }

    fn event(&mut self, event: &Value) {
        let id = event["id"].text();
        match event["type"].text() {
            "system" => self.turn.session(event["session_id"].text()),
            "message" if event["role"] == "assistant" => self.turn.say(event["text"].text()),
            "reasoning" => self.turn.reason(event["text"].text()),
            "tool_call" => {
                self.turn.tool_call(id, event["toolName"].text(), event["parameters"].summary())
            }
            "tool_result" => {
                let failed = event["isError"] == true;
                self.turn.tool_result(id, failed, &event[if failed { "error" } else { "value" }]);
            }
            "error" => {
                self.turn.fail(Failure::classify(None, event["message"].text()));
                if event["source"] == "cli" {
                    self.turn.end();
                }
            }
            "completion" => {
                self.turn.report_running(Tokens::read(&event["usage"], TOKENS));
                self.turn.restate(event["finalText"].text());
                self.turn.complete();
                self.turn.end();
            }
            _ => {}
        }
    }
}

export_adapter!(Droid);

#[cfg(test)]
ralph_adapter_common::property_tests!(Droid);
