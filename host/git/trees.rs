//! Comparing and combining trees. Nothing here touches the files of the checkout.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Checkout, attempt, bytes, cannot_start, failure, fields, text};
use crate::error::{Context, Result};
use crate::process::{self, CancelToken, Ending, Spec};
use crate::record::{CommitId, TreeId};

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub mode: String,
    pub id: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum EntryKind {
    Folder,
    File,
    Link,
    Submodule,
}

impl Entry {
    pub fn kind(&self) -> EntryKind {
        match self.mode.as_str() {
            "040000" => EntryKind::Folder,
            "120000" => EntryKind::Link,
            "160000" => EntryKind::Submodule,
            _ => EntryKind::File,
        }
    }
}

/// How one path differs between two trees.
#[derive(Debug, Clone)]
pub struct Change {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Change {
    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub fn names(changes: &[Self]) -> String {
        crate::text::some_of(&changes.iter().map(Self::name).collect::<Vec<_>>())
    }
}

pub struct Merged {
    /// With conflict markers in the files that conflict.
    pub tree: TreeId,
    pub conflicts: Vec<String>,
}

impl Checkout {
    /// Those of `paths` that have conflict markers, of any length that git can be set to.
    pub fn with_markers(&self, tree: &TreeId, paths: &[String]) -> Result<Vec<String>> {
        let is_marker = |line: &[u8]| {
            let signs =
                line.iter().take_while(|&&byte| byte == line[0] && b"<>".contains(&byte)).count();
            signs >= 7 && line.get(signs) == Some(&b' ')
        };
        let mut marked = Vec::new();
        for path in paths {
            let contents = self.file(tree, path.as_ref())?.unwrap_or_default();
            if contents.split(|&byte| byte == b'\n').any(is_marker) {
                marked.push(path.clone());
            }
        }
        Ok(marked)
    }

    /// Sorted by path, and without the files that snapshots leave out.
    pub fn changes(&self, old: &TreeId, new: &TreeId) -> Result<Vec<Change>> {
        let mut changes = self.all_changes(old, new)?;
        changes.retain(|change| !self.is_left_out(&change.path));
        Ok(changes)
    }

    pub fn changed_paths(&self, old: &TreeId, new: &TreeId) -> Result<HashSet<PathBuf>> {
        Ok(self.changes(old, new)?.into_iter().map(|change| change.path).collect())
    }

    pub fn all_changes(&self, old: &TreeId, new: &TreeId) -> Result<Vec<Change>> {
        if old == new {
            return Ok(Vec::new());
        }
        raw_diff(self.command(["diff-tree", "-r"]), &[old, new])
    }

    /// Every file and folder of `tree`.
    pub fn entries(&self, tree: &TreeId) -> Result<BTreeMap<PathBuf, Entry>> {
        let listed = bytes(&self.command(["ls-tree", "-r", "-t", "-z", tree.as_str()]))?;
        // Each is "MODE TYPE ID", a tab and the path.
        let entry = |line: &[u8]| {
            let (about, path) = line.split_at(line.iter().position(|&byte| byte == b'\t')?);
            let mut words = str::from_utf8(about).ok()?.split(' ');
            let entry = Entry { mode: words.next()?.into(), id: words.nth(1)?.into() };
            Some((OsStr::from_bytes(&path[1..]).into(), entry))
        };
        Ok(listed.split(|&byte| byte == 0).filter_map(entry).collect())
    }

    /// The unified diff of `paths` below the project's folder, or of all, if it is within `limit`.
    pub fn patch(
        &self,
        old: &TreeId,
        new: &TreeId,
        paths: &[PathBuf],
        limit: usize,
    ) -> Result<Option<String>> {
        let options =
            "-c core.quotePath=false diff-tree -r -p --no-renames --no-ext-diff --relative";
        let left_out = |path: &PathBuf| format!(":(top,literal,exclude){}", path.display());
        let diff = super::command(&self.root)
            .args(options.split(' '))
            .args([old.as_str(), new.as_str(), "--"])
            .args(paths.iter().map(|path| format!(":(literal)./{}", path.display())))
            .args(self.left_out.iter().map(left_out));
        let output =
            process::capture(&diff, &CancelToken::default(), limit).map_err(cannot_start)?;
        if !output.ending.success() {
            return Err(failure(&diff, &output));
        }
        Ok((!output.truncated).then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
    }

    /// `tree` with the new side of each change put in.
    pub fn apply(&self, tree: &TreeId, changes: &[Change]) -> Result<TreeId> {
        if changes.is_empty() {
            return Ok(tree.clone());
        }
        let folder = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
        let draft = |args: &[&str]| self.command_on(&folder.path().join("index"), args);
        text(&draft(&["read-tree", tree.as_str()]))?;
        text(&draft(&UPDATE_ENTRIES).stdin(index_info(changes)))?;
        // In a partial clone, looking for each file would download it.
        text(&draft(&["write-tree", "--missing-ok"])).map(TreeId::new)
    }

    /// `tree` with a file put in, even one that git ignores.
    pub fn with_file(&self, tree: &TreeId, path: &Path, contents: &[u8]) -> Result<TreeId> {
        let new = Some(self.store_file(contents)?);
        self.apply(tree, &[Change { path: path.to_owned(), old: None, new }])
    }

    /// The tree of `commit` with its change undone, apart from that to the files that are left out.
    pub fn without_change(&self, commit: &CommitId) -> Result<TreeId> {
        let (before, after) = self.trees_around(commit)?;
        self.apply(&after, &self.changes(&after, &before)?)
    }

    /// Combines what two trees changed since `base`.
    pub fn merge(&self, base: &TreeId, ours: &TreeId, theirs: &TreeId) -> Result<Merged> {
        let base = self.loose_commit(base, None, "base")?;
        let ours = self.loose_commit(ours, Some(&base), "ours")?;
        let theirs = self.loose_commit(theirs, Some(&base), "theirs")?;
        self.merge_commits(&ours, &theirs)
    }

    /// What `git merge` would make of two commits.
    pub fn merge_commits(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merged> {
        let options = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"];
        let merge = self.command(options).args([ours, theirs]);
        let output = attempt(&merge)?;
        let mut listed = fields(&output.stdout, 0).map(|field| field.display().to_string());
        match (output.ending, listed.next()) {
            (Ending::Exited(0 | 1), Some(tree)) => {
                Ok(Merged { tree: TreeId::new(tree), conflicts: listed.collect() })
            }
            _ => Err(failure(&merge, &output).hint("merging needs git 2.38 or later")),
        }
    }

    /// As `merge`, or nothing if they conflict. A git before 2.38 can combine only whole files.
    pub fn merge_cleanly(
        &self,
        base: &TreeId,
        ours: &TreeId,
        theirs: &TreeId,
    ) -> Result<Option<TreeId>> {
        if let Ok(merged) = self.merge(base, ours, theirs) {
            return Ok(merged.conflicts.is_empty().then_some(merged.tree));
        }
        let our_changes = self.all_changes(base, ours)?;
        let their_changes = self.all_changes(base, theirs)?;
        let ours_at: HashMap<_, _> =
            our_changes.iter().map(|ours| (&ours.path, &ours.new)).collect();
        let agrees =
            |change: &Change| ours_at.get(&change.path).is_none_or(|new| **new == change.new);
        their_changes.iter().all(agrees).then(|| self.apply(ours, &their_changes)).transpose()
    }
}

/// Runs one of git's `diff-*` commands.
pub(super) fn raw_diff(command: Spec, trees: &[&TreeId]) -> Result<Vec<Change>> {
    let options = ["--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none"];
    let listed = bytes(&command.args(options).args(trees).args(["--"]))?;
    let mut listed = fields(&listed, 0);
    let mut changes = Vec::new();
    // Each is ":OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS", and then the path.
    while let Some((about, path)) = listed.next().zip(listed.next()) {
        let about = about.to_string_lossy();
        let words: Vec<&str> = about.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old_id, new_id, _] = words[..] else { continue };
        let entry = |mode: &str, id: &str| {
            (mode != "000000").then(|| Entry { mode: mode.into(), id: id.into() })
        };
        changes.push(Change { path, old: entry(old_mode, old_id), new: entry(new_mode, new_id) });
    }
    Ok(changes)
}

pub(super) const UPDATE_ENTRIES: [&str; 5] =
    ["update-index", "--add", "--replace", "-z", "--index-info"];

/// The new side of each change, as input for `UPDATE_ENTRIES`.
pub(super) fn index_info(changes: &[Change]) -> Vec<u8> {
    let mut input = Vec::new();
    for Change { path, old, new } in changes {
        let Some(entry) = new.as_ref().or(old.as_ref()) else { continue };
        let mode = if new.is_some() { &entry.mode } else { "0" };
        input.extend(format!("{mode} {}\t", entry.id).bytes());
        input.extend(path.as_os_str().as_bytes());
        input.push(0);
    }
    input
}
