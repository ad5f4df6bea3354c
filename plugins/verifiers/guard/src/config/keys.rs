//! Which files configure a runner, and which of their keys decide what it runs.

use super::Entry;
use crate::discovery::{Language, folder_and_name};
use crate::script::Checks;
use crate::words::is_among;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Python,
    Package,
    JavaScript,
    Vite,
    Cargo,
    TypeScript,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    /// Patterns of JavaScript's test files to leave out.
    Excludes,
    /// Globs of folders that pytest does not enter.
    ExcludesFolders,
    /// Patterns of the only test files to take.
    Includes(Language),
    /// Arguments for the runner.
    Arguments(Language),
    /// Any new value makes the check weaker.
    Weakens,
    /// Losing a value does.
    Demands,
    /// The crates of a workspace.
    Members,
}

pub fn format(path: &str, checks: &Checks) -> Option<Format> {
    let (folder, name) = folder_and_name(path);
    let starts = |prefixes: &str| prefixes.split(' ').any(|prefix| name.starts_with(prefix));
    let is_config = name.contains(".config.") || name.contains(".workspace.");
    Some(match name {
        _ if is_among(
            name,
            "pytest.ini .pytest.ini pytest.toml pyproject.toml tox.ini setup.cfg mypy.ini",
        ) =>
        {
            Format::Python
        }
        "package.json" => Format::Package,
        "Cargo.toml" | "nextest.toml" => Format::Cargo,
        "config.toml" | "config" if folder.ends_with(".cargo") => Format::Cargo,
        "tsconfig.json" if checks.runs("tsc") => Format::TypeScript,
        _ if is_config && starts("vite") => Format::Vite,
        _ if starts(".mocharc") || (is_config && starts("jest. ava. playwright.")) => {
            Format::JavaScript
        }
        _ => return None,
    })
}

pub fn meaning(format: Format, entry: &Entry, checks: &Checks) -> Option<Meaning> {
    let (section, key) = (entry.section.as_str(), entry.key.as_str());
    let is = |value: &str| entry.values == [value];
    let is_in = |names: &str| section.split('.').any(|part| is_among(part, names));
    Some(match format {
        Format::Python if section.contains("pytest") => match key {
            "addopts" => Meaning::Arguments(Language::Python),
            "norecursedirs" => Meaning::ExcludesFolders,
            "testpaths" | "python_files" => Meaning::Includes(Language::Python),
            "python_functions" | "python_classes"
                if !entry.values.iter().any(|value| {
                    is_among(&value.to_ascii_lowercase(), "test test_ test* test_* *")
                }) =>
            {
                Meaning::Weakens
            }
            _ => return None,
        },
        Format::Python if section.contains("mypy") && checks.runs("mypy") => match key {
            "ignore_errors" | "exclude" if !is("false") && !is("False") => Meaning::Weakens,
            "strict" if is("true") || is("True") => Meaning::Demands,
            _ => return None,
        },
        Format::Cargo => match key {
            "test" | "doctest" | "harness" if is("false") && is_among(section, "lib bin test") => {
                Meaning::Weakens
            }
            "autotests" if is("false") => Meaning::Weakens,
            "required-features" if section == "test" => Meaning::Weakens,
            "default-filter" | "default-members" => Meaning::Weakens,
            "runner"
                if entry
                    .values
                    .first()
                    .is_some_and(|value| is_among(folder_and_name(value).1, "true echo")) =>
            {
                Meaning::Weakens
            }
            "members" if section == "workspace" => Meaning::Members,
            _ => return None,
        },
        Format::TypeScript => match key {
            "noCheck" if is("true") => Meaning::Weakens,
            "strict" if is("true") => Meaning::Demands,
            "noImplicitAny" | "strictNullChecks" if is("false") => Meaning::Weakens,
            "exclude" => Meaning::Weakens,
            _ => return None,
        },
        Format::Python => return None,
        Format::Package if !is_in("jest mocha ava") => return None,
        Format::Vite if !is_in("test") => return None,
        _ if is_in("coverage typecheck deps benchmark optimizeDeps server") => return None,
        _ => match key {
            "testPathIgnorePatterns"
            | "modulePathIgnorePatterns"
            | "exclude"
            | "ignore"
            | "testIgnore" => Meaning::Excludes,
            "testMatch" | "testRegex" | "include" | "roots" | "spec" | "files" | "testDir" => {
                Meaning::Includes(Language::JavaScript)
            }
            "testNamePattern" | "grep" | "fgrep" | "grepInvert" => Meaning::Weakens,
            "dry-run" | "dryRun" | "dangerouslyIgnoreUnhandledErrors" if is("true") => {
                Meaning::Weakens
            }
            _ => return None,
        },
    })
}
