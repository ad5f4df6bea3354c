//! The kinds of work. Each says what is left, what to tell an agent, and what stands of an agent's
//! edits to its files. None of them changes git or writes those files: the runner does.

pub mod decomposition;
pub mod merging;
pub mod planning;
mod stories;
mod task;
mod todos;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::stories::Stories;
use self::task::Task;
use crate::config;
use crate::core::{Backlog, PlanEdits, WorkPolicy};
use crate::error::{Error, Result};
use crate::journal::Store;
use crate::paths::{Contents, Files, ProjectPaths};
use crate::plan::{Kind, progress};
use crate::record::{Redo, State, Status, Verdict, WorkSpec};

/// Where a kind of work gets its files: from the project, or from the backups of a run that died.
pub type Source<'a> = &'a dyn Fn(&Path) -> Result<Contents>;

/// What a claim is held to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Goal {
    pub story: Option<String>,
    pub task: String,
    pub criteria: Vec<String>,
    pub check: Option<String>,
    pub kind: Option<String>,
    /// A story's, if it has no `kind`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guessed_kind: Option<Kind>,
    pub allow_test_changes: bool,
}

/// What the loop has to tell an agent.
#[derive(Default, Serialize)]
pub struct Briefing {
    pub iteration: u32,
    /// The loop's own prompt, in place of the built-in instructions.
    pub instructions: Option<String>,
    pub checks: Vec<String>,
    /// The output of the checks that failed before any work.
    pub failing_checks: Vec<String>,
    /// What the other checks warned of then, such as known failures.
    pub check_warnings: Vec<String>,
    /// A claim that no test proves would be challenged.
    pub wants_proof: bool,
    pub reviewed: bool,
    pub failure: Option<String>,
    /// The other ways in which it has failed, for an agent that may be taking over.
    pub earlier_failures: Vec<String>,
    /// How the attempt before this one ended, for an agent that does not remember it.
    pub last_message: Option<String>,
    pub redo: Option<Redo>,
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
pub struct Merged {
    pub ticked: bool,
    /// The edit is progress by itself.
    pub advanced: bool,
    /// What does not stand, such as "deleted US-004".
    pub undone: Vec<String>,
    /// The open tasks that it added, and that do not stand.
    pub dropped: Vec<String>,
}

impl Merged {
    /// For a file that nobody may edit during a run.
    pub fn refused() -> Self {
        Self { undone: vec!["edited it".into()], ..Self::default() }
    }
}

/// What became of the answer of an agent that only reads.
pub enum Answer {
    /// With what there is to tell of it.
    Taken(String),
    Faulty(String),
    /// The agent has these for a person, whose answers go to `take_answers`.
    Questions(Vec<String>),
}

impl From<Result<String, String>> for Answer {
    fn from(result: Result<String, String>) -> Self {
        result.map_or_else(Self::Faulty, Self::Taken)
    }
}

/// An item that is being worked on.
pub struct InUse {
    pub id: String,
    /// A turn or a claim rests on its text as it is now.
    pub is_prompted: bool,
}

pub trait Work: Send {
    fn policy(&self) -> WorkPolicy;

    fn backlog(&self) -> Backlog;

    fn default_iterations(&self) -> Option<u32>;

    fn prompt(&self, item: &str, briefing: &Briefing) -> Result<String>;

    /// The files as they should be.
    fn files(&self) -> Files;

    /// `entry` is what the progress log should say of it.
    fn mark(&mut self, item: &str, status: Status, entry: &str) -> Result<()>;

    /// The verdicts on the project without this work, where the run cannot get them itself.
    fn baseline(&self) -> Option<&[Verdict]> {
        None
    }

    /// For an agent that works in the checkout at `top`.
    fn environment(&self, _item: &str, _top: &Path) -> Vec<(String, OsString)> {
        Vec::new()
    }

    /// Takes what stands of `found`, in a file that was `shown` to an agent working on `item`.
    fn merge_edits(
        &mut self,
        _item: &str,
        _key: &Path,
        _shown: &Contents,
        _found: &Contents,
    ) -> Merged {
        Merged::refused()
    }

    /// Takes a person's edit of a file, from `before` to `after`. If it fails, nothing has changed.
    /// The items `in_use` are being worked on, and must stay.
    fn take_users_edit(
        &mut self,
        _key: &Path,
        _before: &Contents,
        _after: &[u8],
        _in_use: &[InUse],
    ) -> Result<()> {
        Err(Error::new("only a plan can be edited during a run"))
    }

    /// The branch that a plan would name if the file at `key` held `bytes`.
    fn branch_named_in(&self, _key: &Path, _bytes: &[u8]) -> Option<String> {
        None
    }

    /// What a turn did to the work, given what came of all its edits.
    fn plan_edits(&mut self, merged: &Merged) -> PlanEdits {
        PlanEdits {
            ticked: merged.ticked,
            advanced: merged.advanced,
            dropped: merged.dropped.clone(),
            ..PlanEdits::default()
        }
    }

    /// Takes what is plainly new in a file whose state before the turn is no longer known.
    fn salvage(&mut self, _item: &str, _key: &Path, _found: &[u8]) {}

    fn goal(&self, _item: &str) -> Goal {
        Goal::default()
    }

    /// The files for the commit that gives `item` this status.
    fn files_when(&self, _item: &str, _status: Status, _entry: &str) -> Result<Files> {
        Ok(self.files())
    }

    /// Adopts a commit hook's formatting of what `files_when` gave. True if it did.
    fn adopt_format(&mut self, _item: &str, _key: &Path, _written: &[u8], _found: &[u8]) -> bool {
        false
    }

    /// A person has edited a file as a run that died had `left` it. Gives their version without the
    /// marks that came from that run and do not stand.
    fn without_stray_marks(&self, _key: &Path, _left: &Contents, theirs: Contents) -> Contents {
        theirs
    }

    /// Where the work stands, for an agent that does not remember.
    fn summary(&self, _: &State, _iteration: u32) -> Result<Option<String>> {
        Ok(None)
    }

    fn answer(&mut self, item: &str, _message: &str) -> Answer {
        Answer::Faulty(format!("{item} takes no answer"))
    }

    /// Each of `Answer::Questions`, with its answer if it got one. Returns what there is to tell.
    fn take_answers(&mut self, _answers: Vec<(String, Option<String>)>) -> String {
        String::new()
    }
}

/// `earlier` is the state of the run that is being resumed, if one is.
pub fn open(
    spec: &WorkSpec,
    paths: &ProjectPaths,
    source: Source,
    earlier: Option<&State>,
) -> Result<Box<dyn Work>> {
    Ok(match spec {
        WorkSpec::Stories { plan, story } => {
            let mut stories = Stories::open(paths, plan, story.clone(), source)?;
            earlier.into_iter().for_each(|state| stories.keep_ids_of(state));
            Box::new(stories)
        }
        WorkSpec::Task { task, strategy, commit, capped, allow_test_changes } => {
            let mut work = Task::new(paths, task, *strategy, *commit, *capped, *allow_test_changes);
            if earlier.is_some() {
                work.read_todos(source)?;
            }
            Box::new(work)
        }
        WorkSpec::Decomposition { name } => Box::new(decomposition::open(paths, name, source)?),
        WorkSpec::Planning => return Err(Error::new("planning cannot be resumed")),
    })
}

/// The files that ralph manages, which snapshots leave out.
pub fn managed_keys(paths: &ProjectPaths, work: &dyn Work) -> Vec<PathBuf> {
    work.files().into_keys().chain([paths.key(config::FILE_NAME)]).collect()
}

/// The files of the work, from the project's folder and with no link followed.
pub fn file_names(spec: &WorkSpec) -> Vec<PathBuf> {
    match spec {
        WorkSpec::Stories { plan, .. } => {
            vec![plan.clone(), plan.with_file_name(progress::FILE_NAME)]
        }
        WorkSpec::Task { .. } => vec![task::TODO_FILE.into()],
        WorkSpec::Decomposition { .. } => vec![decomposition::FILE_NAME.into()],
        WorkSpec::Planning => Vec::new(),
    }
}

/// The goals of the done stories that ralph verified. One that a person marked may never have passed.
pub fn verified_goals(work: &dyn Work, store: &Store) -> Vec<Goal> {
    let verified = store.verified();
    let done = work.backlog().items.into_iter().filter(|listed| listed.state == Status::Done);
    let done = done.map(|listed| (listed.id, listed.title));
    done.filter(|story| verified.contains(story)).map(|(id, _)| work.goal(&id)).collect()
}
