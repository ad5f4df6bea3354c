//! Committing as the user would, with their hooks and signing.

use std::path::PathBuf;
use std::time::Duration;

use super::index::when_unlocked;
use super::rehearsal::Rehearsal;
use super::{Checkout, answer, attempt, cannot_start, failure};
use crate::error::{Error, Result};
use crate::process::{self, CancelToken, Captured, Ending, Spec};
use crate::record::TreeId;
use crate::sandbox;

const HOOK_OUTPUT_BYTES: usize = 6 * 1024;

pub enum CommitResult {
    Made,
    /// A hook refused, with this output.
    Refused(String),
    Cancelled,
}

impl Checkout {
    /// Commits `tree`, which is staged, with `files` as they are on disk, on top of HEAD.
    pub fn commit(
        &self,
        tree: &TreeId,
        files: &[PathBuf],
        message: &str,
        timeout: Option<Duration>,
        cancel: &CancelToken,
    ) -> Result<CommitResult> {
        self.stage_files(files)?;
        let options = "-c maintenance.auto=false -c gc.auto=0 commit --quiet --allow-empty \
            --cleanup=whitespace --file=-";
        let mut message = message.replace('\0', "");
        if self.sandbox.is_some() && self.has_hooks()? {
            let rehearsal = Rehearsal::new(self, timeout, cancel)?;
            let commit = rehearsal.command(options).stdin(message.as_bytes());
            match self.result_of(&commit, &rehearsal.run(commit.clone(), HOOK_OUTPUT_BYTES)?)? {
                CommitResult::Made => message = rehearsal.adopt(tree, files)?.unwrap_or(message),
                other => return Ok(other),
            }
        }
        let commit = self.with_hooks(options, timeout).stdin(message);
        // A hook or a signer may hang, or leave processes behind.
        let run = || process::capture(&commit, cancel, HOOK_OUTPUT_BYTES).map_err(cannot_start);
        self.result_of(&commit, &when_unlocked(run)?)
    }

    fn result_of(&self, commit: &Spec, output: &Captured) -> Result<CommitResult> {
        match output.ending {
            Ending::Exited(0) => Ok(CommitResult::Made),
            Ending::Stopped => Ok(CommitResult::Cancelled),
            Ending::Exited(1) | Ending::TimedOut if self.has_hooks()? => {
                Ok(CommitResult::Refused(refusal(output)))
            }
            _ => Err(failure(commit, output)),
        }
    }

    /// Lets the `pre-commit` hook format what is staged. If it objects, it will at the commit too.
    pub fn run_pre_commit_hook(&self, timeout: Option<Duration>, cancel: &CancelToken) {
        let words = "hook run --ignore-missing pre-commit";
        if self.sandbox.is_none() {
            let _ = process::capture(&self.with_hooks(words, timeout), cancel, HOOK_OUTPUT_BYTES);
        } else if let Ok(rehearsal) = Rehearsal::new(self, timeout, cancel) {
            let _ = rehearsal.run(rehearsal.command(words), HOOK_OUTPUT_BYTES);
        }
    }

    /// Whether the `commit-msg` hook is what objects, which no work on the files could fix.
    pub fn refuses_message(
        &self,
        message: &str,
        timeout: Option<Duration>,
        cancel: &CancelToken,
    ) -> bool {
        let Ok(folder) = tempfile::tempdir() else { return false };
        let file = folder.path().join("COMMIT_EDITMSG");
        let hook = Spec::new(self.hooks.join("commit-msg"), &self.top).args([&file]);
        std::fs::write(&file, message).is_ok()
            && self
                .capture(
                    Spec { timeout, ..hook },
                    &[folder.path().into()],
                    cancel,
                    HOOK_OUTPUT_BYTES,
                )
                .is_ok_and(|ran| matches!(ran.ending, Ending::Exited(1..)))
    }

    /// Whether git hands the `commit-msg` hook a message as it was written.
    pub fn keeps_messages(&self) -> bool {
        !self.hooks.join("prepare-commit-msg").exists()
    }

    /// An empty `core.hooksPath` is how an agent's shell turns the user's hooks off.
    pub fn has_hooks_turned_off(&self) -> bool {
        self.hooks == self.top
    }

    pub fn has_hooks(&self) -> Result<bool> {
        let mut entries = std::fs::read_dir(&self.hooks).into_iter().flatten().flatten();
        let has_scripts =
            self.hooks != self.top && entries.any(|entry| entry.path().extension().is_none());
        Ok(has_scripts || self.has_configured_hooks()?)
    }

    /// Recent versions of git also take hooks from their configuration.
    pub(super) fn has_configured_hooks(&self) -> Result<bool> {
        let configured = self.command(["config", "--get-regexp", r"^hook\..*\.event$"]);
        Ok(answer(&configured)?.is_some())
    }

    /// Whether files of Git LFS would be left behind by a push, since its hook does not run.
    pub fn skips_lfs_hook(&self) -> bool {
        let hook = std::fs::read_to_string(self.hooks.join("pre-push")).unwrap_or_default();
        sandbox::is_distrusting() && hook.contains("git lfs")
    }

    pub fn ensure_identity(&self) -> Result<()> {
        if attempt(&self.command(["var", "GIT_AUTHOR_IDENT"]))?.ending.success() {
            return Ok(());
        }
        Err(Error::new("git does not know who you are, so ralph could not commit").hint(
            "run `git config --global user.name NAME` and `git config --global user.email ADDRESS`",
        ))
    }

    /// A worktree has the hooks of the user's checkout, which may live in an ignored folder.
    fn with_hooks(&self, words: &str, timeout: Option<Duration>) -> Spec {
        let is_elsewhere = !sandbox::is_distrusting()
            && !self.hooks.starts_with(&self.top)
            && !self.hooks.starts_with(&self.common_directory);
        let setting = format!("core.hooksPath={}", self.hooks.display());
        let option = is_elsewhere.then_some(["-c", &setting]).into_iter().flatten();
        Spec { timeout, ..self.with_env(self.command(option).args(words.split_whitespace())) }
    }
}

fn refusal(output: &Captured) -> String {
    let said = [&output.stdout[..], &output.stderr[..]].concat();
    format!("git commit {}\n{}", output.ending, String::from_utf8_lossy(&said).trim())
}
