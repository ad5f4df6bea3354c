//! What a turn that has ended means.

use super::promise::{self, Promise};
use super::{Reply, TurnFacts};
use crate::record::{Role, TurnOutcome};
use crate::text::some_of;

/// A conversation this full, in percent, gives way to a new one.
pub const CONTEXT_RENEWED_AT: u64 = 80;
/// After this many waits in a row, a network or service error counts as a failure.
const MAX_RETRIES: u32 = 10;

#[derive(Debug, PartialEq)]
pub enum Meaning {
    Claim,
    Progress,
    /// The agent says that it is blocked.
    GaveUp(String),
    Failure(String),
    /// It was no fault of the agent's, and its iteration is given back.
    NotCounted,
}

impl Reply {
    /// Whether the turn went wrong through no fault of the agent's, and is simply taken again.
    pub fn is_retried(&self) -> bool {
        match self.outcome {
            TurnOutcome::Finished | TurnOutcome::Failed => false,
            TurnOutcome::Transient => self.ticket.waits < MAX_RETRIES,
            TurnOutcome::ContextOverflow | TurnOutcome::SessionLost => self.ticket.resume.is_some(),
            TurnOutcome::RateLimited
            | TurnOutcome::Stopped
            | TurnOutcome::Unauthorized
            | TurnOutcome::Misconfigured => true,
        }
    }
}

pub fn meaning(facts: &TurnFacts) -> Meaning {
    let reply = &facts.reply;
    match (reply.outcome, &facts.undone) {
        (TurnOutcome::Finished, None) => finished(facts),
        (TurnOutcome::Finished, Some(why)) => Meaning::Failure(why.clone()),
        _ if reply.is_retried() => Meaning::NotCounted,
        (TurnOutcome::ContextOverflow, _) => Meaning::Failure(
            "the turn overflowed the context window; read less, and take smaller steps".into(),
        ),
        _ => Meaning::Failure(format!("the turn failed: {}", reply.message)),
    }
}

fn finished(facts: &TurnFacts) -> Meaning {
    // The message of an agent that only reads is the work itself.
    if facts.reply.ticket.role != Role::Worker {
        return Meaning::Claim;
    }
    match promise::read(&facts.reply.message) {
        Some(Promise::Blocked(reason)) => {
            let reason = if reason.is_empty() { "it gave no reason" } else { &reason };
            Meaning::GaveUp(format!("the agent says that it is blocked: {reason}"))
        }
        // The agent has said that work is left, and nothing else would remember it.
        _ if !facts.edits.dropped.is_empty() => Meaning::Failure(format!(
            "the plan cannot keep the open work that was added to it: {}. Do that work as part of \
            this story, or add it as a task of its own, beside the others and not under one, and \
            change no other line",
            some_of(&facts.edits.dropped)
        )),
        Some(Promise::Done) => Meaning::Claim,
        None if facts.edits.ticked => Meaning::Claim,
        None if facts.changed || facts.edits.advanced => Meaning::Progress,
        None => Meaning::Failure(
            "the turn changed nothing and made no claim. Nobody will answer a question".into(),
        ),
    }
}

/// Every ten iterations, as the context fills, and when the conversation is lost.
pub fn summary_is_due(reply: &Reply, counted: bool, iteration: u32) -> bool {
    let [before, after] = [&reply.ticket.resume, &reply.conversation]
        .map(|conversation| conversation.as_ref().map(|known| known.percent_full()));
    if before.is_some() && after.is_none() {
        return true;
    }
    let crossed = |mark: &u64| before.unwrap_or(0) < *mark && after.unwrap_or(0) >= *mark;
    counted && (iteration.is_multiple_of(10) || [50, 70, CONTEXT_RENEWED_AT].iter().any(crossed))
}
