//! A story's hidden tests: files outside the repository that a trial may lay over the project.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::files;
use crate::git::Checkout;

/// In a claim's extras if the story has any, and in a tree's to ask for them.
pub const EXTRA: &str = "hidden-tests";
const MAX_BYTES: u64 = 64 << 20;

/// Each file's path from `folder`, and its contents.
pub fn read(folder: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let mut files = Vec::new();
    let mut bytes = 0;
    let mut folders = vec![folder.to_owned()];
    while let Some(next) = folders.pop() {
        let unreadable = || format!("cannot read the hidden tests in {}", next.display());
        for entry in fs::read_dir(&next).context(unreadable)? {
            let path = entry.context(unreadable)?.path();
            let found = path.metadata().context(unreadable)?;
            bytes += found.len();
            if bytes > MAX_BYTES {
                let limit = MAX_BYTES >> 20;
                return Err(Error::new(format!(
                    "{} holds over {limit} MiB of hidden tests",
                    folder.display()
                )));
            }
            if found.is_dir() {
                folders.push(path);
            } else if found.is_file() {
                let name =
                    path.strip_prefix(folder).unwrap_or(&path).to_string_lossy().into_owned();
                files.push((name, fs::read(&path).context(unreadable)?));
            }
        }
    }
    Ok(files)
}

/// Gives the copies of `names` in the project at `root` the modes that they have in `folder`.
pub fn copy_modes(folder: &Path, root: &Path, names: &[String]) -> Result<()> {
    names.iter().try_for_each(|name| {
        let mode = folder.join(name).metadata().map(|found| found.permissions());
        let copied = mode.and_then(|mode| fs::set_permissions(root.join(name), mode));
        copied.context(|| "cannot set the mode of a hidden test")
    })
}

/// A compiler's copy of a hidden test, such as `dist/accept.test.js`, would run in the next check,
/// whose output the agent sees.
pub struct Copies<'a> {
    git: &'a Checkout,
    patterns: Vec<String>,
    /// What had such a name before the trial.
    earlier: HashSet<PathBuf>,
}

impl<'a> Copies<'a> {
    pub fn before(git: &'a Checkout, tests: &[(String, Vec<u8>)]) -> Result<Self> {
        let stems = tests.iter().filter_map(|(path, _)| Path::new(path).file_stem());
        let patterns = stems.map(|stem| format!(":(glob)**/{}[.$]*", stem.display())).collect();
        let copies = Self { git, patterns, earlier: HashSet::new() };
        Ok(Self { earlier: copies.find()?, ..copies })
    }

    pub fn remove_new(&self) -> Result<()> {
        let found = self.find()?;
        found.difference(&self.earlier).try_for_each(|path| files::remove(&self.git.top.join(path)))
    }

    fn find(&self) -> Result<HashSet<PathBuf>> {
        Ok(self.git.untracked_files(&self.patterns)?.into_iter().collect())
    }
}
