//! The files of a worktree that no commit takes, and that go when it is removed. An agent's change
//! to one is saved, and the user is told.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Attempt, provision};
use crate::error::Result;
use crate::text::some_of;

/// More than this is a tool's output, such as a cache, and not an agent's writing.
const MAX_COPIES: usize = 100;
const MAX_COPY_BYTES: u64 = 10_000_000;

/// The size and the time of each file, at one moment.
type Stamps = BTreeMap<PathBuf, (u64, SystemTime)>;

#[derive(Default)]
pub struct LeftOut {
    of_plan: Stamps,
    others: Stamps,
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
        let others = others(attempt)?.into_iter().filter(|key| !of_plan.contains_key(key));
        Ok(Self { others: others.filter_map(stamp).collect(), of_plan })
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

        // These may hold secrets, as `.env` does, so they stay out of git.
        let others: Vec<_> = changed(&self.others, &now.others).collect();
        let is_small = |key: &&PathBuf| now.others[*key].0 <= MAX_COPY_BYTES;
        let kept: Vec<_> = others.iter().copied().filter(is_small).collect();
        if kept.is_empty() || others.len() > MAX_COPIES {
            return Ok(());
        }
        let folder = workspace.copy_aside(&kept)?;
        let names = some_of(&kept.iter().map(|key| key.to_string_lossy()).collect::<Vec<_>>());
        let message = format!(
            "no commit will hold the agent's change to {names}, which git does not track; a copy is in {}",
            folder.display()
        );
        workspace.warn(item, message);
        Ok(())
    }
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
fn others(attempt: &Attempt) -> Result<Vec<PathBuf>> {
    let git = &attempt.workspace.git;
    let mut keys = provision::setup_files(git);
    for pattern in attempt.setup.tools.config.workspace.copied_by_user() {
        keys.extend(git.untracked_files(pattern)?);
    }
    for path in git.no_longer_ignored()? {
        keys.extend(git.unseen_in(&path)?);
    }
    keys.retain(|key| {
        !attempt.files.contains_key(key) && !key.iter().any(|part| part == "__pycache__")
    });
    Ok(keys)
}
