//! What a verifier may read: two trees, below the project's folder. No file is ever opened, so
//! nothing that git does not record can leak.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::git::{Difference, Node, Oid, Worktree};
use crate::plugin::contract::{Change, ChangeKind, HostError, Revision};

const FILE_BYTES: u64 = 8 << 20;
const DIFF_BYTES: usize = 8 << 20;
const MOST_LINKS: usize = 40;

pub struct Workspace<'a> {
    pub git: &'a Worktree,
    base: &'a str,
    current: &'a str,
    differences: OnceCell<Vec<Difference>>,
}

fn failed(error: Error) -> HostError {
    HostError::Failed(error.message)
}

fn denied(path: &str, why: &str) -> HostError {
    HostError::Denied(format!("`{path}` {why}"))
}

impl<'a> Workspace<'a> {
    pub fn new(git: &'a Worktree, base: &'a str, current: &'a str) -> Self {
        Self { git, base, current, differences: OnceCell::new() }
    }

    /// In the whole checkout.
    fn differences(&self) -> Result<&[Difference]> {
        if self.differences.get().is_none() {
            let _ = self.differences.set(self.git.changes(self.base, self.current)?);
        }
        Ok(self.differences.get().map_or(&[], Vec::as_slice))
    }

    pub fn changes(&self) -> Result<Vec<Change>, HostError> {
        let change = |difference: &Difference| {
            let kind = match (&difference.old, &difference.new) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Some(Change { path: self.name(&difference.path)?, kind })
        };
        Ok(self.differences().map_err(failed)?.iter().filter_map(change).collect())
    }

    pub fn files(&self, directory: &str, revision: Revision) -> Result<Vec<String>, HostError> {
        let folder = match self.resolve(directory, revision) {
            Ok((folder, _)) => self.git.prefix.join(folder),
            Err(HostError::NotFound(_)) => return Ok(Vec::new()),
            Err(refusal) => return Err(refusal),
        };
        let paths = self.git.files(self.tree(revision), &folder).map_err(failed)?;
        Ok(paths.iter().filter_map(|path| self.name(path)).collect())
    }

    pub fn read(&self, path: &str, revision: Revision) -> Result<Vec<u8>, HostError> {
        let (_, Node::File(id)) = self.resolve(path, revision)? else {
            return Err(HostError::NotFound(format!("`{path}` is not a file")));
        };
        match self.git.object(&id, FILE_BYTES).map_err(failed)? {
            Some(object) if object.size <= FILE_BYTES => Ok(object.contents),
            _ => Err(HostError::TooLarge(format!("`{path}` is over {} MiB", FILE_BYTES >> 20))),
        }
    }

    pub fn diff(&self, paths: &[String]) -> Result<String, HostError> {
        let paths = paths.iter().map(|path| {
            let parts = parts(path)?;
            match parts.iter().any(|part| part == "..") {
                true => Err(denied(path, "leads outside the project")),
                false => Ok(parts.iter().collect()),
            }
        });
        let paths = paths.collect::<Result<Vec<PathBuf>, _>>()?;
        let patch = self.git.patch(self.base, self.current, &paths, DIFF_BYTES).map_err(failed)?;
        patch.ok_or_else(|| {
            HostError::TooLarge(format!("the diff is over {} MiB", DIFF_BYTES >> 20))
        })
    }

    fn tree(&self, revision: Revision) -> &str {
        match revision {
            Revision::Base => self.base,
            Revision::Current => self.current,
        }
    }

    fn name(&self, path: &Path) -> Option<String> {
        Some(path.strip_prefix(&self.git.prefix).ok()?.to_string_lossy().into_owned())
    }

    /// Where `path` leads from the project's folder, through any links, and what is there.
    fn resolve(&self, path: &str, revision: Revision) -> Result<(PathBuf, Node), HostError> {
        let mut rest = parts(path)?;
        let root = format!("{}:{}", self.tree(revision), self.git.prefix.display());
        let root = self.git.resolve(&root).map_err(failed)?.unwrap_or_default();
        let (mut walked, mut folders, mut links) = (PathBuf::new(), Vec::<Oid>::new(), 0);
        while let Some(part) = rest.pop_front() {
            if part == ".." {
                folders.pop().ok_or_else(|| denied(path, "leads outside the project"))?;
                walked.pop();
                continue;
            }
            let folder = folders.last().unwrap_or(&root);
            match self.git.node(folder, part.as_bytes()).map_err(failed)? {
                Some(Node::Folder(id)) => folders.push(id),
                Some(Node::Link(_)) if links == MOST_LINKS => {
                    return Err(denied(path, "leads through too many links"));
                }
                Some(Node::Link(id)) => {
                    let target = self.git.object(&id, 4096).map_err(failed)?;
                    let target = target.map(|it| it.contents).unwrap_or_default();
                    let target = parts(&String::from_utf8_lossy(&target));
                    let target = target.map_err(|_| denied(path, "leads outside the project"))?;
                    (rest, links) = (target.into_iter().chain(rest).collect(), links + 1);
                    continue;
                }
                Some(node) if rest.is_empty() => return Ok((walked.join(part), node)),
                _ => return Err(self.absent(path, &walked.join(part), &rest)),
            }
            walked.push(part);
        }
        Ok((walked, Node::Folder(folders.pop().unwrap_or(root))))
    }

    fn absent(&self, path: &str, missing: &Path, rest: &VecDeque<String>) -> HostError {
        let mut whole = self.git.prefix.join(missing);
        whole.extend(rest);
        // Asked only of what is there, since asking git takes a process.
        let is_ignored = self.git.top.join(&whole).symlink_metadata().is_ok()
            && self.git.committable(vec![whole]).is_ok_and(|paths| paths.is_empty());
        match is_ignored {
            true => denied(path, "is ignored by git"),
            false => HostError::NotFound(format!("there is no `{path}`")),
        }
    }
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
