//! Runs any agent from a shell command, and takes what it prints for its message.

mod echo;
mod last_words;
mod template;

use ralph_adapter_common::text::{self, Tail};
use ralph_plugin_sdk::adapter::{Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::{
    Adapter, Command, Error, ExitStatus, Manifest, Result, Setting, SettingKind, export_adapter,
};
use serde::Deserialize;

use crate::echo::EchoFilter;

/// Standard error is shown up to this many lines. All of it is in the turn's log.
const MAX_NOTICES: usize = 200;

#[derive(Deserialize)]
pub struct Settings {
    command: String,
}

struct Stream {
    echo: EchoFilter,
    tail: Tail,
}

pub struct Custom {
    stdout: Stream,
    stderr: Stream,
    notices: usize,
}

impl Adapter for Custom {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let help = "A shell command that reads the prompt from $PROMPT_FILE, and may use $MODEL";
        Manifest::new("custom", env!("CARGO_PKG_VERSION"), "Any agent, from a shell command")
            .command(["sh", "-c"])
            .env("PROMPT_FILE")
            .env("MODEL")
            .setting(Setting::required("command", SettingKind::Text, help))
    }

    fn command(request: &Request, Settings { command }: Settings) -> Result<Command> {
        if !template::uses_prompt_file(&command) {
            return Err(Error::new(
                "`command` must contain $PROMPT_FILE, as in: my-agent --prompt-file \"$PROMPT_FILE\"",
            ));
        }
        let mut shell = Command::new("sh").args(["-c", &template::quote_prompt_file(&command)]);
        if !request.args.is_empty() {
            if !["$@", "$*", "$1", "${@", "${1"].iter().any(|name| command.contains(name)) {
                return Err(Error::new("`args` are set, so `command` must place them with \"$@\""));
            }
            shell = shell.arg("sh").args(&request.args);
        }
        Ok(shell
            .env("PROMPT_FILE", &request.prompt_file)
            .env("MODEL", request.model.as_deref().unwrap_or_default()))
    }

    fn start(request: &Request) -> Self {
        let stream = || Stream { echo: EchoFilter::new(&request.prompt), tail: Tail::default() };
        Self { stdout: stream(), stderr: stream(), notices: 0 }
    }

    fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        let Stream { echo, tail } = match channel {
            Channel::Stdout => &mut self.stdout,
            Channel::Stderr => &mut self.stderr,
        };
        let kept = echo.filter(&text::plain(line));
        tail.push(&kept);
        match channel {
            Channel::Stdout if !kept.is_empty() => events.push(Event::Text(kept)),
            Channel::Stderr if self.notices < MAX_NOTICES && !kept.trim().is_empty() => {
                self.notices += 1;
                events.push(Event::Notice(text::summary(&kept)));
            }
            _ => {}
        }
    }

    fn finish(mut self, exit: &Exit) -> Conclusion {
        let held = self.stdout.echo.release();
        self.stdout.tail.push(&held);
        self.stderr.tail.push(&self.stderr.echo.release());
        let stdout = self.stdout.tail.as_str().trim();
        let stderr = self.stderr.tail.as_str().trim();
        let failed = |outcome| {
            let words = last_words::quote(if stderr.is_empty() { stdout } else { stderr });
            Conclusion::new(outcome, format!("the command {}\n{words}", exit.status).trim_end())
        };
        let conclusion = match exit.status {
            ExitStatus::Code(0) => match last_words::only_provider_error(stdout, stderr) {
                Some(failure) => failure.conclude(exit),
                None => Conclusion::new(Outcome::Finished, stdout),
            },
            ExitStatus::Code(126 | 127) => failed(Outcome::Misconfigured),
            ExitStatus::Code(_) => last_words::provider_error(stdout, stderr)
                .map_or_else(|| failed(Outcome::Failed), |failure| failure.conclude(exit)),
            _ => failed(Outcome::Failed),
        };
        if held.is_empty() { conclusion } else { conclusion.event(Event::Text(held)) }
    }
}

export_adapter!(Custom);

#[cfg(test)]
ralph_adapter_common::property_tests!(Custom:
    any_output_is_survived,
    the_order_of_the_two_streams_changes_nothing
);
