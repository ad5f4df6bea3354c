//! What each item cost, and the timeline of iterations.

use serde::Serialize;

use super::entry::block;
use super::history::{Attempt, History, Turnout};
use crate::record::{Evidence, Listed, Usage, span};
use crate::text::one_line;
use crate::ui::line::Tone;
use crate::ui::wording::{self, item_name};

#[derive(Serialize)]
pub struct Cost {
    pub name: String,
    pub title: String,
    pub iterations: usize,
    pub time: String,
    pub tokens: String,
    pub cost: String,
    /// Against the dearest item: in money if that is known, else in time.
    pub percent: f64,
}

#[derive(Serialize)]
pub struct Step {
    pub iteration: String,
    pub name: String,
    pub began: String,
    pub time: String,
    pub usage: String,
    pub result: &'static str,
    pub tone: Tone,
    pub reason: String,
    pub last_words: String,
    /// Its place and its length in the run.
    pub start_percent: f64,
    pub percent: f64,
}

pub fn costs(history: &History, items: &[Listed]) -> Vec<Cost> {
    let is_priced = history.status.state.usage().cost_micros.is_some();
    let cost = |item: &Listed| {
        let account = history.items.get(&item.id).filter(|account| !account.attempts.is_empty())?;
        let attempts = account.attempts.iter().map(|&place| &history.attempts[place]);
        let seconds: f64 = attempts.clone().map(|attempt| attempt.end - attempt.start).sum();
        let (tokens, cost) = tokens_and_cost(account.usage);
        Some(Cost {
            name: item_name(&item.id),
            title: one_line(&item.title, 60),
            iterations: attempts.filter(|attempt| attempt.iteration.is_some()).count(),
            time: span(seconds),
            tokens,
            cost,
            percent: if is_priced { account.usage.cost_usd().unwrap_or(0.0) } else { seconds },
        })
    };
    let mut costs: Vec<Cost> = items.iter().filter_map(cost).collect();
    let dearest = costs.iter().map(|cost| cost.percent).fold(0.0, f64::max);
    costs.iter_mut().for_each(|cost| cost.percent = percent(cost.percent, dearest));
    costs
}

/// As cells of a table, with a dash for what is not known.
pub fn tokens_and_cost(usage: Usage) -> (String, String) {
    let tokens =
        if usage.tokens() == 0 { "–".into() } else { wording::thousands(usage.tokens()) };
    let at_least = if usage.cost_is_partial { "≥ " } else { "" };
    let cost = usage.cost_usd().map(|dollars| format!("{at_least}{}", wording::dollars(dollars)));
    (tokens, cost.unwrap_or("–".into()))
}

pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole * 10_000.0).round().clamp(0.0, 10_000.0) / 100.0 } else { 0.0 }
}

impl Step {
    pub fn new(attempt: &Attempt, run_seconds: f64) -> Self {
        let (tone, result) = match attempt.result {
            Turnout::Unfinished => (Tone::Faint, "unfinished"),
            Turnout::Interrupted(outcome) => (Tone::Caution, wording::turn_outcome(outcome)),
            Turnout::Worked => (Tone::Accent, "worked, no claim"),
            Turnout::Failed => (Tone::Bad, "failed"),
            Turnout::Rejected => (Tone::Bad, "claim rejected"),
            Turnout::Blocked => (Tone::Bad, "blocked"),
            Turnout::Done { evidence: Some(Evidence::Proved), .. } => (Tone::Good, "proved"),
            Turnout::Done { evidence: Some(Evidence::Checked), .. } => (Tone::Good, "checked"),
            Turnout::Done { verified: true, .. } => (Tone::Good, "verified"),
            Turnout::Done { verified: false, .. } => (Tone::Caution, "done, unverified"),
        };
        Self {
            iteration: attempt.iteration.map_or("–".into(), |number| number.to_string()),
            name: item_name(&attempt.item),
            began: wording::local(attempt.time, "%H:%M:%S"),
            time: span(attempt.end - attempt.start),
            usage: wording::spent(attempt.usage),
            result,
            tone,
            reason: block(&attempt.reason),
            last_words: block(&attempt.last_words),
            start_percent: percent(attempt.start, run_seconds),
            percent: percent(attempt.end - attempt.start, run_seconds),
        }
    }
}
