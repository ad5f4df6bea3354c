//! What a command sees of the file system, as arguments for bubblewrap.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Clone, PartialEq)]
pub enum Mount {
    /// Empty but for what `Mounts::keep_visible` brings back.
    Private,
    Hidden,
    ReadOnly,
    Writable,
    Link(PathBuf),
}

/// By real path, so a folder comes before what it holds. All else is read-only.
#[derive(Default)]
pub struct Mounts(BTreeMap<PathBuf, Mount>);

impl Mounts {
    /// Replaces an earlier rule for the same path. A path that does not exist needs none.
    pub fn set(&mut self, path: &Path, mount: Mount) {
        if let Some(real) = path.canonicalize().ok().filter(|real| real.parent().is_some()) {
            self.0.insert(real, mount);
        }
    }

    /// As `set`, for what opens a path up: a link that a command planted must not redirect that.
    pub fn grant(&mut self, path: &Path, mount: Mount) {
        if path.canonicalize().is_ok_and(|real| real == path) {
            self.set(path, mount);
        }
    }

    /// Makes `path` read-only if it would be writable.
    pub fn protect(&mut self, path: &Path) {
        if path.canonicalize().is_ok_and(|real| self.is(&real, &Mount::Writable)) {
            self.set(path, Mount::ReadOnly);
        }
    }

    /// Brings back, read-only, what would be lost with a private folder.
    pub fn keep_visible(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        if self.is(&real, &Mount::Private) && !self.0.contains_key(&real) {
            self.set(&real, Mount::ReadOnly);
        }
        let is_free = !self.0.keys().any(|other| other.starts_with(path));
        if is_free && self.is(path, &Mount::Private) && !path.iter().any(|part| part == "..") {
            self.0.insert(path.to_owned(), Mount::Link(real));
        }
    }

    /// Keeps the folders that lead to `path` from being renamed, by making each a mount point.
    pub fn pin(&mut self, path: &Path) {
        for folder in path.ancestors().skip(1) {
            if self.is(folder, &Mount::Writable) {
                self.grant(folder, Mount::Writable);
            }
        }
    }

    /// Whether `mount` is the rule nearest to `path`.
    pub fn is(&self, path: &Path, mount: &Mount) -> bool {
        path.ancestors().find_map(|folder| self.0.get(folder)) == Some(mount)
    }

    pub fn hidden(&self) -> Vec<PathBuf> {
        self.0
            .iter()
            .filter(|(_, mount)| **mount == Mount::Hidden)
            .map(|(at, _)| at.clone())
            .collect()
    }

    pub fn into_arguments(mut self) -> Vec<OsString> {
        // Otherwise a command could move a folder away, and put its own in place of a rule's.
        let paths: Vec<PathBuf> = self.0.keys().cloned().collect();
        paths.iter().for_each(|path| self.pin(path));
        let mut arguments: Vec<OsString> =
            "--ro-bind / / --dev /dev --proc /proc".split(' ').map(Into::into).collect();
        for (path, mount) in &self.0 {
            let (flag, source) = match mount {
                Mount::Hidden if !path.is_dir() => ("--ro-bind", Some(Path::new("/dev/null"))),
                Mount::Private | Mount::Hidden => ("--tmpfs", None),
                Mount::ReadOnly => ("--ro-bind", Some(&**path)),
                Mount::Writable if path.starts_with("/dev") => ("--dev-bind", Some(&**path)),
                Mount::Writable => ("--bind", Some(&**path)),
                Mount::Link(target) => ("--symlink", Some(&**target)),
            };
            arguments.push(flag.into());
            arguments.extend(source.into_iter().chain([&**path]).map(Into::into));
        }
        arguments
    }
}
