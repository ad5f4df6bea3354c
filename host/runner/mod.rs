//! Runs the loop: `start` makes a run ready, and the `dispatcher` connects the core's decisions with
//! the executors, the journal, the plan and the branch.

mod branch_name;
mod by_hand;
mod carry_over;
mod catch_up;
mod cleanup;
mod commit_message;
mod dispatcher;
mod landing;
mod leftovers;
mod managed;
mod opening;
mod own_branch;
mod plan_branch;
mod preview;
mod project;
mod prompt;
mod recovery;
mod requests;
mod resume;
mod screen;
mod signals;
mod start;
mod warnings;

use std::path::{Path, PathBuf};

pub use self::branch_name::branch_for;
pub use self::by_hand::{Scope, StoryCommit, verify_by_hand, verify_commits};
pub use self::catch_up::{CatchUp, CaughtUp};
pub use self::leftovers::{Leftover, Leftovers, Place};
pub use self::own_branch::lend_branch;
pub use self::plan_branch::{archive, stray_changes};
pub use self::preview::preview;
pub use self::screen::Frontend;
pub use self::start::{Finished, run};
use crate::error::{Error, Result};
use crate::git::Checkout;
use crate::journal::Store;
use crate::process;
use crate::record::{Overrides, Request, WorkSpec};
use crate::work::Work;

/// What is to be run.
pub struct Launch {
    pub root: PathBuf,
    pub spec: WorkSpec,
    pub flags: Overrides,
    pub allow_dirty: bool,
    /// Files of the checkout whose changes a run in place neither sees nor commits.
    pub left_out: Vec<PathBuf>,
    /// Whether to go on with an unfinished run of the same work. `None` leaves it to the frontend.
    pub resume: Option<bool>,
    /// Work that no file describes. Its run is not stored.
    pub work: Option<Box<dyn Work>>,
    /// A request that the run hears first, and that no later run should.
    pub request: Option<Request>,
    /// The run ends once that request is carried out.
    pub starts_no_agent: bool,
}

impl Launch {
    pub fn new(root: &Path, spec: WorkSpec, flags: Overrides) -> Self {
        Self {
            root: root.to_owned(),
            spec,
            flags,
            allow_dirty: false,
            left_out: Vec::new(),
            resume: None,
            work: None,
            request: None,
            starts_no_agent: false,
        }
    }
}

/// Whether an uncommitted change to a path of the project, from one content to another, is only
/// what `ralph init` wrote.
pub type IsOwnChange = fn(&Path, Option<&[u8]>, Option<&[u8]>) -> bool;

/// Refuses a call from an agent or a check of a run in this repository: only a person steers.
pub fn refuse_worker(git: &Checkout) -> Result<()> {
    let mut holders =
        git.state_folders().into_iter().filter_map(|folder| Store { folder }.holder());
    if holders.any(|holder| process::is_ancestor(holder.pid)) {
        return Err(Error::new(
            "refused: an agent that ralph started cannot steer or start a loop here",
        )
        .hint("do the work and end with your claim, or say that you are blocked and why"));
    }
    Ok(())
}
