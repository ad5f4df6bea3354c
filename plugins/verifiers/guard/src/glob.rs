//! Globs as `.gitignore` has them.

use fast_glob::glob_match;

/// A folder covers what is in it, and a bare name matches at any depth.
pub fn covers(pattern: &str, path: &str) -> bool {
    let pattern = pattern.trim_end_matches('/');
    let glob = match pattern.strip_prefix("./").or_else(|| pattern.strip_prefix('/')) {
        Some(rooted) => rooted.to_owned(),
        None if pattern.contains('/') => pattern.to_owned(),
        None => format!("**/{pattern}"),
    };
    glob_match(&glob, path) || glob_match(format!("{glob}/**"), path)
}
