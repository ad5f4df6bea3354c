//! OpenAI's Codex CLI, by way of `codex exec --json`.

use ralph_adapter_common::sandbox::Needs;
use ralph_adapter_common::{Json, Settings, Turn, Value, text};
use ralph_plugin_sdk::adapter::{Access, Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::provider::{Failure, Tokens};
use ralph_plugin_sdk::{Adapter, AgentInfo, Command, Manifest, Result, export_adapter};

/// A command would run outside the sandbox if the user's rules allowed it, or their automatic
/// reviewer approved it.
const READ_ONLY: [&str; 5] =
    ["--sandbox", "read-only", "--ignore-rules", "-c", r#"approval_policy="never""#];

/// In ralph's sandbox the mount denies writes. Codex's own cannot start there on every system, and
/// it would then run no command and still give a verdict.
const READ_ONLY_BY_HOST: [&str; 5] =
    ["--sandbox", "danger-full-access", "--ignore-rules", "-c", r#"approval_policy="never""#];

const MAX_RUNNING_TOOLS: usize = 64;

const SIGNS: &[(&str, Outcome)] =
    &[("no rollout found", Outcome::SessionLost), ("Error loading config", Outcome::Misconfigured)];

const TOKENS: [&str; 4] =
    ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"];

const SANDBOX: Needs = Needs {
    state: ".codex=CODEX_HOME",
    settings: ".codex/config.toml .codex/.env .codex/AGENTS.md .codex/AGENTS.override.md \
        .codex/hooks.json .codex/packages .codex/prompts .codex/rules .codex/skills",
    login: ".codex/auth.json",
    keys: "OPENAI_API_KEY CODEX_API_KEY",
    hosts: "api.openai.com auth.openai.com chatgpt.com",
    project_settings: ".codex/config.toml .codex/hooks.json .codex/rules",
};

pub struct Codex {
    turn: Turn,
    /// The tools that have started and not ended. Some only ever end.
    running: Vec<String>,
}

impl Adapter for Codex {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let agent = AgentInfo::new("codex", "npm install -g @openai/codex", "run `codex login`")
            .tested_version("0.177.3")
            .skills_directory(".agents/skills");
        SANDBOX.add_to(ralph_adapter_common::manifest("OpenAI Codex CLI", agent))
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        let is_sandboxed = request.extras.iter().any(|(name, _)| name == "sandboxed");
        let access: &[&str] = match request.access {
            Access::Full => &["--dangerously-bypass-approvals-and-sandbox"],
            Access::ReadOnly if is_sandboxed => &READ_ONLY_BY_HOST,
            Access::ReadOnly => &READ_ONLY,
        };
        Ok(settings
            .command("codex")
            .arg("exec")
            .args(&request.args)
            .args(["--json", "--skip-git-repo-check"])
            .args(access.iter().copied())
            .option("--model", request.model.as_deref())
            .option("resume", request.session_id())
            .arg("-")
            .stdin(&request.prompt))
    }

    fn start(request: &Request) -> Self {
        Self { turn: Turn::new(request), running: Vec::new() }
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

impl Codex {
    fn event(&mut self, event: &Value) {
        match event["type"].text() {
            "thread.started" => self.turn.session(event["thread_id"].text()),
            "item.started" => self.tool(&event["item"], false),
            "item.completed" => self.item(&event["item"]),
            "error" => self.turn.retry(Failure::classify(None, event["message"].text())),
            "turn.failed" => {
                self.turn.fail(Failure::classify(None, event["error"]["message"].text()));
                self.turn.end();
            }
            "turn.completed" => {
                let totals = Tokens::read(&event["usage"], TOKENS);
                self.turn.report_running(totals.without_cached_input());
                self.turn.complete();
                self.turn.end();
            }
            _ => {}
        }
    }

    fn item(&mut self, item: &Value) {
        match item["type"].text() {
            "agent_message" => self.turn.say_also(item["text"].text()),
            "reasoning" => self.turn.reason(item["text"].text()),
            // Only a warning, despite its name.
            "error" => self.turn.notice(item["message"].text()),
            _ => self.tool(item, true),
        }
    }

    fn tool(&mut self, item: &Value, has_ended: bool) {
        let (name, input, output) = match item["type"].text() {
            "command_execution" => ("shell", "command", "aggregated_output"),
            "file_change" => ("edit", "changes", "status"),
            "web_search" => ("search", "query", "status"),
            "mcp_tool_call" | "collab_tool_call" => (item["tool"].text(), "arguments", "result"),
            _ => return,
        };
        let id = text::summary(item["id"].text());
        match self.running.iter().position(|running| *running == id) {
            Some(at) => _ = self.running.swap_remove(at),
            None => self.turn.tool_call(&id, name, without_shell(&item[input].summary()).into()),
        }
        if has_ended {
            let failed = ["failed", "declined"].contains(&item["status"].text());
            self.turn.tool_result(&id, failed, &item[output]);
        } else if self.running.len() < MAX_RUNNING_TOOLS {
            self.running.push(id);
        }
    }
}

/// `ls -l` from `/bin/bash -lc 'ls -l'`.
fn without_shell(summary: &str) -> &str {
    let wrapped = summary.split_once("sh -lc ").filter(|(path, _)| !path.contains(' '));
    let Some((_, script)) = wrapped else { return summary };
    let unquote =
        |quote| script.strip_prefix(quote).map(|rest| rest.strip_suffix(quote).unwrap_or(rest));
    unquote('\'').or_else(|| unquote('"')).unwrap_or(script)
}

export_adapter!(Codex);

#[cfg(test)]
ralph_adapter_common::property_tests!(Codex);

#[test]
fn a_command_is_shown_without_its_shell() {
    assert_eq!(without_shell("/usr/bin/bash -lc 'ls -l'"), "ls -l");
    assert_eq!(without_shell("/bin/zsh -lc ls"), "ls");
    assert_eq!(without_shell("echo sh -lc ls"), "echo sh -lc ls");
}
