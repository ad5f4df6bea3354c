//! The project before and after the change, as the rules read it.

use ralph_plugin_sdk::verifier::{Change, ChangeKind, Host, Revision};
use ralph_plugin_sdk::{HostError, Result};

use crate::discovery::{self, Language, Reach};

/// The tokens of a larger file might not fit in a plugin's memory.
const MAX_BYTES: usize = 2 << 20;

pub enum Contents {
    Text(String),
    Absent,
    TooLarge,
    /// The host does not show it, as when git ignores it.
    Withheld,
}

pub struct Project<'a> {
    host: &'a mut dyn Host,
    /// Sorted by path.
    pub changes: &'a [Change],
    surviving_tests: Option<Vec<String>>,
}

impl<'a> Project<'a> {
    pub fn new(host: &'a mut dyn Host, changes: &'a [Change]) -> Self {
        Self { host, changes, surviving_tests: None }
    }

    pub fn change(&self, path: &str) -> Option<ChangeKind> {
        let found = self.changes.binary_search_by(|change| change.path.as_str().cmp(path));
        found.ok().map(|at| self.changes[at].kind)
    }

    pub fn read(&mut self, path: &str, revision: Revision) -> Result<Contents> {
        if let (Some(ChangeKind::Added), Revision::Base)
        | (Some(ChangeKind::Deleted), Revision::Current) = (self.change(path), revision)
        {
            return Ok(Contents::Absent);
        }
        Ok(match self.host.read(path, revision) {
            Ok(bytes) if bytes.len() > MAX_BYTES => Contents::TooLarge,
            Ok(bytes) => Contents::Text(String::from_utf8_lossy(&bytes).into_owned()),
            Err(HostError::TooLarge(_)) => Contents::TooLarge,
            Err(HostError::Denied(_)) => Contents::Withheld,
            Err(HostError::NotFound(_)) => Contents::Absent,
            Err(failure) => return Err(failure.into()),
        })
    }

    pub fn text(&mut self, path: &str, revision: Revision) -> Result<Option<String>> {
        Ok(match self.read(path, revision)? {
            Contents::Text(text) => Some(text),
            _ => None,
        })
    }

    pub fn files(&mut self, folder: &str) -> Result<Vec<String>> {
        match self.host.files(folder, Revision::Base) {
            Err(HostError::Failed(why)) => Err(HostError::Failed(why).into()),
            listed => Ok(listed.unwrap_or_default()),
        }
    }

    /// The test files that were there and still are. This lists the whole project, so it is for
    /// the rare change that edits which files a runner takes.
    pub fn surviving_tests(&mut self, language: Language) -> Result<Vec<String>> {
        if self.surviving_tests.is_none() {
            let mut files = self.files("")?;
            files.retain(|path| discovery::reach(path) > Reach::None);
            files.retain(|path| self.change(path) != Some(ChangeKind::Deleted));
            self.surviving_tests = Some(files);
        }
        let all = self.surviving_tests.iter().flatten();
        let all = all.filter(|path| discovery::language(path) == Some(language));
        // Where tests are named as such, the other files of their folder are helpers.
        let has_named = all.clone().any(|path| discovery::reach(path) == Reach::Name);
        Ok(all
            .filter(|path| !has_named || discovery::reach(path) == Reach::Name)
            .cloned()
            .collect())
    }
}
