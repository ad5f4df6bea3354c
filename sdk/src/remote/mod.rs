//! Trackers, where work comes from, and forges, where it goes.
//!
//! Both reach their service through commands that their manifest declares, such as `gh`, so that
//! ralph never holds a token. `ralph plugin new tracker` and `ralph plugin new forge` show a whole
//! one, with tests.

#[doc(hidden)]
pub mod export;

use serde::de::DeserializeOwned;

pub use crate::bindings::tracker::ralph::plugin::remote::{
    Context, Discussion, FailedJob, Post, Proposal, PullRequest, Repository, Review, ReviewState,
    Task, Trouble,
};
use crate::verifier::Output;
use crate::{Command, HostError, Manifest};

/// The result of a call to a tracker or a forge.
pub type Result<T> = std::result::Result<T, Trouble>;

/// Runs the commands that the manifest declared.
pub trait Commands {
    /// One that starts is `Ok`, however it exits.
    fn run(&self, command: &Command) -> std::result::Result<Output, HostError>;
}

/// Reads issues, and comments on them. It is made anew for each call.
pub trait Tracker: Sized {
    /// The keys that the user sets in `ralph.toml`, as the manifest declares them.
    type Settings: DeserializeOwned;

    /// Names the plugin and says what it needs.
    fn manifest() -> Manifest;

    /// Runs no command yet.
    fn new(commands: Box<dyn Commands>, context: Context, settings: Self::Settings) -> Self;

    /// `query` is an id, an address, or the label of open tasks.
    fn tasks(&self, query: &str) -> Result<Vec<Task>>;

    /// Posts `text` on the task with this id.
    fn comment(&self, task: &str, text: &str) -> Result<()>;
}

/// Opens a pull request and reports what is said of it. It never runs git, and never merges.
pub trait Forge: Tracker {
    /// The open pull request from this branch of origin.
    fn find(&self, branch: &str) -> Result<Option<PullRequest>>;

    /// Opens a pull request. Where there are no drafts, it is an ordinary one.
    fn open(&self, proposal: &Proposal) -> Result<PullRequest>;

    /// Sets the body of an open pull request, and whether it is a draft. Its title stays.
    fn update(&self, existing: &PullRequest, proposal: &Proposal) -> Result<()>;

    /// A shell command with which a person can open the pull request, or else an address.
    fn by_hand(&self, proposal: &Proposal) -> String;

    /// The state of a pull request, its unresolved discussions and its failed jobs.
    fn feedback(&self, url: &str) -> Result<Review>;

    /// Answers one of the discussions that [`feedback`](Self::feedback) gave.
    fn reply(&self, url: &str, discussion: &str, text: &str) -> Result<()>;
}

impl Context {
    /// Where the issues and the pull requests are: upstream, or else origin.
    pub fn target(&self) -> Result<&Repository> {
        let missing = || Trouble::Failed("the remote `origin` names no server".into());
        self.upstream.as_ref().or(self.origin.as_ref()).ok_or_else(missing)
    }
}

impl Repository {
    /// The user or group that it belongs to.
    pub fn owner(&self) -> &str {
        self.path.rsplit('/').nth(1).unwrap_or_default()
    }
}

impl PullRequest {
    /// A pull request with no extras.
    pub fn new(url: impl Into<String>, body: impl Into<String>, draft: bool) -> Self {
        Self { url: url.into(), body: body.into(), draft, extras: Vec::new() }
    }
}

impl Manifest {
    /// Has ralph choose this forge for an origin with one of these as a part of its host's name.
    pub fn hosts(mut self, parts: &[&str]) -> Self {
        self.extras.push(("hosts".into(), parts.join(" ")));
        self
    }

    /// Names the places in a repository where the template of a pull request may be.
    pub fn templates(mut self, paths: &[&str]) -> Self {
        self.extras.push(("templates".into(), paths.join(" ")));
        self
    }
}

impl From<HostError> for Trouble {
    fn from(error: HostError) -> Self {
        use HostError::{Denied, Failed, NotFound, TooLarge};
        let (Denied(text) | NotFound(text) | TooLarge(text) | Failed(text)) = error;
        Self::Failed(text)
    }
}

impl From<serde_json::Error> for Trouble {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(format!("cannot read the answer: {error}"))
    }
}
