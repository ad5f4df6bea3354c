//! Does the work of one slot: runs agents and verifiers, and commits, in one workspace.
//!
//! An executor gets a `Request`, sends `Report`s while it works, and answers with a `Response`. All
//! three can be serialised. It decides nothing, and never writes the plan, the journal or, from a
//! worktree, the branch.

mod commit;
pub mod crash;
mod handover;
pub mod isolation;
mod left_out;
pub mod managed_files;
mod opening;
mod prepare;
mod protocol;
mod provision;
mod relocate;
mod repair;
mod screening;
mod side_work;
pub mod stored_plan;
mod submodule_clones;
mod submodules;
mod turn;
mod users_edits;
mod users_moves;
mod verification;
mod workspace;
pub mod worktree;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;

pub use self::protocol::*;
pub use self::provision::Provision;
pub use self::repair::{Repair, Repaired, SET_ASIDE};
pub use self::screening::{Screening, rejection};
pub use self::turn::{access, turn_for};
pub use self::verification::{Verification, stage_of};
pub use self::workspace::{Reporter, Workspace};
use crate::core::{TaskResult, Ticket, WorkPolicy};
use crate::error::{Error, Result};
use crate::git::{Change, Checkout};
use crate::journal::RunFolder;
use crate::paths::Files;
use crate::process::CancelToken;
use crate::record::{CommitId, Item, TreeId, WorkInProgress};
use crate::toolset::Toolset;

/// What all the executors of a run share. None of it changes.
pub struct Setup {
    pub tools: Toolset,
    pub policy: WorkPolicy,
    /// The user's checkout.
    pub checkout: Checkout,
    pub run: RunFolder,
    /// Each executor has a worktree of its own. Otherwise there is one, and it works in `checkout`.
    pub isolated: bool,
    /// What `ralph init` left uncommitted in `checkout`, for a worktree to bring into a commit.
    pub own_changes: Vec<Change>,
    pub process_role: ProcessRole,
}

/// Which part of a run the executors of this process do.
#[derive(PartialEq)]
pub enum ProcessRole {
    /// All of it.
    Local,
    /// All but the turns and the checks. They share one worktree, which holds no story's work.
    Coordinator,
    /// Only the turns and the checks.
    Worker { worktrees: PathBuf, job: usize, origin: Option<PathBuf> },
}

impl ProcessRole {
    /// For a worker: where the user's checkout is on the coordinator's machine, which may be this.
    fn origin(&self) -> Option<&Path> {
        if let Self::Worker { origin, .. } = self { origin.as_deref() } else { None }
    }
}

pub struct Executor<'a> {
    pub setup: &'a Setup,
    /// From 1.
    pub number: usize,
    pub requests: Receiver<(Request, CancelToken)>,
    /// The answers to `Report::WantsReview`.
    pub tickets: Receiver<Option<Ticket>>,
    pub reporter: Reporter,
}

/// One request, being worked on.
struct Attempt<'a> {
    setup: &'a Setup,
    workspace: &'a Workspace,
    item: &'a Item,
    work: Option<&'a WorkInProgress>,
    files: &'a Files,
    tickets: &'a Receiver<Option<Ticket>>,
    cancel: &'a CancelToken,
}

impl Executor<'_> {
    /// Returns when no more requests can come.
    pub fn serve(&self, respond: impl Fn(Response)) {
        let mut workspace = None;
        for (request, cancel) in &self.requests {
            respond(self.answer(&mut workspace, &request, &cancel));
        }
    }

    /// Opens the workspace, if there is none yet.
    pub fn answer(
        &self,
        workspace: &mut Option<Workspace>,
        request: &Request,
        cancel: &CancelToken,
    ) -> Response {
        // The dispatcher would wait for ever for an answer that never came.
        let result = catch_unwind(AssertUnwindSafe(|| self.execute(workspace, request, cancel)))
            .unwrap_or_else(|_| Err(Error::new("ralph met a bug of its own; please report it")));
        let result = result.unwrap_or_else(TaskResult::Error);
        let found = |workspace: &Workspace| workspace.read_files(&request.files);
        Response { result, files: workspace.as_ref().map(found).unwrap_or_default() }
    }

    fn execute(
        &self,
        workspace: &mut Option<Workspace>,
        request: &Request,
        cancel: &CancelToken,
    ) -> Result<TaskResult> {
        let workspace = match workspace {
            Some(workspace) => workspace,
            None => match worktree::open(self.setup, self.number, &self.reporter, cancel) {
                // A setup that is stopped fails.
                Err(_) if cancel.is_requested() && !matches!(request.step, Step::Turn(_)) => {
                    return Ok(TaskResult::Cancelled);
                }
                opened => workspace.insert(opened?),
            },
        };
        let attempt = Attempt {
            setup: self.setup,
            workspace,
            item: &request.item,
            work: request.work.as_ref(),
            files: &request.files,
            tickets: &self.tickets,
            cancel,
        };
        match &request.step {
            Step::OpeningChecks(step) => opening::run_checks(&attempt, step),
            Step::Prepare(step) => prepare::prepare(&attempt, step),
            Step::Turn(step) => turn::work(&attempt, step),
            Step::Stack { tip, onto } => prepare::stack(&attempt, tip, onto.as_ref()),
            Step::Verify(step) => verification::verify(&attempt, step),
            Step::Commit(step) => commit::commit(&attempt, step),
            Step::SetAside(step) => prepare::set_aside(&attempt, step),
            Step::Recheck { tip, goals } => opening::recheck(&attempt, tip, goals),
        }
    }
}

impl Attempt<'_> {
    /// As `Workspace::load`, and installs what `tree` needs. Returns why, if the work broke that.
    fn load(&self, commit: Option<&CommitId>, tree: &TreeId) -> Result<Option<String>> {
        let Self { setup, workspace, cancel, .. } = self;
        workspace.load(commit, tree, self.files)?;
        if workspace.worktree.is_none() {
            return Ok(None);
        }
        let report = |event| workspace.record(event);
        let config = &setup.tools.config;
        let origin = setup.process_role.origin();
        let is_on_worker = workspace.is_on_worker;
        Provision { main: &setup.checkout, origin, is_on_worker, config, cancel, report: &report }
            .refresh(&workspace.git)
    }

    fn work(&self) -> Result<&WorkInProgress> {
        self.work.ok_or_else(|| Error::new(format!("the journal has no work on {}", self.item.id)))
    }
}
