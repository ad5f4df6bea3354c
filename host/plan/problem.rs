//! What is wrong with a plan, where, and how to fix it.

use std::path::PathBuf;

use serde::Serialize;

use crate::error::{Error, Result};
use crate::input::LineIndex;
use crate::text::shown_path;

#[derive(Debug, Clone)]
pub struct Problem {
    pub is_error: bool,
    pub rule: Rule,
    /// The file that it is in, where a plugin has said.
    pub file: Option<PathBuf>,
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
    UnusedModel,
}

impl Problem {
    /// `FILE:LINE`, in the plan that is called `origin`.
    pub fn place(&self, origin: &str) -> String {
        format!("{}:{}", self.file.as_deref().map_or(origin.into(), shown_path), self.line)
    }
}

impl Rule {
    fn stops_a_run(self) -> bool {
        matches!(self, Self::BadBranch | Self::Cycle | Self::UnknownDependency)
    }
}

/// The problems of one plan.
pub struct Findings {
    pub problems: Vec<Problem>,
    places: Places,
}

/// What the position of a problem means.
enum Places {
    /// It is an offset in a text.
    Offsets(LineIndex),
    /// It is an index in this list.
    Listed(Vec<Place>),
}

pub struct Place {
    pub file: PathBuf,
    pub line: usize,
}

impl Findings {
    pub fn of(text: &str) -> Self {
        Self { problems: Vec::new(), places: Places::Offsets(LineIndex::of(text)) }
    }

    pub fn at(places: Vec<Place>) -> Self {
        Self { problems: Vec::new(), places: Places::Listed(places) }
    }

    pub fn line_at(&self, at: usize) -> usize {
        match &self.places {
            Places::Offsets(lines) => lines.line_at(at),
            Places::Listed(places) => places[at].line,
        }
    }

    pub fn add(&mut self, rule: Rule, at: usize, story: Option<&str>, message: String, hint: &str) {
        self.problems.push(Problem {
            is_error: rule.stops_a_run() || rule == Rule::DuplicateId,
            rule,
            file: match &self.places {
                Places::Offsets(_) => None,
                Places::Listed(places) => Some(places[at].file.clone()),
            },
            line: self.line_at(at),
            story: story.map(str::to_owned),
            message,
            hint: hint.to_owned(),
        });
    }

    pub fn ensure_runnable(&self, origin: &str) -> Result<()> {
        let mut faults = self.problems.iter().filter(|problem| problem.rule.stops_a_run());
        let Some(first) = faults.next() else { return Ok(()) };
        let error = Error::new(format!("{}: {}", first.place(origin), first.message));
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
        let sentence = |(first, more): (&Problem, usize)| match more {
            0 => format!("{}: {}", first.place(origin), first.message),
            _ => format!(
                "{}: {} (`ralph lint` lists {more} more)",
                first.place(origin),
                first.message
            ),
        };
        kinds.into_iter().map(sentence).collect()
    }
}
