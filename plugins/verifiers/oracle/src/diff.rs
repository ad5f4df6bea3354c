//! Fits the diff into the Oracle's prompt, so that one huge file cannot crowd out the rest.

use std::slice;

use ralph_plugin_sdk::verifier::{Change, Host};
use ralph_plugin_sdk::{HostError, Result};

use crate::prompt::clip;

const BUDGET: usize = 60_000;
const MAX_FILES: usize = 100;
/// What a lock file or a bundle gets, once the diff is over budget.
const GENERATED_SHARE: usize = 400;

pub fn within_budget(host: &mut dyn Host, changes: &[Change]) -> Result<String> {
    let mut files = match host.diff(&[]) {
        Ok(diff) if diff.len() <= BUDGET => return Ok(diff),
        Ok(diff) => split(&diff),
        Err(HostError::TooLarge(_)) => one_by_one(host, changes)?,
        Err(error) => return Err(error.into()),
    };
    files.truncate(MAX_FILES);
    for file in files.iter_mut().filter(|file| is_generated(file)) {
        *file = clip(file, GENERATED_SHARE).into_owned();
    }
    let share = share(files.iter().map(String::len).collect());
    let diff: String = files.iter().map(|file| clip(file, share)).collect();
    Ok(format!("{diff}\n[The diff was shortened. Read the changed files for the rest.]"))
}

fn split(diff: &str) -> Vec<String> {
    let mut files: Vec<String> = Vec::new();
    for line in diff.split_inclusive('\n') {
        match files.last_mut() {
            Some(file) if !line.starts_with("diff --git ") => file.push_str(line),
            _ => files.push(line.into()),
        }
    }
    files
}

fn one_by_one(host: &mut dyn Host, changes: &[Change]) -> Result<Vec<String>> {
    let diff = |Change { path, .. }: &Change| match host.diff(slice::from_ref(path)) {
        Ok(diff) => Ok(clip(&diff, BUDGET).into_owned()),
        Err(HostError::TooLarge(_)) => Ok(format!("[The diff of {path} is too large to show.]\n")),
        Err(error) => Err(error.into()),
    };
    changes.iter().take(MAX_FILES).map(diff).collect()
}

fn is_generated(file: &str) -> bool {
    let header = file.lines().next().unwrap_or_default();
    [".lock", "-lock.json", "-lock.yaml", "go.sum", ".min.js", ".map"]
        .iter()
        .any(|ending| header.ends_with(ending))
}

/// The most that each file may take. What small files leave over goes to the large ones.
fn share(mut sizes: Vec<usize>) -> usize {
    sizes.sort_unstable();
    let mut left = BUDGET;
    for (index, size) in sizes.iter().enumerate() {
        let even = left / (sizes.len() - index);
        if *size > even {
            return even;
        }
        left -= size;
    }
    BUDGET
}
