//! Bringing a commit that is made into the user's checkout, and recording its item as done.

use std::fs;
use std::path::Path;

use super::site::Site;
use crate::error::{Context, Result};
use crate::git::{Difference, Head, Oid};
use crate::journal::event::{Decision, Event, Status};
use crate::text::some_of;
use crate::verify;
use crate::work::Item;

impl Site<'_> {
    /// Finishes an item whose commit on top of `head` is made, in a lane if `from_lane`.
    pub(super) fn deliver(
        &self,
        item: &Item,
        head: &Head,
        commit: &Oid,
        entry: &str,
        from_lane: bool,
    ) -> Result<()> {
        if from_lane {
            self.advance(head, commit)?;
            self.take_in(&self.main, None)?;
        }
        self.finish(item, Some(commit.clone()), entry)
    }

    /// Brings the user's checkout to a lane's commit, and keeps the user's own changes.
    pub(super) fn advance(&self, head: &Head, commit: &Oid) -> Result<()> {
        let git = &self.main.git;
        let (old, mut new) = (git.tree_of(head.commit.as_deref())?, git.tree_of(Some(commit))?);
        if git.resolve("HEAD")? == head.commit {
            git.clear_stale_locks(head)?;
            git.move_head(&Head { commit: Some(commit.clone()), ..head.clone() })?;
        }
        let found = git.snapshot(&old)?;
        let landing = git.changes(&old, &new)?;
        self.move_out_of_the_way(&found, &landing)?;
        if found != old {
            new = match git.merge_cleanly(&old, &new, &found)? {
                Some(merged) => merged,
                None => {
                    let overlaps = |own: &Difference| {
                        landing.iter().any(|it| {
                            it.path.starts_with(&own.path) || own.path.starts_with(&it.path)
                        })
                    };
                    let (lost, kept): (Vec<_>, Vec<_>) =
                        git.changes(&old, &found)?.into_iter().partition(overlaps);
                    let names = some_of(&lost.iter().map(Difference::name).collect::<Vec<_>>());
                    let what = format!(
                        "your uncommitted changes to {names}, which conflict with a story's"
                    );
                    self.save(git, None, &git.apply(&old, &lost)?, head.commit.as_deref(), &what)?;
                    git.apply(&new, &kept)?
                }
            };
        }
        git.restore(&new)?;
        git.clear_stale_locks(head)?;
        git.unstage()
    }

    /// Git would overwrite an ignored file in silence, and no ref could bring it back.
    fn move_out_of_the_way(&self, seen: &str, landing: &[Difference]) -> Result<()> {
        let git = &self.main.git;
        for added in landing.iter().filter(|change| change.old.is_none()) {
            let is_in_the_way = |path: &&Path| {
                let found = git.top.join(path).symlink_metadata();
                found.is_ok_and(|it| *path == added.path || !it.is_dir()) && !git.has(seen, path)
            };
            let Some(path) = added.path.ancestors().find(is_in_the_way) else { continue };
            let (from, mut to) =
                (git.top.join(path), self.recorder.folder.path.join("displaced").join(path));
            while to.symlink_metadata().is_ok() {
                to.add_extension("old");
            }
            let moved = fs::create_dir_all(to.parent().unwrap_or(&to))
                .and_then(|()| fs::rename(&from, &to));
            moved.context(|| format!("cannot move {} out of a commit's way", from.display()))?;
            let (path, to) = (path.display(), to.display());
            self.recorder.warn(
                None,
                format!("a story committed {path}; your ignored one is moved to {to}"),
            )?;
        }
        Ok(())
    }

    pub(super) fn finish(&self, item: &Item, commit: Option<Oid>, entry: &str) -> Result<()> {
        self.settle(&item.id, Status::Done, entry, self.done(item, commit))
    }

    pub(super) fn done(&self, item: &Item, commit: Option<Oid>) -> Event {
        let progress = self.recorder.state(|state| state.progress(&item.id));
        let by_person = progress.decision == Some(Decision::Done);
        let verified = !by_person && verify::confirms(&progress.verdicts);
        Event::Done {
            item: item.id.clone(),
            title: item.title.clone(),
            commit,
            verified,
            by_person,
        }
    }
}
