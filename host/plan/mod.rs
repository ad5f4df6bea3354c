//! The user's plan, in whichever form they keep it. ralph only ever splices the file: every byte
//! that it was not asked to set stays as it is.

pub mod archive;
mod branch;
mod checklist;
mod document;
mod draft;
mod external;
mod formats;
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

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::document::{Document, Splice};
pub use self::draft::{Draft, DraftStory, schema};
use self::external::External;
use self::formats::{Parsed, Source};
pub use self::kind::Kind;
pub use self::lint::lint;
pub use self::locate::{FILE_NAME, find, find_json};
pub use self::problem::Problem;
pub use self::proposal::Proposal;
use crate::error::{Error, ErrorKind, Result};
use crate::input;
use crate::text::{shown_path, without_middle};

fn empty_plan(origin: &str) -> Error {
    Error::new(format!("{origin} has no stories: its list is empty"))
        .with_kind(ErrorKind::EmptyPlan)
}

/// A plan that can be run: it has stories, their ids are unique, and their dependencies exist and
/// form no cycle. Cheap to clone.
#[derive(Clone)]
pub struct Plan {
    pub project: Option<String>,
    pub description: Option<String>,
    pub branch: Option<String>,
    /// In the file's order, or in that of its plan format.
    pub stories: Vec<Arc<Story>>,
    /// What had to be assumed in reading the file: one line for each kind, with its place.
    pub warnings: Vec<String>,
    /// The file as it was parsed. Marks that have been set since are spliced into its text.
    document: Arc<Document>,
    files: BTreeMap<PathBuf, Arc<Vec<u8>>>,
    /// The plugin that reads and marks it, unless ralph does.
    external: Option<Arc<External>>,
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
    /// Those of `depends_on` that it waits for only because its format puts them first.
    pub follows: Vec<String>,
    pub mark: Mark,
    pub check: Option<String>,
    pub allow_test_changes: bool,
    pub kind: Option<Kind>,
    /// A plan format took `kind` from its words, and no author set it.
    pub kind_is_guessed: bool,
    /// The agent that works on it, by its name in `ralph.toml`.
    pub run_with: Option<String>,
    /// The fields that ralph does not know, as text.
    pub extra: Vec<(String, String)>,
}

impl Story {
    /// The id of the issue that it serves.
    pub fn source_issue(&self) -> Option<&str> {
        let (_, id) = self.extra.iter().rfind(|(name, _)| input::fold(name) == "sourceissue")?;
        Some(id.trim()).filter(|id| !id.is_empty() && !id.contains(char::is_whitespace))
    }

    /// However its lines are wrapped.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        fn words(story: &Story) -> impl Iterator<Item = &str> {
            let texts = [&story.description].into_iter().chain(&story.criteria);
            texts.flat_map(|text| text.split_whitespace())
        }
        self.title == other.title && words(self).eq(words(other))
    }

    fn is_verified_like(&self, other: &Self) -> bool {
        (&self.check, self.given_kind(), self.allow_test_changes)
            == (&other.check, other.given_kind(), other.allow_test_changes)
    }

    /// The kind that its author set.
    pub fn given_kind(&self) -> Option<Kind> {
        self.kind.filter(|_| !self.kind_is_guessed)
    }

    /// The kind that its words suggest, if its author set none.
    pub fn guessed_kind(&self) -> Option<Kind> {
        let lines = self.description.lines().chain(self.criteria.iter().map(String::as_str));
        let guess = self.kind.or_else(|| Kind::guess(&self.title));
        guess.filter(|kind| self.given_kind().is_none() && kind.fits(&self.title, lines))
    }

    /// Whether it says how it is verified or who works on it, which a worker may not decide.
    fn has_privileged_fields(&self) -> bool {
        self.check.is_some()
            || self.allow_test_changes
            || self.given_kind().is_some()
            || self.run_with.is_some()
            || self.source_issue().is_some()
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
    /// The plan in the file or folder at `path`, in any form that the project at `root` can read.
    pub fn read(root: &Path, path: &Path) -> Result<Self> {
        Self::open(root, path, &formats::from_disk)
    }

    /// The same, with `source` asked for each file before the disk is.
    pub fn open(root: &Path, path: &Path, source: Source) -> Result<Self> {
        Self::new(Parsed::open(root, path, source)?)
    }

    /// By ralph's own reader. `path` names the file in messages, and its extension tells JSON from
    /// a checklist.
    pub fn parse(bytes: Vec<u8>, path: &Path) -> Result<Self> {
        Self::new(Parsed::of_bytes(bytes, path)?)
    }

    fn new(Parsed { document, findings, files, external }: Parsed) -> Result<Self> {
        let origin = shown_path(&document.path);
        findings.ensure_runnable(&origin)?;
        Ok(Self {
            project: document.head.project.clone(),
            description: document.head.description.clone(),
            branch: document.head.branch.clone(),
            stories: document.entries.iter().map(|entry| entry.story.clone()).collect(),
            warnings: findings.summary(&origin),
            document: Arc::new(document),
            files,
            external: external.map(Arc::new),
        })
    }

    /// The plan if its file at `path` had these bytes.
    pub fn with_file(&self, path: &Path, bytes: Vec<u8>) -> Result<Self> {
        match &self.external {
            Some(external) => Self::new(external.with_file(&self.files, path, bytes)?),
            None => Self::parse(bytes, &self.document.path),
        }
    }

    /// The files that hold its stories and marks, exactly.
    pub fn files(&self) -> &BTreeMap<PathBuf, Arc<Vec<u8>>> {
        &self.files
    }

    /// The file at the plan's own path.
    fn bytes(&self) -> &[u8] {
        self.file(&self.document.path)
    }

    fn file(&self, path: &Path) -> &[u8] {
        self.files.get(path).map_or(&[], |bytes| bytes)
    }

    /// Labelled text for every story's prompt, with the longest cut until it all fits `budget`.
    pub fn notes(&self, budget: usize) -> Vec<(String, String)> {
        const MAX_NOTES: usize = 20;
        let notes = || self.document.head.notes.iter().take(MAX_NOTES);
        let size = |limit: usize| notes().map(|(_, text)| text.len().min(limit)).sum::<usize>();
        let mut limit = budget;
        while size(limit) > budget {
            limit = limit * 3 / 4;
        }
        notes().map(|(label, text)| (label.clone(), without_middle(text, limit))).collect()
    }

    /// Whether a story has a field for an agent's notes.
    pub fn takes_notes(&self) -> bool {
        self.document.format == document::Format::Json
    }

    /// The files and folders that an agent should read before it begins.
    pub fn references(&self) -> &[PathBuf] {
        &self.document.head.references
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
        if self.stories[position].mark == mark {
            return Ok(());
        }
        if let Some(external) = &self.external {
            let marked = Self::new(external.marked(&self.files, position, done)?)?;
            if marked.stories[position].mark == self.stories[position].mark {
                return Err(Error::new(format!("{} sets {id} aside", origin()))
                    .hint("`ralph lint` says why: change that in the plan"));
            }
            *self = marked;
        } else {
            Arc::make_mut(&mut self.stories[position]).mark = mark;
            let bytes = self.document.spliced(self.changed_marks().collect());
            self.files.insert(self.document.path.clone(), Arc::new(bytes));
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
