//! What a verifier may read: two trees, below the project's folder. No file is ever opened, so
//! nothing that git does not record can leak.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::trial::Version;
use crate::error::Error;
use crate::git::{self, BlobReader, Checkout, Entry, EntryKind};
use crate::plugin::contract::{Change, ChangeKind, HostError, Revision, Tree};
use crate::record::TreeId;

const FILE_BYTES: u64 = 8 << 20;
const DIFF_BYTES: usize = 8 << 20;
const MAX_LINKS: usize = 40;

pub struct Trees<'a> {
    pub git: &'a Checkout,
    base: &'a TreeId,
    pub current: &'a TreeId,
    /// Of the base and of the current tree, once a verifier has asked.
    entries: [OnceCell<BTreeMap<PathBuf, Entry>>; 2],
    blobs: RefCell<Option<BlobReader>>,
}

fn failed(error: Error) -> HostError {
    HostError::Failed(error.message)
}

fn denied(path: &str, why: &str) -> HostError {
    HostError::Denied(format!("`{path}` {why}"))
}

impl<'a> Trees<'a> {
    pub fn new(git: &'a Checkout, base: &'a TreeId, current: &'a TreeId) -> Self {
        Self { git, base, current, entries: Default::default(), blobs: RefCell::default() }
    }

    pub fn changes(&self) -> Result<Vec<Change>, HostError> {
        let for_plugin = |change: &git::Change| {
            let kind = match (&change.old, &change.new) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Some(Change { path: self.name(&change.path)?, kind })
        };
        let changes = self.git.changes(self.base, self.current).map_err(failed)?;
        Ok(changes.iter().filter_map(for_plugin).collect())
    }

    pub fn files(&self, directory: &str, revision: Revision) -> Result<Vec<String>, HostError> {
        let folder = match self.resolve(directory, revision) {
            Err(HostError::NotFound(_)) => return Ok(Vec::new()),
            resolved => resolved?,
        };
        let below = self.entries(revision)?.range(folder.clone()..);
        let below = below.take_while(|(path, _)| path.starts_with(&folder));
        let files = below.filter(|(_, entry)| entry.kind() != EntryKind::Folder);
        let mut names: Vec<String> = files.filter_map(|(path, _)| self.name(path)).collect();
        names.sort();
        Ok(names)
    }

    pub fn read(&self, path: &str, revision: Revision) -> Result<Vec<u8>, HostError> {
        let entry = self.entries(revision)?.get(&self.resolve(path, revision)?);
        let Some(file) = entry.filter(|entry| entry.kind() == EntryKind::File) else {
            return Err(HostError::NotFound(format!("`{path}` is not a file")));
        };
        let too_large =
            || HostError::TooLarge(format!("`{path}` is over {} MiB", FILE_BYTES >> 20));
        self.blob(file)?.ok_or_else(too_large)
    }

    pub fn diff(&self, paths: &[String]) -> Result<String, HostError> {
        let paths: Vec<PathBuf> =
            paths.iter().map(|path| inside(path)).collect::<Result<_, _>>()?;
        let patch = self.git.patch(self.base, self.current, &paths, DIFF_BYTES).map_err(failed)?;
        patch.ok_or_else(|| {
            HostError::TooLarge(format!("the diff is over {} MiB", DIFF_BYTES >> 20))
        })
    }

    /// How the files that a trial asks for differ from the current ones.
    pub fn version(&self, tree: &Tree) -> Result<Version, HostError> {
        let from_top = |path: &String| Ok(self.git.prefix.join(inside(path)?));
        let overlay: HashSet<PathBuf> =
            tree.overlay.iter().map(from_top).collect::<Result<_, _>>()?;
        let mut changes = self.git.changes(self.current, self.base).map_err(failed)?;
        changes
            .retain(|change| overlay.contains(&change.path) == (tree.start == Revision::Current));
        // Tests would fail there for want of it, and that would pass for proof.
        let needs_submodule = |change: &git::Change| {
            change.old.is_none()
                && change.new.as_ref().is_some_and(|new| new.kind() == EntryKind::Submodule)
        };
        if changes.iter().any(needs_submodule) {
            return Err(HostError::TooLarge("a trial cannot bring a submodule back".into()));
        }

        let mut writes = Vec::new();
        for (name, contents) in &tree.write {
            let path = from_top(name)?;
            let old = self.entries(Revision::Current)?.get(&path).cloned();
            let is_link = |folder: &Path| self.git.top.join(folder).is_symlink();
            let is_taken = match &old {
                Some(old) => old.kind() != EntryKind::File || self.git.is_left_out(&path),
                None => self.git.top.join(&path).exists(),
            };
            if is_taken || path.ancestors().any(is_link) {
                return Err(denied(
                    name,
                    "is taken by an ignored file, a folder or a link, which no hidden test or other trial may replace",
                ));
            }
            changes.retain(|change| change.path != path);
            changes.extend(old.is_some().then(|| git::Change {
                path: path.clone(),
                old,
                new: None,
            }));
            writes.push((path, contents.clone()));
        }
        Ok(Version { current: self.current.clone(), changes, writes })
    }

    fn entries(&self, revision: Revision) -> Result<&BTreeMap<PathBuf, Entry>, HostError> {
        let (tree, entries) = match revision {
            Revision::Base => (self.base, &self.entries[0]),
            Revision::Current => (self.current, &self.entries[1]),
        };
        if let Some(entries) = entries.get() {
            return Ok(entries);
        }
        let listed = self.git.entries(tree).map_err(failed)?;
        Ok(entries.get_or_init(|| listed))
    }

    fn blob(&self, entry: &Entry) -> Result<Option<Vec<u8>>, HostError> {
        let mut blobs = self.blobs.borrow_mut();
        let reader = blobs.take().map_or_else(|| self.git.blob_reader(), Ok).map_err(failed)?;
        blobs.insert(reader).read(&entry.id, FILE_BYTES).map_err(failed)
    }

    fn name(&self, path: &Path) -> Option<String> {
        Some(path.strip_prefix(&self.git.prefix).ok()?.to_string_lossy().into_owned())
    }

    /// Where `path` leads through any links, from the top of the checkout.
    fn resolve(&self, path: &str, revision: Revision) -> Result<PathBuf, HostError> {
        let outside = || denied(path, "leads outside the project");
        let mut rest = parts(path)?;
        let mut walked = self.git.prefix.clone();
        let mut links = 0;
        while let Some(part) = rest.pop_front() {
            if part == ".." {
                if walked == self.git.prefix {
                    return Err(outside());
                }
                walked.pop();
                continue;
            }
            let next = walked.join(part);
            match self.entries(revision)?.get(&next) {
                Some(link) if link.kind() == EntryKind::Link => {
                    links += 1;
                    if links > MAX_LINKS {
                        return Err(denied(path, "leads through too many links"));
                    }
                    let target = self.blob(link)?.unwrap_or_default();
                    let target = parts(&String::from_utf8_lossy(&target)).map_err(|_| outside())?;
                    rest = target.into_iter().chain(rest).collect();
                }
                Some(entry) if entry.kind() == EntryKind::Folder || rest.is_empty() => {
                    walked = next
                }
                _ => return Err(self.absent(path, next.join(PathBuf::from_iter(rest)))),
            }
        }
        Ok(walked)
    }

    fn absent(&self, name: &str, path: PathBuf) -> HostError {
        let path: PathBuf = path.components().collect();
        let is_new = self.entries(Revision::Current).is_ok_and(|now| now.contains_key(&path));
        let is_ignored = !is_new
            && self.git.top.join(&path).symlink_metadata().is_ok()
            && self.git.committable(vec![path]).is_ok_and(|paths| paths.is_empty());
        if is_ignored {
            denied(name, "is ignored by git")
        } else {
            HostError::NotFound(format!("there is no `{name}`"))
        }
    }
}

/// A path that stays in the project whatever its links are.
fn inside(path: &str) -> Result<PathBuf, HostError> {
    let parts = parts(path)?;
    if parts.iter().any(|part| part == "..") {
        return Err(denied(path, "leads outside the project"));
    }
    Ok(parts.iter().collect())
}

fn parts(path: &str) -> Result<VecDeque<String>, HostError> {
    if path.starts_with('/') || path.contains('\0') {
        return Err(denied(path, "is outside the project"));
    }
    let parts = path.split('/').filter(|part| !matches!(*part, "" | "."));
    if parts.clone().any(|part| part.eq_ignore_ascii_case(".git")) {
        return Err(denied(path, "belongs to git"));
    }
    Ok(parts.map(str::to_owned).collect())
}
