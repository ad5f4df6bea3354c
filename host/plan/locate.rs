//! Finding the plan where people keep it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::text::{shown_path, some_of};

pub const FILE_NAME: &str = "prd.json";

const FOLDERS: [&str; 6] = ["scripts/ralph", "ralph", "tasks", ".ralph", "plans", "docs"];
const CHECKLISTS: [&str; 5] =
    ["plan.md", "prd.md", "todo.md", "tasks.md", "implementation_plan.md"];

/// The plan's absolute path. `chosen` is a file, or a folder that holds a `prd.json`.
pub fn find(root: &Path, chosen: Option<&Path>) -> Result<PathBuf> {
    let Some(chosen) = chosen else { return search(root) };
    let path = std::path::absolute(chosen).context(|| "cannot use that path for the plan")?;
    let file = if path.is_dir() {
        named(&path, &[FILE_NAME]).next().unwrap_or_else(|| path.join(FILE_NAME))
    } else {
        path
    };
    if !file.exists() {
        let error = Error::new(format!("there is no plan at {}", shown_path(&file)));
        return Err(match search(root) {
            Ok(found) => error.hint(format!("did you mean {}?", shown_path(&found))),
            Err(_) => error.hint("check the path, or write a plan with `ralph plan`"),
        });
    }
    // Without `..` or a linked folder in it, the path can be compared with the project's.
    let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
    Ok(folder
        .zip(file.file_name())
        .map_or_else(|| file.clone(), |(folder, name)| folder.join(name)))
}

fn search(root: &Path) -> Result<PathBuf> {
    let usual = FOLDERS.map(|folder| root.join(folder));
    let mut found = plans_in([root.to_owned()].into_iter().chain(usual.clone()));
    if found.is_empty() {
        let is_current = |folder: &PathBuf| !name_of(folder).contains("archive");
        found = plans_in(usual.iter().flat_map(|folder| children(folder)).filter(is_current));
    }
    match &found[..] {
        [plan] => Ok(plan.clone()),
        [] => {
            let error = Error::new(format!("no {FILE_NAME} in {}", root.display())).hint(
                "write one with `ralph plan \"what to build\"`, or name yours with --prd PATH",
            );
            Err(match named(root, &CHECKLISTS).next().as_deref().map(shown_path) {
                Some(checklist) => error.hint(format!("to run a checklist: --prd {checklist}")),
                None => error,
            })
        }
        several => {
            let names: Vec<String> = several.iter().map(|path| shown_path(path)).collect();
            Err(Error::new(format!("there are several plans: {}", some_of(&names)))
                .hint("choose one with --prd PATH, or with `prd = \"PATH\"` in ralph.toml"))
        }
    }
}

/// A plan that is linked from a second place counts once.
fn plans_in(folders: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    let plans = folders.flat_map(|folder| named(&folder, &[FILE_NAME]));
    plans.filter(|plan| plan.canonicalize().is_ok_and(|real| seen.insert(real))).collect()
}

/// The files in `folder` that have one of `names`, in any letter case.
fn named<'a>(folder: &Path, names: &'a [&str]) -> impl Iterator<Item = PathBuf> + use<'a> {
    children(folder).into_iter().filter(|path| names.contains(&&*name_of(path)) && path.is_file())
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}
