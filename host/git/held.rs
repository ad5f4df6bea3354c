//! The commits that only a branch or a stash holds, which one command can make unreachable.

use jiff::Timestamp;

use super::{Checkout, text};
use crate::error::Result;
use crate::record::CommitId;

const STASH: &str = "refs/stash";

pub struct Held {
    /// `None` for a stash.
    pub branch: Option<String>,
    pub commit: CommitId,
}

impl Checkout {
    pub fn branches_and_stashes(&self) -> Result<Vec<Held>> {
        let format = "--format=%(objectname) %(refname)";
        let listed = self.run(["for-each-ref", format, "refs/heads", STASH])?;
        let mut held = Vec::new();
        for (commit, name) in listed.lines().filter_map(|line| line.split_once(' ')) {
            if let Some(branch) = name.strip_prefix("refs/heads/") {
                held.push(Held { branch: Some(branch.into()), commit: CommitId::new(commit) });
            } else {
                // The user may have popped the last one since.
                let stashes = self.run(["rev-list", "--walk-reflogs", STASH]).unwrap_or_default();
                held.extend(
                    stashes.lines().map(|id| Held { branch: None, commit: CommitId::new(id) }),
                );
            }
        }
        Ok(held)
    }

    /// The branches' tips and the stashes that were committed at `time` or later. A stash keeps its
    /// untracked files in a third parent, which is listed too.
    pub fn tips_and_stashes_since(&self, time: Timestamp) -> Result<Vec<CommitId>> {
        let held = self.branches_and_stashes()?;
        let commits: String = held.iter().map(|held| format!("{}\n", held.commit)).collect();
        let list = "rev-list --no-walk --ignore-missing --timestamp --parents --stdin HEAD";
        let mut recent = Vec::new();
        for line in text(&self.command(list.split(' ')).stdin(commits))?.lines() {
            if let [made, commit, parents @ ..] = &line.split(' ').collect::<Vec<_>>()[..]
                && made.parse().is_ok_and(|made: i64| made >= time.as_second())
            {
                recent.extend(
                    [commit].into_iter().chain(parents.get(2)).map(|id| CommitId::new(*id)),
                );
            }
        }
        Ok(recent)
    }

    /// Whether git has the commit, and no ref leads to it.
    pub fn is_unreachable(&self, commit: &CommitId) -> bool {
        let holders = self.run(["for-each-ref", "--count=1", "--contains", commit.as_str()]);
        holders.is_ok_and(|holders| holders.is_empty())
    }

    /// Keeps under a ref each of `earlier` that is gone, if no other ref has its commit.
    pub fn keep_dropped(&self, run: u32, earlier: Vec<Held>) -> Result<Vec<(Held, String)>> {
        let now = self.branches_and_stashes()?;
        let mut kept = Vec::new();
        for held in earlier {
            let is_same = |other: &Held| {
                other.branch == held.branch
                    && (held.branch.is_some() || other.commit == held.commit)
            };
            let id = held.commit.as_str();
            if !now.iter().any(is_same) && self.is_unreachable(&held.commit) {
                let reference = format!("refs/ralph/{run}/dropped-{}", &id[..8]);
                self.run(["update-ref", &reference, id])?;
                kept.push((held, reference));
            }
        }
        Ok(kept)
    }
}
