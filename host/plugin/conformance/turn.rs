//! Has an adapter read one turn's output, in several groupings of its lines.

use serde_json::{Map, Value};

use super::Remark;
use crate::plugin::Plugin;
use crate::plugin::contract::{Access, Channel, Conclusion, Event, Exit, ExitStatus, Request};
use crate::text::one_line;

/// How many lines each call gets.
const GROUPINGS: [usize; 3] = [1, 2, 7];
/// 2026-01-01, 00:00 UTC.
const NOW: u64 = 1_767_225_600;

pub const WORKSPACE: &str = "/project";
pub const SCRATCH: &str = "/scratch";
pub const PROMPT_FILE: &str = "/scratch/prompt.md";

pub fn request(prompt: &str, settings: &Map<String, Value>) -> Request {
    Request {
        prompt: prompt.into(),
        prompt_file: PROMPT_FILE.into(),
        workspace: WORKSPACE.into(),
        scratch: SCRATCH.into(),
        model: None,
        resume: None,
        access: Access::Full,
        args: Vec::new(),
        settings: Value::from(settings.clone()).to_string(),
        extras: Vec::new(),
    }
}

pub fn exit(status: ExitStatus) -> Exit {
    Exit { status, now: NOW, utc_offset_seconds: 0, files: Vec::new() }
}

pub struct Turn<'a> {
    pub request: Request,
    pub stdout: &'a str,
    pub stderr: &'a str,
    pub exit: Exit,
}

/// What an adapter made of a turn. The conclusion's events are moved to the end of `events`.
pub struct Reading {
    pub events: Vec<Event>,
    pub conclusion: Conclusion,
    /// What it said to its agent, and would say to stop it.
    pub sent: Vec<String>,
    pub stop_line: Option<String>,
}

impl Turn<'_> {
    /// The reading that every grouping agrees on.
    pub fn read(&self, plugin: &Plugin) -> Result<Reading, Remark> {
        let whole = self.read_in_groups(plugin, usize::MAX)?;
        for size in GROUPINGS {
            let Reading { events, conclusion, sent, .. } = self.read_in_groups(plugin, size)?;
            let differs = |&at: &usize| events.get(at) != whole.events.get(at);
            let (this, that) = match (0..events.len().max(whole.events.len())).find(differs) {
                Some(at) => {
                    (format!("{:?}", events.get(at)), format!("{:?}", whole.events.get(at)))
                }
                None if sent != whole.sent => (format!("{sent:?}"), format!("{:?}", whole.sent)),
                None if conclusion == whole.conclusion => continue,
                None => (format!("{conclusion:?}"), format!("{:?}", whole.conclusion)),
            };
            let this = one_line(&this, 200);
            let that = one_line(&that, 200);
            return Err(Remark::Fault(format!(
                "lines in groups of {size} give {this}, but all at once they give {that}"
            )));
        }
        Ok(whole)
    }

    fn read_in_groups(&self, plugin: &Plugin, size: usize) -> Result<Reading, Remark> {
        let mut parser = plugin.parser(&self.request)?;
        let mut events = Vec::new();
        for (channel, text) in [(Channel::Stdout, self.stdout), (Channel::Stderr, self.stderr)] {
            for lines in text.lines().collect::<Vec<_>>().chunks(size) {
                join(&mut events, parser.feed(channel, lines)?);
            }
        }
        let sent = parser.take_lines();
        let stop_line = parser.stop_line();
        let mut conclusion = parser.finish(&self.exit)?;
        join(&mut events, std::mem::take(&mut conclusion.events));
        Ok(Reading { events, conclusion, sent, stop_line })
    }
}

/// Where words are cut into pieces makes no difference to ralph.
fn join(events: &mut Vec<Event>, more: Vec<Event>) {
    for event in more {
        match (events.last_mut(), event) {
            (Some(Event::Text(words)), Event::Text(piece))
            | (Some(Event::Reasoning(words)), Event::Reasoning(piece)) => words.push_str(&piece),
            (_, event) => events.push(event),
        }
    }
}
