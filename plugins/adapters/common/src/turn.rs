//! What is known about a turn so far, in terms that all agents share.

use std::collections::VecDeque;

use ralph_plugin_sdk::ExitStatus;
use ralph_plugin_sdk::adapter::{
    Channel, Conclusion, Event, Exit, Outcome, Request, ToolCall, ToolResult, Usage,
};

use ralph_plugin_sdk::provider::{Failure, RunningTotals, Tokens};
use serde_json::Value;

use crate::json::{self, Json};
use crate::text::{self, MAX_SUMMARY_BYTES, Tail};

/// Some CLIs print warnings without end.
const MAX_NOTICES: u32 = 100;
/// How many of the last lines outside the event stream are kept to explain a failure.
const MAX_DIAGNOSTICS: usize = 12;
const MAX_DIAGNOSTIC_BYTES: usize = 400;

/// A parser tells this what happens. It passes that on as events, and draws the conclusion.
#[derive(Default)]
pub struct Turn {
    /// Cost and context for the next [`Turn::report`].
    pub usage: Usage,
    /// For an agent that reports totals for the whole conversation.
    pub totals: RunningTotals,
    tokens: Option<Tokens>,
    events: Vec<Event>,
    session: String,
    /// What the agent has said since it last called a tool.
    message: Tail,
    mid_line: bool,
    used_tools: bool,
    completed: bool,
    gave_up: bool,
    ended: bool,
    failure: Option<Failure>,
    retries: u32,
    notices: u32,
    diagnostics: VecDeque<String>,
}

impl Turn {
    pub fn new(request: &Request) -> Self {
        Self { totals: RunningTotals::new(request), ..Self::default() }
    }

    /// Hands over the events since the last call.
    pub fn flush(&mut self, events: &mut Vec<Event>) {
        events.append(&mut self.events);
    }

    /// The event on a line, if it holds one. Any other line is kept as a diagnostic.
    pub fn event(&mut self, channel: Channel, line: &str) -> Option<Value> {
        if channel == Channel::Stdout {
            if line.trim_start().starts_with('{') {
                return Some(json::parse(line));
            }
            self.notice(line);
        }
        self.diagnostic(line);
        None
    }

    /// Keeps a line that is no event, in case the CLI ends without a better explanation.
    pub fn diagnostic(&mut self, line: &str) {
        let line = text::plain(&line[..line.floor_char_boundary(MAX_DIAGNOSTIC_BYTES)]);
        // The frames of a stack trace would push out the error, and their names would mislead.
        if line.trim().is_empty() || line.starts_with("    at ") {
            return;
        }
        if self.diagnostics.len() == MAX_DIAGNOSTICS {
            self.diagnostics.pop_front();
        }
        self.diagnostics.push_back(line);
    }

    pub fn notice(&mut self, notice: &str) {
        if self.notices < MAX_NOTICES && !notice.trim().is_empty() {
            self.notices += 1;
            self.events.push(Event::Notice(text::summary(notice)));
        }
    }

    pub fn session(&mut self, id: &str) {
        if !id.is_empty() && id != self.session && id.len() <= MAX_SUMMARY_BYTES {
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

    /// A whole message that adds to the last one, unless a tool was called in between. A hook can
    /// make an agent say more after its answer.
    pub fn say_also(&mut self, message: &str) {
        if !message.trim().is_empty() {
            self.message.push("\n\n");
            self.say_more(message);
            self.end_line();
        }
    }

    /// What the agent has said since it last called a tool.
    pub fn message(&self) -> &str {
        self.message.as_str().trim()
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

    pub fn tool_call(&mut self, id: &str, name: &str, summary: String) {
        self.begin_tool();
        self.show_tool(id, name, summary);
    }

    /// The agent has called a tool, which may be shown later.
    pub fn begin_tool(&mut self) {
        self.progress();
        self.begin_message();
        self.used_tools = true;
    }

    pub fn show_tool(&mut self, id: &str, name: &str, summary: String) {
        self.end_line();
        let call = ToolCall { id: text::summary(id), name: text::summary(name), summary };
        self.events.push(Event::ToolCall(call));
    }

    pub fn tool_result(&mut self, id: &str, failed: bool, output: &Value) {
        let result = ToolResult { id: text::summary(id), failed, summary: output.summary() };
        self.events.push(Event::ToolResult(result));
    }

    /// Adds the cost of one request, in millionths of a dollar, for the next report.
    pub fn add_cost(&mut self, micros: Option<u64>) {
        if let Some(micros) = micros {
            self.usage.cost_micros =
                Some(micros.saturating_add(self.usage.cost_micros.unwrap_or(0)));
        }
    }

    /// Reports this turn's usage so far.
    pub fn report(&mut self, tokens: Tokens) {
        self.tokens = Some(tokens);
        self.report_again();
    }

    /// Reports a change in [`Turn::usage`], with the tokens that were last reported.
    pub fn report_again(&mut self) {
        // With no tool there was one request, and it held the whole conversation.
        let only_request =
            self.tokens.map(Tokens::total).filter(|total| *total > 0 && !self.used_tools);
        self.events.push(Event::Usage(Usage {
            cost_micros: self.usage.cost_micros,
            context_tokens: self.usage.context_tokens.or(only_request),
            context_window: self.usage.context_window,
            ..self.tokens.map(Tokens::usage).unwrap_or_default()
        }));
    }

    /// Reports this turn's share of the conversation's running totals.
    pub fn report_running(&mut self, totals: Tokens) {
        let share = self.totals.tokens(totals);
        self.report(share);
    }

    /// The CLI met an error and will try again. Once that looks hopeless the turn is ended.
    pub fn retry(&mut self, failure: Failure) {
        // Retries are often reported on the other stream, and so may arrive late.
        if self.ended || self.gave_up || self.completed {
            // It still explains a turn that ended with nothing better than "cancelled".
            if self.failure.as_ref().is_some_and(|known| known.outcome == Outcome::Failed) {
                self.failure = Some(failure);
            }
            return;
        }
        self.notice(&failure.message);
        self.retries += 1;
        if self.retries >= failure.max_attempts() {
            self.end();
        }
        self.failure = Some(failure);
    }

    /// The CLI has given up. It may yet give a better reason, or recover after all.
    pub fn fail(&mut self, failure: Failure) {
        self.completed = false;
        self.gave_up = true;
        // "Cancelled" and the like must not hide the cause.
        if failure.outcome != Outcome::Failed || self.failure.is_none() {
            self.failure = Some(failure);
        }
    }

    /// The agent ended its turn of its own accord.
    pub fn complete(&mut self) {
        self.end_line();
        self.completed = true;
        self.failure = None;
    }

    /// The CLI has nothing more to say.
    pub fn end(&mut self) {
        self.end_line();
        if !std::mem::replace(&mut self.ended, true) {
            self.events.push(Event::Ended);
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    pub fn has_given_up(&self) -> bool {
        self.gave_up
    }

    /// Whether the model has said or done anything.
    pub fn has_begun(&self) -> bool {
        self.used_tools || !self.message.as_str().is_empty()
    }

    /// Concludes the turn. `signs` are words in which this CLI refuses to start, and their meaning.
    pub fn conclude(mut self, exit: &Exit, signs: &[(&str, Outcome)]) -> Conclusion {
        self.end_line();
        let conclusion = if self.completed {
            Conclusion::new(Outcome::Finished, self.message())
        } else {
            self.explain(exit.status, signs).conclude(exit)
        };
        Conclusion { events: self.events, memo: self.totals.memo(), ..conclusion }
    }

    fn explain(&mut self, status: ExitStatus, signs: &[(&str, Outcome)]) -> Failure {
        let reported = self.failure.take();
        // Once the agent is at work, what else is printed may come from its tools.
        let has_begun = self.has_begun();
        let lines = &*self.diagnostics.make_contiguous();
        let own_lines = if has_begun { &[] } else { lines };
        let messages = reported.iter().map(|failure| &failure.message).chain(own_lines);
        for message in messages {
            if let Some((_, outcome)) = signs.iter().find(|(sign, _)| message.contains(sign)) {
                return Failure::new(*outcome, message);
            }
        }
        let refused = matches!(status, ExitStatus::Code(1..));
        let mut refusals =
            own_lines.iter().filter(|_| refused).map(|line| Failure::classify(None, line));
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
    pub fn progress(&mut self) {
        if !self.ended {
            self.completed = false;
            self.gave_up = false;
            self.failure = None;
            self.retries = 0;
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
