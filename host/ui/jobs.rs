//! How each job spent its time, which claims wait to be committed, and what each agent used.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::feed::item_of;
use super::line::{Line, Tone};
use crate::record::{Event, Role, Usage};

#[derive(Default)]
pub struct Jobs {
    /// By the job's number, and in order of time.
    pub periods: BTreeMap<usize, Vec<Period>>,
    /// The items whose claims are neither committed nor rejected yet, oldest first.
    pub queue: Vec<String>,
    pub agents: BTreeMap<String, AgentUse>,
    job_of: HashMap<String, usize>,
}

/// In seconds of running time, which leaves out the gap before a resume.
pub struct Period {
    pub item: String,
    pub activity: Activity,
    pub start: f64,
    /// `None` while it lasts.
    pub end: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Turn,
    Check,
    Queue,
}

#[derive(Default)]
pub struct AgentUse {
    pub turns: usize,
    pub seconds: f64,
    pub usage: Usage,
}

impl Activity {
    pub const ALL: [Self; 3] = [Self::Turn, Self::Check, Self::Queue];

    /// Its name, and a mark that tells it from the others without colour too.
    pub fn look(self) -> (&'static str, &'static str, Tone) {
        match self {
            Self::Turn => ("turn", "█", Tone::Accent),
            Self::Check => ("check", "▒", Tone::Good),
            Self::Queue => ("in the queue", "·", Tone::Caution),
        }
    }
}

impl Jobs {
    pub fn apply(&mut self, event: &Event, seconds: f64) {
        let next = match event {
            Event::IterationStarted { item, job, .. } => {
                self.job_of.insert(item.clone(), (*job).max(1));
                Some(Activity::Turn)
            }
            Event::TurnEnded { agent, seconds, usage, .. } => {
                let total = self.agents.entry(agent.clone()).or_default();
                total.turns += 1;
                total.seconds += seconds;
                total.usage = total.usage + *usage;
                return;
            }
            Event::Verifying { item: Some(item), .. } => {
                return self.begin(item, Some(Activity::Check), seconds);
            }
            Event::TurnStarted { role: Role::Oracle, .. } => Some(Activity::Check),
            Event::Reconciled { claim, .. } => claim.as_ref().map(|_| Activity::Queue),
            Event::Queued { .. } | Event::Verdict { .. } => Some(Activity::Queue),
            Event::Failed { .. }
            | Event::Challenged { .. }
            | Event::Done { .. }
            | Event::Blocked { .. }
            | Event::Skipped { .. } => None,
            Event::RunResumed(_) | Event::RunEnded(_) => {
                self.queue.clear();
                let open = self.periods.values_mut().filter_map(|periods| periods.last_mut());
                return open.for_each(|period| _ = period.end.get_or_insert(seconds));
            }
            _ => return,
        };
        self.begin(item_of(event).unwrap_or_default(), next, seconds);
    }

    fn begin(&mut self, item: &str, activity: Option<Activity>, seconds: f64) {
        let Some(job) = self.job_of.get(item) else { return };
        if !matches!(activity, Some(Activity::Check | Activity::Queue)) {
            self.queue.retain(|queued| queued != item);
        } else if !self.queue.iter().any(|queued| queued == item) {
            self.queue.push(item.to_owned());
        }
        let periods = self.periods.entry(*job).or_default();
        if let Some(last) =
            periods.last_mut().filter(|last| last.item == item || activity.is_some())
        {
            last.end.get_or_insert(seconds);
        }
        let period =
            |activity| Period { item: item.to_owned(), activity, start: seconds, end: None };
        periods.extend(activity.map(period));
    }

    /// A line for each job, whose `columns` marks span the run's `seconds`.
    pub fn timeline(&self, seconds: f64, columns: usize) -> Vec<Line> {
        let row = |(job, periods): (&usize, &Vec<Period>)| {
            (0..columns).fold(Line::of(Tone::Faint, &format!("{job:>2} ")), |line, column| {
                let moment = seconds * (column as f64 + 0.5) / columns as f64;
                let begun = periods.partition_point(|period| period.start <= moment);
                let period =
                    periods[..begun].last().filter(|it| it.end.is_none_or(|end| moment < end));
                let (_, mark, tone) =
                    period.map_or(("", " ", Tone::Plain), |it| it.activity.look());
                line.and(tone, mark)
            })
        };
        self.periods.iter().map(row).collect()
    }
}

pub fn legend() -> String {
    let entries = Activity::ALL.map(Activity::look).map(|(name, mark, _)| format!("{mark} {name}"));
    entries.join("  ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_is_in_the_queue_until_it_is_settled() {
        let before = json!({"worktree": null, "head": {"branch": null, "commit": null}, "tree": "t", "reflog_position": 0});
        let start = |item, job| json!({"type": "iteration_started", "item": item, "title": "", "iteration": 1, "before": before, "job": job});
        let check = |item| json!({"type": "verifying", "item": item, "label": "test"});
        let events = [
            (0.0, start("a", 1)),
            (1.0, start("b", 2)),
            (2.0, check("a")),
            (3.0, json!({"type": "queued", "item": "b", "behind": ["a"]})),
            (4.0, check("b")),
            (5.0, json!({"type": "skipped", "item": "a", "title": ""})),
        ];
        let (mut jobs, mut queues) = (Jobs::default(), Vec::new());
        for (seconds, event) in events {
            jobs.apply(&serde_json::from_value(event).unwrap(), seconds);
            queues.push(jobs.queue.concat());
        }
        assert_eq!(queues, ["", "", "a", "ab", "ab", "b"]);
        let rows: Vec<String> =
            jobs.timeline(6.0, 6).iter().map(|line| line.plain().trim_end().into()).collect();
        assert_eq!(rows, [" 1 ██▒▒▒", " 2  ██·▒▒"]);
    }
}
