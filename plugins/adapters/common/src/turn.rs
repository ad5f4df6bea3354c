//! What is known about a turn so far, in terms that all agents share.

use std::collections::VecDeque;
use std::ops::AddAssign;

use ralph_plugin_sdk::ExitStatus;
use ralph_plugin_sdk::adapter::{
    Conclusion, Event, Exit, Outcome, Request, ToolCall, ToolResult, Usage,
};
use serde::{Deserialize, Serialize};

use crate::Failure;
use crate::json::{self, Field, Unread};
use crate::text::{self, SUMMARY_BYTES, Tail};

/// A CLI that prints no end of warnings is heard this many times.
const MOST_NOTICES: u32 = 100;
/// How many of the last lines outside the event stream are kept to explain a failure.
const DIAGNOSTIC_LINES: usize = 12;
const DIAGNOSTIC_BYTES: usize = 400;

/// Counts of tokens. No token is in two of them.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Tokens {
    pub fn new(input: Field, cache_read: Field, cache_write: Field, output: Field) -> Self {
        let [input, cache_read, cache_write, output] =
            [input, cache_read, cache_write, output].map(|field| field.count().unwrap_or(0));
        Self { input, cache_read, cache_write, output }
    }

    /// For a vendor whose count of input includes what was cached.
    pub fn without_cached_input(self) -> Self {
        let input = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
        Self { input, ..self }
    }

    pub fn total(self) -> u64 {
        [self.cache_read, self.cache_write, self.output]
            .into_iter()
            .fold(self.input, u64::saturating_add)
    }

    fn since(self, earlier: Self) -> Option<Self> {
        Some(Self {
            input: self.input.checked_sub(earlier.input)?,
            cache_read: self.cache_read.checked_sub(earlier.cache_read)?,
            cache_write: self.cache_write.checked_sub(earlier.cache_write)?,
            output: self.output.checked_sub(earlier.output)?,
        })
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.cache_read = self.cache_read.saturating_add(more.cache_read);
        self.cache_write = self.cache_write.saturating_add(more.cache_write);
        self.output = self.output.saturating_add(more.output);
    }
}

/// US dollars in millionths.
pub fn micros(dollars: Field) -> Option<u64> {
    dollars.parse::<f64>().map(|dollars| (dollars * 1e6).round() as u64)
}

/// A parser tells this what happens. It passes that on as events, and draws the conclusion.
#[derive(Default)]
pub struct Turn {
    /// Cost and context for the next [`Turn::report`].
    pub usage: Usage,
    /// The memo of the conversation before this turn, until the parser replaces it.
    pub memo: Option<String>,
    events: Vec<Event>,
    session: String,
    /// What the agent has said since it last called a tool.
    message: Tail,
    mid_line: bool,
    used_tools: bool,
    completed: bool,
    ended: bool,
    failure: Option<Failure>,
    retries: u32,
    notices: u32,
    diagnostics: VecDeque<String>,
}

impl Turn {
    pub fn new(request: &Request) -> Self {
        Self { memo: request.resume.as_ref().and_then(|s| s.memo.clone()), ..Self::default() }
    }

    /// Hands over the events since the last call.
    pub fn flush(&mut self, events: &mut Vec<Event>) {
        events.append(&mut self.events);
    }

    /// The event on a line of standard output, if it holds one. See [`json::parse`] for `spare`.
    pub fn parse<'a, T: Deserialize<'a>>(
        &mut self,
        line: &'a str,
        spare: &'a mut String,
    ) -> Option<T> {
        let event = json::parse(line, spare);
        if let Err(Unread::NotJson) = event {
            self.diagnostic(line);
            self.notice(line);
        }
        event.ok()
    }

    /// Keeps a line that is no event, in case the CLI ends without a better explanation.
    pub fn diagnostic(&mut self, line: &str) {
        let line = text::plain(&line[..line.floor_char_boundary(DIAGNOSTIC_BYTES)]);
        // The frames of a stack trace would push out the error, and their names would mislead.
        if line.trim().is_empty() || line.starts_with("    at ") {
            return;
        }
        if self.diagnostics.len() == DIAGNOSTIC_LINES {
            self.diagnostics.pop_front();
        }
        self.diagnostics.push_back(line.into_owned());
    }

    pub fn notice(&mut self, notice: &str) {
        if self.notices < MOST_NOTICES && !notice.trim().is_empty() {
            self.notices += 1;
            self.events.push(Event::Notice(text::summary(notice)));
        }
    }

    pub fn session(&mut self, id: Field) {
        let id = id.name();
        if !id.is_empty() && id != self.session && id.len() <= SUMMARY_BYTES {
            self.session = id.into();
            self.events.push(Event::Session(id.into()));
        }
    }

    /// A whole message from the agent.
    pub fn say(&mut self, message: &str) {
        if !message.trim().is_empty() {
            self.begin_message();
            self.say_more(message);
            self.end_line();
        }
    }

    /// What the agent said so far was not its last message.
    pub fn begin_message(&mut self) {
        self.end_line();
        self.message.clear();
    }

    /// The next piece of a message.
    pub fn say_more(&mut self, piece: &str) {
        if !piece.is_empty() {
            self.progress();
            self.message.push(piece);
            self.mid_line = !piece.ends_with('\n');
            self.events.push(Event::Text(piece.into()));
        }
    }

    /// The CLI's own record of the last message, which has been shown already.
    pub fn restate(&mut self, message: &str) {
        if !message.trim().is_empty() {
            self.begin_message();
            self.message.push(message);
        }
    }

    pub fn reason(&mut self, reasoning: &str) {
        if !reasoning.is_empty() {
            self.progress();
            self.events.push(Event::Reasoning(reasoning.into()));
        }
    }

    pub fn tool_call(&mut self, id: Field, name: &str, summary: String) {
        self.progress();
        self.begin_message();
        self.used_tools = true;
        let (id, name) = (text::summary(id.name()), text::summary(name));
        self.events.push(Event::ToolCall(ToolCall { id, name, summary }));
    }

    pub fn tool_result(&mut self, id: Field, failed: bool, output: Field) {
        let (id, summary) = (text::summary(id.name()), output.summary());
        self.events.push(Event::ToolResult(ToolResult { id, failed, summary }));
    }

    /// Reports this turn's usage so far.
    pub fn report(&mut self, tokens: Tokens) {
        let usage = Usage {
            input_tokens: Some(tokens.input),
            cache_read_tokens: Some(tokens.cache_read),
            cache_write_tokens: Some(tokens.cache_write),
            output_tokens: Some(tokens.output),
            // With no tool there was one request, and it held the whole conversation.
            context_tokens: (self.usage.context_tokens)
                .or(Some(tokens.total()).filter(|total| *total > 0 && !self.used_tools)),
            ..self.usage.clone()
        };
        self.events.push(Event::Usage(usage));
    }

    /// Reports this turn's share of the conversation's running totals.
    pub fn report_running(&mut self, totals: Tokens) {
        let earlier = self.memo.as_deref().and_then(|memo| serde_json::from_str(memo).ok());
        // Totals that went down were started afresh.
        self.report(earlier.and_then(|earlier| totals.since(earlier)).unwrap_or(totals));
        self.memo = serde_json::to_string(&totals).ok();
    }

    /// The CLI met an error and will try again. Once that looks hopeless the turn is ended.
    pub fn retry(&mut self, failure: Failure) {
        if self.ended {
            return;
        }
        self.notice(&failure.message);
        self.retries += 1;
        if self.retries >= failure.patience() {
            self.end();
        }
        self.failure = Some(failure);
    }

    /// The CLI has given up. It may yet have a last word, or recover after all.
    pub fn fail(&mut self, failure: Failure) {
        self.completed = false;
        // "Cancelled" and the like must not hide the cause.
        if failure.outcome != Outcome::Failed || self.failure.is_none() {
            self.failure = Some(failure);
        }
    }

    /// The agent ended its turn of its own accord.
    pub fn complete(&mut self) {
        self.end_line();
        (self.completed, self.failure) = (true, None);
    }

    /// The CLI has nothing more to say.
    pub fn end(&mut self) {
        self.end_line();
        if !std::mem::replace(&mut self.ended, true) {
            self.events.push(Event::Ended);
        }
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Concludes the turn. `signs` are words in which this CLI refuses to start, and their meaning.
    pub fn conclude(mut self, exit: &Exit, signs: &[(&str, Outcome)]) -> Conclusion {
        self.end_line();
        let conclusion = if self.completed {
            Conclusion::new(Outcome::Finished, self.message.as_str().trim())
        } else {
            self.explain(exit.status, signs).conclude(exit)
        };
        Conclusion { events: self.events, memo: self.memo, ..conclusion }
    }

    fn explain(&mut self, status: ExitStatus, signs: &[(&str, Outcome)]) -> Failure {
        let reported = self.failure.take();
        let lines = self.diagnostics.make_contiguous();
        let messages = reported.iter().map(|failure| &failure.message).chain(lines.iter());
        for message in messages {
            if let Some((_, outcome)) = signs.iter().find(|(sign, _)| message.contains(sign)) {
                return Failure::new(*outcome, message);
            }
        }
        // Once the agent is at work, what else is printed may come from its tools.
        let refused = matches!(status, ExitStatus::Code(1..))
            && !self.used_tools
            && self.message.as_str().is_empty();
        let mut refusals =
            lines.iter().filter(|_| refused).map(|line| Failure::classify(None, line));
        reported
            .or_else(|| refusals.find(|failure| failure.outcome != Outcome::Failed))
            .unwrap_or_else(|| {
                let outcome = match status {
                    ExitStatus::Code(126 | 127) => Outcome::Misconfigured,
                    _ => Outcome::Failed,
                };
                let last = lines[lines.len().saturating_sub(4)..].join("\n");
                Failure::new(
                    outcome,
                    &format!("the agent {status} before it finished its turn\n{last}"),
                )
            })
    }

    /// The model answered, so whatever went wrong before is over.
    fn progress(&mut self) {
        if !self.ended {
            (self.completed, self.failure, self.retries) = (false, None, 0);
        }
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.mid_line) {
            match self.events.last_mut() {
                Some(Event::Text(text)) => text.push('\n'),
                _ => self.events.push(Event::Text("\n".into())),
            }
        }
    }
}
