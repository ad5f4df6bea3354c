//! The rules of the loop, as functions from what has happened to what comes next. No I/O.

use std::time::Duration;

use jiff::Timestamp;

use super::claim::{self, Promise};
use super::fingerprint;
use crate::journal::event::{Budget, Choice, Decision, Failure, TurnOutcome, Usage, Verdict};
use crate::journal::{Phase, Progress, State, span};

/// The same failure this often, and a person chooses how to go on.
const STUCK_AFTER: usize = 3;
/// This many failures, and the item is blocked.
const BLOCKED_AFTER: usize = 5;
/// This many items blocked in a row, and the run stops.
const STOP_AFTER: u32 = 3;
/// After this many waits in a row, a faltering service counts as a failure.
const MOST_RETRIES: u32 = 10;
const FIRST_BACKOFF: Duration = Duration::from_secs(2);
const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);
/// No provider's limit lasts longer, so a later reset was misread.
const LATEST_RESET: Duration = Duration::from_secs(32 * 24 * 3600);

/// What to do next about one item.
#[derive(Debug, PartialEq)]
pub enum Step {
    Obey(Decision),
    /// With the agent's last message.
    Verify(String),
    Block(String),
    Skip,
    /// With the failure that keeps coming.
    Choose(String),
    Iterate,
}

pub fn next_step(progress: &Progress) -> Step {
    if let Some(decision) = progress.decision {
        return Step::Obey(decision);
    }
    if let Phase::Claimed(message) = &progress.phase {
        return Step::Verify(message.clone());
    }
    let Some(last) = progress.failures.last() else { return Step::Iterate };
    let unanswered = progress.failures.iter().skip(progress.answered);
    let repeats = unanswered.filter(|failure| failure.fingerprint == last.fingerprint).count();
    if last.gave_up {
        Step::Block(last.reason.clone())
    } else if progress.failures.len() >= BLOCKED_AFTER {
        Step::Block(format!("it failed {BLOCKED_AFTER} times, last with: {}", last.reason))
    } else if progress.choice == Some(Choice::Skip) {
        Step::Skip
    } else if repeats >= STUCK_AFTER {
        Step::Choose(last.reason.clone())
    } else {
        Step::Iterate
    }
}

/// What is known once a turn has ended and the host has taken stock.
pub struct Turn<'a> {
    pub outcome: TurnOutcome,
    pub message: &'a str,
    /// The message is the work itself, as a planner's is.
    pub answers: bool,
    pub resumed: bool,
    /// How many waits for this agent came right before.
    pub waits: u32,
    /// The agent set its own story's marker.
    pub ticked: bool,
    pub changed: bool,
    /// Why the host had to undo the whole turn.
    pub undone: Option<&'a str>,
}

#[derive(Debug)]
pub enum Meaning {
    Claim,
    Progress,
    Failure(Failure),
    /// No fault of the agent's, and no iteration.
    Void,
}

pub fn meaning(turn: &Turn) -> Meaning {
    let failed = |reason: &str| Meaning::Failure(failure(reason));
    match (turn.outcome, turn.undone) {
        (TurnOutcome::Finished, None) => finished(turn),
        (TurnOutcome::Finished, Some(why)) => failed(why),
        (outcome, _) if is_void(outcome, turn.resumed, turn.waits) => Meaning::Void,
        (TurnOutcome::ContextOverflow, _) => {
            failed("the turn overflowed the context window; read less, and take smaller steps")
        }
        _ => failed(&format!("the turn failed: {}", turn.message)),
    }
}

/// Whether a turn that ended so is no fault of the agent's, and is simply taken again.
pub fn is_void(outcome: TurnOutcome, resumed: bool, waits: u32) -> bool {
    match outcome {
        TurnOutcome::Finished | TurnOutcome::Failed => false,
        TurnOutcome::Transient => waits < MOST_RETRIES,
        TurnOutcome::ContextOverflow | TurnOutcome::SessionLost => resumed,
        TurnOutcome::RateLimited
        | TurnOutcome::Stopped
        | TurnOutcome::Unauthorized
        | TurnOutcome::Misconfigured => true,
    }
}

fn finished(turn: &Turn) -> Meaning {
    const IDLE: &str = "the turn changed nothing and made no claim. Nobody will answer a question";
    match claim::promise(turn.message) {
        _ if turn.answers => Meaning::Claim,
        Some(Promise::Blocked(reason)) => {
            let reason = if reason.is_empty() { "it gave no reason" } else { &reason };
            let failure = failure(&format!("the agent says that it is blocked: {reason}"));
            Meaning::Failure(Failure { gave_up: true, ..failure })
        }
        Some(Promise::Done) => Meaning::Claim,
        None if turn.ticked => Meaning::Claim,
        None if turn.changed => Meaning::Progress,
        None => Meaning::Failure(failure(IDLE)),
    }
}

pub fn failure(reason: &str) -> Failure {
    const MOST_BYTES: usize = 6000;
    let reason = crate::text::without_middle(reason.trim(), MOST_BYTES);
    Failure { fingerprint: fingerprint::of(&reason), reason, verifier: None, gave_up: false }
}

/// `fingerprint` is the verifier's own, if it gave one.
pub fn rejection(verdict: &Verdict, fingerprint: Option<String>) -> Failure {
    let derived = failure(&verdict.explanation());
    let fingerprint = fingerprint.unwrap_or(derived.fingerprint);
    Failure { fingerprint, verifier: Some(verdict.label.clone()), ..derived }
}

/// Why the run should not go on, now that `item` is blocked.
pub fn reason_to_stop(state: &State, item: &str, is_story: bool) -> Option<String> {
    let progress = state.progress(item);
    let verifier = progress.failures.last().and_then(|failure| failure.verifier.as_ref());
    let failed_before = |label: &&String| {
        state.baseline.iter().any(|verdict| verdict.label == **label && verdict.rejects())
    };
    // A failing check is often what a task is about.
    match verifier.filter(|label| is_story && failed_before(label)) {
        Some(label) => Some(format!("{item} is blocked by `{label}`, which failed before the run")),
        None => (state.blocked_in_a_row >= STOP_AFTER)
            .then(|| format!("{STOP_AFTER} in a row are blocked")),
    }
}

/// A limit that was reached, and the flag that raises it.
#[derive(Debug, PartialEq)]
pub struct Reached {
    pub what: String,
    pub flag: &'static str,
}

/// Money and tokens are counted over the whole run, resumes included.
pub fn overspent(usage: Usage, budget: &Budget) -> Option<Reached> {
    let cost = budget.cost_usd.filter(|&most| usage.cost_usd().is_some_and(|cost| cost >= most));
    let tokens = budget.tokens.filter(|&most| usage.tokens() >= most);
    let cost = cost.map(|most| Reached { what: format!("${most:.2}"), flag: "--max-cost" });
    cost.or(tokens.map(|most| Reached { what: format!("{most} tokens"), flag: "--max-tokens" }))
}

/// Time and iterations begin again when a run that waited for a person is resumed.
pub fn overtime(state: &State, budget: &Budget, now: Timestamp) -> Option<Reached> {
    let most = budget.seconds.filter(|&most| state.seconds_at(now) - state.renewed_at.1 >= most)?;
    Some(Reached { what: span(most), flag: "--max-time" })
}

pub fn out_of_iterations(state: &State, budget: &Budget) -> Option<Reached> {
    let used = state.iterations.saturating_sub(state.renewed_at.0);
    let most = budget.iterations.filter(|&most| used >= most)?;
    let what = crate::text::count(most as usize, "iteration", "iterations");
    Some(Reached { what, flag: "--max-iterations" })
}

/// When to try an agent again: at the reset that it stated, or after a backoff that doubles.
pub fn retry_at(now: Timestamp, stated: Option<u64>, waits: u32) -> Timestamp {
    let stated = stated.and_then(|second| Timestamp::from_second(second.try_into().ok()?).ok());
    let backoff = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(waits)).min(LONGEST_BACKOFF);
    stated.filter(|&reset| reset > now && reset < now + LATEST_RESET).unwrap_or(now + backoff)
}

/// The first of `agents` that need not wait.
pub fn free_agent(state: &State, agents: &[&str], now: Timestamp) -> Option<usize> {
    agents.iter().position(|name| state.waits.get(*name).is_none_or(|wait| wait.until <= now))
}

/// A conversation this full, in percent, gives way to a new one.
pub const CONTEXT_RENEWED_AT: u64 = 80;

/// Whether a summary is due after `iteration`, in which the context grew from `before` to `after`.
pub fn summary_is_due(iteration: u32, before: u64, after: u64) -> bool {
    let crossed = |mark: &u64| before < *mark && after >= *mark;
    iteration.is_multiple_of(10) || [50, 70, CONTEXT_RENEWED_AT].iter().any(crossed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(reasons: &[&str]) -> Progress {
        Progress { failures: reasons.iter().map(|it| failure(it)).collect(), ..Progress::default() }
    }

    #[test]
    fn three_equal_failures_ask_once_and_five_of_any_kind_block() {
        assert_eq!(next_step(&after(&["a", "b", "a", "c"])), Step::Iterate);
        assert_eq!(next_step(&after(&["a", "b", "a", "a"])), Step::Choose("a".into()));
        assert_eq!(next_step(&Progress { answered: 3, ..after(&["a"; 4]) }), Step::Iterate);
        assert!(matches!(next_step(&after(&["a", "b", "c", "d", "e"])), Step::Block(_)));
    }

    #[test]
    fn a_backoff_doubles_from_two_seconds_to_a_quarter_of_an_hour() {
        let now = Timestamp::from_second(1000).unwrap();
        let wait = |stated, waits| retry_at(now, stated, waits).as_second() - 1000;
        assert_eq!([0, 1, 8, 9, u32::MAX].map(|waits| wait(None, waits)), [2, 4, 512, 900, 900]);
        assert_eq!([5000, 1000, u64::MAX].map(|reset| wait(Some(reset), 1)), [4000, 4, 4]);
    }

    #[test]
    fn a_faltering_service_is_no_failure_until_it_persists() {
        let turn = |waits| Turn {
            outcome: TurnOutcome::Transient,
            message: "503",
            answers: false,
            resumed: false,
            waits,
            ticked: true,
            changed: true,
            undone: None,
        };
        assert!(matches!(meaning(&turn(9)), Meaning::Void));
        assert!(matches!(meaning(&turn(10)), Meaning::Failure(_)));
    }
}
