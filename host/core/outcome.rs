//! How an item and a run end.

use jiff::Timestamp;

use super::{Backlog, Policy};
use crate::error::{Error, ErrorKind, Exit};
use crate::record::{
    Caveats, CommitId, Decision, Event, Evidence, Item, Listed, Outcome, Role, RunEnding, State,
    Status, WorkSpec,
};
use crate::text::count;

/// After this many items are blocked in a row, the run stops.
const MAX_BLOCKED_IN_A_ROW: u32 = 3;

/// Why a run ends before its work does.
#[derive(Clone)]
pub struct StopReason {
    pub outcome: Outcome,
    pub cause: Error,
    /// Where a plain `ralph resume` is not the whole advice.
    pub how_to_resume: Option<String>,
}

impl StopReason {
    pub fn new(outcome: Outcome, cause: Error) -> Self {
        Self { outcome, cause, how_to_resume: None }
    }

    fn exit(&self) -> Exit {
        match self.outcome {
            Outcome::Complete => Exit::Done,
            Outcome::Limit => Exit::Incomplete,
            Outcome::Blocked | Outcome::Stopped | Outcome::Error => Exit::NeedsPerson,
            Outcome::AgentUnusable => Exit::AgentUnusable,
            Outcome::Cancelled if self.cause.kind == ErrorKind::Terminated => Exit::Terminated,
            Outcome::Cancelled => Exit::Interrupted,
        }
    }
}

pub fn done_event(state: &State, item: &Item, commit: Option<CommitId>) -> Event {
    let known = state.item(&item.id);
    let by_person = known.decision == Some(Decision::Done);
    let evidence = if by_person { Evidence::None } else { Evidence::of(&known.verdicts) };
    if known.handover.is_reverting() {
        let Item { id, title } = item.clone();
        return Event::Reverted { item: id, title, commit, verified: evidence != Evidence::None };
    }
    Event::Done {
        item: item.id.clone(),
        title: item.title.clone(),
        commit,
        verified: evidence != Evidence::None,
        by_person,
        evidence: Some(evidence),
        caveats: if by_person { Caveats::default() } else { Caveats::of(&known.verdicts) },
    }
}

/// Why the run should not go on, now that `item` is blocked.
pub fn after_block(state: &State, item: &str, policy: &Policy) -> Option<StopReason> {
    let verifier = state.item(item).failures.pop().and_then(|failure| failure.verifier);
    let failed_before = |label: &String| {
        state.baseline.iter().any(|verdict| verdict.label == *label && verdict.rejects())
    };
    // A failing check is often what a task is about.
    let message = match verifier.filter(|label| policy.work.commit_per_item && failed_before(label))
    {
        Some(label) => format!("{item} is blocked by `{label}`, which failed before the run"),
        None if state.blocked_in_a_row >= MAX_BLOCKED_IN_A_ROW => {
            format!("{MAX_BLOCKED_IN_A_ROW} in a row are blocked")
        }
        None => return None,
    };
    Some(StopReason::new(Outcome::Blocked, Error::new(message)))
}

pub struct Facts<'a> {
    pub state: &'a State,
    pub policy: &'a Policy,
    pub backlog: &'a Backlog,
    pub stop_reason: Option<StopReason>,
    /// The done stories' own checks have yet to run on the last commit.
    pub is_recheck_due: bool,
    pub has_broken_story: bool,
    pub now: Timestamp,
}

pub fn ending(facts: &Facts) -> RunEnding {
    let Facts { state, policy, backlog, .. } = facts;
    let items = backlog.items.clone();
    // After an error the journal may lack the last steps, which a resume finishes.
    let has_failed =
        facts.stop_reason.as_ref().is_some_and(|reason| reason.outcome == Outcome::Error);
    let is_unfinished = facts.is_recheck_due || has_failed;
    let can_go_on = backlog.ready().next().is_some() || is_unfinished;
    let is_complete = backlog.is_complete && !is_unfinished && !facts.has_broken_story;
    let mut reason = match facts.stop_reason.clone() {
        _ if is_complete => {
            StopReason::new(Outcome::Complete, Error::new(completion(&policy.spec, &items)))
        }
        Some(reason) if can_go_on || reason.outcome == Outcome::Blocked => reason,
        _ => StopReason::new(Outcome::Blocked, Error::new(standstill(&items))),
    };
    let resumable = can_go_on && policy.can_resume;
    if reason.outcome == Outcome::Blocked && policy.work.role == Role::Worker && policy.can_resume {
        let advice = "`ralph story done|skip|reopen ID` decides, and `ralph resume` goes on";
        reason.cause.hints.push(advice.into());
    } else if resumable {
        let advice = reason.how_to_resume.take();
        reason.cause.hints.push(advice.unwrap_or("`ralph resume` goes on from here".into()));
    }

    if policy.work.commit_per_item && policy.can_resume && !resumable {
        reason.cause.hints.push(RunEnding::SEE_THE_REPORT.into());
    }

    let last_failure = |item: &Listed| {
        let failure = state.items.get(&item.id)?.failures.last()?;
        Some((item.id.clone(), failure.reason.clone()))
    };
    let is_unverified = |item: &&Listed| {
        let known = state.items.get(&item.id);
        known.is_some_and(|known| known.settled == Some(Status::Done) && !known.verified)
    };
    let blocked = items.iter().filter(|item| item.state == Status::Blocked);
    let with_caveats = state.items.iter().filter(|(_, known)| known.caveats != Caveats::default());
    RunEnding {
        outcome: reason.outcome,
        exit_code: reason.exit() as u8,
        reason: reason.cause.message,
        hints: reason.cause.hints,
        resumable,
        causes: blocked.filter_map(last_failure).collect(),
        unverified: items.iter().filter(is_unverified).map(|item| item.id.clone()).collect(),
        evidence: state
            .items
            .iter()
            .filter_map(|(id, known)| Some((id.clone(), known.evidence?)))
            .collect(),
        caveats: with_caveats.map(|(id, known)| (id.clone(), known.caveats.clone())).collect(),
        items,
        iterations: state.iterations,
        seconds: state.seconds_at(facts.now),
        usage: state.usage(),
    }
}

fn completion(spec: &WorkSpec, items: &[Listed]) -> String {
    let done = items.iter().filter(|item| item.state == Status::Done).count();
    match spec {
        WorkSpec::Stories { story: Some(story), .. } => format!("{story} is done"),
        WorkSpec::Stories { .. } if done == items.len() => {
            format!("{} done", count(done, "story is", "stories are"))
        }
        WorkSpec::Stories { .. } => {
            format!("{done} done, and the rest are cancelled or not to be run")
        }
        WorkSpec::Task { .. } => "the task is done".into(),
        WorkSpec::Planning => "the plan is ready".into(),
        WorkSpec::Decomposition { .. } => "every leaf is atomic".into(),
    }
}

fn standstill(items: &[Listed]) -> String {
    let states = [
        (Status::Blocked, "blocked"),
        (Status::Skipped, "skipped"),
        (Status::Open, "waiting on those"),
    ];
    let parts = states.iter().filter_map(|(state, words)| {
        let number = items.iter().filter(|item| item.state == *state).count();
        (number > 0).then(|| format!("{number} {words}"))
    });
    parts.collect::<Vec<_>>().join(", ")
}
