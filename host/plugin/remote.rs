//! Calling a tracker or a forge, which may only run commands.

use super::contract::remote::{Context, Proposal, PullRequest, Review, Task, Trouble};
use super::contract::{self, Change, Command, HostError, Level, Output, Question, Revision};
use super::loaded::{Plugin, blame};
use super::log::Log;
use super::services::{Granted, Services};
use crate::error::Result;

pub type Answer<T> = Result<T, Trouble>;

/// Runs a command that the plugin was granted.
pub type RunCommand<'a> = &'a dyn Fn(&Command, Option<u32>) -> Result<Output, HostError>;

pub trait RemoteCalls {
    fn tasks(
        &mut self,
        host: &mut Granted,
        context: &Context,
        query: &str,
    ) -> Result<Answer<Vec<Task>>>;
    fn comment(
        &mut self,
        host: &mut Granted,
        context: &Context,
        task: &str,
        text: &str,
    ) -> Result<Answer<()>>;
    fn find(
        &mut self,
        host: &mut Granted,
        context: &Context,
        branch: &str,
    ) -> Result<Answer<Option<PullRequest>>>;
    fn propose(
        &mut self,
        host: &mut Granted,
        context: &Context,
        proposal: &Proposal,
        existing: Option<&PullRequest>,
    ) -> Result<Answer<PullRequest>>;
    fn by_hand(
        &mut self,
        host: &mut Granted,
        context: &Context,
        proposal: &Proposal,
    ) -> Result<String>;
    fn feedback(
        &mut self,
        host: &mut Granted,
        context: &Context,
        url: &str,
    ) -> Result<Answer<Review>>;
    fn reply(
        &mut self,
        host: &mut Granted,
        context: &Context,
        url: &str,
        discussion: &str,
        text: &str,
    ) -> Result<Answer<()>>;
}

impl Plugin {
    /// Makes one call in a new instance. What the plugin logs goes to `log`.
    pub fn call_remote<T>(
        &self,
        context: &Context,
        run: RunCommand,
        log: &dyn Fn(Level, &str),
        call: impl FnOnce(&mut dyn RemoteCalls, &mut Granted, &Context) -> Result<T>,
    ) -> Result<T> {
        let kept = Log::default();
        let mut services = CommandsOnly { run, log };
        let mut granted = Granted::new(self, &context.settings, &mut services, kept.clone());
        let context =
            Context { settings: self.with_defaults(&context.settings), ..context.clone() };
        let answer = self
            .instance(kept)
            .and_then(|mut instance| call(&mut *instance, &mut granted, &context));
        granted.pass_on_log();
        answer.map_err(|fault| blame(&self.manifest().name, fault))
    }
}

struct CommandsOnly<'a> {
    run: RunCommand<'a>,
    log: &'a dyn Fn(Level, &str),
}

impl Services for CommandsOnly<'_> {
    fn files(&mut self, _: &str, _: Revision) -> Result<Vec<String>, HostError> {
        Err(HostError::outside_check())
    }

    fn read(&mut self, _: &str, _: Revision) -> Result<Vec<u8>, HostError> {
        Err(HostError::outside_check())
    }

    fn changes(&mut self) -> Result<Vec<Change>, HostError> {
        Err(HostError::outside_check())
    }

    fn diff(&mut self, _: &[String]) -> Result<String, HostError> {
        Err(HostError::outside_check())
    }

    fn ask(&mut self, _: &Question) -> Result<contract::Answer, HostError> {
        Err(HostError::outside_check())
    }

    fn run(&mut self, command: &Command, seconds: Option<u32>) -> Result<Output, HostError> {
        (self.run)(command, seconds)
    }

    fn log(&mut self, level: Level, message: &str) {
        (self.log)(level, message);
    }
}
