//! Which files the test runners look at, going by their paths.

use crate::words::is_among;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    Python,
    JavaScript,
    Go,
}

/// How sure a runner is to find the tests in a file.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Reach {
    None,
    /// Some runners take all that a test folder holds.
    Folder,
    Name,
}

/// Folders that no runner enters, or that hold a test's data or retired tests.
const IGNORED_FOLDERS: &str = "node_modules vendor testdata fixtures __fixtures__ venv site-packages \
    disabled _disabled skip skipped ignored quarantine trash";

pub fn folder_and_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// `path` as seen from `folder`, without `.` and `..`.
pub fn join(folder: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

pub fn language(path: &str) -> Option<Language> {
    Some(match path.rsplit_once('.')?.1 {
        "rs" => Language::Rust,
        "py" => Language::Python,
        "go" => Language::Go,
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Language::JavaScript,
        _ => return None,
    })
}

pub fn reach(path: &str) -> Reach {
    let Some(language) = language(path) else { return Reach::None };
    let (folder, name) = folder_and_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let is_under = |names: &str| folder.split('/').any(|part| is_among(part, names));
    let has_part = |prefix| path.split('/').any(|part| part.starts_with(prefix));
    let is_named = match language {
        Language::Rust if is_under("vendor target") => return Reach::None,
        Language::Rust => true,
        _ if is_under(IGNORED_FOLDERS) || has_part('.') => return Reach::None,
        Language::Go if stem.ends_with("_test") && !has_part('_') => true,
        Language::Go => return Reach::None,
        Language::Python if stem.starts_with("test_") || stem.ends_with("_test") => true,
        // unittest takes these, and pytest does not.
        Language::Python if stem.starts_with("test") => return Reach::Folder,
        Language::Python => false,
        Language::JavaScript => {
            let last = stem.rsplit(['.', '_', '-']).next();
            matches!(last, Some("test" | "spec" | "cy"))
                || stem.starts_with("test-")
                || is_under("__tests__")
        }
    };
    match (is_named, is_under("test tests spec")) {
        (true, _) => Reach::Name,
        (_, true) => Reach::Folder,
        _ => Reach::None,
    }
}
