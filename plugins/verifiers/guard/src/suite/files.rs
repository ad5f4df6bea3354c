//! The changed files that may hold tests, as they were and as they are.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::{ChangeKind, Revision};

use super::conflict;
use super::pairing::Placed;
use crate::collections::Set;
use crate::discovery::{self, Language, Reach};
use crate::findings::Findings;
use crate::project::{Contents, Project};
use crate::script::Checks;
use crate::source::Source;

/// What is kept of the changed files must fit in a plugin's memory.
const MAX_BYTES: usize = 24 << 20;

pub struct File {
    pub path: String,
    pub old: Source,
    pub new: Source,
}

pub struct Files<'a> {
    /// Sorted by path.
    pub all: &'a [File],
    /// The helpers that assert, and those that do nothing.
    pub asserting: Set<&'a str>,
    pub idle: Set<&'a str>,
}

impl<'a> Files<'a> {
    pub fn new(all: &'a [File]) -> Self {
        let helpers = || all.iter().flat_map(|file| &file.new.helpers);
        let asserting = helpers().filter(|(_, (_, body))| !body.assertions.is_empty());
        let idle = helpers().filter(|(_, (_, body))| body.calls.is_empty());
        let asserting = asserting.map(|(name, _)| name.as_str()).collect();
        let idle = idle.map(|(name, _)| name.as_str()).collect();
        Self { all, asserting, idle }
    }

    pub fn get(&self, path: &str) -> Option<&'a File> {
        let found = self.all.binary_search_by(|file| file.path.as_str().cmp(path));
        self.all.get(found.ok()?)
    }

    pub fn tests(&self, side: fn(&File) -> &Source) -> Vec<Placed<'a>> {
        let of =
            |file: &'a File| side(file).tests.iter().map(|test| Placed { path: &file.path, test });
        self.all.iter().flat_map(of).collect()
    }
}

pub fn load(project: &mut Project, checks: &Checks, findings: &mut Findings) -> Result<Vec<File>> {
    let (mut files, mut bytes) = (Vec::new(), 0);
    for path in project.changes.iter().map(|change| &change.path) {
        let Some(language) = discovery::language(path) else { continue };
        let (reach, is_named) = (discovery::reach(path), checks.names(path));
        if reach == Reach::None && !is_named && !path.ends_with("conftest.py") {
            continue;
        }
        let sides = [project.read(path, Revision::Base)?, project.read(path, Revision::Current)?];
        let was_too_large = matches!(sides[0], Contents::TooLarge);
        let is_too_large = was_too_large || matches!(sides[1], Contents::TooLarge);
        let [old_text, new_text] = sides.map(|side| match side {
            Contents::Text(text) => text,
            _ => String::new(),
        });
        let is_relevant = |text: &str| {
            language != Language::Rust || text.contains("test") || text.contains("mod ")
        };
        if !is_too_large && !is_relevant(&old_text) && !is_relevant(&new_text) {
            continue;
        }
        let is_test_by_name = reach == Reach::Name && language == Language::JavaScript;
        let read = |text: &str| Source::read(path, text, language, is_named || is_test_by_name);
        let old = conflict::read_both_sides(&old_text, read);
        bytes += old_text.len() + new_text.len();
        if bytes > MAX_BYTES {
            findings.reject(path, 1, "the change is too large for its tests to be compared".into());
            return Ok(Vec::new());
        } else if is_too_large && !old.tests.is_empty() {
            findings.reject(path, 1, "has grown too large for its tests to be compared".into());
        } else if was_too_large
            && reach == Reach::Name
            && language != Language::Rust
            && project.change(path) == Some(ChangeKind::Deleted)
        {
            findings.reject(path, 1, "this test file was deleted".into());
        } else if is_too_large {
            findings.warn(path, 1, "is too large to be read for tests".into());
            findings.unread.extend(was_too_large.then(|| path.clone()));
        } else {
            files.push(File { path: path.clone(), old, new: read(&new_text) });
        }
    }
    Ok(files)
}
