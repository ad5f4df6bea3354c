//! Paths that the user put out of the agent's reach.

use fast_glob::validate;
use ralph_plugin_sdk::verifier::{Change, ChangeKind, Finding};
use ralph_plugin_sdk::{Error, Result};

use crate::glob::covers;

/// A finding for each change to a protected path.
pub fn touched(patterns: &[String], changes: &[Change]) -> Result<Vec<Finding>> {
    for pattern in patterns {
        validate(pattern).map_err(|fault| {
            Error::new(format!("`protect` has an invalid glob {pattern:?}: {fault}"))
        })?;
    }
    let finding = |Change { path, kind }: &Change| {
        let pattern = rule(patterns, path)?;
        let (done, fix) = match kind {
            ChangeKind::Added => ("added", "remove it"),
            ChangeKind::Modified => ("changed", "restore it"),
            ChangeKind::Deleted => ("deleted", "restore it"),
        };
        Some(Finding::new(format!("{done}, but protected by `{pattern}`: {fix}")).path(path))
    };
    Ok(changes.iter().filter_map(finding).collect())
}

/// The pattern that protects `path`. The last that matches decides, and `!` exempts.
pub fn rule<'a>(patterns: &'a [String], path: &str) -> Option<&'a String> {
    let last = patterns.iter().rfind(|pattern| covers(pattern.trim_start_matches('!'), path));
    last.filter(|pattern| !pattern.starts_with('!'))
}
