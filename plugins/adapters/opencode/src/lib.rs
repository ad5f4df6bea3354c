//! OpenCode, by way of `opencode run --format json`.

use ralph_adapter_common::{Failure, Field, Settings, Tokens, Turn};
use ralph_plugin_sdk::adapter::{Access, Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::{Adapter, AgentInfo, Command, Manifest, Result, export_adapter, feature};

const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
/// An agent of our own, since the `plan` agent can write from its shell.
const REVIEWER: &str = r#"{"agent":{"ralph-reviewer":{"mode":"primary","permission":{"*":"deny","read":"allow","grep":"allow","glob":"allow"}}}}"#;

const SIGNS: &[(&str, Outcome)] = &[
    ("Session not found", Outcome::SessionLost),
    ("ModelNotFoundError", Outcome::Misconfigured),
    ("ConfigInvalidError", Outcome::Misconfigured),
    ("Configuration is invalid", Outcome::Misconfigured),
];

#[derive(Default)]
pub struct OpenCode {
    turn: Turn,
    tokens: Tokens,
}

impl Adapter for OpenCode {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let install = "npm install -g opencode-ai";
        let agent = AgentInfo::new("opencode", install, "run `opencode auth login`")
            .tested_version("1.19.5")
            .skills_directory(".opencode/skills");
        ralph_adapter_common::manifest("OpenCode", agent)
            .feature(feature::COST)
            .env(CONFIG_VARIABLE)
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        let command = settings
            .command("opencode")
            .args(["run", "--format", "json", "--thinking"])
            // Only the log tells of a retry, or of a model that is not known.
            .args(["--print-logs", "--log-level", "ERROR"])
            // With no title it spends a request on one, and with no folder it believes $PWD.
            .args(["--title", "ralph", "--dir", &request.workspace]);
        let command = match request.access {
            Access::Full => command.arg("--auto"),
            Access::ReadOnly => {
                command.args(["--agent", "ralph-reviewer"]).env(CONFIG_VARIABLE, REVIEWER)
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
            self.log(line);
        } else if let Some(event) = self.turn.event(channel, line) {
            self.event(event);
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
    fn event(&mut self, event: Field) {
        let [kind, session, part] = event.pick(["type", "sessionID", "part"]);
        self.turn.session(session);
        match kind.name() {
            "step_start" => self.turn.progress(),
            "text" => self.turn.say(&part.get("text").text()),
            "reasoning" => self.turn.reason(&part.get("text").text()),
            // A tool is told of only when it has ended.
            "tool_use" => {
                let [name, id, state] = part.pick(["tool", "callID", "state"]);
                let [status, input] = state.pick(["status", "input"]);
                self.turn.tool_call(id, name.name(), input.summary());
                if status.name() == "error" {
                    self.turn.tool_result(id, true, state.get("error"));
                } else {
                    let [output, metadata] = state.pick(["output", "metadata"]);
                    self.turn.tool_result(id, metadata.get("exit").count() > Some(0), output);
                }
            }
            "step_finish" => self.step_finish(part),
            // It may yet recover, as by shortening a conversation that overflowed.
            "error" => self.turn.fail(failure(event.get("error"))),
            _ => {}
        }
    }

    fn step_finish(&mut self, step: Field) {
        let [reason, tokens, cost] = step.pick(["reason", "tokens", "cost"]);
        let [input, output, reasoning, cache] =
            tokens.pick(["input", "output", "reasoning", "cache"]);
        let [cache_read, cache_write] = cache.pick(["read", "write"]);
        let [input, cache_read, cache_write, output, reasoning] =
            [input, cache_read, cache_write, output, reasoning].map(|it| it.count().unwrap_or(0));
        let tokens =
            Tokens { input, cache_read, cache_write, output: output.saturating_add(reasoning) };
        self.tokens += tokens;
        let usage = &mut self.turn.usage;
        usage.context_tokens = Some(tokens.total());
        if let Some(micros) = cost.micros() {
            usage.cost_micros = Some(micros.saturating_add(usage.cost_micros.unwrap_or(0)));
        }
        self.turn.report(self.tokens);
        if reason.name() == "stop" {
            self.turn.complete();
        }
    }

    /// A line of `key=value` pairs, with strings quoted as in JSON.
    fn log(&mut self, line: &str) {
        let value = |key| line.split_once(key).map(|(_, value)| Field::new(value).text());
        if line.contains(r#" message="stream error" "#) {
            // A small model's chores do not hold up the turn.
            if let Some(error) = value(" error.error=").filter(|_| !line.contains(" small=true ")) {
                self.turn.retry(Failure::classify(None, &error));
            }
        } else if let Some(error) = value(" error=") {
            self.turn.diagnostic(&error);
        }
    }
}

fn failure(error: Field) -> Failure {
    let [name, data] = error.pick(["name", "data"]);
    let [message, status, headers, body] =
        data.pick(["message", "statusCode", "responseHeaders", "responseBody"]);
    let message = if message.is_present() { message.text() } else { name.text() };
    match name.name() {
        "ContextOverflowError" => Failure::new(Outcome::ContextOverflow, &message),
        "ProviderAuthError" => Failure::new(Outcome::Unauthorized, &message),
        // Its own server, not the provider's. The cause is in the log.
        "UnknownError" if data.get("ref").is_present() => Failure::new(Outcome::Failed, &message),
        _ => Failure::classify(status.count(), format!("{message}\n{}", body.text()).trim_end())
            .wait(headers.get("retry-after").name().parse().ok()),
    }
}

export_adapter!(OpenCode);

#[cfg(test)]
ralph_adapter_common::property_tests!(OpenCode);
