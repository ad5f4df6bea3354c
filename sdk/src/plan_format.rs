//! Plan formats read another tool's task files as stories, and mark them in place.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;

use crate::bindings::plan_format::exports::ralph::plugin::plan_format::{
    Contents, Guest, Reading, Request,
};
pub use crate::bindings::plan_format::exports::ralph::plugin::plan_format::{
    Note, Plan, Rewrite, State, Story, Warning,
};
use crate::{Error, Manifest, Result};

/// Reads one tool's files. The same files must always give the same answer.
///
/// ```
/// use ralph_plugin_sdk::plan_format::{Plan, Project, Rewrite, State, Story};
/// use ralph_plugin_sdk::testing::FakeProject;
/// use ralph_plugin_sdk::{Manifest, PlanFormat, Result};
///
/// /// One story a file, which is done once it begins with DONE.
/// struct Card;
///
/// impl PlanFormat for Card {
///     const LOCATIONS: &[&str] = &["*.card"];
///
///     fn manifest() -> Manifest {
///         Manifest::new("card", "1.0.0", "Reads a card")
///     }
///
///     fn read(project: &Project, path: &str) -> Result<Option<Plan>> {
///         let Some(text) = project.file(path).filter(|_| path.ends_with(".card")) else {
///             return Ok(None);
///         };
///         let title = text.trim_start_matches("DONE ");
///         let state = if title == text { State::Open } else { State::Done };
///         let story = Story { state, ..Story::new(title, path, 1) };
///         Ok(Some(Plan { stories: vec![story], ..Plan::new("card", [path]) }))
///     }
///
///     fn mark(project: &Project, path: &str, _: usize, done: bool) -> Result<Vec<Rewrite>> {
///         let title = project.require(path)?.trim_start_matches("DONE ");
///         Ok(vec![Rewrite::new(path, if done { format!("DONE {title}") } else { title.into() })])
///     }
/// }
///
/// let mut project = FakeProject::new().file("login.card", "Add login");
/// project.mark::<Card>("login.card", 0, true)?;
/// assert_eq!(project.text("login.card"), "DONE Add login");
/// # Ok::<(), ralph_plugin_sdk::Error>(())
/// ```
pub trait PlanFormat {
    /// Where the tool keeps its plans. `*` stands for any part of one name.
    const LOCATIONS: &[&str];

    /// Names the plugin. A plan format has no settings and runs no commands.
    fn manifest() -> Manifest;

    /// The plan in the file or folder at `path`, or `None` if that is not in this format. An error
    /// says that it is, and what is wrong with it.
    fn read(project: &Project, path: &str) -> Result<Option<Plan>>;

    /// The files that change when the story at this position in [`Plan::stories`] is marked.
    /// It sees only the files that [`read`](Self::read) looked at.
    fn mark(project: &Project, path: &str, story: usize, done: bool) -> Result<Vec<Rewrite>>;
}

/// The project's files, by paths that are relative to it and separated by `/`.
///
/// A path that ralph has not handed over yet seems to be missing. Your answer is then dropped, and
/// [`PlanFormat::read`] is called again with that path. So look at all the files of a folder before
/// you give up on one: each call should find many new paths, since there are at most 32 calls.
#[derive(Debug)]
pub struct Project {
    entries: BTreeMap<String, Contents>,
    needed: RefCell<BTreeSet<String>>,
}

impl Project {
    fn new(request: Request) -> (Self, String) {
        let entries = request.entries.into_iter().map(|entry| (entry.path, entry.contents));
        (Self { entries: entries.collect(), needed: RefCell::default() }, request.path)
    }

    fn contents(&self, path: &str) -> &Contents {
        self.entries.get(path).unwrap_or_else(|| {
            self.needed.borrow_mut().insert(path.to_owned());
            &Contents::Missing
        })
    }

    /// A file's text, with its line ends as they are. `None` if there is no text file there.
    pub fn file(&self, path: &str) -> Option<&str> {
        self.require(path).ok()
    }

    /// A file's text, or the reason why it cannot be read.
    pub fn require(&self, path: &str) -> Result<&str> {
        match self.contents(path) {
            Contents::File(text) => Ok(text),
            Contents::Unreadable(why) => Err(Error::new(why.clone())),
            Contents::Folder(_) | Contents::Missing => {
                Err(Error::new(format!("there is no file at {path}")))
            }
        }
    }

    /// The sorted names in a folder. `None` if there is no folder there.
    pub fn folder(&self, path: &str) -> Option<&[String]> {
        match self.contents(path) {
            Contents::Folder(names) => Some(names),
            _ => None,
        }
    }
}

impl Plan {
    /// A plan with no stories yet, which is written in `files`.
    pub fn new(format: &str, files: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            format: format.into(),
            title: None,
            files: files.into_iter().map(Into::into).collect(),
            stories: Vec::new(),
            notes: Vec::new(),
            references: Vec::new(),
            warnings: Vec::new(),
            extras: Vec::new(),
        }
    }
}

impl Story {
    /// An open story that is written at this line, from 1, and that waits for no other.
    pub fn new(title: impl Into<String>, path: &str, line: usize) -> Self {
        Self {
            id: String::new(),
            title: title.into(),
            description: String::new(),
            criteria: Vec::new(),
            state: State::Open,
            kind: None,
            depends_on: Vec::new(),
            stage: None,
            notes: Vec::new(),
            path: path.into(),
            line: line as u32,
            extras: Vec::new(),
        }
    }
}

impl Note {
    /// Text for the prompt, under a short label.
    pub fn new(label: impl Into<String>, text: impl Into<String>) -> Self {
        Self { label: label.into(), text: text.into() }
    }
}

impl Warning {
    /// About this line, from 1.
    pub fn new(message: impl Into<String>, path: &str, line: usize) -> Self {
        Self { path: path.into(), line: line as u32, message: message.into() }
    }
}

impl Rewrite {
    /// The whole new text of a file.
    pub fn new(path: &str, text: String) -> Self {
        Self { path: path.into(), text }
    }
}

/// Makes the crate a ralph plugin whose [`PlanFormat`] is the given type.
///
/// Built for `wasm32-wasip2` the crate is a component. Built as a `cdylib` for this machine it is a
/// native plugin, which has no sandbox and is installed with `ralph plugin add --native`.
#[macro_export]
macro_rules! export_plan_format {
    ($format:ty) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            type Exported = $crate::plan_format::Export<$format>;
            $crate::bindings::plan_format::export_plan_format_world!(Exported with_types_in $crate::bindings::plan_format);
        };
        #[cfg(not(target_family = "wasm"))]
        $crate::export_native!($crate::native::plan_format::<$crate::plan_format::Export<$format>>);
    };
}

#[doc(hidden)]
pub struct Export<F>(PhantomData<F>);

impl<F: PlanFormat> Guest for Export<F> {
    fn describe() -> Manifest {
        F::manifest()
    }

    fn locations() -> Vec<String> {
        F::LOCATIONS.iter().map(|&location| location.into()).collect()
    }

    fn read(request: Request) -> Result<Reading, String> {
        let (project, path) = Project::new(request);
        let answer = F::read(&project, &path);
        let needed = project.needed.into_inner();
        match answer {
            _ if !needed.is_empty() => Ok(Reading::Needs(needed.into_iter().collect())),
            Ok(plan) => Ok(plan.map_or(Reading::Unrecognized, Reading::Plan)),
            Err(error) => Err(error.to_string()),
        }
    }

    fn mark(request: Request, story: u32, done: bool) -> Result<Vec<Rewrite>, String> {
        let (project, path) = Project::new(request);
        F::mark(&project, &path, story as usize, done).map_err(|error| error.to_string())
    }
}
