//! Committing what is staged, and moving HEAD.

use std::path::PathBuf;
use std::time::Duration;

use super::{Head, Oid, Worktree, attempt, cannot_start, failure, text};
use crate::error::{Error, Result};
use crate::process::{self, Ending, Spec, Stop};

const HOOK_OUTPUT_BYTES: usize = 6 * 1024;
/// Some 5,000 files.
const LARGE_INDEX_BYTES: u64 = 400 << 10;

pub enum Committed {
    Made(Oid),
    /// A hook refused, with this output.
    Refused(String),
    Stopped,
}

impl Worktree {
    /// Commits the last snapshot and the `own` files that it left out, as the user would, with
    /// hooks and signing.
    pub fn commit(
        &self,
        message: &str,
        own: &[PathBuf],
        timeout: Option<Duration>,
        stop: &Stop,
    ) -> Result<Committed> {
        let (message, snapshot) = (message.replace('\0', ""), self.staged_tree()?);
        let is_tracked = |path: &PathBuf| self.has(&snapshot, path);
        let mut present = own.to_vec();
        present.retain(|path| is_tracked(path) || self.top.join(path).exists());
        let is_plain = !self.has_hooks() && !self.is_set("commit.gpgsign");
        let only_updates = is_plain && !present.is_empty() && present.iter().all(is_tracked);
        if only_updates && self.stage_long_files(&snapshot, &present)? {
            return self.commit_staged(&message);
        }
        if is_plain && self.index.metadata().is_ok_and(|it| it.len() > LARGE_INDEX_BYTES) {
            return self.stage_files(&present).and_then(|()| self.commit_staged(&message));
        }

        let options = "-c maintenance.auto=false -c gc.auto=0 commit --quiet --allow-empty \
            --cleanup=whitespace --file=-";
        // Hooks would inherit the first, and only they need the second.
        let hooks = format!("core.hooksPath={}", self.hooks.display());
        let first: &[&str] = if is_plain { &["--literal-pathspecs"] } else { &["-c", &hooks] };
        let mut commit =
            self.indexed_command(first).args(options.split_whitespace()).stdin(message);
        if only_updates {
            commit = commit.args(["--include", "--"]).args(&present);
        } else {
            self.stage_files(&present)?;
        }
        *self.indexed.lock().unwrap() = None;
        // A hook or a signer may hang or leave processes behind. Git alone does neither.
        let output = match is_plain {
            true => attempt(&commit)?,
            false => process::capture(&Spec { timeout, ..commit.clone() }, stop, HOOK_OUTPUT_BYTES)
                .map_err(cannot_start)?,
        };
        match (output.ending, self.head()?.commit) {
            (Ending::Exited(0), Some(made)) => {
                if !self.has_hooks() {
                    *self.indexed.lock().unwrap() = Some(self.tree_of(Some(&made))?);
                }
                Ok(Committed::Made(made))
            }
            (Ending::Stopped, _) => Ok(Committed::Stopped),
            (Ending::Exited(1) | Ending::TimedOut, _) if self.has_hooks() => {
                let said = [output.stdout, output.stderr].concat();
                let said = String::from_utf8_lossy(&said);
                Ok(Committed::Refused(format!("git commit {}\n{}", output.ending, said.trim())))
            }
            _ => Err(failure(&commit, &output)),
        }
    }

    /// The same commit in more processes, but without the look at every file that `git commit` takes.
    fn commit_staged(&self, message: &str) -> Result<Committed> {
        let (tree, parent) = (self.staged_tree()?, self.head()?.commit);
        let commit = self.command(["commit-tree", &tree]).stdin(message);
        let made = text(&commit.args(parent.iter().flat_map(|parent| ["-p", parent])))?;
        let reason = format!("commit: {}", message.lines().next().unwrap_or_default());
        self.run(["update-ref", "-m", &reason, "HEAD", &made, &parent.unwrap_or_default()])?;
        Ok(Committed::Made(made))
    }

    /// Whether the `commit-msg` hook is what objects, which no work on the files could mend.
    pub fn refuses_message(&self, message: &str, timeout: Option<Duration>, stop: &Stop) -> bool {
        let file = self.git_directory.join("ralph-message");
        let hook =
            Spec { timeout, ..Spec::new(self.hooks.join("commit-msg"), &self.top).args([&file]) };
        std::fs::write(&file, message).is_ok()
            && process::capture(&hook, stop, HOOK_OUTPUT_BYTES)
                .is_ok_and(|it| matches!(it.ending, Ending::Exited(1..)))
    }

    pub fn ensure_identity(&self) -> Result<()> {
        if attempt(&self.command(["var", "GIT_AUTHOR_IDENT"]))?.ending.success() {
            return Ok(());
        }
        Err(Error::new("git does not know who you are, so ralph could not commit").hint(
            "run `git config --global user.name NAME` and `git config --global user.email ADDRESS`",
        ))
    }

    /// Points HEAD, and the branch it names, at `head`. The files and the index stay as they are.
    pub fn move_head(&self, head: &Head) -> Result<()> {
        let update = ["update-ref", "-m", "ralph"];
        let Some(branch) = &head.branch else {
            let commit = head.commit.as_deref().unwrap_or_default();
            return self.run(update.into_iter().chain(["--no-deref", "HEAD", commit])).map(drop);
        };
        let name = format!("refs/heads/{branch}");
        match &head.commit {
            Some(commit) => self.run(update.into_iter().chain([name.as_str(), commit]))?,
            None => self.run(["update-ref", "-d", &name])?,
        };
        self.run(["symbolic-ref", "HEAD", &name]).map(drop)
    }

    /// Makes git's index that of HEAD, so that all work shows as not yet staged.
    pub fn unstage(&self) -> Result<()> {
        let tree = self.head_tree()?;
        self.run(["read-tree", "--reset", &tree]).map(drop)
    }

    /// The commits after `since` up to HEAD along first parents, oldest first, with their subjects.
    pub fn commits_since(&self, since: Option<&str>) -> Result<Vec<(Oid, String)>> {
        self.commits_between(since, "HEAD")
    }

    pub fn commits_between(&self, since: Option<&str>, tip: &str) -> Result<Vec<(Oid, String)>> {
        if self.resolve(tip)?.is_none() {
            return Ok(Vec::new());
        }
        let range = since.map_or(tip.into(), |since| format!("{since}..{tip}"));
        let options =
            ["log", "--no-show-signature", "--first-parent", "--reverse", "--format=%H %s"];
        let listed = self.run(options.into_iter().chain([range.as_str(), "--"]))?;
        let commits = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(commits.map(|(id, subject)| (id.into(), subject.into())).collect())
    }
}
