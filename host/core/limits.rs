//! The limits of a run, and how long to wait for an agent.

use std::time::Duration;

use jiff::Timestamp;

use super::outcome::StopReason;
use crate::error::Error;
use crate::record::{Budget, Outcome, State, Usage, span};
use crate::text::count;

const FIRST_BACKOFF: Duration = Duration::from_secs(2);
const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);
/// No provider's limit lasts longer, so a later reset was misread.
const LATEST_RESET: Duration = Duration::from_secs(32 * 24 * 3600);

const RENEWS: &str = "`ralph resume` goes on for as long again";

pub fn reached(state: &State, budget: &Budget, now: Timestamp) -> Option<StopReason> {
    overspent(state.usage(), budget)
        .or_else(|| overtime(state, budget, now))
        .or_else(|| out_of_iterations(state, budget))
}

/// Money and tokens are counted over the whole run, resumes included.
pub fn overspent(usage: Usage, budget: &Budget) -> Option<StopReason> {
    let raise = |flag| format!("to go on, give `ralph resume` a higher {flag}");
    if let Some((max, cost)) = budget.cost_usd.zip(usage.cost_usd())
        && cost >= max
    {
        return Some(used_up(&format!("${max:.2}"), raise("--max-cost")));
    }
    let max = budget.tokens.filter(|&max| usage.tokens() >= max)?;
    Some(used_up(&format!("{max} tokens"), raise("--max-tokens")))
}

/// Time and iterations begin again when a run that waited for a person is resumed.
pub fn overtime(state: &State, budget: &Budget, now: Timestamp) -> Option<StopReason> {
    let used = state.seconds_at(now) - state.renewed_at.1;
    let max = budget.seconds.filter(|&max| used >= max)?;
    Some(used_up(&span(max), RENEWS.into()))
}

fn out_of_iterations(state: &State, budget: &Budget) -> Option<StopReason> {
    let used = state.iterations.saturating_sub(state.renewed_at.0);
    let max = budget.iterations.filter(|&max| used >= max)?;
    Some(used_up(&count(max as usize, "iteration", "iterations"), RENEWS.into()))
}

fn used_up(what: &str, how_to_resume: String) -> StopReason {
    let cause = Error::new(format!("{what} used, with work left"));
    StopReason { how_to_resume: Some(how_to_resume), ..StopReason::new(Outcome::Limit, cause) }
}

/// When to try an agent again: at the reset that it stated, or after a backoff that doubles.
pub fn retry_at(now: Timestamp, stated: Option<u64>, waits: u32) -> Timestamp {
    let stated = stated.and_then(|second| Timestamp::from_second(second.try_into().ok()?).ok());
    let backoff = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(waits)).min(LONGEST_BACKOFF);
    stated.filter(|&reset| reset > now && reset < now + LATEST_RESET).unwrap_or(now + backoff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backoff_doubles_from_two_seconds_to_a_quarter_of_an_hour() {
        let now = Timestamp::from_second(1000).unwrap();
        let wait = |stated, waits| retry_at(now, stated, waits).as_second() - 1000;
        assert_eq!([0, 1, 8, 9, u32::MAX].map(|waits| wait(None, waits)), [2, 4, 512, 900, 900]);
        assert_eq!([5000, 1000, u64::MAX].map(|reset| wait(Some(reset), 1)), [4000, 4, 4]);
    }

    #[test]
    fn a_limit_is_reached_at_its_value_and_not_before() {
        let budget = Budget { cost_usd: Some(1.0), tokens: Some(10), ..Budget::default() };
        let reason = |cost_micros, output_tokens| {
            let usage = Usage { cost_micros, output_tokens, ..Usage::default() };
            overspent(usage, &budget).map(|reason| reason.cause.message)
        };
        assert_eq!(reason(Some(999_999), Some(9)), None);
        assert_eq!(reason(Some(1_000_000), None).unwrap(), "$1.00 used, with work left");
        assert_eq!(reason(None, Some(10)).unwrap(), "10 tokens used, with work left");
    }
}
