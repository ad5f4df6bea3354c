//! Who moved HEAD and the branches. An agent runs with a committer name of its own, which git
//! writes into its commits and into the reflogs.

use std::collections::BTreeMap;

use super::{Checkout, text};
use crate::error::Result;
use crate::record::{CommitId, Head};

pub const AGENT_COMMITTER: &str = "ralph's agent";

/// One entry of a reflog.
pub struct Move {
    name: String,
    pub to: CommitId,
    pub is_by_agent: bool,
    pub message: String,
}

impl Checkout {
    /// How many entries HEAD's reflog has.
    pub fn reflog_position(&self) -> u64 {
        self.reflog("HEAD").len() as u64
    }

    /// What was done to HEAD since its reflog had `position` entries, the oldest first.
    pub fn moves_since(&self, position: u64) -> Vec<Move> {
        self.reflog("HEAD").into_iter().rev().skip(position as usize).collect()
    }

    /// Each branch that an agent was the last to move, as it is now, with where it was before.
    /// Branches that an agent made are not among them.
    pub fn branches_moved_by_agent(&self) -> Vec<(Head, CommitId)> {
        let mut logs: BTreeMap<String, Vec<Move>> = BTreeMap::new();
        for entry in self.reflog("--glob=refs/heads/*") {
            logs.entry(entry.name.clone()).or_default().push(entry);
        }
        let moved = |(name, log): (String, Vec<Move>)| {
            let count = log.iter().take_while(|entry| entry.is_by_agent).count();
            if log[..count].last()?.message.starts_with("branch: Created") {
                return None;
            }
            let was = self.resolve(&format!("{name}@{{{count}}}")).ok()??;
            let branch = Some(name.strip_prefix("refs/heads/")?.to_owned());
            (was != log[0].to).then(|| (Head { branch, commit: Some(log[0].to.clone()) }, was))
        };
        logs.into_iter().filter_map(moved).collect()
    }

    /// Whether the branch of `earlier` lacks that commit by now, because an agent took it off.
    pub fn is_dropped_by_agent(&self, earlier: &Head) -> Result<bool> {
        let Head { branch: Some(branch), commit: Some(commit) } = earlier else { return Ok(false) };
        let mut is_by_agent = false;
        for entry in self.reflog(&format!("refs/heads/{branch}")) {
            if self.is_ancestor(commit, &entry.to)? {
                break;
            }
            is_by_agent = entry.is_by_agent;
        }
        Ok(is_by_agent)
    }

    /// `tip` without the commits that an agent put on top, going back no further than `floor`.
    pub fn below_agent_commits(
        &self,
        tip: &CommitId,
        floor: Option<&CommitId>,
    ) -> Result<Option<CommitId>> {
        let log = "log --no-show-signature --first-parent --max-count=1000 --format=%H:%cn";
        let listed = text(&self.command(log.split(' ')).args([tip.as_str(), "--"]))?;
        let commits = listed.lines().filter_map(|line| line.split_once(':'));
        let mut commits = commits.map(|(id, committer)| (CommitId::new(id), committer));
        let found = commits.find(|(id, name)| *name != AGENT_COMMITTER || Some(id) == floor);
        Ok(found.map(|(id, _)| id))
    }

    /// The newest first. It is empty while HEAD has no commit.
    fn reflog(&self, which: &str) -> Vec<Move> {
        let format = "--format=%gD%x00%H%x00%gn%x00%gs";
        let listed =
            self.run(["log", "--walk-reflogs", "--no-show-signature", format, which, "--"]);
        let entry = |line: &str| {
            let [selector, to, who, message] = line.split('\0').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(Move {
                name: selector.split_once("@{")?.0.to_owned(),
                to: CommitId::new(to),
                is_by_agent: who == AGENT_COMMITTER,
                message: message.to_owned(),
            })
        };
        listed.unwrap_or_default().lines().filter_map(entry).collect()
    }
}
