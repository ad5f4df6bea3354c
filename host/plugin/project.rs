//! The project's folder as a plan format sees it: no `.git`, and nothing outside.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::contract::plan_format::Contents;
use crate::input;
use crate::input::encoding::{BYTE_ORDER_MARK, decode_exactly};

/// What is at `path` on the disk.
pub fn load(root: &Path, path: &str) -> Contents {
    match resolve(root, path) {
        Err(refusal) => refusal,
        Ok(real) if real.is_dir() => Contents::Folder(names(&real)),
        Ok(real) if !real.is_file() => Contents::Unreadable(format!("{path} is not a plain file")),
        Ok(real) => match input::read_bytes(&real) {
            Ok(bytes) => text(bytes, path),
            Err(error) => Contents::Unreadable(error.message),
        },
    }
}

/// Whether a plan format may have `path` as a file, be it on the disk or not.
pub fn may_be_file(root: &Path, path: &str) -> bool {
    resolve(root, path).map_or_else(|why| why == Contents::Missing, |real| real.is_file())
}

pub fn text(bytes: Vec<u8>, path: &str) -> Contents {
    match decode_exactly(bytes, path) {
        Ok((text, _)) => Contents::File(text.trim_start_matches(BYTE_ORDER_MARK).to_owned()),
        Err(error) => Contents::Unreadable(error.message),
    }
}

/// The paths that exist and fit `location`, in which `*` stands for any part of one name. Letter
/// case makes no difference.
pub fn matching(root: &Path, location: &str) -> Vec<String> {
    let mut paths = vec![String::new()];
    for pattern in location.to_lowercase().split('/') {
        let children = |folder: &String| {
            let mut names = resolve(root, folder).map(|real| names(&real)).unwrap_or_default();
            names.retain(|name| fits(pattern, &name.to_lowercase()));
            let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
            names.into_iter().map(move |name| format!("{prefix}{name}"))
        };
        paths = paths.iter().flat_map(children).collect();
    }
    paths
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    let after = |name, piece| str::split_once(name, piece).map(|(_, after)| after);
    between.and_then(|between| middle.split('*').try_fold(between, after)).is_some()
}

fn resolve(root: &Path, path: &str) -> Result<PathBuf, Contents> {
    let is_allowed = |path: &Path| {
        let is_plain = |part| matches!(part, Component::Normal(name) if name != ".git");
        path.components().all(is_plain)
    };
    let outside = || Contents::Unreadable(format!("{path} is outside the project, or in .git"));
    if !is_allowed(Path::new(path)) {
        return Err(outside());
    }
    let root = root.canonicalize().map_err(|_| Contents::Missing)?;
    let real = root.join(path).canonicalize().map_err(|_| Contents::Missing)?;
    if real.strip_prefix(&root).is_ok_and(is_allowed) { Ok(real) } else { Err(outside()) }
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let mut names: Vec<String> = names.filter(|name| name != ".git").collect();
    names.sort();
    names
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn nothing_outside_the_project_or_in_git_is_handed_over() {
        let top = tempfile::tempdir().unwrap();
        let root = top.path().join("project");
        fs::create_dir_all(root.join(".git")).unwrap();
        fs::write(root.join(".git/config"), "").unwrap();
        fs::write(root.join("Tasks.md"), "\u{feff}a\r\n").unwrap();
        let other = top.path().join("other");
        fs::write(&other, "").unwrap();
        symlink(&other, root.join("out")).unwrap();
        symlink(".git/config", root.join("in")).unwrap();

        for path in ["../other", other.to_str().unwrap(), "out", "in", ".git/config"] {
            assert!(matches!(load(&root, path), Contents::Unreadable(_)), "{path}");
        }
        assert_eq!(load(&root, "Tasks.md"), Contents::File("a\r\n".into()));
        assert_eq!(load(&root, "none"), Contents::Missing);
        assert_eq!(matching(&root, "t*s*.md"), ["Tasks.md"]);
        assert_eq!(matching(&root, "*/config"), [""; 0]);
    }
}
