//! OpenAI's Codex CLI, by way of `codex exec --json`.

use ralph_adapter_common::{Failure, Field, Settings, Tokens, Turn, text};
use ralph_plugin_sdk::adapter::{Access, Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::{Adapter, AgentInfo, Command, Manifest, Result, export_adapter};

/// A command that the user's rules allow would run outside the sandbox.
const READ_ONLY: [&str; 3] = ["--sandbox", "read-only", "--ignore-rules"];

const SIGNS: &[(&str, Outcome)] =
    &[("no rollout found", Outcome::SessionLost), ("Error loading config", Outcome::Misconfigured)];

const TOKENS: [&str; 4] =
    ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"];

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
        ralph_adapter_common::manifest("OpenAI Codex CLI", agent)
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        let access: &[&str] = match request.access {
            Access::Full => &["--dangerously-bypass-approvals-and-sandbox"],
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
            self.event(event);
        }
        self.turn.flush(events);
    }

    fn finish(self, exit: &Exit) -> Conclusion {
        self.turn.conclude(exit, SIGNS)
    }
}

impl Codex {
    fn event(&mut self, event: Field) {
        match event.get("type").name() {
            "thread.started" => self.turn.session(event.get("thread_id")),
            "item.started" => self.tool(event.get("item"), false),
            "item.completed" => self.item(event.get("item")),
            "error" => self.turn.retry(Failure::classify(None, &event.get("message").text())),
            "turn.failed" => {
                self.turn.fail(Failure::classify(None, &event.get("error").get("message").text()));
                self.turn.end();
            }
            "turn.completed" => {
                let totals = Tokens::read(event.get("usage"), TOKENS);
                self.turn.report_running(totals.without_cached_input());
                self.turn.complete();
                self.turn.end();
            }
            _ => {}
        }
    }

    fn item(&mut self, item: Field) {
        match item.get("type").name() {
            "agent_message" => self.turn.say(&item.get("text").text()),
            "reasoning" => self.turn.reason(&item.get("text").text()),
            // Only a warning, despite its name.
            "error" => self.turn.notice(&item.get("message").text()),
            _ => self.tool(item, true),
        }
    }

    fn tool(&mut self, item: Field, has_ended: bool) {
        const MOST_RUNNING: usize = 64;
        let [id, kind] = item.pick(["id", "type"]);
        let (name, input, output) = match kind.name() {
            "command_execution" => ("shell", "command", "aggregated_output"),
            "file_change" => ("edit", "changes", "status"),
            "web_search" => ("search", "query", "status"),
            "mcp_tool_call" | "collab_tool_call" => {
                (item.get("tool").name(), "arguments", "result")
            }
            _ => return,
        };
        let key = text::summary(id.name());
        match self.running.iter().position(|running| *running == key) {
            Some(at) => _ = self.running.swap_remove(at),
            None => self.turn.tool_call(id, name, without_shell(&item.get(input).summary()).into()),
        }
        if has_ended {
            let [output, status] = [output, "status"].map(|key| item.get(key));
            self.turn.tool_result(id, ["failed", "declined"].contains(&status.name()), output);
        } else if self.running.len() < MOST_RUNNING {
            self.running.push(key);
        }
    }
}

/// `ls -l` from `/bin/bash -lc 'ls -l'`.
fn without_shell(summary: &str) -> &str {
    let wrapped = summary.split_once("sh -lc ").filter(|(path, _)| !path.contains(' '));
    let Some((_, script)) = wrapped else { return summary };
    let unquote = |quote| script.strip_prefix(quote).map(|it| it.strip_suffix(quote).unwrap_or(it));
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
