//! Comparing, combining and saving trees. Nothing here touches the files of the checkout.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Oid, Worktree, attempt, bytes, failure, text};
use crate::error::Result;
use crate::files;
use crate::process::{self, Ending, Stop};

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub mode: String,
    pub id: Oid,
}

/// How one path differs between two trees.
#[derive(Debug, Clone)]
pub struct Difference {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Difference {
    pub fn name(&self) -> String {
        self.path.display().to_string()
    }
}

pub struct Merged {
    /// With conflict markers in the files that conflict.
    pub tree: Oid,
    pub conflicts: Vec<String>,
}

impl Worktree {
    /// The differences between two trees, apart from the files that snapshots leave out.
    pub fn changes(&self, old: &str, new: &str) -> Result<Vec<Difference>> {
        let mut differences = self.differences(old, new)?;
        differences.retain(|difference| !self.left_out.contains(&difference.path));
        Ok(differences)
    }

    pub fn changed_paths(&self, old: &str, new: &str) -> Result<HashSet<PathBuf>> {
        Ok(self.changes(old, new)?.into_iter().map(|change| change.path).collect())
    }

    /// Sorted by path.
    pub(super) fn differences(&self, old: &str, new: &str) -> Result<Vec<Difference>> {
        let mut found = Vec::new();
        self.compare(b"", [Some(old), Some(new)], &mut found)?;
        Ok(found)
    }

    /// Reads only the folders that differ, which is quicker than starting git.
    fn compare(
        &self,
        folder: &[u8],
        trees: [Option<&str>; 2],
        found: &mut Vec<Difference>,
    ) -> Result<()> {
        if trees[0] == trees[1] {
            return Ok(());
        }
        let mut names: BTreeMap<Vec<u8>, [Option<Entry>; 2]> = BTreeMap::new();
        for (side, tree) in trees.into_iter().enumerate() {
            for (name, entry) in
                tree.map(|tree| self.entries(tree)).transpose()?.unwrap_or_default()
            {
                names.entry(name).or_default()[side] = Some(entry);
            }
        }
        for (name, [old, new]) in names.into_iter().filter(|(_, [old, new])| old != new) {
            let path = [folder, &name].concat();
            if name.ends_with(b"/") {
                self.compare(&path, [&old, &new].map(|it| it.as_ref().map(|it| &*it.id)), found)?;
            } else {
                found.push(Difference { path: OsStr::from_bytes(&path).into(), old, new });
            }
        }
        Ok(())
    }

    /// The unified diff of `paths` below the project's folder, or of all, if it is within `limit`.
    pub fn patch(
        &self,
        old: &str,
        new: &str,
        paths: &[PathBuf],
        limit: usize,
    ) -> Result<Option<String>> {
        let options =
            "-c core.quotePath=false diff-tree -r -p --no-renames --no-ext-diff --relative";
        let mut diff = super::command(&self.root).args(options.split(' ')).args([old, new, "--"]);
        diff = diff.args(paths.iter().map(|path| format!(":(literal)./{}", path.display())));
        let own =
            self.left_out.iter().map(|path| format!(":(top,literal,exclude){}", path.display()));
        let output = process::capture(&diff.clone().args(own), &Stop::default(), limit);
        let output = output.map_err(super::cannot_start)?;
        if !output.ending.success() {
            return Err(failure(&diff, &output));
        }
        Ok((!output.truncated).then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
    }

    /// The paths of the files in `tree` below `folder`, which may be empty.
    pub fn files(&self, tree: &str, folder: &Path) -> Result<Vec<PathBuf>> {
        let list =
            self.command(["--literal-pathspecs", "ls-tree", "-r", "-z", "--name-only", tree]);
        let raw = bytes(&list.args([Path::new(".").join(folder)]))?;
        let names = raw.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }

    /// `tree` with the new side of each difference put in.
    pub fn apply(&self, tree: &str, differences: &[Difference]) -> Result<Oid> {
        let input = index_info(differences);
        if input.is_empty() {
            return Ok(tree.to_owned());
        }
        // Lanes share the user's checkout.
        static DRAFTING: Mutex<()> = Mutex::new(());
        let _alone = DRAFTING.lock().unwrap();
        let index = self.index.with_extension("draft");
        files::remove(&self.index.with_extension("draft.lock"))?;
        let draft = |args: &[&str]| self.command(args).env("GIT_INDEX_FILE", &index);
        text(&draft(&["read-tree", tree]))?;
        text(&draft(&["update-index", "--add", "--replace", "-z", "--index-info"]).stdin(input))?;
        let applied = text(&draft(&["write-tree"]));
        files::remove(&index)?;
        applied
    }

    /// Combines what two trees changed since `base`.
    pub fn merge(&self, base: &str, ours: &str, theirs: &str) -> Result<Merged> {
        let base = self.loose_commit(base, None, "base")?;
        let ours = self.loose_commit(ours, Some(&base), "ours")?;
        let theirs = self.loose_commit(theirs, Some(&base), "theirs")?;
        let options = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"];
        let merge = self.command(options).args([ours, theirs]);
        let output = attempt(&merge)?;
        let listed = String::from_utf8_lossy(&output.stdout);
        let mut fields = listed.split('\0').filter(|field| !field.is_empty()).map(str::to_owned);
        match (output.ending, fields.next()) {
            (Ending::Exited(0 | 1), Some(tree)) => Ok(Merged { tree, conflicts: fields.collect() }),
            _ => Err(failure(&merge, &output).hint("merging needs git 2.38 or later")),
        }
    }

    /// The same, or nothing if they conflict. A git before 2.38 can combine only whole files.
    pub fn merge_cleanly(&self, base: &str, ours: &str, theirs: &str) -> Result<Option<Oid>> {
        if let Ok(merged) = self.merge(base, ours, theirs) {
            return Ok(merged.conflicts.is_empty().then_some(merged.tree));
        }
        let (our_changes, their_changes) =
            (self.differences(base, ours)?, self.differences(base, theirs)?);
        let ours_at: HashMap<_, _> = our_changes.iter().map(|it| (&it.path, &it.new)).collect();
        let agrees =
            |change: &Difference| ours_at.get(&change.path).is_none_or(|new| **new == change.new);
        their_changes.iter().all(agrees).then(|| self.apply(ours, &their_changes)).transpose()
    }

    /// Keeps `tree` for good as a commit on `parent`, under `refs/ralph/<name>`. Returns that ref.
    pub fn save(&self, name: &str, tree: &str, parent: Option<&str>, why: &str) -> Result<String> {
        let commit = self.loose_commit(tree, parent, why)?;
        let reference = format!("refs/ralph/{name}-{}", &commit[..8]);
        self.run(["update-ref", &reference, &commit])?;
        Ok(reference)
    }

    /// `tree` with a file put in, even one that git ignores.
    pub fn with_file(&self, tree: &str, path: &Path, contents: &[u8]) -> Result<Oid> {
        let id = text(&self.command(["hash-object", "-w", "--stdin"]).stdin(contents.to_vec()))?;
        let new = Some(Entry { mode: "100644".into(), id });
        self.apply(tree, &[Difference { path: path.to_owned(), old: None, new }])
    }

    /// A commit on no branch, made without hooks, a signature or the user's name.
    pub fn loose_commit(&self, tree: &str, parent: Option<&str>, message: &str) -> Result<Oid> {
        let mut commit = self.command(["commit-tree", "--no-gpg-sign", tree]);
        for role in ["AUTHOR", "COMMITTER"] {
            commit = commit.env(format!("GIT_{role}_NAME"), "ralph");
            commit = commit.env(format!("GIT_{role}_EMAIL"), "ralph@localhost");
        }
        let commit = commit.args(parent.into_iter().flat_map(|parent| ["-p", parent]));
        text(&commit.stdin(format!("{}\n", message.replace('\0', "")).into_bytes()))
    }
}

/// The new side of each difference, for `git update-index -z --index-info`.
pub(super) fn index_info(differences: &[Difference]) -> Vec<u8> {
    let mut input = Vec::new();
    for Difference { path, old, new } in differences {
        let Some(entry) = new.as_ref().or(old.as_ref()) else { continue };
        let mode = if new.is_some() { &entry.mode } else { "0" };
        input.extend(format!("{mode} {}\t", entry.id).bytes());
        input.extend(path.as_os_str().as_bytes());
        input.push(0);
    }
    input
}
