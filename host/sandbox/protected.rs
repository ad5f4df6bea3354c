//! The project's files that would run outside the sandbox at a later start, such as an agent's
//! settings. One that exists is mounted read-only. No mount can cover one that does not.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::files;
use crate::text::some_of;

/// Added to the name of a file that is taken back.
pub const REJECTED_SUFFIX: &str = ".ralph-rejected";

pub struct Protected {
    top: PathBuf,
    /// Each path, and what was there before the command.
    paths: Vec<(PathBuf, Found)>,
}

#[derive(Default, PartialEq)]
struct Found {
    target: Option<PathBuf>,
    /// The first link on the way, and its text. One that dangles in a worktree may lead somewhere
    /// in the user's checkout.
    link: Option<(PathBuf, PathBuf)>,
}

impl Found {
    fn at(top: &Path, path: &Path) -> Self {
        let inside = path.ancestors().take_while(|part| *part != top);
        let links = inside.filter_map(|part| Some((part.to_owned(), part.read_link().ok()?)));
        Self { target: path.canonicalize().ok(), link: links.last() }
    }
}

impl Protected {
    pub fn new(top: &Path, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let look = |path: PathBuf| (path.clone(), Found::at(top, &path));
        Self { top: top.to_owned(), paths: paths.into_iter().map(look).collect() }
    }

    pub fn existing(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter().filter_map(|(_, found)| found.target.as_deref())
    }

    /// Renames those that are new or lead elsewhere now, and says so.
    pub fn take_back(&self) -> Result<Option<String>> {
        let mut names = Vec::new();
        for (path, before) in &self.paths {
            let now = Found::at(&self.top, path);
            if now == *before || now == Found::default() {
                continue;
            }
            // What is behind a link may be the user's, so the link goes in its place.
            let planted = now.link.as_ref().map_or(path, |(link, _)| link);
            let mut aside = planted.as_os_str().to_owned();
            aside.push(REJECTED_SUFFIX);
            files::remove(aside.as_ref())?;
            fs::rename(planted, &aside).context(|| format!("cannot move {}", planted.display()))?;
            names.push(planted.strip_prefix(&self.top).unwrap_or(planted).display().to_string());
        }
        Ok((!names.is_empty()).then(|| {
            format!(
                "the change to {} is rejected, since such settings run outside the sandbox, and is \
                kept under a name that ends in {REJECTED_SUFFIX}; `writable` under [sandbox] can \
                allow it",
                some_of(&names)
            )
        }))
    }
}
