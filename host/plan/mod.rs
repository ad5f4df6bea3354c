//! The user's plan, in whichever form they keep it. ralph only ever splices the file: every byte
//! that it was not asked to set stays as it is.

pub mod archive;
mod branch;
mod checklist;
mod document;
mod draft;
mod json;
mod kind;
mod links;
mod lint;
mod locate;
mod markdown;
mod matching;
mod problem;
pub mod progress;
mod proposal;
mod reconcile;

use std::path::Path;
use std::sync::Arc;

use self::document::{Document, Splice};
pub use self::draft::{Draft, DraftStory, schema};
pub use self::kind::Kind;
pub use self::lint::lint;
pub use self::locate::{FILE_NAME, find};
pub use self::problem::Problem;
pub use self::proposal::Proposal;
use crate::error::{Error, Result};
use crate::input;
use crate::text::shown_path;

/// How the error about a plan with no stories ends.
pub const EMPTY: &str = "has no stories: its list is empty";

/// A plan that can be run: it has stories, their ids are unique, and their dependencies exist and
/// form no cycle. Cheap to clone.
#[derive(Clone)]
pub struct Plan {
    pub project: Option<String>,
    pub description: Option<String>,
    pub branch: Option<String>,
    /// In the file's order.
    pub stories: Vec<Arc<Story>>,
    /// What had to be assumed in reading the file: one line for each kind, with its place.
    pub warnings: Vec<String>,
    /// The file as it was parsed. Marks that have been set since are spliced into its text.
    document: Arc<Document>,
    bytes: Arc<Vec<u8>>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Story {
    /// Its own, or a stand-in where that is missing or taken.
    pub id: String,
    pub title: String,
    pub description: String,
    pub criteria: Vec<String>,
    pub notes: String,
    pub priority: Option<f64>,
    pub depends_on: Vec<String>,
    pub mark: Mark,
    pub check: Option<String>,
    pub allow_test_changes: bool,
    pub kind: Option<Kind>,
    /// The agent that works on it, by its name in `ralph.toml`.
    pub run_with: Option<String>,
    /// The fields that ralph does not know, as text.
    pub extra: Vec<(String, String)>,
}

impl Story {
    /// Whether it says how it is verified or who works on it, which a worker may not decide.
    fn has_privileged_fields(&self) -> bool {
        self.check.is_some()
            || self.allow_test_changes
            || self.kind.is_some()
            || self.run_with.is_some()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Mark {
    #[default]
    Open,
    Done,
    Cancelled,
}

impl Plan {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(input::read_bytes(path)?, path)
    }

    /// `path` names the file in messages, and its extension tells JSON from a checklist.
    pub fn parse(bytes: Vec<u8>, path: &Path) -> Result<Self> {
        let (document, findings) = Document::read(bytes.clone(), path)?;
        let origin = shown_path(path);
        findings.ensure_runnable(&origin)?;
        Ok(Self {
            project: document.head.project.clone(),
            description: document.head.description.clone(),
            branch: document.head.branch.clone(),
            stories: document.entries.iter().map(|entry| entry.story.clone()).collect(),
            warnings: findings.summary(&origin),
            document: Arc::new(document),
            bytes: Arc::new(bytes),
        })
    }

    /// The file, exactly.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn shared_bytes(&self) -> Arc<Vec<u8>> {
        self.bytes.clone()
    }

    pub fn story(&self, id: &str) -> Option<&Story> {
        self.document.positions.get(id).map(|&position| &*self.stories[position])
    }

    /// The lowest priority first, and ties in the file's order.
    pub fn by_priority(&self) -> impl Iterator<Item = &Story> {
        self.document.order.iter().map(|&position| &*self.stories[position])
    }

    /// Sets the story's marker, in the file's own words.
    pub fn set_done(&mut self, id: &str, done: bool) -> Result<()> {
        let origin = || shown_path(&self.document.path);
        let Some(&position) = self.document.positions.get(id) else {
            let known = self.stories.iter().map(|story| story.id.as_str());
            return Err(Error::new(format!("{} has no story `{id}`", origin())).suggest(id, known));
        };
        let entry = &self.document.entries[position];
        if !done && entry.cancelled_elsewhere {
            let line = input::line_at(self.document.text.as_bytes(), entry.span.start);
            return Err(Error::new(format!("{}:{line}: {id} is cancelled", origin()))
                .hint("to reopen it, change its status or remove its strike-through there"));
        }
        let mark = if done { Mark::Done } else { Mark::Open };
        if self.stories[position].mark != mark {
            Arc::make_mut(&mut self.stories[position]).mark = mark;
            self.bytes = Arc::new(self.document.spliced(self.changed_marks().collect()));
        }
        Ok(())
    }

    fn changed_marks(&self) -> impl Iterator<Item = Splice<'_>> {
        let pairs = self.stories.iter().zip(&self.document.entries);
        pairs.filter(|(story, entry)| story.mark != entry.story.mark).flat_map(|(story, entry)| {
            entry.marker.iter().map(|switch| switch.set(story.mark == Mark::Done))
        })
    }
}

#[cfg(test)]
mod tests;
