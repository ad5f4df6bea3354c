//! Finding the plan where people keep it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Mark;
use super::formats::Formats;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::text::{shown_path, some_of};

pub const FILE_NAME: &str = "prd.json";

const FOLDERS: [&str; 6] = ["scripts/ralph", "ralph", "tasks", ".ralph", "plans", "docs"];
const CHECKLISTS: [&str; 5] =
    ["plan.md", "prd.md", "todo.md", "tasks.md", "implementation_plan.md"];

/// The plan's absolute path. `chosen` is the plan, or a folder that holds one.
pub fn find(root: &Path, chosen: Option<&Path>) -> Result<PathBuf> {
    let Some(chosen) = chosen else { return search(root) };
    let path = std::path::absolute(chosen).context(|| "cannot use that path for the plan")?;
    if !path.exists() {
        return Err(missing(root, &path));
    }
    if path.is_dir() {
        return search_folder(root, &path.canonicalize().unwrap_or(path));
    }
    // Without `..` or a linked folder in it, the path can be compared with the project's.
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    Ok(folder
        .zip(path.file_name())
        .map_or_else(|| path.clone(), |(folder, name)| folder.join(name)))
}

/// The project's `prd.json`, if it has just one. No plugin is loaded.
pub fn find_json(root: &Path) -> Option<PathBuf> {
    <[PathBuf; 1]>::try_from(json_plans(root)).ok().map(|[plan]| plan)
}

fn missing(root: &Path, path: &Path) -> Error {
    let error = Error::new(format!("there is no plan at {}", shown_path(path)));
    match search(root) {
        Ok(found) => error.hint(format!("did you mean {}?", shown_path(&found))),
        Err(_) => error.hint("check the path, or write a plan with `ralph plan`"),
    }
}

fn search(root: &Path) -> Result<PathBuf> {
    if let Some(plan) = only(json_plans(root))? {
        return Ok(plan);
    }
    let formats = Formats::load(root)?;
    only(plans_among(&formats, formats.located()?))?.ok_or_else(|| {
        let error = Error::new(format!("no {FILE_NAME} in {}", root.display()))
            .hint("write one with `ralph plan \"what to build\"`, or name yours with --prd PATH");
        match named(root, &CHECKLISTS).next().as_deref().map(shown_path) {
            Some(checklist) => error.hint(format!("to run a checklist: --prd {checklist}")),
            None => error.hint("no other tool's plan is where that tool keeps it, either"),
        }
    })
}

fn search_folder(root: &Path, folder: &Path) -> Result<PathBuf> {
    if let Some(plan) = named(folder, &[FILE_NAME]).next() {
        return Ok(plan);
    }
    let formats = Formats::load(root)?;
    let mut paths = formats.located()?;
    paths.retain(|path| path.starts_with(folder));
    let mut found = plans_among(&formats, paths);
    if found.is_empty() {
        found =
            plans_among(&formats, named(folder, &CHECKLISTS).chain([folder.to_owned()]).collect());
    }
    only(found)?.ok_or_else(|| missing(root, &folder.join(FILE_NAME)).hint(formats.looked_for()))
}

fn only(mut plans: Vec<PathBuf>) -> Result<Option<PathBuf>> {
    if plans.len() < 2 {
        return Ok(plans.pop());
    }
    let names: Vec<String> = plans.iter().map(|path| shown_path(path)).collect();
    Err(Error::new(format!("there are several plans: {}", some_of(&names)))
        .hint("choose one with --prd PATH, or with `prd = \"PATH\"` in ralph.toml"))
}

fn json_plans(root: &Path) -> Vec<PathBuf> {
    let usual = FOLDERS.map(|folder| root.join(folder));
    let found = plans_in([root.to_owned()].into_iter().chain(usual.clone()));
    if !found.is_empty() {
        return found;
    }
    let is_current = |folder: &PathBuf| !name_of(folder).contains("archive");
    plans_in(usual.iter().flat_map(|folder| children(folder)).filter(is_current))
}

/// Those of `paths` that are plans. Finished ones count only if all are finished.
fn plans_among(formats: &Formats, paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    let mut unfinished = Vec::new();
    let mut finished = Vec::new();
    for path in paths {
        if !path.canonicalize().is_ok_and(|real| seen.insert(real)) {
            continue;
        }
        match formats.plan_at(&path) {
            Some(Ok(plan)) if plan.stories.iter().all(|story| story.mark != Mark::Open) => {
                finished.push(path);
            }
            Some(Err(error)) if error.kind == ErrorKind::EmptyPlan => finished.push(path),
            // One with a fault may well be the one that is meant.
            Some(_) => unfinished.push(path),
            None => {}
        }
    }
    if unfinished.is_empty() { finished } else { unfinished }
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
