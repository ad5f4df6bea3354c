//! Committing what is staged, and moving HEAD.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::{Head, Oid, Worktree, attempt, cannot_start, failure};
use crate::error::{Error, Result};
use crate::process::{self, Captured, Ending, Spec, Stop};

const HOOK_OUTPUT_BYTES: usize = 6 * 1024;

const LONG_BYTES: u64 = 512 << 10;
const PACKED_AT_BYTES: u64 = 256 << 20;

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
        let options = "-c maintenance.auto=false -c gc.auto=0 commit --quiet --allow-empty \
            --cleanup=whitespace --file=-";
        let is_plain = !self.has_hooks() && !self.signs();
        // Hooks would inherit the first, and only they need the second.
        let hooks = format!("core.hooksPath={}", self.hooks.display());
        let first: &[&str] = if is_plain { &["--literal-pathspecs"] } else { &["-c", &hooks] };
        let mut commit = self.indexed_command(first).args(options.split_whitespace());
        commit.stdin = Some(message.replace('\0', "").into_bytes());
        let (snapshot, mut present) = (self.staged_tree()?, own.to_vec());
        let is_tracked = |path: &PathBuf| self.has(&snapshot, path);
        present.retain(|path| is_tracked(path) || self.top.join(path).exists());
        if is_plain && !present.is_empty() && present.iter().all(is_tracked) {
            commit = commit.args(["--include", "--"]).args(&present);
        } else {
            self.stage_files(&present)?;
        }
        *self.indexed.lock().unwrap() = None;
        // A hook or a signer may hang or leave processes behind. Git alone does neither.
        let output = match is_plain {
            true => self.commit_plainly(commit.clone(), &present)?,
            false => process::capture(&Spec { timeout, ..commit.clone() }, stop, HOOK_OUTPUT_BYTES)
                .map_err(cannot_start)?,
        };
        match (output.ending, self.resolve("HEAD")?) {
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

    /// Storing a long plan and log again takes most of a commit's time. So a second git stores the
    /// last of them meanwhile, and neither compresses. Packing them now and then leaves only their
    /// differences.
    fn commit_plainly(&self, mut commit: Spec, own: &[PathBuf]) -> Result<Captured> {
        static STORED_BYTES: AtomicU64 = AtomicU64::new(0);
        let size = |path: &PathBuf| self.top.join(path).metadata().map_or(0, |it| it.len());
        let long: Vec<&PathBuf> = own.iter().filter(|path| size(path) > LONG_BYTES).collect();
        let [_, .., last] = long[..] else { return attempt(&commit) };
        if STORED_BYTES.fetch_add(own.iter().map(size).sum(), Ordering::Relaxed) > PACKED_AT_BYTES {
            STORED_BYTES.store(0, Ordering::Relaxed);
            // If this fails, they only take more room.
            let _ = self.run(["repack", "-d", "-q", "--no-write-bitmap-index"]);
        }
        let raw = ["-c", "core.looseCompression=0"];
        commit.args.splice(..0, raw.map(Into::into));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                attempt(&self.command(raw).args(["hash-object", "-w", "--"]).args([last]))
            });
            attempt(&commit)
        })
    }

    fn signs(&self) -> bool {
        *self.signs.get_or_init(|| {
            self.run(["config", "--bool", "commit.gpgSign"]).is_ok_and(|it| it == "true")
        })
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

    pub fn has(&self, tree: &str, path: &Path) -> bool {
        let (folder, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default());
        let folder = self.resolve(&format!("{tree}:{}", folder.display())).ok().flatten();
        folder.is_some_and(|it| {
            self.node(&it, name.as_encoded_bytes()).is_ok_and(|node| node.is_some())
        })
    }

    pub fn has_hooks(&self) -> bool {
        let mut entries = std::fs::read_dir(&self.hooks).into_iter().flatten().flatten();
        entries.any(|entry| entry.path().extension().is_none())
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
