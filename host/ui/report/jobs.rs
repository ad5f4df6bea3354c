//! What each job did when, and what each agent cost.

use serde::Serialize;

use super::figures::{percent, tokens_and_cost};
use crate::record::span;
use crate::text::one_line;
use crate::ui::jobs::{Activity, Jobs, Period, legend};
use crate::ui::line::Tone;
use crate::ui::wording::item_name;

const TEXT_COLUMNS: usize = 72;

#[derive(Serialize)]
pub struct Workload {
    /// Empty with one job, where the list of iterations says the same.
    pub jobs: Vec<JobRow>,
    /// The same timeline, drawn in text.
    pub drawing: String,
    pub queue: Vec<String>,
    pub agents: Vec<AgentRow>,
}

#[derive(Serialize)]
pub struct JobRow {
    pub number: usize,
    /// In turns, in checks and in the queue.
    pub times: [String; 3],
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    title: String,
    tone: Tone,
    start_percent: f64,
    percent: f64,
}

#[derive(Serialize)]
pub struct AgentRow {
    pub name: String,
    pub turns: usize,
    pub time: String,
    pub tokens: String,
    pub cost: String,
}

impl Workload {
    pub fn of(jobs: &Jobs, seconds: f64) -> Self {
        let length = |period: &Period| period.end.unwrap_or(seconds) - period.start;
        let bar = |period: &Period| {
            let (name, _, tone) = period.activity.look();
            Bar {
                title: format!("{}: {name}, {}", item_name(&period.item), span(length(period))),
                tone,
                start_percent: percent(period.start, seconds),
                percent: percent(length(period), seconds),
            }
        };
        let row = |(&number, periods): (&usize, &Vec<Period>)| JobRow {
            number,
            times: Activity::ALL.map(|activity| {
                span(periods.iter().filter(|period| period.activity == activity).map(length).sum())
            }),
            bars: periods.iter().map(bar).filter(|bar| bar.percent > 0.0).collect(),
        };
        let agents = jobs.agents.iter().map(|(name, used)| {
            let (tokens, cost) = tokens_and_cost(used.usage);
            AgentRow {
                name: one_line(name, 60),
                turns: used.turns,
                time: span(used.seconds),
                tokens,
                cost,
            }
        });
        let lines =
            jobs.timeline(seconds, TEXT_COLUMNS).into_iter().map(|line| line.plain() + "\n");
        Self {
            jobs: jobs.periods.iter().filter(|_| jobs.periods.len() > 1).map(row).collect(),
            drawing: lines.chain([legend()]).collect(),
            queue: jobs.queue.iter().map(|item| item_name(item)).collect(),
            agents: agents.collect(),
        }
    }
}
