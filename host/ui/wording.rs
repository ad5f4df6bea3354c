//! Words that several views share.

use std::fmt;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::line::Tone;
use crate::record::{
    Budget, Grade, Listed, Outcome, PROOF, Role, RunInfo, Status, TodoStatus, TurnOutcome, Usage,
    Verdict, WorkSpec, span, word,
};
use crate::text::{count, one_line, printable, shell_word};

/// How many items are in each state.
#[derive(Debug, Clone, Copy, Default, serde::Serialize)]
pub struct Tally {
    pub open: usize,
    pub done: usize,
    pub blocked: usize,
    pub skipped: usize,
}

impl Tally {
    pub fn of(states: impl IntoIterator<Item = Status>) -> Self {
        let mut tally = Self::default();
        for state in states {
            *match state {
                Status::Open => &mut tally.open,
                Status::Done => &mut tally.done,
                Status::Blocked => &mut tally.blocked,
                Status::Skipped => &mut tally.skipped,
            } += 1;
        }
        tally
    }

    pub fn listed(items: &[Listed]) -> Self {
        Self::of(items.iter().map(|item| item.state))
    }

    pub fn total(&self) -> usize {
        self.open + self.done + self.blocked + self.skipped
    }

    /// "2 of 5 done", or nothing where there is no list to work through.
    pub fn progress(&self) -> String {
        match self.total() {
            0 | 1 => String::new(),
            total => format!("{} of {total} done", self.done),
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.done, "done"),
            (self.open, "open"),
            (self.blocked, "blocked"),
            (self.skipped, "skipped"),
        ];
        let parts = counts.into_iter().filter(|(number, _)| *number > 0);
        let parts: Vec<_> = parts.map(|(number, state)| format!("{number} {state}")).collect();
        formatter.write_str(&parts.join(", "))
    }
}

/// Joins the parts that are not empty.
pub fn dotted<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> String {
    let parts: Vec<S> = parts.into_iter().filter(|part| !part.as_ref().is_empty()).collect();
    parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" · ")
}

/// An item's id as people say it.
pub fn item_name(id: &str) -> String {
    one_line(
        &id.strip_prefix(crate::record::TODO_PREFIX)
            .map_or(id.to_owned(), |id| format!("todo {id}")),
        60,
    )
}

pub fn job(job: &WorkSpec) -> String {
    match job {
        WorkSpec::Stories { plan, story: None } => plan.display().to_string(),
        WorkSpec::Stories { plan, story: Some(story) } => format!("{story} of {}", plan.display()),
        WorkSpec::Task { task, .. } => one_line(task, 72),
        WorkSpec::Planning => "planning".into(),
        WorkSpec::Decomposition { name } => format!("decomposing {name}"),
    }
}

pub fn agent(name: &str, model: Option<&str>) -> String {
    model.map_or(name.to_owned(), |model| format!("{name} ({model})"))
}

/// Who works, and where.
pub fn workplace(info: &RunInfo) -> String {
    dotted([
        format!("agent {}", agent(&info.agent, info.model.as_deref())),
        info.head.branch.as_ref().map(|name| format!("branch {name}")).unwrap_or_default(),
        if info.jobs > 1 { format!("{} jobs", info.jobs) } else { String::new() },
    ])
}

pub fn limits(budget: &Budget) -> String {
    let limits = [
        budget.iterations.map(iterations),
        budget.seconds.map(span),
        budget.cost_usd.map(dollars),
        budget.tokens.map(|tokens| format!("{} tokens", thousands(tokens))),
    ];
    let limits: Vec<String> = limits.into_iter().flatten().collect();
    if limits.is_empty() { String::new() } else { format!("at most {}", limits.join(", ")) }
}

pub fn iterations(number: u32) -> String {
    count(number as usize, "iteration", "iterations")
}

pub fn dollars(amount: f64) -> String {
    format!("${amount:.2}")
}

/// "1,234,567".
pub fn thousands(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1000), number % 1000),
    }
}

/// Tokens and cost, or nothing where neither was reported.
pub fn spent(usage: Usage) -> String {
    if usage.tokens() == 0 && usage.cost_micros.is_none() {
        String::new()
    } else {
        usage.to_string()
    }
}

pub fn local(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}

pub fn seconds_between(earlier: Timestamp, later: Timestamp) -> f64 {
    later.duration_since(earlier).as_secs_f64().max(0.0)
}

pub fn short_commit(commit: &str) -> &str {
    &commit[..commit.floor_char_boundary(7)]
}

/// The command that puts saved work back among the files.
pub fn recovery(reference: &str) -> String {
    format!("git cherry-pick --no-commit {}", shell_word(reference))
}

/// The same for any ref. An untracked `file` is only shown, since git would overwrite the user's.
pub fn retrieval(reference: &str, file: Option<&str>) -> String {
    match file {
        Some(file) => format!("git show {}", shell_word(&format!("{reference}:{file}"))),
        None => recovery(reference),
    }
}

pub fn outcome(outcome: Outcome) -> (Tone, &'static str) {
    match outcome {
        Outcome::Complete => (Tone::Good, "Complete"),
        Outcome::Limit => (Tone::Caution, "Limit reached"),
        Outcome::Blocked => (Tone::Bad, "Needs a person"),
        Outcome::Stopped => (Tone::Bad, "Stopped"),
        Outcome::AgentUnusable => (Tone::Bad, "Agent unusable"),
        Outcome::Cancelled => (Tone::Caution, "Cancelled"),
        Outcome::Error => (Tone::Bad, "Error"),
    }
}

pub fn turn_outcome(outcome: TurnOutcome) -> &'static str {
    match outcome {
        TurnOutcome::Finished => "finished",
        TurnOutcome::RateLimited => "hit a rate limit",
        TurnOutcome::Unauthorized => "was refused by its provider",
        TurnOutcome::Misconfigured => "cannot run as it is set up",
        TurnOutcome::ContextOverflow => "ran out of context",
        TurnOutcome::SessionLost => "lost its conversation",
        TurnOutcome::Transient => "met a passing fault",
        TurnOutcome::Failed => "failed",
        TurnOutcome::Stopped => "was stopped",
    }
}

/// An agent by its name, and by its role unless it does the work.
pub fn speaker(role: Role, agent: &str) -> String {
    if role == Role::Worker { agent.to_owned() } else { format!("{agent} as {}", word(role)) }
}

pub fn status_mark(status: Status) -> (Tone, &'static str) {
    match status {
        Status::Open => (Tone::Faint, "○"),
        Status::Done => (Tone::Good, "✓"),
        Status::Blocked => (Tone::Bad, "✗"),
        Status::Skipped => (Tone::Caution, "–"),
    }
}

pub const WORKING_MARK: (Tone, &str) = (Tone::Accent, "▸");

pub fn todo_mark(status: TodoStatus) -> (Tone, &'static str) {
    match status {
        TodoStatus::Pending => status_mark(Status::Open),
        TodoStatus::InProgress => WORKING_MARK,
        TodoStatus::Completed => status_mark(Status::Done),
        TodoStatus::Failed | TodoStatus::Blocked => status_mark(Status::Blocked),
        TodoStatus::Skipped => status_mark(Status::Skipped),
    }
}

pub fn grade_mark(grade: Grade) -> (Tone, &'static str) {
    status_mark(match grade {
        Grade::Pass => Status::Done,
        Grade::Fail | Grade::Partial => Status::Blocked,
        Grade::Skip => Status::Skipped,
    })
}

/// What is worth saying of a verdict beside its mark.
pub fn verdict_figures(verdict: &Verdict) -> String {
    let grade = match verdict.verdict {
        Grade::Skip if verdict.plugin == PROOF => return one_line(&verdict.summary, 100),
        Grade::Skip => return dotted(["skipped", &one_line(&verdict.summary, 100)]),
        Grade::Pass => "passed",
        Grade::Partial => "partly met",
        Grade::Fail => "failed",
    };
    let tests = verdict.tests_run.map(|tests| count(tests as usize, "test", "tests"));
    let met = verdict.assessments.iter().filter(|assessment| assessment.met).count();
    let criteria = match verdict.assessments.len() {
        0 => String::new(),
        all => format!("{met} of {} met", count(all, "criterion", "criteria")),
    };
    dotted([grade.into(), tests.unwrap_or_default(), criteria, span(verdict.seconds)])
}

/// At most `most` lines of `text`: its first ones, which say what, and its last, which say why.
pub fn gist(text: &str, most: usize) -> Vec<String> {
    let text = printable(text);
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let shown = |line: &&str| {
        let indent = (line.len() - line.trim_start().len()).min(8);
        format!("{}{}", " ".repeat(indent), one_line(line, 400))
    };
    if lines.len() <= most {
        return lines.iter().map(shown).collect();
    }
    let head = (most / 3).max(1);
    let tail = most.saturating_sub(head + 1);
    let gap = format!("… {} more lines", lines.len() - head - tail);
    let (head, tail) = (&lines[..head], &lines[lines.len() - tail..]);
    head.iter().map(shown).chain([gap]).chain(tail.iter().map(shown)).collect()
}
