//! The run's state, its spending, and whether it is stopping. Every turn begins and ends here.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::outcome::StopReason;
use super::{Action, AgentInfo, Reply, Review, Ticket, limits, turn};
use crate::error::{Error, ErrorKind};
use crate::record::{
    Budget, Conversation, Event, Outcome, Record, Role, State, TurnOutcome, Usage,
};
use crate::text::without_middle;

/// How much of a turn's last message goes into the journal.
const MESSAGE_BYTES: usize = 4000;
/// After this many turns the Oracle starts a new conversation.
const MAX_REVIEW_TURNS: u32 = 50;

pub struct Ledger {
    pub state: State,
    pub now: Timestamp,
    budget: Budget,
    stop_reason: Option<StopReason>,
    is_aborted: bool,
    /// The agents that cannot work until a person acts, and why.
    unusable: BTreeMap<String, Error>,
    actions: Vec<Action>,
}

pub enum Grant {
    Now(Ticket),
    Later,
    Never,
}

impl Ledger {
    pub fn new(state: State, budget: Budget) -> Self {
        Self {
            state,
            now: Timestamp::UNIX_EPOCH,
            budget,
            stop_reason: None,
            is_aborted: false,
            unusable: BTreeMap::new(),
            actions: Vec::new(),
        }
    }

    pub fn record(&mut self, event: Event) {
        let record = Record::new(self.now, event);
        self.state.apply(&record);
        self.push(Action::Record(Box::new(record)));
    }

    pub(super) fn push(&mut self, action: Action) {
        self.actions.push(action);
    }

    pub(super) fn has_actions(&self) -> bool {
        !self.actions.is_empty()
    }

    pub fn take_actions(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }

    /// Starts no more iterations, and lets those under way finish and be verified.
    pub(super) fn drain(&mut self, reason: StopReason) {
        self.stop_reason.get_or_insert(reason);
    }

    /// Ends all that is running. The first reason stands: later ones are mostly its effects.
    pub(super) fn abort(&mut self, reason: StopReason) {
        if !self.is_aborted {
            self.is_aborted = true;
            self.stop_reason = Some(reason);
            self.push(Action::CancelAll);
        }
    }

    pub(super) fn is_aborted(&self) -> bool {
        self.is_aborted
    }

    /// Why no iteration may start. A limit can lift again, when an iteration is given back.
    pub(super) fn stop_reason(&self) -> Option<StopReason> {
        let limit = || limits::reached(&self.state, &self.budget, self.now);
        self.stop_reason.clone().or_else(limit)
    }

    /// The error that ended the run, if one did.
    pub fn stop_cause(&self) -> Option<Error> {
        Some(self.stop_reason.as_ref()?.cause.clone())
    }

    pub(super) fn enforce_time_limit(&mut self) {
        if let Some(reason) = limits::overtime(&self.state, &self.budget, self.now) {
            self.abort(reason);
        }
    }

    /// Only for an agent that is about to go on: a turn that has ended may still hold a claim.
    pub(super) fn enforce_budget(&mut self, turn: u32, usage: Usage) {
        if let Some(reason) = limits::overspent(self.state.usage_with(turn, usage), &self.budget) {
            self.abort(reason);
        }
    }

    /// The first of `agents` that can work now. If none ever will, the run stops.
    pub(super) fn free_agent<'a>(&mut self, agents: &'a [String]) -> Option<&'a String> {
        let mut usable = agents.iter().filter(|name| !self.unusable.contains_key(*name)).peekable();
        if usable.peek().is_none() {
            let cause = self.unusable[&agents[0]].clone();
            self.abort(StopReason::new(Outcome::AgentUnusable, cause));
            return None;
        }
        let is_free =
            |name: &str| self.state.waits.get(name).is_none_or(|wait| wait.until <= self.now);
        usable.find(|name| is_free(name))
    }

    pub(super) fn give_up_on(&mut self, agent: &str, cause: &str, hints: Vec<String>) {
        let message = format!("{agent}: {cause}");
        self.unusable
            .insert(agent.into(), Error { kind: ErrorKind::AgentUnusable, message, hints });
    }

    pub(super) fn wait_for(&mut self, reply: &Reply) {
        let until = limits::retry_at(self.now, reply.reset, reply.ticket.waits);
        let agent = reply.ticket.agent.clone();
        self.record(Event::Waiting { agent, until, reason: reply.message.clone() });
    }

    pub fn grant_review(&mut self, review: &Review) -> Grant {
        if let Some(reason) = limits::overspent(self.state.usage(), &self.budget) {
            self.abort(reason);
        }
        let is_free = self.free_agent(std::slice::from_ref(&review.agent.name)).is_some();
        if self.is_aborted {
            Grant::Never
        } else if is_free {
            let thread = review.thread.clone();
            Grant::Now(self.begin_turn(&review.item, Role::Oracle, &review.agent, thread))
        } else {
            Grant::Later
        }
    }

    pub(super) fn begin_turn(
        &mut self,
        item: &str,
        role: Role,
        agent: &AgentInfo,
        thread: Option<String>,
    ) -> Ticket {
        let can_go_on = |conversation: &&Conversation| {
            agent.can_resume
                && conversation.agent == agent.name
                && conversation.percent_full() < turn::CONTEXT_RENEWED_AT
                && (role != Role::Oracle || conversation.turns < MAX_REVIEW_TURNS)
        };
        let earlier = thread.as_ref().and_then(|thread| self.state.conversations.get(thread));
        let ticket = Ticket {
            turn: self.state.turns + 1,
            iteration: self.state.iterations,
            item: item.to_owned(),
            role,
            agent: agent.name.clone(),
            resume: earlier.filter(can_go_on).cloned(),
            waits: self.state.waits.get(&agent.name).map_or(0, |wait| wait.streak),
            thread,
        };
        self.record(Event::TurnStarted {
            turn: ticket.turn,
            item: ticket.item.clone(),
            role,
            agent: agent.name.clone(),
            model: agent.model.clone(),
        });
        ticket
    }

    pub fn end_turn(&mut self, reply: &Reply) {
        let Ticket { turn, item, role, agent, thread, resume, .. } = reply.ticket.clone();
        self.record(Event::TurnEnded {
            turn,
            item,
            role,
            agent: agent.clone(),
            outcome: reply.outcome,
            message: without_middle(&reply.message, MESSAGE_BYTES),
            seconds: reply.seconds,
            usage: reply.usage,
            run_usage: self.state.usage_with(turn, reply.usage),
        });
        if reply.usage.is_unpriced() && reply.reports_cost && self.budget.cost_usd.is_some() {
            let message = format!(
                "turn {turn} ended before it gave its cost, so only --max-tokens counts it"
            );
            self.record(Event::warning(None, message));
        }
        if let Some(thread) = thread
            && (reply.conversation.is_some() || resume.is_some())
        {
            self.record(Event::Conversation { thread, conversation: reply.conversation.clone() });
        }
        match reply.outcome {
            TurnOutcome::RateLimited | TurnOutcome::Transient => self.wait_for(reply),
            TurnOutcome::Unauthorized => {
                self.give_up_on(&agent, &reply.message, reply.hints.clone())
            }
            TurnOutcome::Misconfigured => {
                // A mistake in the configuration should be fixed, and not hidden by a fallback.
                self.give_up_on(&agent, &reply.message, reply.hints.clone());
                self.abort(StopReason::new(Outcome::AgentUnusable, self.unusable[&agent].clone()));
            }
            _ => {}
        }
    }
}
