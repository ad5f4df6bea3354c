//! Reading the commits that ralph made, and putting a branch's commits on a new base.

use std::path::{Path, PathBuf};

use super::{Checkout, Merged, answer, bytes, fields, text};
use crate::error::Result;
use crate::record::{CommitId, TreeId};

/// A commit that may be a story's.
pub struct LoggedCommit {
    pub id: CommitId,
    pub subject: String,
    /// Its `Ralph-Story` trailer, or nothing.
    pub story: String,
    /// Its `Ralph-Revert` trailer, or nothing.
    pub reverts: String,
    /// Its `Ralph-Plan` trailer, or nothing.
    pub plan: String,
}

impl Checkout {
    /// Whether `new` follows `old` with no rebase and no merge. Git may have removed `old` by now.
    pub fn only_adds_commits(&self, old: &CommitId, new: &CommitId) -> bool {
        self.is_ancestor(old, new).unwrap_or(false)
            && self.merges_between(old, new).is_ok_and(|merges| merges.is_empty())
    }

    pub(super) fn merges_between(&self, old: &CommitId, new: &CommitId) -> Result<Vec<CommitId>> {
        let listed = self.run(["rev-list", "--merges", &format!("{old}..{new}")])?;
        Ok(listed.lines().map(CommitId::new).collect())
    }

    /// Those in the history of `tip`, newest first. ralph 1.0 wrote no trailers.
    pub fn story_commits(&self, tip: &CommitId) -> Result<Vec<LoggedCommit>> {
        let trailer = |key| format!("%x1f%(trailers:key={key},valueonly,separator=%x2C)");
        let trailers = ["Ralph-Story", "Ralph-Revert", "Ralph-Plan"].map(trailer).concat();
        let format = format!("--format=%H%x1f%s{trailers}");
        let log = self
            .command(["log", "--no-show-signature", "--no-merges", "--basic-regexp", &format])
            .args(["--grep=^Ralph-", "--grep=^feat: ", tip.as_str(), "--"]);
        let commit = |line: &str| {
            let mut parts = line.split('\x1f').map(str::to_owned);
            Some(LoggedCommit {
                id: CommitId::new(parts.next()?),
                subject: parts.next()?,
                story: parts.next()?,
                reverts: parts.next()?,
                plan: parts.next()?,
            })
        };
        Ok(text(&log)?.lines().filter_map(commit).collect())
    }

    /// The commits between `since` and `tip`, newest first, each with the files that it changes.
    pub fn commits_with_paths(
        &self,
        since: Option<&CommitId>,
        tip: &CommitId,
    ) -> Result<Vec<(CommitId, Vec<PathBuf>)>> {
        let list = self.command(["rev-list", "--ignore-missing", "--topo-order", tip.as_str()]);
        let commits = bytes(&list.args(since.map(|since| format!("^{since}"))))?;
        let diff = "diff-tree --stdin -r -z --root --no-renames --raw --no-abbrev".split(' ');
        let listed = bytes(&self.command(diff).stdin(commits))?;
        let mut found: Vec<(CommitId, Vec<PathBuf>)> = Vec::new();
        let mut fields = fields(&listed, 0);
        // A commit's id, and then for each file a field that begins with a colon, and its path.
        while let Some(field) = fields.next() {
            let field = field.to_string_lossy();
            match found.last_mut().filter(|_| field.starts_with(':')) {
                Some((_, paths)) => {
                    paths.extend(fields.next().filter(|path| !self.is_left_out(path)))
                }
                None => found.push((CommitId::new(field), Vec::new())),
            }
        }
        Ok(found)
    }

    /// Those of `commits` and of their ancestors that git still has, and `tip` does not lead to.
    pub fn not_in_history<'a>(
        &self,
        tip: &CommitId,
        commits: impl Iterator<Item = &'a CommitId>,
    ) -> Result<Vec<CommitId>> {
        let commits: String = commits.map(|commit| format!("{commit}\n")).collect();
        let list = self.command(["rev-list", "--ignore-missing", "--stdin", &format!("^{tip}")]);
        Ok(text(&list.stdin(commits))?.lines().map(CommitId::new).collect())
    }

    /// The first of a person's commits to the file at `key` since ralph last committed it, in the
    /// history of `tip` and of none of `known`.
    pub fn first_edit_by_hand(
        &self,
        tip: &CommitId,
        known: &[CommitId],
        key: &Path,
    ) -> Result<Option<CommitId>> {
        let format = "--format=%H %(trailers:key=Ralph-Evidence,valueonly,separator=%x2C)";
        let log = self
            .command(["log", "--no-show-signature", "--no-merges", "--ignore-missing", format])
            .args([tip.as_str(), "--not"])
            .args(known)
            .args(["--".into(), format!(":(top,literal){}", key.display())]);
        let listed = text(&log)?;
        let by_hand = listed.lines().map(str::trim_end).take_while(|line| !line.contains(' '));
        Ok(by_hand.last().map(CommitId::new))
    }

    /// The tree of a commit's first parent, and its own.
    pub fn trees_around(&self, commit: &CommitId) -> Result<(TreeId, TreeId)> {
        let parent = self.resolve(&format!("{commit}^"))?;
        Ok((self.tree_of(parent.as_ref())?, self.tree_of(Some(commit))?))
    }

    /// A commit on no branch, in the user's name and signed if theirs are. It keeps the author and
    /// the author's date of `original`.
    pub fn commit_tree(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
        original: Option<&CommitId>,
    ) -> Result<CommitId> {
        let signs = answer(&self.command(["config", "--bool", "commit.gpgSign"]))?;
        let mut commit = self
            .command(["commit-tree", tree.as_str()])
            .args(signs.filter(|signs| signs == "true").map(|_| "--gpg-sign"))
            .args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]));
        if let Some(original) = original {
            let author = self.describe(original, "%an%n%ae%n%aI")?;
            for (part, value) in ["NAME", "EMAIL", "DATE"].iter().zip(author.lines()) {
                commit = commit.env(format!("GIT_AUTHOR_{part}"), value);
            }
        }
        text(&commit.stdin(format!("{message}\n"))).map(CommitId::new)
    }

    /// One commit, in a format of `git log`.
    pub fn describe(&self, commit: &CommitId, format: &str) -> Result<String> {
        let format = format!("--format={format}");
        self.run(["log", "-1", "--no-show-signature", &format, commit.as_str(), "--"])
    }

    /// Notes that `branch` began on top of the unmerged work of `below`.
    pub fn note_stacked(&self, branch: &str, below: &str) -> Result<()> {
        self.run(["config", &format!("branch.{branch}.ralphBase"), below]).map(drop)
    }

    /// The branch that `branch` is stacked on, until that is deleted or merged into `base`.
    pub fn stacked_on(&self, branch: &str, base: &str) -> Result<Option<String>> {
        let noted = answer(&self.command(["config", &format!("branch.{branch}.ralphBase")]))?;
        let Some(below) = noted else { return Ok(None) };
        Ok(self.is_unmerged(&below, base)?.then_some(below))
    }

    /// Whether `branch` has work that `base` lacks, both here and on origin.
    pub fn is_unmerged(&self, branch: &str, base: &str) -> Result<bool> {
        let Some(tip) = self.branch_tip(branch)? else { return Ok(false) };
        let on_origin = self.resolve(&format!("refs/remotes/origin/{base}"))?;
        for base in [self.branch_tip(base)?, on_origin].iter().flatten() {
            // A squashed branch has nothing left to add.
            let tree = self.tree_of(Some(base))?;
            let adds_nothing = |merged: Merged| merged.conflicts.is_empty() && merged.tree == tree;
            if self.is_ancestor(&tip, base)?
                || self.merge_commits(base, &tip).is_ok_and(adds_nothing)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
