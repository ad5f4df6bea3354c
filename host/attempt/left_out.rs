//! The files of a worktree that no commit takes, and that go when it is removed. An agent's change
//! to one is saved, and the user is told.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Attempt, Workspace, provision};
use crate::error::Result;
use crate::git::Checkout;
use crate::record::Event;
use crate::text::some_of;

/// More than this is a tool's output, such as a cache, and not an agent's writing.
const MAX_COPIES: usize = 100;
const MAX_COPY_BYTES: u64 = 10_000_000;
const TOOLS_FOLDERS: &str = "__pycache__ htmlcov node_modules site-packages vendor venv";
const TOOLS_EXTENSIONS: &str = "class egg-info log o pyc tsbuildinfo";
/// These hold a build's output only beside one of the `MANIFESTS`. Elsewhere they may hold source.
const BUILD_FOLDERS: &str = "_build bin build coverage dist obj out target";
const MANIFESTS: &str =
    ".git Cargo.toml Makefile build.gradle build.gradle.kts package.json pom.xml pyproject.toml";

/// The size and the time of each file, at one moment.
type Stamps = BTreeMap<PathBuf, (u64, SystemTime)>;

#[derive(Default)]
pub struct LeftOut {
    of_plan: Stamps,
    copied: Stamps,
    ignored: Stamps,
}

impl LeftOut {
    pub fn find(attempt: &Attempt) -> Result<Self> {
        if attempt.workspace.worktree.is_none() {
            return Ok(Self::default());
        }
        let stamp = |key: PathBuf| {
            let found = attempt.workspace.git.top.join(&key).symlink_metadata().ok()?;
            found.is_file().then_some((key, (found.len(), found.modified().ok()?)))
        };
        let of_plan: Stamps = of_plan(attempt)?.into_iter().filter_map(stamp).collect();
        let is_other = |key: &PathBuf| {
            !of_plan.contains_key(key)
                && !attempt.files.contains_key(key)
                && !key.iter().any(|part| part == "__pycache__")
        };
        let copied: Stamps =
            copied(attempt)?.into_iter().filter(is_other).filter_map(stamp).collect();
        let ignored = ignored(&attempt.workspace.git)?.into_iter().filter(is_other);
        let ignored = ignored.filter(|key| !copied.contains_key(key)).filter_map(stamp).collect();
        Ok(Self { of_plan, copied, ignored })
    }

    pub fn save_changes(&self, attempt: &Attempt) -> Result<()> {
        let (workspace, item) = (attempt.workspace, Some(&*attempt.item.id));
        let now = Self::find(attempt)?;
        let edited = changed(&self.of_plan, &now.of_plan).map(|key| (key.clone(), None));
        for (key, bytes) in workspace.read_files(&edited.collect()) {
            let name = workspace.git.paths().name(&key);
            let message = format!(
                "the agent's edit to {name} is not in the story's commit, since you have not \
                committed that file; it is saved under a ref"
            );
            workspace.warn(item, message);
            workspace.save_edited(item, &key, &bytes.unwrap_or_default())?;
        }

        if let Some(message) = keep_copies(workspace, &self.copied, &now.copied)? {
            workspace.warn(item, message);
        }
        match keep_copies(workspace, &self.ignored, &now.ignored)? {
            // The checks there will lack them, and the agent must know why.
            Some(message) if workspace.is_on_worker => workspace.warn(item, message),
            // Most of these are only what the agent's test runs have left.
            Some(message) => workspace.record(Event::notice(message)),
            None => {}
        }
        Ok(())
    }
}

/// They may hold secrets, as `.env` does, so they stay out of git. Returns what to tell the user.
fn keep_copies(workspace: &Workspace, before: &Stamps, now: &Stamps) -> Result<Option<String>> {
    let kept: Vec<_> = changed(before, now).filter(|key| now[*key].0 <= MAX_COPY_BYTES).collect();
    if kept.is_empty() || kept.len() > MAX_COPIES {
        return Ok(None);
    }
    let fate = if workspace.is_on_worker {
        "it goes with the worker".into()
    } else {
        format!("a copy is in {}", workspace.copy_aside(&kept)?.display())
    };
    let names = some_of(&kept.iter().map(|key| key.to_string_lossy()).collect::<Vec<_>>());
    Ok(Some(format!(
        "no commit will hold the agent's change to {names}, which git does not track; {fate}"
    )))
}

fn changed<'a>(before: &'a Stamps, now: &'a Stamps) -> impl Iterator<Item = &'a PathBuf> {
    now.iter().filter(|(key, stamp)| before.get(*key) != Some(stamp)).map(|(key, _)| key)
}

/// The uncommitted files that the plan refers to, and those in its folder if git ignores that.
fn of_plan(attempt: &Attempt) -> Result<Vec<PathBuf>> {
    let git = &attempt.workspace.git;
    let references = attempt.setup.tools.config.workspace.references();
    let mut keys: Vec<PathBuf> = references.map(Path::to_owned).collect();
    let folders =
        attempt.files.keys().filter(|key| key.is_relative()).filter_map(|key| key.parent());
    let is_plans = |folder: &&Path| !git.prefix.starts_with(folder) && !folder.ends_with(".ralph");
    let folders: BTreeSet<PathBuf> = folders.filter(is_plans).map(Path::to_owned).collect();
    if !folders.is_empty() {
        let tracked = git.committable(folders.iter().cloned().collect())?;
        for folder in folders.iter().filter(|folder| !tracked.contains(folder)) {
            keys.extend(git.unseen_in(folder)?.into_iter().filter(|key| !git.is_left_out(key)));
        }
    }
    Ok(keys)
}

/// What `copy` names, what `setup` made, and what only the user's checkout ignores.
fn copied(attempt: &Attempt) -> Result<Vec<PathBuf>> {
    let git = &attempt.workspace.git;
    let mut keys = provision::setup_files(git);
    keys.extend(git.untracked_files(&attempt.setup.tools.config.workspace.copied_by_user())?);
    for path in git.no_longer_ignored()? {
        keys.extend(git.unseen_in(&path)?);
    }
    Ok(keys)
}

/// The ignored files that no build and no package manager is likely to have made.
fn ignored(git: &Checkout) -> Result<Vec<PathBuf>> {
    let is_among = |word: Option<&OsStr>, words: &str| {
        word.is_some_and(|word| words.split(' ').any(|known| word == known))
    };
    let is_tools = |path: &Path| {
        let is_beside = |manifest| git.top.join(path).with_file_name(manifest).exists();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        (name.starts_with('.') && !name.starts_with(".env."))
            || is_among(path.file_name(), TOOLS_FOLDERS)
            || is_among(path.extension(), TOOLS_EXTENSIONS)
            || (is_among(path.file_name(), BUILD_FOLDERS) && MANIFESTS.split(' ').any(is_beside))
    };
    let mut keys = Vec::new();
    for path in git.ignored()?.into_iter().filter(|path| !path.ancestors().any(is_tools)) {
        if git.top.join(&path).is_dir() {
            keys.extend(
                git.unseen_in(&path)?.into_iter().filter(|key| !key.ancestors().any(is_tools)),
            );
        } else {
            keys.push(path);
        }
    }
    Ok(keys)
}
