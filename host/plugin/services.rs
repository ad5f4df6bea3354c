//! What the host does for a verifier, and the gate in front of it.

use std::time::{Duration, Instant};

use serde_json::{Map, Value};

use super::Plugin;
use super::contract::{Answer, Change, Command, HostError, Level, Output, Question, Revision};
use super::log::Log;
use crate::error::{Error, Result};

/// Called on the thread that called `Plugin::check`, outside any runtime, so `ask` may run an
/// adapter. Time spent here is not charged to the plugin.
pub trait Services {
    fn files(&mut self, directory: &str, revision: Revision) -> Result<Vec<String>, HostError>;
    fn read(&mut self, path: &str, revision: Revision) -> Result<Vec<u8>, HostError>;
    fn changes(&mut self) -> Result<Vec<Change>, HostError>;
    fn diff(&mut self, paths: &[String]) -> Result<String, HostError>;
    fn run(&mut self, command: &Command, timeout_seconds: Option<u32>)
    -> Result<Output, HostError>;
    fn ask(&mut self, question: &Question) -> Result<Answer, HostError>;
    fn log(&mut self, level: Level, message: &str);
}

// Waiting for the host is free, so without these a plugin could wait on it for ever.
const MOST_COMMANDS: u32 = 1000;
const MOST_QUESTIONS: u32 = 20;
const MOST_READING: Duration = Duration::from_secs(120);

/// The services as far as one plugin's manifest allows them, for one check.
pub struct Granted<'a> {
    plugin: &'a Plugin,
    settings: Map<String, Value>,
    services: &'a mut dyn Services,
    log: Log,
    commands: u32,
    questions: u32,
    reading: Duration,
    /// Why the plugin was last refused something.
    pub denied: Option<String>,
}

/// The outer error stops the plugin. The inner one is its answer.
pub type Served<T> = Result<Result<T, HostError>>;

impl<'a> Granted<'a> {
    pub fn new(
        plugin: &'a Plugin,
        settings: &str,
        services: &'a mut dyn Services,
        log: Log,
    ) -> Self {
        let settings = serde_json::from_str(settings).unwrap_or_default();
        let (commands, questions, reading) = (0, 0, Duration::ZERO);
        Self { plugin, settings, services, log, commands, questions, reading, denied: None }
    }

    pub fn workspace<T>(
        &mut self,
        read: impl FnOnce(&mut dyn Services) -> Result<T, HostError>,
    ) -> Served<T> {
        if self.reading > MOST_READING {
            let limit = humantime::format_duration(MOST_READING);
            return Err(Error::new(format!("ran out of time: it read the workspace for {limit}")));
        }
        let began = Instant::now();
        let result = read(self.services);
        self.reading += began.elapsed().min(MOST_READING / 10);
        Ok(result)
    }

    pub fn run(&mut self, command: &Command, timeout_seconds: Option<u32>) -> Served<Output> {
        count(&mut self.commands, MOST_COMMANDS, "commands")?;
        if let Err(refusal) = self.plugin.permit(command, &self.settings) {
            return Ok(Err(self.deny(refusal.message)));
        }
        self.pass_on_log();
        Ok(self.services.run(command, timeout_seconds))
    }

    pub fn ask(&mut self, question: &Question) -> Served<Answer> {
        count(&mut self.questions, MOST_QUESTIONS, "answers from the Oracle")?;
        if !self.plugin.has("oracle") {
            let name = &self.plugin.manifest().name;
            return Ok(Err(self.deny(format!(
                "plugin `{name}` asked the Oracle, but its manifest lacks the feature `oracle`"
            ))));
        }
        self.pass_on_log();
        Ok(self.services.ask(question))
    }

    /// The user hears of it even if the plugin keeps quiet.
    fn deny(&mut self, reason: String) -> HostError {
        self.pass_on_log();
        if self.denied.as_ref() != Some(&reason) {
            self.services.log(Level::Warn, &reason);
        }
        self.denied = Some(reason.clone());
        HostError::Denied(reason)
    }

    pub fn pass_on_log(&mut self) {
        self.log.take().iter().for_each(|(level, message)| self.services.log(*level, message));
    }
}

impl HostError {
    pub(super) fn outside_check() -> Self {
        Self::Denied("only a verifier's check may ask this".into())
    }
}

fn count(counter: &mut u32, most: u32, what: &str) -> Result<()> {
    *counter += 1;
    if *counter > most {
        return Err(Error::new(format!("asked for more than {most} {what} in one check")));
    }
    Ok(())
}
