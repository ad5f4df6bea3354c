//! A story's hidden tests: files outside the repository that a trial may lay over the project.

use std::fs;
use std::path::Path;

use crate::error::{Context, Error, Result};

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
