//! What is going on at this moment, for the status line, the dashboard and `ralph status`.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::wording::{item_name, seconds_between, speaker};
use crate::record::{ActivityKind, Event, Record, State, span};
use crate::text::one_line;

#[derive(Default)]
pub struct Pulse {
    /// By item. The checks before any work have the empty name.
    doing: BTreeMap<String, Doing>,
}

struct Doing {
    what: String,
    since: Timestamp,
    /// The agent's newest step.
    step: String,
}

pub struct Phrase {
    pub text: String,
    pub step: String,
}

impl Pulse {
    pub fn apply(&mut self, record: &Record) {
        let mut begin = |item: &str, what: String| {
            self.doing
                .insert(item.to_owned(), Doing { what, since: record.time, step: String::new() });
        };
        match &record.event {
            Event::TurnStarted { item, role, agent, .. } => {
                begin(item, format!("{} is working", speaker(*role, agent)));
            }
            Event::Verifying { item, label } => {
                begin(
                    item.as_deref().unwrap_or_default(),
                    format!("checking {}", one_line(label, 40)),
                );
            }
            Event::Committing { item, .. } => begin(item, "committing".into()),
            Event::Activity { item, kind, text, .. } => {
                let Some(doing) = self.doing.get_mut(item) else { return };
                match kind {
                    ActivityKind::ToolCall => doing.step = one_line(text, 200),
                    ActivityKind::Reasoning => "thinking".clone_into(&mut doing.step),
                    ActivityKind::Text => "writing".clone_into(&mut doing.step),
                    ActivityKind::ToolFailed | ActivityKind::Notice => {}
                }
            }
            Event::TurnEnded { item, .. }
            | Event::Verdict { item, .. }
            | Event::Failed { item, .. }
            | Event::CommitAbandoned { item }
            | Event::Done { item, .. }
            | Event::Reverted { item, .. }
            | Event::HandoverRefused { item, .. }
            | Event::Blocked { item, .. }
            | Event::Skipped { item, .. } => _ = self.doing.remove(item),
            Event::Baseline { .. } => _ = self.doing.remove(""),
            Event::RunResumed(_) | Event::RunEnded(_) => self.doing.clear(),
            _ => {}
        }
    }

    pub fn is_busy_with(&self, item: &str) -> bool {
        self.doing.contains_key(item)
    }

    /// A phrase for each wait, with its countdown, and for each piece of work under way.
    pub fn phrases(&self, state: &State, now: Timestamp) -> Vec<Phrase> {
        if state.ending.is_some() {
            return Vec::new();
        }
        let waits = state.waits.iter().filter(|(_, wait)| wait.until > now).map(|(agent, wait)| {
            format!("waiting for {agent}: {} left", clock(seconds_between(now, wait.until).ceil()))
        });
        let work = self.doing.iter().map(|(item, Doing { what, since, step })| {
            let name = if item.is_empty() { String::new() } else { item_name(item) + ": " };
            let text = format!("{name}{what} ({})", clock(seconds_between(*since, now)));
            Phrase { text, step: step.clone() }
        });
        let paused = if self.doing.is_empty() { "paused" } else { "pausing after this iteration" };
        let halts = state.paused.then(|| paused.to_owned()).into_iter().chain(waits);
        halts.map(|text| Phrase { text, step: String::new() }).chain(work).collect()
    }
}

/// A span without the tenths, which would flicker.
pub fn clock(seconds: f64) -> String {
    if seconds < 10.0 { format!("{}s", seconds as u64) } else { span(seconds) }
}
