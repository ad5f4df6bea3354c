//! Finds a story whose work a merge or a rebase has dropped.

use std::collections::{HashMap, HashSet};

use super::{Change, Checkout, answer, text};
use crate::error::Result;
use crate::record::{CommitId, TreeId};

impl Checkout {
    /// A story of `tip` of which nothing is left in `resolved`, its merge with `base`. Checks may well
    /// pass once a conflict is resolved by dropping a story's code. `touched` are the files that git
    /// did not merge by itself.
    pub fn story_lost_in_merge(
        &self,
        [tip, base]: [&CommitId; 2],
        touched: &[String],
        resolved: &TreeId,
    ) -> Result<Option<String>> {
        let kept = self.changed_paths(&self.tree_of(Some(base))?, resolved)?;
        let own = self.commits_between(Some(base), Some(tip))?;
        for commit in self.story_commits(tip)? {
            if commit.story.is_empty() || !own.iter().any(|(id, _)| *id == commit.id) {
                continue;
            }
            let (before, after) = self.trees_around(&commit.id)?;
            let mut changes = self.changes(&before, &after)?;
            if !changes.iter().all(is_prose) {
                changes.retain(|change| !is_prose(change));
            }
            let is_touched = |change: &Change| touched.contains(&change.name());
            // A test that had to be changed in order to pass without the code keeps nothing of it.
            let has_code = !changes.iter().all(is_test);
            let is_kept = |change: &Change| {
                kept.contains(&change.path) && !(has_code && is_test(change) && is_touched(change))
            };
            if changes.iter().any(is_touched) && !changes.iter().any(is_kept) {
                return Ok(Some(commit.story));
            }
        }
        Ok(None)
    }

    /// The stories of which `old` has several lines of code, and its rebase or merge `new` has none.
    /// A person who resolves a conflict with the base's side drops the tests too, so no check fails.
    pub fn stories_lost_between(&self, old: &CommitId, new: &CommitId) -> Result<Vec<String>> {
        const MIN_LINES: usize = 2;
        let mut lost = Vec::new();
        if self.resolve(old.as_str())?.is_none() || self.only_adds_commits(old, new) {
            return Ok(lost);
        }
        let Some(fork) = self.merge_base(old, new)? else { return Ok(lost) };
        // After a merge, the branch's commits are those that the merge's other side lacks.
        let sides = self.merges_between(old, new)?.into_iter().map(|merge| format!("^{merge}^2"));
        let others: Vec<String> =
            if fork == *old { sides.collect() } else { vec![format!("^{fork}")] };
        let own = text(&self.command(["rev-list", old.as_str()]).args(others))?;
        for commit in self.story_commits(old)? {
            if commit.story.is_empty() || !own.contains(commit.id.as_str()) {
                continue;
            }
            let lines = self.lines_added_by(&commit.id)?;
            let before = self.lines_found(&lines, self.trees_around(&commit.id)?.0.as_str())?;
            // A line that other stories have too, such as an import, says nothing of this one.
            let found = self.lines_found(&lines, old.as_str())?.into_iter();
            let own = found.filter(|(line, times)| *times == 1 && !before.contains_key(line));
            let lines: HashSet<String> = own.map(|(line, _)| line).collect();
            if lines.len() >= MIN_LINES && self.lines_found(&lines, new.as_str())?.is_empty() {
                lost.push(commit.story);
            }
        }
        Ok(lost)
    }

    fn lines_added_by(&self, commit: &CommitId) -> Result<HashSet<String>> {
        const MAX_FILES: usize = 50;
        const MAX_LINES: usize = 200;
        let (before, after) = self.trees_around(commit)?;
        let changes = self.changes(&before, &after)?.into_iter().filter(|change| !is_prose(change));
        let paths: Vec<_> = changes.map(|change| change.path).take(MAX_FILES).collect();
        if paths.is_empty() {
            return Ok(HashSet::new());
        }
        let diff = [
            "--literal-pathspecs",
            "diff-tree",
            "-p",
            "-U0",
            before.as_str(),
            after.as_str(),
            "--",
        ];
        let patch = text(&self.command(diff).args(paths))?;
        let added = patch.lines().filter(|line| !line.starts_with("+++ "));
        let added = added.filter_map(|line| line.strip_prefix('+')).map(str::trim);
        Ok(added.filter(|line| line.len() > 8).take(MAX_LINES).map(str::to_owned).collect())
    }

    /// Those of `lines` that the files of `revision` have, and how often.
    fn lines_found(
        &self,
        lines: &HashSet<String>,
        revision: &str,
    ) -> Result<HashMap<String, usize>> {
        let mut times = HashMap::new();
        if lines.is_empty() {
            return Ok(times);
        }
        let patterns: String = lines.iter().map(|line| format!("{line}\n")).collect();
        let grep =
            ["grep", "--no-color", "--no-line-number", "--no-column", "-IFh", "-f", "-", revision];
        let found = answer(&self.command(grep).stdin(patterns))?.unwrap_or_default();
        for line in found.lines().map(str::trim).filter(|line| lines.contains(*line)) {
            *times.entry(line.to_owned()).or_default() += 1;
        }
        Ok(times)
    }
}

fn is_test(change: &Change) -> bool {
    let name = change.name();
    let mut words = name.split(|c: char| !c.is_alphabetic());
    words.any(|word| ["test", "tests", "spec"].contains(&word) || word.ends_with("Test"))
}

/// A line in the README is not what a story with code was about.
fn is_prose(change: &Change) -> bool {
    change.path.extension().is_some_and(|end| end == "md" || end == "rst" || end == "adoc")
}
