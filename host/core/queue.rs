//! The merge queue. Each claim is checked on top of those ahead of it, all at once, in the hope
//! that they pass. Only the first is ever committed, or blamed for a failing check.

use super::{Candidate, Stage};
use crate::record::{CommitId, Failure, TreeId};

/// After this many checks failed beside others and passed alone, checks always run alone.
pub const MAX_CLASHES: u32 = 2;
/// After this many checks passed beside others, proofs may run beside others too.
const PASSES_TO_SHARE: u32 = 2;

#[derive(Default)]
pub struct Queue {
    pub entries: Vec<Entry>,
    pub clashes: u32,
    /// How many checks have passed while others ran.
    pub overlapped_passes: u32,
    /// A commit hook has changed files in this run, so it will probably do so again.
    pub hook_changes_files: bool,
}

pub struct Entry {
    pub slot: usize,
    /// `None` until the work is on top of that of the entry ahead.
    pub candidate: Option<Candidate>,
    /// The candidate's base is a commit of the branch, and not the hope of one.
    pub is_on_branch: bool,
    pub checks: Checks,
    /// The stages after the checks that it has yet to pass.
    pub later_stages: Vec<Stage>,
    /// A person said that it is done, so nothing verifies it.
    pub is_trusted: bool,
    /// It changes nothing, so it is rejected unless the Oracle accepts it.
    pub needs_review: bool,
    /// The commit that waits for the branch to be moved to it.
    pub commit: Option<CommitId>,
    pub has_waited_to_land: bool,
    pub hook_commit: Option<CommitId>,
    pub hook_rounds: u32,
}

pub enum Checks {
    Due,
    /// They failed while others ran, which may have been the cause.
    DueAlone,
    Passed,
    Failed {
        failure: Failure,
        overlapped: bool,
    },
}

pub enum Step {
    Wait,
    Stack { onto: Option<TreeId> },
    Verify(Stage, Candidate),
    CheckAlone,
    Reject(Failure),
    Commit(Candidate),
    Land(CommitId),
}

impl Entry {
    pub fn new(slot: usize, later_stages: Vec<Stage>) -> Self {
        Self {
            slot,
            candidate: None,
            is_on_branch: false,
            checks: Checks::Due,
            later_stages,
            is_trusted: false,
            needs_review: false,
            commit: None,
            has_waited_to_land: false,
            hook_commit: None,
            hook_rounds: 0,
        }
    }

    /// What it stood on is gone. Its proofs and reviews still hold, since they judged its own change.
    pub fn unstack(&mut self) {
        self.candidate = None;
        self.checks = Checks::Due;
        self.commit = None;
        self.hook_commit = None;
    }
}

impl Queue {
    pub fn position(&self, slot: usize) -> Option<usize> {
        self.entries.iter().position(|entry| entry.slot == slot)
    }

    /// Whether no other check may start, because the first entry's must run alone.
    pub fn is_reserved(&self) -> bool {
        self.entries.first().is_some_and(|first| matches!(first.checks, Checks::DueAlone))
    }

    /// A proof rests on a failure, which a check beside it could cause by holding a port or a
    /// database. So proofs run alone, until checks have been seen to pass side by side.
    pub fn proofs_run_alone(&self) -> bool {
        self.clashes > 0 || self.overlapped_passes < PASSES_TO_SHARE
    }

    pub fn next_step(&self, position: usize) -> Step {
        let entry = &self.entries[position];
        let is_first = position == 0;
        let Some(candidate) = entry.candidate.clone() else {
            if is_first {
                return Step::Stack { onto: None };
            }
            let ahead = self.entries[position - 1].candidate.as_ref();
            return ahead
                .map_or(Step::Wait, |ahead| Step::Stack { onto: Some(ahead.tree.clone()) });
        };
        if !entry.is_trusted {
            match &entry.checks {
                Checks::Due | Checks::DueAlone => return Step::Verify(Stage::Checks, candidate),
                // The cause may be in an entry ahead.
                Checks::Failed { .. } if !is_first => return Step::Wait,
                Checks::Failed { overlapped: true, .. } => return Step::CheckAlone,
                Checks::Failed { failure, .. } => return Step::Reject(failure.clone()),
                Checks::Passed => {}
            }
            if let Some(&stage) = entry.later_stages.first() {
                return Step::Verify(stage, candidate);
            }
        }
        match &entry.commit {
            _ if !is_first => Step::Wait,
            Some(commit) => Step::Land(commit.clone()),
            None => Step::Commit(candidate),
        }
    }
}
