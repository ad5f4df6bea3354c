//! What was written during the work on an item, and is in no tree: ignored files, and files in
//! submodules. A verifier gets only their names.
//!
//! Setting a story aside leaves such files where they are. So its files, and any that a claim was
//! rejected for, count against later claims too, until they are written again.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::Claim;
use crate::config::environments;
use crate::error::{Context, Result};
use crate::files;
use crate::git::{Checkout, EntryKind};
use crate::record::{Finding, TASK, TreeId};

const MAX_PATHS: usize = 20_000;

/// Paths from the project's folder.
#[derive(Default)]
pub struct Uncommitted {
    pub ignored_files: Vec<String>,
    pub submodule_edits: Vec<String>,
}

impl Uncommitted {
    pub fn find(git: &Checkout, claim: &Claim, tree: &TreeId) -> Result<Self> {
        let rejected = files::read_optional(&git.rejections_file())?.unwrap_or_default();
        let search = Search {
            git,
            // Anything newer is the checks' own.
            period: claim.began.zip(claim.claimed).map(|(began, claimed)| began..=claimed),
            rejected: String::from_utf8_lossy(&rejected).lines().map(str::to_owned).collect(),
        };
        if search.period.is_none() && search.rejected.is_empty() {
            return Ok(Self::default());
        }
        Ok(Self {
            ignored_files: search.ignored_files()?,
            submodule_edits: search.submodule_edits(tree, item(claim))?,
        })
    }

    /// Notes the files that the `findings` of a rejection name.
    pub fn note_rejected(&self, git: &Checkout, claim: &Claim, findings: &[Finding]) -> Result<()> {
        let ignored = self.ignored_files.iter().map(|name| (name, ANY_ITEM));
        // These count against this item alone: no ref keeps them, so no other agent may undo them.
        let edits = self.submodule_edits.iter().map(|name| (name, item(claim)));
        let is_named =
            |name: &String| findings.iter().any(|finding| finding.path.as_ref() == Some(name));
        note(git, ignored.chain(edits).filter(|(name, _)| is_named(name)))
    }

    /// Notes what was written since `began`, for a story that is being set aside. In the user's
    /// checkout, an edit in a submodule may be theirs.
    pub fn note_left(
        git: &Checkout,
        began: Timestamp,
        tree: &TreeId,
        is_worktree: bool,
    ) -> Result<()> {
        let search =
            Search { git, period: Some(began..=Timestamp::now()), rejected: HashSet::new() };
        let mut left = search.ignored_files()?;
        // Part of an installed package would look like an edit to it.
        if left.len() >= MAX_PATHS {
            left.clear();
        }
        if is_worktree {
            left.extend(search.submodule_edits(tree, ANY_ITEM)?);
        }
        note(git, left.iter().map(|name| (name, ANY_ITEM)))
    }
}

/// Each file comes with the item that it counts against.
fn note<'a>(git: &Checkout, files: impl Iterator<Item = (&'a String, &'a str)>) -> Result<()> {
    let line = |(name, item): (&String, &str)| {
        let path = git.root.join(name);
        Some(format!("{}\n", rejection(&path, changed_at(&path)?, item)))
    };
    let lines: String = files.filter_map(line).collect();
    if lines.is_empty() {
        return Ok(());
    }
    let path = git.rejections_file();
    let file = File::options().append(true).create(true).open(&path);
    file.and_then(|mut file| file.write_all(lines.as_bytes()))
        .context(|| format!("cannot write {}", path.display()))
}

const ANY_ITEM: &str = "";

fn item(claim: &Claim) -> &str {
    claim.goal.story.as_deref().unwrap_or(TASK)
}

/// A line of the file of rejections.
fn rejection(path: &Path, changed: Timestamp, item: &str) -> String {
    format!("{changed} {item:?} {path:?}")
}

/// The time of the inode's change, since an installer gives its files their packed times.
fn changed_at(path: &Path) -> Option<Timestamp> {
    let found = path.symlink_metadata().ok()?;
    Timestamp::new(found.ctime(), found.ctime_nsec() as i32).ok()
}

struct Search<'a> {
    git: &'a Checkout,
    period: Option<RangeInclusive<Timestamp>>,
    rejected: HashSet<String>,
}

impl Search<'_> {
    fn ignored_files(&self) -> Result<Vec<String>> {
        let list = |options| self.list(Path::new(""), options, ANY_ITEM);
        let mut listed = list(&["--others", "--ignored", "--exclude-standard"])?;
        // What `copy` or a setup put there is never committed either.
        let is_left_out = |name: &String| {
            self.git.prefix.join(name).ancestors().any(|part| self.git.is_left_out(part))
        };
        listed.extend(list(&["--others", "--exclude-standard"])?.into_iter().filter(is_left_out));
        listed.extend(self.installed_outside());
        Ok(listed)
    }

    /// What was installed into an active Python environment that lies outside the project.
    fn installed_outside(&self) -> Vec<String> {
        let active = self.git.variable(environments::ACTIVE_VENV);
        let active = active.or(self.git.variable(environments::ACTIVE_CONDA));
        let outside = active.map(PathBuf::from).filter(|path| !path.starts_with(&self.git.root));
        let files = outside.iter().flat_map(|path| environments::installed_files(path));
        let mut names: Vec<String> = files.map(|file| file.to_string_lossy().into()).collect();
        names.retain(|name| self.counts(name, ANY_ITEM));
        // Other projects may share it, so only an installation counts, and not any edit.
        if names.iter().any(|name| name.ends_with("RECORD")) { names } else { Vec::new() }
    }

    fn submodule_edits(&self, tree: &TreeId, item: &str) -> Result<Vec<String>> {
        let mut edits = Vec::new();
        if self.git.top.join(".gitmodules").exists() {
            for (path, entry) in self.git.entries(tree)? {
                if entry.kind() == EntryKind::Submodule
                    && self.git.top.join(&path).join(".git").exists()
                    && let Ok(folder) = path.strip_prefix(&self.git.prefix)
                {
                    let options = ["--modified", "--others", "--exclude-standard"];
                    edits.extend(self.list(folder, &options, item)?);
                }
            }
        }
        Ok(edits)
    }

    fn list(&self, folder: &Path, options: &[&str], item: &str) -> Result<Vec<String>> {
        let directory = self.git.root.join(folder);
        let name = directory.to_string_lossy();
        let command = ["-C", &name, "ls-files", "-z"];
        let listed = self.git.run(command.iter().chain(options))?;
        let names = listed.split_terminator('\0').filter(|name| !name.contains('\n'));
        let names = names.map(|name| folder.join(name).to_string_lossy().into_owned());
        Ok(names.filter(|name| self.counts(name, item)).take(MAX_PATHS).collect())
    }

    fn counts(&self, name: &str, item: &str) -> bool {
        let path = self.git.root.join(name);
        changed_at(&path).is_some_and(|changed| {
            self.period.as_ref().is_some_and(|period| period.contains(&changed))
                || self.rejected.contains(&rejection(&path, changed, item))
        })
    }
}
