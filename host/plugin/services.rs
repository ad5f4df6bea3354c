//! What the host does for a verifier, and the gate in front of it.

use std::time::{Duration, Instant};

use serde_json::{Map, Value};

use super::Plugin;
use super::budget::MEBIBYTE;
use super::contract::{
    Answer, Change, Command, HostError, Level, Output, Question, Revision, Tree,
};
use super::log::Log;
use crate::error::{Error, Result};
use crate::text::shell_word;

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

    /// The same folder for the whole check.
    fn scratch_path(&mut self) -> Result<String, HostError> {
        Err(HostError::not_offered("a scratch folder"))
    }

    /// `length` is within the contract's limit. `name` is as the plugin gave it.
    fn scratch_read(
        &mut self,
        _name: &str,
        _offset: u64,
        _length: u32,
    ) -> Result<Vec<u8>, HostError> {
        Err(HostError::not_offered("a scratch folder"))
    }

    /// The command is one that the plugin may run. The tree's paths are as the plugin gave them.
    fn trial_run(
        &mut self,
        _tree: &Tree,
        _command: &Command,
        _timeout_seconds: Option<u32>,
    ) -> Result<Output, HostError> {
        Err(HostError::not_offered("trials"))
    }

    /// `script` is for the shell: one of the claim's checks, then the plugin's arguments, quoted.
    fn trial_check(
        &mut self,
        _tree: &Tree,
        _script: &str,
        _timeout_seconds: Option<u32>,
    ) -> Result<Output, HostError> {
        Err(HostError::not_offered("trials"))
    }
}

// Waiting for the host is free, so without these a plugin could wait on it for ever.
const MAX_COMMANDS: u32 = 1000;
const MAX_QUESTIONS: u32 = 20;
const MAX_READING: Duration = Duration::from_secs(120);

const MAX_SCRATCH_READ_BYTES: usize = 8 * MEBIBYTE;

/// The services as far as one plugin's manifest allows them, for one check.
pub struct Granted<'a> {
    plugin: &'a Plugin,
    settings: Map<String, Value>,
    services: &'a mut dyn Services,
    log: Log,
    commands: u32,
    questions: u32,
    reading: Duration,
    /// The claim's checks, which a trial may run.
    pub checks: &'a [String],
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
        Self {
            plugin,
            settings,
            services,
            log,
            commands: 0,
            questions: 0,
            reading: Duration::ZERO,
            checks: &[],
            denied: None,
        }
    }

    pub fn workspace<T>(
        &mut self,
        read: impl FnOnce(&mut dyn Services) -> Result<T, HostError>,
    ) -> Served<T> {
        if self.reading > MAX_READING {
            let limit = humantime::format_duration(MAX_READING);
            return Err(Error::new(format!("ran out of time: it read the workspace for {limit}")));
        }
        let began = Instant::now();
        let result = read(self.services);
        self.reading += began.elapsed().min(MAX_READING / 10);
        Ok(result)
    }

    pub fn scratch_read(&mut self, name: &str, offset: u64, length: u32) -> Served<Vec<u8>> {
        if length as usize > MAX_SCRATCH_READ_BYTES {
            let limit = MAX_SCRATCH_READ_BYTES / MEBIBYTE;
            return Ok(Err(HostError::TooLarge(format!("one read is at most {limit} MiB"))));
        }
        self.workspace(|services| services.scratch_read(name, offset, length))
    }

    pub fn run(&mut self, command: &Command, timeout_seconds: Option<u32>) -> Served<Output> {
        count(&mut self.commands, MAX_COMMANDS, "commands")?;
        Ok(self.permit(command).and_then(|()| self.services.run(command, timeout_seconds)))
    }

    pub fn trial_run(
        &mut self,
        tree: &Tree,
        command: &Command,
        timeout_seconds: Option<u32>,
    ) -> Served<Output> {
        count(&mut self.commands, MAX_COMMANDS, "commands")?;
        let allowed =
            self.require("trial", "asked for a trial").and_then(|()| self.permit(command));
        Ok(allowed.and_then(|()| self.services.trial_run(tree, command, timeout_seconds)))
    }

    pub fn trial_check(
        &mut self,
        tree: &Tree,
        index: u32,
        args: &[String],
        timeout_seconds: Option<u32>,
    ) -> Served<Output> {
        count(&mut self.commands, MAX_COMMANDS, "commands")?;
        Ok(self.require("trial", "asked for a trial").and_then(|()| {
            let missing = || HostError::NotFound(format!("the claim has no check {index}"));
            let check = self.checks.get(index as usize).ok_or_else(missing)?;
            self.services.trial_check(tree, &with_arguments(check, args), timeout_seconds)
        }))
    }

    pub fn ask(&mut self, question: &Question) -> Served<Answer> {
        count(&mut self.questions, MAX_QUESTIONS, "answers from the Oracle")?;
        Ok(self.require("oracle", "asked the Oracle").and_then(|()| self.services.ask(question)))
    }

    fn permit(&mut self, command: &Command) -> Result<(), HostError> {
        self.pass_on_log();
        self.plugin.permit(command, &self.settings).map_err(|refusal| self.deny(refusal.message))
    }

    fn require(&mut self, feature: &str, asked: &str) -> Result<(), HostError> {
        self.pass_on_log();
        if self.plugin.has(feature) {
            return Ok(());
        }
        let name = &self.plugin.manifest().name;
        Err(self.deny(format!(
            "plugin `{name}` {asked}, but its manifest lacks the feature `{feature}`"
        )))
    }

    /// The user hears of it even if the plugin keeps quiet.
    fn deny(&mut self, reason: String) -> HostError {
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

    fn not_offered(what: &str) -> Self {
        Self::Denied(format!("ralph does not offer {what} here"))
    }
}

fn with_arguments(check: &str, args: &[String]) -> String {
    // After a final line feed, the arguments would be a command of their own.
    args.iter().fold(check.trim_end().to_owned(), |script, arg| script + " " + &shell_word(arg))
}

fn count(counter: &mut u32, max: u32, what: &str) -> Result<()> {
    *counter += 1;
    if *counter > max {
        return Err(Error::new(format!("asked for more than {max} {what} in one check")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_reach_a_check_as_they_were_given() {
        let args = ["a b", "$(exit 1)", "it's", "", "*", "x\ny"].map(String::from);
        let script = with_arguments("true && printf '[%s]'\n", &args);
        let ran = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&ran.stdout), "[a b][$(exit 1)][it's][][*][x\ny]");
    }
}
