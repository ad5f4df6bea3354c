//! Sorts a change into tests, source and the rest, and builds the versions that trials run on.

use ralph_plugin_sdk::verifier::{ChangeKind, Claim, Host, Revision, Tree};
use ralph_plugin_sdk::{HostError, Result};
use ralph_verifier_common::collections::Set;
use ralph_verifier_common::discovery::folder_and_name;
use ralph_verifier_common::paths;
use ralph_verifier_common::words::is_among;

use crate::assertions::{self, Added};
use crate::comments::differ_only_in_comments;
use crate::inline::{self, Parts};
use crate::{fixtures, test_support};

/// What is kept of the changed files must fit in a plugin's memory.
const MAX_FILE_BYTES: usize = 2 << 20;
const MAX_TOTAL_BYTES: usize = 24 << 20;
/// Agents write their own settings there.
const AGENTS_FOLDERS: &str = ".claude .codex .cursor .factory .gemini .opencode .qwen";

#[derive(Default)]
pub struct Change {
    pub is_empty: bool,
    /// Something changed that is not a test, a comment or documentation. Data files count.
    pub has_source: bool,
    pub has_documentation: bool,
    /// How many words were added to files in which only comments changed, if there are any.
    pub comment_words: Option<usize>,
    pub added_to_tests: Added,
    /// A test has a new mark, which may keep it from running or from having to pass.
    pub marks_tests: bool,
    /// The project records a patch for a dependency, as patch-package does.
    pub has_patch: bool,
    /// Whole files of tests, fixtures and snapshots.
    pub tests: Vec<(String, ChangeKind)>,
    /// The changed files of code other than those.
    pub sources: Vec<Source>,
    /// The new tests may need these in order to run at all.
    settings: Vec<String>,
    rust: Vec<RustFile>,
}

pub struct Source {
    pub path: String,
    /// Without inline tests.
    pub old: String,
    pub new: String,
}

struct RustFile {
    path: String,
    kind: ChangeKind,
    old: Parts,
    new: Parts,
}

impl RustFile {
    fn has_changed_tests(&self) -> bool {
        !differ_only_in_comments(&self.path, &self.old.tests, &self.new.tests)
    }

    fn module(&self) -> &str {
        match self.path.strip_suffix("/mod.rs") {
            Some(folder) => folder_and_name(folder).1,
            None => paths::stem(&self.path),
        }
    }
}

impl Change {
    pub fn read(host: &mut dyn Host, claim: &Claim) -> Result<Self> {
        let changes = host.changes()?;
        let names: Vec<&str> = changes.iter().map(|changed| changed.path.as_str()).collect();
        let fixtures = fixtures::among(host, &names)?;
        let mut change = Self { is_empty: changes.is_empty(), ..Self::default() };
        let mut bytes = 0;
        for changed in changes {
            let path = changed.path;
            change.has_patch |= paths::extension(&path) == "patch";
            if paths::belongs_to_tests(&path) {
                change.tests.push((path, changed.kind));
            } else if fixtures.contains(&path) {
                change.has_source |= !fixtures::is_certain(&path);
                change.tests.push((path, changed.kind));
            } else if test_support::is_helper(&path) {
                change.has_source |= is_about_tests(claim);
                change.tests.push((path, changed.kind));
            } else if only_sets_up_tests(host, &path)? {
                change.has_source |= is_about_tests(claim);
                change.settings.push(path);
            } else if is_incidental(host, claim, &path, changed.kind)? {
                continue;
            } else if test_support::may_hold_settings(&path) || only_adds_dependencies(host, &path)?
            {
                change.has_source = true;
                change.settings.push(path);
            } else if paths::is_documentation(&path) {
                change.has_documentation = true;
            } else if bytes < MAX_TOTAL_BYTES
                && (paths::is_code(&path) || !change.has_source)
                && let Some(old) = text(host, &path, Revision::Base)?
                && let Some(new) = text(host, &path, Revision::Current)?
            {
                bytes += old.len() + new.len();
                change.add_source(Source { path, old, new }, changed.kind);
            } else {
                change.has_source = true;
            }
        }
        change.read_tests(host)?;
        Ok(change)
    }

    fn read_tests(&mut self, host: &mut dyn Host) -> Result<()> {
        let mut most = Added::Nothing;
        for file in self.rust.iter().filter(|file| file.has_changed_tests()) {
            let (old, new) = (file.old.tests.clone(), file.new.tests.clone());
            let tests = Source { path: file.path.clone(), old, new };
            most = most.max(assertions::added(&tests, &self.sources));
        }
        for (path, kind) in self.tests.iter().filter(|(_, kind)| *kind != ChangeKind::Deleted) {
            let versions =
                text(host, path, Revision::Base)?.zip(text(host, path, Revision::Current)?);
            most = most.max(match versions {
                Some((old, new)) => {
                    let gains = |mark| new.matches(mark).count() > old.matches(mark).count();
                    self.marks_tests |= ["mark.", "skip", "expectedFailure"].into_iter().any(gains);
                    let tests = Source { path: path.clone(), old, new };
                    self.marks_tests |= assertions::marks_each_new_test(&tests);
                    assertions::added(&tests, &self.sources)
                }
                None => assertions::unread(*kind == ChangeKind::Added),
            });
        }
        self.added_to_tests = most;
        Ok(())
    }

    fn add_source(&mut self, mut source: Source, kind: ChangeKind) {
        // Such as a new mode, or a new empty file.
        self.has_source |= source.old == source.new;
        if paths::extension(&source.path) == "rs" {
            let old = inline::split(&source.old);
            let new = inline::split(&source.new);
            source.old.clone_from(&old.code);
            source.new.clone_from(&new.code);
            self.rust.push(RustFile { path: source.path.clone(), kind, old, new });
        }
        if differ_only_in_comments(&source.path, &source.old, &source.new) {
            if source.old.trim() != source.new.trim() {
                let [old, new] = [&source.old, &source.new].map(|text| text.split_whitespace());
                *self.comment_words.get_or_insert(0) += new.count().saturating_sub(old.count());
            }
        } else {
            self.has_source = true;
        }
        if paths::is_code(&source.path) {
            self.sources.push(source);
        }
    }

    pub fn has_inline_tests(&self) -> bool {
        self.rust.iter().any(RustFile::has_changed_tests)
    }

    pub fn has_tests(&self) -> bool {
        !self.tests.is_empty() || self.has_inline_tests()
    }

    /// Whether tests, tables or snapshots that were there before are different now.
    pub fn edits_existing_tests(&self) -> bool {
        // A new `conftest.py` applies to the tests that were there.
        self.tests
            .iter()
            .any(|(path, kind)| *kind != ChangeKind::Added || paths::stem(path) == "conftest")
            || self.rust.iter().any(|file| !file.old.tests.is_empty() && file.has_changed_tests())
    }

    /// The changed test files that exist in a revision.
    pub fn test_files(&self, revision: Revision) -> Vec<String> {
        let absent = match revision {
            Revision::Base => ChangeKind::Added,
            Revision::Current => ChangeKind::Deleted,
        };
        let present = self.tests.iter().filter(|(_, kind)| *kind != absent);
        present.map(|(path, _)| path.clone()).collect()
    }

    pub fn new_tests_on_old_code(&self) -> Tree {
        let tests = self.tests.iter().map(|(path, _)| path);
        let mut tree = Tree::new(Revision::Base).overlay(tests.chain(&self.settings));
        // A new module is there with only its tests, so that they are compiled.
        let is_new =
            |file: &&RustFile| file.kind == ChangeKind::Added && !file.new.tests.is_empty();
        let new_modules: Set<&str> =
            self.rust.iter().filter(is_new).map(RustFile::module).collect();
        for file in self.rust.iter().filter(|file| file.kind != ChangeKind::Deleted) {
            let is_added = |name: &&String| {
                new_modules.contains(name.as_str()) && !file.old.modules.contains(name)
            };
            let modules = file.new.modules.iter().filter(is_added);
            let modules: String =
                modules.map(|name| format!("\n#[cfg(test)]\nmod {name};")).collect();
            if file.has_changed_tests() || !modules.is_empty() {
                tree = tree
                    .write(&file.path, format!("{}{modules}\n{}\n", file.old.code, file.new.tests));
            }
        }
        tree
    }

    pub fn old_tests_on_new_code(&self) -> Tree {
        let mut tree =
            Tree::new(Revision::Current).overlay(self.tests.iter().map(|(path, _)| path));
        for file in &self.rust {
            if file.kind != ChangeKind::Deleted && file.has_changed_tests() {
                tree = tree.write(&file.path, format!("{}\n{}\n", file.new.code, file.old.tests));
            }
        }
        tree
    }
}

/// For such a story, the tests' helpers and settings may be the work itself.
fn is_about_tests(claim: &Claim) -> bool {
    let title = claim.task.lines().next().unwrap_or_default().to_lowercase();
    ["test", "jest", "mocha", "playwright", "phpunit", "coverage"]
        .iter()
        .any(|word| title.contains(word))
}

fn only_adds_dependencies(host: &mut dyn Host, path: &str) -> Result<bool> {
    if !test_support::is_manifest(path) {
        return Ok(false);
    }
    let versions = text(host, path, Revision::Base)?.zip(text(host, path, Revision::Current)?);
    Ok(versions.is_some_and(|(old, new)| {
        // A module's first dependency brings the file with it.
        (old.is_empty() && path.ends_with("go.sum"))
            || test_support::only_adds_dependencies(&old, &new)
    }))
}

fn only_sets_up_tests(host: &mut dyn Host, path: &str) -> Result<bool> {
    if !test_support::is_shared(path) {
        return Ok(test_support::is_setting(path));
    }
    let versions = text(host, path, Revision::Base)?.zip(text(host, path, Revision::Current)?);
    Ok(versions.is_some_and(|(old, new)| {
        test_support::without_test_section(&old) == test_support::without_test_section(&new)
    }))
}

/// A new log, backup or lock file, a new text file at the top, an agent's settings, a new source file that
/// is empty, or `.gitignore`. That is no work, unless the story speaks of it.
fn is_incidental(host: &mut dyn Host, claim: &Claim, path: &str, kind: ChangeKind) -> Result<bool> {
    let is_new = kind == ChangeKind::Added;
    let word = match folder_and_name(path).1 {
        ".gitignore" => "ignor",
        "__init__.py" => return Ok(false),
        name if is_new && is_among(paths::extension(path), "log out bak orig rej tmp") => name,
        name if is_new && name == path && is_note(name) => name,
        _ if is_new && is_among(folder_and_name(path).0, AGENTS_FOLDERS) => folder_and_name(path).0,
        name if is_new && (name.ends_with(".lock") || name.contains("-lock.")) => "lock",
        name if is_new && paths::is_code(path) => {
            if text(host, path, Revision::Current)?.is_none_or(|text| !text.is_empty()) {
                return Ok(false);
            }
            name
        }
        _ => return Ok(false),
    };
    let mut story = claim.criteria.iter().chain([&claim.task]);
    Ok(!story.any(|text| text.to_lowercase().contains(&word.to_lowercase())))
}

fn is_note(name: &str) -> bool {
    name.ends_with(".txt")
        && !paths::is_documentation(name)
        && !["requirements", "constraints", "CMakeLists"].iter().any(|word| name.contains(word))
}

/// Empty if the file is absent, and `None` if it is too large or not text.
fn text(host: &mut dyn Host, path: &str, revision: Revision) -> Result<Option<String>> {
    match host.read(path, revision) {
        Ok(bytes) if bytes.len() > MAX_FILE_BYTES => Ok(None),
        Ok(bytes) => Ok(String::from_utf8(bytes).ok()),
        Err(HostError::NotFound(_)) => Ok(Some(String::new())),
        Err(HostError::TooLarge(_) | HostError::Denied(_)) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
