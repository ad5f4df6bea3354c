//! What the checks build and git ignores. A trial leaves it built from another version.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::error::Result;
use crate::git::Checkout;

pub type Times = Vec<(PathBuf, SystemTime)>;

const FOLDERS: [&str; 6] = ["bin", "build", "dist", "lib", "out", "target"];

/// The ignored folders with one of the usual names, and the ignored programs.
pub fn find(git: &Checkout) -> Result<Vec<PathBuf>> {
    let is_built = |path: &PathBuf| match path.symlink_metadata() {
        Ok(found) if found.is_dir() => FOLDERS.iter().any(|name| path.ends_with(name)),
        Ok(found) => found.is_file() && found.permissions().mode() & 0o100 != 0,
        Err(_) => false,
    };
    Ok(git.ignored()?.iter().map(|path| git.top.join(path)).filter(is_built).collect())
}

/// When each built file was written, which shows whether something has built it since. Cargo's and Maven's
/// `target` is left out: those tools build what they run, and their checks are slow to repeat.
pub fn times(git: &Checkout) -> Result<Times> {
    let mut times = Vec::new();
    for path in find(git)?.iter().filter(|path| !path.ends_with("target")) {
        add_times(path, &mut times);
    }
    times.sort();
    Ok(times)
}

fn add_times(path: &Path, times: &mut Times) {
    let Ok(found) = path.symlink_metadata() else { return };
    if found.is_dir() && !path.ends_with("__pycache__") {
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        entries.for_each(|entry| add_times(&entry.path(), times));
    } else if found.is_file() {
        times.extend(found.modified().map(|time| (path.to_owned(), time)));
    }
}
