//! Where a former plan and its progress log go when work moves to another branch.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::files::write_atomically;
use crate::input;

const FOLDER: &str = ".ralph-archive";
pub const LAST_BRANCH: &str = ".ralph-last-branch";

pub fn last_branch(root: &Path) -> Option<String> {
    let text = input::read_text(&root.join(LAST_BRANCH)).ok()?;
    Some(text.trim().to_owned()).filter(|branch| !branch.is_empty())
}

pub fn note_branch(root: &Path, branch: &str) -> Result<()> {
    write_atomically(&root.join(LAST_BRANCH), format!("{branch}\n").as_bytes())
}

/// Writes `files`, each a name and its bytes, into a new folder of the archive, and returns that.
pub fn store(root: &Path, branch: &str, files: &[(&str, &[u8])]) -> Result<PathBuf> {
    let archive = root.join(FOLDER);
    fs::create_dir_all(&archive).context(|| format!("cannot create {}", archive.display()))?;
    let name = format!("{}-{}", jiff::ZonedDateTime::now().date(), label(branch));
    let mut folder = archive.join(&name);
    let mut number = 1;
    while let Err(error) = fs::create_dir(&folder) {
        if error.kind() != ErrorKind::AlreadyExists {
            return Err(error).context(|| format!("cannot create {}", folder.display()));
        }
        number += 1;
        folder = archive.join(format!("{name}-{number}"));
    }
    files.iter().try_for_each(|(name, bytes)| write_atomically(&folder.join(name), bytes))?;
    Ok(folder)
}

fn label(branch: &str) -> String {
    const MAX_BYTES: usize = 120;
    let name = branch.strip_prefix("ralph/").unwrap_or(branch);
    let name = &name[..name.floor_char_boundary(MAX_BYTES)];
    let label = name.replace(|c: char| c == '/' || c.is_control() || c.is_whitespace(), "-");
    if label.is_empty() { "plan".to_owned() } else { label }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archive_never_replaces_another() {
        let root = tempfile::tempdir().unwrap();
        let texts = ["one", "two", "three"];
        let folders = texts.map(|text| {
            store(root.path(), "ralph/../a/b", &[("prd.json", text.as_bytes())]).unwrap()
        });
        for (folder, text) in folders.iter().zip(texts) {
            assert_eq!(folder.parent().unwrap(), root.path().join(FOLDER));
            assert_eq!(fs::read_to_string(folder.join("prd.json")).unwrap(), text);
        }
        assert!(folders[0].to_str().unwrap().ends_with("-..-a-b"));
    }

    #[test]
    fn the_last_branch_is_remembered() {
        let root = tempfile::tempdir().unwrap();
        assert_eq!(last_branch(root.path()), None);
        note_branch(root.path(), "ralph/優先度").unwrap();
        assert_eq!(last_branch(root.path()).as_deref(), Some("ralph/優先度"));
    }
}
