//! Settles what a run that died left half done: a turn, or a commit.
//!
//! The hard part is to tell what that run left from what the user did afterwards, which is theirs.
//! The supervisor of a turn copies the files in question when ralph dies. Where even it could not,
//! their times are compared with the run's last sign of life.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::lane::lane_checkout;
use super::site::{self, Checkout, Site, kept_path};
use super::stock::{Inspection, Stock};
use crate::error::Result;
use crate::git::Worktree;
use crate::journal::event::{Before, Event, Job, Role, Setting, Status};
use crate::journal::{Commit, Display, Phase, Recorder, RunFolder, State};
use crate::work::{self, Contents, Files, Item, Place, bytes};
use crate::{config, files};

/// How long after the last sign of life the run may still have written.
const SLACK: Duration = Duration::from_secs(2);

pub fn beat(run: &RunFolder) -> Result<()> {
    files::write_atomically(&run.path.join("alive"), b"")
}

fn remains_folder(run: &RunFolder) -> PathBuf {
    run.path.join("remains")
}

fn reflog(git: &Worktree) -> PathBuf {
    git.git_directory.join("logs/HEAD")
}

/// What a supervisor is to copy, and where, if ralph dies.
pub fn remains(site: &Site) -> Vec<(PathBuf, PathBuf)> {
    let (git, folder) = (&site.main.git, remains_folder(&site.recorder.folder));
    let paths = site.files().into_keys().map(|key| git.top.join(key)).chain([reflog(git)]);
    paths.map(|path| (path.clone(), folder.join(path.file_name().unwrap_or_default()))).collect()
}

pub fn forget_remains(run: &RunFolder) -> Result<()> {
    files::remove(&remains_folder(run))
}

pub fn is_needed(state: &State) -> bool {
    let is_unsettled = |phase: &Phase| matches!(phase, Phase::Turn(_) | Phase::Committing(_));
    state.ending.is_none() || state.items.values().any(|progress| is_unsettled(&progress.phase))
}

pub fn recover(top: &Path, run: RunFolder, state: State, display: &dyn Display) -> Result<()> {
    let Some(setting) = state.setting.clone() else { return Ok(()) };
    let Ok(git) = Worktree::open(&top.join(&setting.folder)) else { return Ok(()) };
    if state.items.values().any(|it| matches!(it.phase, Phase::Turn(_))) {
        remove_new_links(&git, &run, &setting.job)?;
    }
    let place = Place::of(&git);
    let kept = |key: &Path| Ok(site::read(&kept_path(&run, key)));
    let work = work::open(&setting.job, &place, &kept, true)?;
    let config = kept(&place.key(config::FILE_NAME))?;
    git.reuse_index()?;
    let main = Checkout::new(git, site::own_paths(&place, &*work), false);
    let phases: Vec<(Item, Phase)> = (state.listed.iter())
        .map(|it| {
            (Item { id: it.id.clone(), title: it.title.clone() }, state.progress(&it.id).phase)
        })
        .filter(|(_, phase)| matches!(phase, Phase::Turn(_) | Phase::Committing(_)))
        .collect();
    let site = Site::new(Recorder::open(run, state, display)?, main, work, config);
    site.recorder.record(Event::Recovering)?;
    Wreck { site: &site, setting }.settle(&phases)?;
    forget_remains(&site.recorder.folder)
}

/// Through a link that the last turn made, ralph would read and overwrite some other file.
fn remove_new_links(git: &Worktree, run: &RunFolder, job: &Job) -> Result<()> {
    let ended = modified(&run.path.join("alive")).map(|alive| alive + SLACK);
    for name in work::file_names(job).into_iter().chain([config::FILE_NAME.into()]) {
        let kept = modified(&kept_path(run, &name));
        let is_new_link = |path: &PathBuf| {
            let link = path.symlink_metadata().ok().filter(|it| it.is_symlink());
            let made = link.and_then(|it| it.modified().ok());
            kept.is_some() && kept <= made && made <= ended
        };
        if let Some(link) = name.ancestors().map(|it| git.root.join(it)).filter(is_new_link).last()
        {
            files::remove(&link)?;
            let copy = remains_folder(run).join(name.file_name().unwrap_or_default());
            files::write_atomically(&copy, b"")?;
        }
    }
    Ok(())
}

struct Wreck<'a> {
    site: &'a Site<'a>,
    setting: Setting,
}

impl Wreck<'_> {
    fn settle(&self, phases: &[(Item, Phase)]) -> Result<()> {
        let (site, git) = (self.site, &self.site.main.git);
        let kept = site.files();
        let in_main = phases.first().filter(|_| !self.setting.isolated);
        let mut left = Files::new();
        let mut theirs = Files::new();
        for (key, kept) in &kept {
            let found = site::read(&git.top.join(key));
            let by_run = self.left_at(key, kept, &found, in_main)?;
            if found != by_run && found != *kept {
                theirs.insert(key.clone(), found);
            }
            left.insert(key.clone(), by_run);
        }

        let mut events = Vec::new();
        for (item, phase) in phases {
            events.push(match phase {
                Phase::Turn(before) => self.close_turn(item, before, &kept, &left)?,
                Phase::Committing(commit) => self.close_commit(item, commit)?,
                _ => continue,
            });
        }
        // The user's versions stand, and the next start reads them as any edit between runs.
        let settled = site.keep()?.clone();
        for (key, contents) in settled {
            let contents = match theirs.remove(&key) {
                Some(theirs) => site.work().disentangle(&key, &left[&key], theirs),
                None if git.head()?.branch != self.setting.head.branch => continue,
                None => contents,
            };
            if site::read(&git.top.join(&key)) != contents {
                site::replace(&git.top.join(&key), &contents)?;
            }
        }
        events.into_iter().try_for_each(|event| site.recorder.record(event))
    }

    /// What the run left in an own file of the user's checkout, which now holds `found`.
    fn left_at(
        &self,
        key: &Path,
        kept: &Contents,
        found: &Contents,
        in_main: Option<&(Item, Phase)>,
    ) -> Result<Contents> {
        let path = self.site.main.git.top.join(key);
        let found_unless = |is_later: bool| if is_later { kept.clone() } else { found.clone() };
        Ok(match in_main {
            Some((_, Phase::Turn(_))) => match self.remains_of(&path) {
                // A supervisor copies a missing file as an empty one.
                Some(copy) if copy.is_empty() && found.is_none() => None,
                Some(copy) => Some(copy),
                None => found_unless(self.outlived_the_run(&path)),
            },
            Some((item, Phase::Committing(commit))) => {
                let written = self.site.work().files_when_done(&item.id, &commit.entry)?;
                written.get(key).unwrap_or(kept).clone()
            }
            // The run's copy is always written first, so an older file is only behind.
            _ => found_unless(
                modified(&path) > modified(&kept_path(&self.site.recorder.folder, key)),
            ),
        })
    }

    fn remains_of(&self, path: &Path) -> Contents {
        site::read(&remains_folder(&self.site.recorder.folder).join(path.file_name()?))
    }

    fn outlived_the_run(&self, path: &Path) -> bool {
        let alive = modified(&self.site.recorder.folder.path.join("alive"));
        modified(path).zip(alive).is_some_and(|(written, alive)| written > alive + SLACK)
    }

    /// The turn's work is kept, and its iteration is given back.
    fn close_turn(
        &self,
        item: &Item,
        before: &Before,
        kept: &Files,
        left: &Files,
    ) -> Result<Event> {
        let site = self.site;
        let started = site.recorder.state(|state| state.progress(&item.id).started);
        let base = started.map_or(before.tree.clone(), |started| started.base.tree);
        let inspect = |git| Inspection { site, git, item: &item.id, before }.take_stock(&base);
        let untouched = || Stock { tree: before.tree.clone(), ..Stock::default() };
        let lane = before
            .lane
            .as_deref()
            .map(Worktree::open)
            .map(|it| it.map(|git| lane_checkout(site, git)));
        let stock = match &lane {
            Some(Ok(lane)) => {
                lane.git.reuse_index()?;
                for key in kept.keys() {
                    let found = site::read(&lane.git.top.join(key));
                    site.work().salvage(key, bytes(&found).unwrap_or_default());
                }
                inspect(&lane.git)?
            }
            Some(Err(_)) => untouched(),
            None => {
                site.absorb(&site.main, Some(&item.id), kept, left)?;
                let is_theirs = site.nature.role != Role::Worker || self.user_has_used_git();
                if is_theirs { untouched() } else { inspect(&site.main.git)? }
            }
        };
        let Stock { tree, agent_commits, .. } = stock;
        let (item, changed) = (item.id.clone(), tree != before.tree);
        Ok(Event::Reconciled { item, tree, counted: false, changed, claim: None, agent_commits })
    }

    /// A commit, a reset or a switch since the run died is not the agent's to be put right.
    fn user_has_used_git(&self) -> bool {
        let path = reflog(&self.site.main.git);
        match self.remains_of(&path) {
            Some(copy) => bytes(&site::read(&path)).unwrap_or_default() != *copy,
            None => self.outlived_the_run(&path),
        }
    }

    /// A commit of the verified tree counts. Any other is taken back, and the claim stands.
    fn close_commit(&self, item: &Item, commit: &Commit) -> Result<Event> {
        let (site, git) = (self.site, &self.site.main.git);
        let is_here = git.head()?.branch == commit.head.branch;
        if is_here {
            git.clear_stale_locks(&commit.head)?;
        }
        let tip =
            commit.head.branch.as_ref().map_or("HEAD".into(), |name| format!("refs/heads/{name}"));
        let made = git.commits_between(commit.head.commit.as_deref(), &tip)?.into_iter().next();
        let made =
            made.filter(|(_, subject)| *subject == commit.subject.trim_end()).map(|(id, _)| id);
        let is_newest = is_here && git.resolve("HEAD")? == made;
        match made {
            Some(made) if git.changes(&commit.tree, &made)?.is_empty() => {
                match (is_newest, self.setting.isolated) {
                    (true, true) => site.advance(&commit.head, &made)?,
                    (true, false) => git.unstage()?,
                    (false, _) => {}
                }
                site.work().mark(&item.id, Status::Done, &commit.entry)?;
                return Ok(site.done(item, Some(made)));
            }
            Some(_) if is_newest => git.move_head(&commit.head)?,
            _ => {}
        }
        Ok(Event::CommitAbandoned { item: item.id.clone() })
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}
