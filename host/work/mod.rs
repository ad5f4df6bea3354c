//! The kinds of work. Each says what is left, what to tell an agent, and what stands of an agent's
//! edits to its files. None of them touches git or writes those files: the engine does.

pub mod decomposition;
pub mod planning;
mod stories;
mod task;
mod todos;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

pub use self::stories::Stories;
use self::task::Task;
pub use self::task::{TASK, TODO_PREFIX};
use crate::error::{Error, Result};
use crate::git::Worktree;
use crate::input;
use crate::journal::event::{Job, Listed, Role, Status, Todo};
use crate::journal::{Display, State};
use crate::plan::progress;
use crate::process::Stop;

/// A file's bytes, or no file.
pub type Contents = Option<Arc<Vec<u8>>>;

/// By path from the top of the checkout, or by absolute path outside it.
pub type Files = BTreeMap<PathBuf, Contents>;

/// Where a kind of work gets its files: from the project, or from the copies of a run that died.
pub type Source<'a> = &'a dyn Fn(&Path) -> Result<Contents>;

#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    pub id: String,
    pub title: String,
}

/// How the engine treats a kind of work.
#[derive(Clone, Copy)]
pub struct Nature {
    /// Any but a worker only reads, and its answer is the work.
    pub role: Role,
    pub commits: bool,
    /// Each item becomes exactly one commit, which takes in the agent's own. Otherwise the items
    /// are steps of one change, which is verified as a whole.
    pub separate_items: bool,
    /// Each iteration goes on with the conversation of the one before.
    pub converses: bool,
}

/// What a claim is held to.
#[derive(Default)]
pub struct Goal {
    pub story: Option<String>,
    pub task: String,
    pub criteria: Vec<String>,
    pub check: Option<String>,
    pub allow_test_changes: bool,
}

/// What the engine has to tell an agent.
#[derive(Default, Serialize)]
pub struct Briefing {
    pub iteration: u32,
    /// The loop's own prompt, in place of the built-in instructions.
    pub instructions: Option<String>,
    pub checks: Vec<String>,
    pub reviewed: bool,
    pub failure: Option<String>,
    pub under_way: bool,
    pub strategy: Option<String>,
    pub stuck: bool,
    pub repairs: Vec<String>,
    pub hints: Vec<String>,
    /// The agent remembers its earlier turns.
    pub resumed: bool,
    pub summary: Option<String>,
}

/// What came of someone's edit to one of the work's files.
#[derive(Default)]
pub struct Absorbed {
    pub ticked: bool,
    /// The edit is progress by itself.
    pub advanced: bool,
    pub relisted: bool,
    /// What does not stand, such as "deleted US-004".
    pub undone: Vec<String>,
}

/// What there is to tell of an answer, or else its faults.
pub type Answered = Result<String, String>;

pub trait Work: Send {
    fn nature(&self) -> Nature;

    fn items(&self) -> Vec<Listed>;

    /// The open item to take next, among those that are `eligible`.
    fn next(&self, eligible: &dyn Fn(&str) -> bool) -> Option<Item>;

    fn is_complete(&self) -> bool;

    fn default_iterations(&self) -> Option<u32>;

    fn prompt(&self, item: &str, briefing: &Briefing) -> Result<String>;

    /// The files as they should be.
    fn files(&self) -> Files;

    /// `entry` is what the progress log should say of it.
    fn mark(&mut self, item: &str, status: Status, entry: &str) -> Result<()>;

    /// For an agent that works in the checkout at `top`.
    fn environment(&self, _item: &str, _top: &Path) -> Vec<(&'static str, OsString)> {
        Vec::new()
    }

    /// Takes what stands of `found`, in a file that was `shown` to an agent working on `item`.
    fn absorb(
        &mut self,
        _item: &str,
        _path: &Path,
        _shown: &Contents,
        _found: &Contents,
    ) -> Absorbed {
        Absorbed { undone: vec!["edited it".into()], ..Absorbed::default() }
    }

    /// Takes what is plainly new in a file whose state before the turn is no longer known.
    fn salvage(&mut self, _path: &Path, _found: &[u8]) {}

    /// The item that a turn which began on `item` ended on.
    fn focus(&mut self, item: &str, _gave_up: bool) -> String {
        item.to_owned()
    }

    /// Whether the next turn is no longer about `item`.
    fn has_moved_on(&self, _item: &str) -> bool {
        false
    }

    /// An error is the reason why no claim can be made yet.
    fn goal(&self, _item: &str) -> Result<Goal, String> {
        Ok(Goal::default())
    }

    /// The files for the commit that finishes `item`.
    fn files_when_done(&self, _item: &str, _entry: &str) -> Result<Files> {
        Ok(self.files())
    }

    /// Adopts a commit hook's formatting of what `files_when_done` gave. True if it did.
    fn restyle(&mut self, _item: &str, _path: &Path, _written: &[u8], _found: &[u8]) -> bool {
        false
    }

    /// A person has edited a file that a dead run had `left` unsettled. Gives their version
    /// without the marks that came from that run and do not stand.
    fn disentangle(&self, _path: &Path, _left: &Contents, theirs: Contents) -> Contents {
        theirs
    }

    fn todos(&self) -> Option<&[Todo]> {
        None
    }

    /// Where the work stands, for an agent that does not remember.
    fn summary(&self, _: &State, _iteration: u32) -> Result<Option<String>> {
        Ok(None)
    }

    /// Takes the answer of an agent that only reads. It may have questions for a person.
    fn answer(&mut self, item: &str, _message: &str, _: &dyn Display, _: &Stop) -> Answered {
        Err(format!("{item} takes no answer"))
    }
}

/// Where the project lies in its checkout.
#[derive(Clone)]
pub struct Place {
    pub top: PathBuf,
    pub prefix: PathBuf,
}

impl Place {
    pub fn of(worktree: &Worktree) -> Self {
        Self { top: worktree.top.clone(), prefix: worktree.prefix.clone() }
    }

    pub fn root(&self) -> PathBuf {
        self.top.join(&self.prefix)
    }

    /// The key in `Files` of a path from the project's folder. Links are followed, since git
    /// would see a change in their target.
    pub fn key(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.root().join(path);
        let to_be_made = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let path = path.canonicalize().ok().or_else(to_be_made).unwrap_or(path);
        path.strip_prefix(&self.top).unwrap_or(&path).to_owned()
    }

    /// A key as an agent in the project's folder would write it.
    pub fn name(&self, key: &Path) -> String {
        let climb = || self.prefix.iter().map(|_| "..").collect::<PathBuf>().join(key);
        key.strip_prefix(&self.prefix)
            .map_or_else(|_| climb(), Path::to_owned)
            .display()
            .to_string()
    }

    /// A `Source` that reads the project.
    pub fn read(&self, key: &Path) -> Result<Contents> {
        let path = self.top.join(key);
        path.exists().then(|| input::read_bytes(&path).map(Arc::new)).transpose()
    }
}

/// The work of `job`. A task has todos only if it is `resumed`.
pub fn open(job: &Job, place: &Place, source: Source, resumed: bool) -> Result<Box<dyn Work>> {
    Ok(match job {
        Job::Stories { plan, story } => {
            Box::new(Stories::open(place, plan, story.clone(), source)?)
        }
        Job::Task { task, strategy, commit, capped, allow_test_changes } => {
            let mut work = Task::new(place, task, *strategy, *commit, *capped, *allow_test_changes);
            if resumed {
                work.read_todos(source)?;
            }
            Box::new(work)
        }
        Job::Decomposition { name } => Box::new(decomposition::open(place, name, source)?),
        Job::Planning => return Err(Error::new("planning cannot be resumed")),
    })
}

/// The files of `job`'s work, from the project's folder and with no link followed.
pub fn file_names(job: &Job) -> Vec<PathBuf> {
    match job {
        Job::Stories { plan, .. } => vec![plan.clone(), plan.with_file_name(progress::FILE_NAME)],
        Job::Task { .. } => vec![task::TODO_FILE.into()],
        Job::Decomposition { .. } => vec![decomposition::FILE_NAME.into()],
        Job::Planning => Vec::new(),
    }
}

pub fn bytes(contents: &Contents) -> Option<&[u8]> {
    contents.as_deref().map(Vec::as_slice)
}
