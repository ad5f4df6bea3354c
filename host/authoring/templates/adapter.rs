//! Tells ralph how to start an agent, and what its output means.

use ralph_plugin_sdk::adapter::{Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::provider::Failure;
use ralph_plugin_sdk::{Adapter, AgentInfo, Command, Manifest, NoSettings, Result};

const NAME: &str = "__NAME__";
const PROGRAM: &str = NAME;

/// What the agent has printed in this turn.
#[derive(Default)]
struct Turn {
    prompt: String,
    stdout: String,
    last_error: String,
}

impl Adapter for Turn {
    type Settings = NoSettings;

    fn manifest() -> Manifest {
        let description = env!("CARGO_PKG_DESCRIPTION");
        let install = format!("put `{PROGRAM}` on your PATH");
        let login = format!("log in to `{PROGRAM}`");
        Manifest::new(NAME, env!("CARGO_PKG_VERSION"), description)
            .agent(AgentInfo::new(PROGRAM, &install, &login))
            // ralph starts only the commands that are declared here.
            .command([PROGRAM])
    }

    fn command(request: &Request, _: NoSettings) -> Result<Command> {
        // Add the flags that make your agent work without asking for approval.
        Ok(Command::new(PROGRAM)
            .option("--model", request.model.as_deref())
            .args(&request.args)
            .stdin(&request.prompt))
    }

    fn start(request: &Request) -> Self {
        Self {
            prompt: request.prompt.trim().into(),
            ..Self::default()
        }
    }

    fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        match channel {
            Channel::Stdout => {
                let text = format!("{line}\n");
                self.stdout += &text;
                events.push(Event::Text(text));
            }
            Channel::Stderr if line.trim().is_empty() => {}
            Channel::Stderr => {
                self.last_error = line.into();
                events.push(Event::Notice(line.into()));
            }
        }
    }

    fn finish(self, exit: &Exit) -> Conclusion {
        if !exit.status.success() {
            // ralph waits out a rate limit and stops for a missing login, so tell them apart.
            let cause = format!("{PROGRAM} {}. {}", exit.status, self.last_error);
            return Failure::classify(None, cause.trim()).conclude(exit);
        }
        // ralph looks for a claim in this message, so keep out all but the agent's own words.
        let message = self.stdout.replacen(&self.prompt, "", 1);
        Conclusion::new(Outcome::Finished, message.trim())
    }
}

ralph_plugin_sdk::export_adapter!(Turn);

#[cfg(test)]
mod tests {
    use ralph_plugin_sdk::testing::{command, exit, replay, request};

    use super::*;

    #[test]
    fn the_prompt_goes_to_standard_input() -> Result<()> {
        let command = command::<Turn>(&request("Add a flag.").with_model("large"))?;
        assert_eq!(command.program, PROGRAM);
        assert_eq!(command.args, ["--model", "large"]);
        assert_eq!(command.stdin.as_deref(), Some("Add a flag."));
        Ok(())
    }

    #[test]
    fn the_message_is_the_output_without_an_echo_of_the_prompt() {
        let stdout = "Add a flag.\nI added it.\n";
        let turn = replay::<Turn>(&request("Add a flag."), stdout, "", &exit(0));
        assert_eq!(turn.conclusion.outcome, Outcome::Finished);
        assert_eq!(turn.conclusion.message, "I added it.");
    }

    #[test]
    fn a_failure_says_why() {
        let turn = replay::<Turn>(&request("Add a flag."), "", "No disk.\n", &exit(3));
        assert_eq!(turn.conclusion.outcome, Outcome::Failed);
        assert!(turn.conclusion.message.ends_with("with 3. No disk."));
    }

    #[test]
    fn a_rate_limit_says_when_it_ends() {
        let stderr = "Rate limit reached. Try again in 2 minutes.\n";
        let turn = replay::<Turn>(&request("Add a flag."), "", stderr, &exit(1));
        let reset = Some(exit(1).now + 120);
        assert_eq!(turn.conclusion.outcome, Outcome::RateLimited(reset));
    }
}
