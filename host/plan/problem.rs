//! What is wrong with a plan, where, and how to fix it.

use serde::Serialize;

use crate::error::{Error, Result};
use crate::input::LineIndex;

#[derive(Debug, Clone)]
pub struct Problem {
    pub is_error: bool,
    pub rule: Rule,
    /// From 1.
    pub line: usize,
    /// The id of the story that it is about.
    pub story: Option<String>,
    pub message: String,
    pub hint: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    BadBranch,
    Cycle,
    UnknownDependency,
    DuplicateId,
    MissingId,
    SecondList,
    NotRun,
    ContradictoryMarkers,
    UnknownMarker,
    UnknownPriority,
    ProseDependency,
    BadCheck,
    CancelledDependency,
    DependencyOrder,
    TooLarge,
    TooSmall,
    NoCriteria,
    VagueCriterion,
    NoTypecheck,
    NoBrowserCheck,
}

impl Rule {
    fn stops_a_run(self) -> bool {
        matches!(self, Self::BadBranch | Self::Cycle | Self::UnknownDependency)
    }
}

/// The problems of one text.
pub struct Findings {
    pub problems: Vec<Problem>,
    pub lines: LineIndex,
}

impl Findings {
    pub fn of(text: &str) -> Self {
        Self { problems: Vec::new(), lines: LineIndex::of(text) }
    }

    /// Records a problem at byte `at` of the text.
    pub fn add(&mut self, rule: Rule, at: usize, story: Option<&str>, message: String, hint: &str) {
        self.problems.push(Problem {
            is_error: rule.stops_a_run() || rule == Rule::DuplicateId,
            rule,
            line: self.lines.line_at(at),
            story: story.map(str::to_owned),
            message,
            hint: hint.to_owned(),
        });
    }

    pub fn ensure_runnable(&self, origin: &str) -> Result<()> {
        let mut faults = self.problems.iter().filter(|problem| problem.rule.stops_a_run());
        let Some(first) = faults.next() else { return Ok(()) };
        let error = Error::new(format!("{origin}:{}: {}", first.line, first.message));
        Err(match faults.count() {
            0 => error.hint(&first.hint),
            more => error.hint(&first.hint).hint(format!("`ralph lint` lists {more} more")),
        })
    }

    /// The first problem of each kind.
    pub fn summary(&self, origin: &str) -> Vec<String> {
        let mut kinds: Vec<(&Problem, usize)> = Vec::new();
        for problem in &self.problems {
            match kinds.iter_mut().find(|(first, _)| first.rule == problem.rule) {
                Some((_, more)) => *more += 1,
                None => kinds.push((problem, 0)),
            }
        }
        let sentence = |(Problem { line, message, .. }, more): (&Problem, usize)| match more {
            0 => format!("{origin}:{line}: {message}"),
            _ => format!("{origin}:{line}: {message} (`ralph lint` lists {more} more)"),
        };
        kinds.into_iter().map(sentence).collect()
    }
}
