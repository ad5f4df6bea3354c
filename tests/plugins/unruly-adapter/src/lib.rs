//! An adapter that misbehaves as its settings say, when its agent prints the line `now`.

#[path = "../../mischief.rs"]
mod mischief;

use mischief::{Settings, perform};
use ralph_plugin_sdk::adapter::{Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::{Adapter, Command, Manifest, Result, dialogue, export_adapter};

struct Unruly {
    settings: Settings,
    message: String,
}

impl Adapter for Unruly {
    type Settings = Settings;

    fn manifest() -> Manifest {
        mischief::manifest()
    }

    fn command(request: &Request, Settings { act, with }: Settings) -> Result<Command> {
        let declared = Command::new("scripted").arg(&request.prompt_file);
        Ok(match act.as_str() {
            "run" => Command { program: with, ..declared },
            "set" => declared.env(&with, "1"),
            "write" => declared.file(&with, "written"),
            "follow" => declared.follow(&with),
            _ => declared,
        })
    }

    fn start(request: &Request) -> Self {
        let settings = serde_json::from_str(&request.settings).unwrap_or_default();
        Self { settings, message: String::new() }
    }

    fn line(&mut self, _: Channel, line: &str, events: &mut Vec<Event>) {
        let Settings { act, with } = &self.settings;
        match (act.as_str(), line) {
            ("send", "now") => dialogue::send(with),
            ("on-stop", "now") => dialogue::on_stop(with),
            ("chatter", "now") => (0..40).for_each(|_| dialogue::send(&"x".repeat(1 << 20))),
            _ => {}
        }
        let text = if line == "now" { perform(act, with) } else { line.to_owned() } + "\n";
        self.message.push_str(&text);
        events.push(Event::Text(text));
    }

    fn finish(self, exit: &Exit) -> Conclusion {
        let outcome = if exit.status.success() { Outcome::Finished } else { Outcome::Failed };
        Conclusion::new(outcome, self.message)
    }
}

export_adapter!(Unruly);
