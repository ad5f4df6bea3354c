//! Commit hooks in the sandbox. Many stage or stash, which a read-only git directory would refuse,
//! so they get a throw-away one. The real commit is then made outside, signed and with no hook.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use super::{Checkout, answer, cannot_start, command, fields, plain_command, text};
use crate::error::{Context, Result};
use crate::process::{CancelToken, Captured, Spec};
use crate::record::TreeId;

const ANSWER_BYTES: usize = 4 << 20;
const STASH_BYTES: usize = 1 << 30;

/// A clone that borrows the repository's objects, with the same HEAD, index and settings. Once a
/// hook has had it, git may open it only inside the sandbox.
pub struct Rehearsal<'a> {
    git: &'a Checkout,
    directory: PathBuf,
    timeout: Option<Duration>,
    cancel: &'a CancelToken,
    _folder: TempDir,
}

impl<'a> Rehearsal<'a> {
    pub fn new(
        git: &'a Checkout,
        timeout: Option<Duration>,
        cancel: &'a CancelToken,
    ) -> Result<Self> {
        let folder = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
        let directory = folder.path().join("git");
        let clone = "clone --quiet --mirror --shared --template= --".split(' ');
        text(&git.command(clone).args([&git.top, &directory]))?;
        let there = || command(&directory).args(["--git-dir=."]);
        let head = git.head()?;
        match (&head.branch, &head.commit) {
            (Some(name), _) => {
                text(&there().args(["symbolic-ref", "HEAD", &format!("refs/heads/{name}")]))
            }
            (None, commit) => {
                text(&there().args(["update-ref", "--no-deref", "HEAD"]).args(commit))
            }
        }?;
        // The user's own settings may depend on where the repository is.
        let mut settings = vec![("core.bare", "false".to_owned())];
        for key in ["user.name", "user.email"] {
            settings.extend(answer(&git.command(["config", key]))?.map(|value| (key, value)));
        }
        let shared = git.common_directory.join("config").display().to_string();
        for (key, value) in settings.into_iter().chain([("include.path", shared)]) {
            text(&there().args(["config", key, &value]))?;
        }
        let copy = || {
            for entry in fs::read_dir(&git.git_directory)? {
                let name = entry?.file_name();
                if name == "index" || name.as_encoded_bytes().starts_with(b"sharedindex.") {
                    let from = git.git_directory.join(&name);
                    // Git tells by this time which files may have changed in the same instant.
                    let mut to = File::create(directory.join(&name))?;
                    to.write_all(&fs::read(&from)?)?;
                    to.set_modified(from.metadata()?.modified()?)?;
                }
            }
            std::os::unix::fs::symlink(git.common_directory.join("info"), directory.join("info"))
        };
        copy().context(|| "cannot copy git's index")?;
        Ok(Self { git, directory, timeout, cancel, _folder: folder })
    }

    /// A git command for `run`.
    pub fn command(&self, words: &str) -> Spec {
        let hooks = format!("core.hooksPath={}", self.git.hooks.display());
        let git = plain_command(&self.git.top).args(["-c", &hooks, "-c", "commit.gpgSign=false"]);
        let git = git.env("GIT_DIR", &self.directory).env("GIT_WORK_TREE", &self.git.top);
        Spec { timeout: self.timeout, ..git.args(words.split_whitespace()) }
    }

    /// Runs a command that runs hooks.
    pub fn run(&self, spec: Spec, limit_bytes: usize) -> Result<Captured> {
        let ran = self.capture(spec, self.cancel, limit_bytes);
        self.keep_stashes()?;
        ran
    }

    fn capture(&self, spec: Spec, cancel: &CancelToken, limit_bytes: usize) -> Result<Captured> {
        let folders = [self.directory.clone()];
        self.git.capture(spec, &folders, cancel, limit_bytes).map_err(cannot_start)
    }

    /// A hook that fails or is cancelled before its `git stash pop` leaves files only in a stash.
    fn keep_stashes(&self) -> Result<()> {
        let go_on = CancelToken::default();
        let list = self.command("stash list --format=%H");
        let listed = self.capture(list, &go_on, ANSWER_BYTES)?.stdout;
        let listed = String::from_utf8_lossy(&listed);
        let ids = listed.lines().filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        for id in ids.rev() {
            let pack =
                self.command("pack-objects --revs --local --stdout").stdin(format!("{id}\n"));
            let pack = self.capture(pack, &go_on, STASH_BYTES)?.stdout;
            text(&self.git.command(["index-pack", "--stdin"]).stdin(pack))?;
            self.git.run(["stash", "store", "--message=left by a commit hook", id])?;
        }
        Ok(())
    }

    /// After a commit: stages the files that the hooks staged on top of `tree`, and returns the
    /// message as they left it.
    pub fn adopt(&self, tree: &TreeId, files: &[PathBuf]) -> Result<Option<String>> {
        let diff = self.command("diff-tree -r -z --name-only").args([tree.as_str(), "HEAD"]);
        let named: Vec<PathBuf> =
            fields(&self.capture(diff, self.cancel, ANSWER_BYTES)?.stdout, 0).collect();
        // The names are the hooks' word, so only what a snapshot finds there counts.
        let mut changes = self.git.changes(tree, &self.git.snapshot(tree)?)?;
        changes.retain(|change| named.contains(&change.path));
        self.git.stage(&self.git.apply(tree, &changes)?)?;
        self.git.stage_files(files)?;
        let shown =
            self.capture(self.command("cat-file commit HEAD"), self.cancel, ANSWER_BYTES)?.stdout;
        let shown = String::from_utf8_lossy(&shown);
        Ok(shown.split_once("\n\n").map(|(_, message)| message.replace('\0', "")))
    }
}
