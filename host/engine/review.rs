//! The host's side of the Oracle: a read-only turn, in a conversation that lasts.

use super::caller::{Call, Caller};
use super::rules;
use crate::agent::Agent;
use crate::error::Result;
use crate::journal::event::{Role, TurnOutcome};
use crate::plugin::contract::{Answer, HostError, Question};
use crate::process::Stop;

/// After this many turns a conversation gives way to a new one.
const MOST_TURNS: u32 = 50;

pub struct Review<'a> {
    pub caller: &'a Caller<'a>,
    pub item: &'a str,
    pub story: Option<&'a str>,
    pub iteration: u32,
    pub directory: &'a std::path::Path,
    /// Agents keep a conversation for each folder, so each lane has its own.
    pub lane: usize,
    pub stop: &'a Stop,
    /// Undoes any change to the project, and says why.
    pub take_back: &'a dyn Fn() -> Result<Option<String>>,
}

impl Review<'_> {
    pub fn ask(
        &self,
        agent: &Agent,
        verifier: &str,
        question: &Question,
    ) -> Result<Answer, HostError> {
        let thread =
            question.thread.as_ref().map(|name| format!("{verifier}/{name}/{}", self.lane));
        loop {
            if let Some(limit) = self.caller.overspent() {
                self.caller.brake.abort(limit);
            }
            if self
                .caller
                .free_agent(std::slice::from_ref(agent), &|| self.stop.is_requested())
                .is_none()
            {
                return Err(HostError::Denied("the run is stopping".into()));
            }
            match self.attempt(agent, thread.as_deref(), question) {
                Ok(Some(answer)) => return answer,
                Ok(None) => {}
                Err(error) => self.caller.brake.fail(error),
            }
        }
    }

    /// `None` means that the turn did not count.
    fn attempt(
        &self,
        agent: &Agent,
        thread: Option<&str>,
        question: &Question,
    ) -> Result<Option<Result<Answer, HostError>>> {
        let resume = thread.and_then(|thread| self.caller.conversation(thread, agent));
        let resume = resume
            .filter(|it| it.turns < MOST_TURNS && it.percent_full() < rules::CONTEXT_RENEWED_AT);
        let briefing = if resume.is_some() { "" } else { &question.briefing };
        let prompt = format!("{}\n\n{}", briefing.trim_end(), question.prompt);
        let turn = resume.as_ref().map_or(0, |it| it.turns) + 1;
        let reply = self.caller.call(&Call {
            agent,
            item: self.item,
            role: Role::Oracle,
            iteration: self.iteration,
            prompt: prompt.trim_start(),
            directory: self.directory,
            thread,
            resume,
            env: self.story.iter().map(|story| ("RALPH_STORY", story.into())).collect(),
            keep: Vec::new(),
            stop: self.stop,
        })?;
        Ok(match (self.take_back)()? {
            Some(why) => Some(Err(HostError::Failed(why))),
            None if reply.outcome == TurnOutcome::Finished => {
                Some(Ok(Answer { text: reply.message, turn, extras: Vec::new() }))
            }
            None if rules::is_void(reply.outcome, turn > 1, reply.waits) => None,
            None => Some(Err(HostError::Failed(reply.message))),
        })
    }
}
