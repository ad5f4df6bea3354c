//! Finishes or undoes what a run that died left half done. `core::recovery` decides which.
//!
//! The hard part is to tell what that run left from what the user did afterwards, which is theirs.
//! A turn's supervisor records the checkout when ralph dies. Where even it could not, as after a
//! power cut, git is left as it is, and a file's time is compared with the run's last heartbeat.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;

use super::managed::ManagedFiles;
use super::screen::Screen;
use super::{Launch, cleanup, landing};
use crate::attempt::{Repair, Repaired, Workspace, crash, managed_files, worktree};
use crate::core::recovery::{self, CutCommit, CutTurn, FoundCommit};
use crate::core::{Report, done_event};
use crate::error::{ErrorKind, Result};
use crate::git::Checkout;
use crate::journal::{Journal, RunFolder, Store};
use crate::paths::{Contents, Files};
use crate::record::{
    BeforeTurn, CommitId, Event, Head, Item, PendingCommit, Phase, Record, Role, RunInfo, State,
    WorkInProgress, WorkSpec,
};
use crate::story_actions::agents_marks;
use crate::verify::trial::{self, EDITED, Edit};
use crate::{config, files, work};

/// How long after the last heartbeat the run may still have written.
const SLACK: Duration = Duration::from_secs(2);

/// The checkout's newest run, with nothing left half done.
pub fn recover_newest(
    git: &Checkout,
    store: &Store,
    screen: &Screen,
) -> Result<Option<(RunFolder, State)>> {
    for lock in git.clear_stale_shared_locks()? {
        screen.warn(format!("removed a stale {lock}"));
    }
    if git.given_branch.is_none() {
        git.clear_own_index_lock()?;
        trial::restore(git, &|edit| {
            screen.warn(match edit {
                Edit::Tree(tree) => {
                    let reference =
                        git.save("trial", tree, git.resolve("HEAD")?.as_ref(), EDITED)?;
                    format!("{reference} keeps {EDITED}; `git show {reference}` shows it")
                }
                Edit::Moved(message) => message,
            });
            Ok(())
        })?;
    }
    let Some(run) = store.newest_run() else { return Ok(None) };
    let state = run.state()?;
    if !recovery::is_needed(&state) {
        return Ok(Some((run, state)));
    }
    recover(&git.top, &run, &state, screen)?;
    screen.now(|_| ());
    let state = run.state()?;
    Ok(Some((run, state)))
}

/// For a run with a branch of its own. It reads the plan and `ralph.toml` in the checkout, where a
/// run in place may have died with its agent's edits in them.
pub fn recover_checkout(root: &Path, screen: &Screen) -> Result<()> {
    let git = Checkout::open(root)?;
    let store = Store::of(&git);
    let state = store.newest_run().map(|run| run.state()).transpose()?.unwrap_or_default();
    let is_in_place = state.info.as_ref().is_some_and(|info| !info.isolated);
    if is_in_place && state.has_unfinished_step() && store.holder().is_none() {
        let _lock = store.lock("run")?;
        screen.note("A run in this checkout was cut off, so that is put in order first.".into());
        recover_newest(&git, &store, screen)?;
    }
    Ok(())
}

/// A run that cannot be recovered must not keep every later one from starting.
pub fn unless_reset<T>(
    recovered: Result<Option<T>>,
    launch: &Launch,
    screen: &Screen,
) -> Result<Option<T>> {
    match recovered {
        Err(error) if launch.resume == Some(false) => {
            screen.warn(format!(
                "the last run stays as it was cut off, so look over the plan's marks: {}",
                error.message
            ));
            Ok(None)
        }
        Err(error) if error.kind == ErrorKind::Git => {
            Err(error.hint("fix that, or begin a new run with --reset"))
        }
        recovered => recovered,
    }
}

fn recover(top: &Path, run: &RunFolder, state: &State, screen: &Screen) -> Result<()> {
    let Some(info) = &state.info else { return Ok(()) };
    let Ok(git) = Checkout::open(&top.join(&info.folder)) else { return Ok(()) };
    let git = match info.head.branch.as_ref().filter(|_| info.started_from.is_some()) {
        Some(branch) => git.with_given_branch(branch),
        None => git,
    };
    let steps = recovery::unfinished_steps(state);
    if git.given_branch.is_none() && steps.iter().any(|(_, phase)| matches!(phase, Phase::Turn(_)))
    {
        remove_new_links(&git, run, &info.job)?;
        if git.branch()? == info.head.branch {
            restore_deleted_tasks(&git, run, &info.job)?;
        }
    }
    let paths = git.paths();
    let backup =
        |key: &Path| Ok(managed_files::read(&managed_files::find_copy(&run.backups(), key)));
    let work = work::open(&info.job, &paths, &backup, Some(state))?;
    let config = backup(&paths.key(config::FILE_NAME))?;
    git.reuse_snapshot_index()?;
    let git = git.leaving_out(work::managed_keys(&paths, &*work));

    let (sender, reports) = mpsc::channel();
    let checkout =
        Workspace::in_place(git, run.clone(), Arc::new(move |report| _ = sender.send(report)));
    checkout.record(Event::Recovering);
    let managed = ManagedFiles::new(checkout, info.head.branch.clone(), work, config);
    let recovered = Recovery { managed, state, info }.settle(&steps);

    let mut journal = Journal::open(run, state.turns)?;
    for report in reports.try_iter() {
        if let Report::Event(event) = report {
            let record = Record::new(Timestamp::now(), event);
            journal.append(&record)?;
            screen.show(record);
        }
    }
    recovered.and_then(|()| crash::forget(run))
}

/// Through a link that the last turn made, ralph would read and overwrite some other file.
fn remove_new_links(git: &Checkout, run: &RunFolder, spec: &WorkSpec) -> Result<()> {
    let ended = modified(&run.heartbeat()).map(|beat| beat + SLACK);
    for name in work::file_names(spec).into_iter().chain([config::FILE_NAME.into()]) {
        let key = git.prefix.join(&name);
        let backed_up = modified(&managed_files::find_copy(&run.backups(), &key));
        let is_new_link = |path: &PathBuf| {
            let link = path.symlink_metadata().ok().filter(|found| found.is_symlink());
            let made = link.and_then(|link| link.modified().ok());
            backed_up.is_some() && backed_up <= made && made <= ended
        };
        if let Some(link) =
            name.ancestors().map(|part| git.root.join(part)).filter(is_new_link).last()
        {
            files::remove(&link)?;
            files::write_atomically(&managed_files::copy_path(&run.crash_copies(), &key), b"")?;
        }
    }
    Ok(())
}

/// A plan that is a folder is read by listing it, which would miss a file that the last turn deleted.
fn restore_deleted_tasks(git: &Checkout, run: &RunFolder, spec: &WorkSpec) -> Result<()> {
    let WorkSpec::Stories { plan, .. } = spec else { return Ok(()) };
    let folder = git.paths().key(plan);
    let copies = std::fs::read_dir(managed_files::copy_path(&run.crash_copies(), &folder));
    for copy in copies.into_iter().flatten().flatten() {
        let key = folder.join(copy.file_name());
        let path = git.top.join(&key);
        // A missing file is copied as an empty one.
        if copy.metadata().is_ok_and(|copy| copy.len() == 0) && !path.exists() {
            let backup = managed_files::read(&managed_files::copy_path(&run.backups(), &key));
            managed_files::write(&path, &backup)?;
        }
    }
    Ok(())
}

struct Recovery<'a> {
    managed: ManagedFiles,
    state: &'a State,
    info: &'a RunInfo,
}

impl Recovery<'_> {
    fn settle(mut self, steps: &[(Item, Phase)]) -> Result<()> {
        let backups = self.managed.files();
        let in_checkout = steps.first().filter(|_| !self.info.isolated);
        let mut left = Files::new();
        let mut users = Files::new();
        for (key, found) in self.managed.shown.iter().filter(|_| self.info.started_from.is_none()) {
            let by_run = self.left_at(key, &backups[key], found, in_checkout)?;
            if *found != by_run && *found != backups[key] {
                users.insert(key.clone(), found.clone());
            }
            left.insert(key.clone(), by_run);
        }

        let mut events = Vec::new();
        for (item, phase) in steps {
            match phase {
                Phase::Turn(before) => {
                    let git = &self.managed.checkout.git;
                    let tree = git.tree_or_that_of(&before.tree, before.head.commit.as_ref())?;
                    let before = &BeforeTurn { tree, ..before.clone() };
                    if before.is_on_worker {
                        events.push(recovery::turn_closed(
                            item,
                            before,
                            before.tree.clone(),
                            Vec::new(),
                        ));
                    } else if before.worktree.is_some() {
                        events.push(self.close_turn_in_worktree(item, before)?);
                    } else {
                        self.take_edits(item, before, &left)?;
                        events.push(self.close_turn_in_place(item, before)?);
                    }
                }
                Phase::Committing(commit) => events.push(self.close_commit(item, commit)?),
                Phase::Idle | Phase::Claimed(_) => {}
            }
        }

        if !self.info.isolated && self.managed.is_on_branch()? {
            for listed in &self.state.listed {
                let known = self.state.item(&listed.id);
                if let Some(work) = known.work.filter(|_| known.is_in_review) {
                    self.undo_review(&listed.id, &work)?;
                    events.push(Event::item_started(&listed.item(), &work));
                }
            }
        }

        // The user's versions stand, and the next start reads them as any edit between runs.
        let is_on_branch = self.managed.is_on_branch()?;
        for (key, settled) in self.managed.back_up()?.into_iter().filter(|_| is_on_branch) {
            let contents = match users.remove(&key) {
                Some(users) => self.managed.work.without_stray_marks(&key, &left[&key], users),
                None => settled,
            };
            managed_files::write(&self.managed.checkout.git.top.join(&key), &contents)?;
        }
        if self.info.isolated {
            self.save_unfinished(&events)?;
        }
        events.into_iter().for_each(|event| self.managed.checkout.record(event));
        Ok(())
    }

    /// Keeps what stands of the edits that a turn in the user's checkout has `left`.
    fn take_edits(&mut self, item: &Item, before: &BeforeTurn, left: &Files) -> Result<()> {
        let Workspace { git, run, .. } = &self.managed.checkout;
        if let (WorkSpec::Stories { plan, .. }, Some(began)) =
            (&self.info.job, self.state.item(&item.id).began)
        {
            let copies = [left, &self.managed.shown];
            let find = |copies| agents_marks::find(git, plan, &*self.managed.work, began, copies);
            // A mark that is newer than the crash may still be the agent's: renumbered, or from a stash.
            if git.reflog_position() != before.reflog_position || find(&copies[..1])?.is_some() {
                find(&copies)?.into_iter().for_each(|event| self.managed.checkout.record(event));
            }
        }
        let mut edited = left.clone();
        // What a switch of branch did to a file is no edit.
        if let Some(head) = crash::read(run).map(|record| record.git.head)
            && head.branch != before.head.branch
            && let Ok(tree) = git.tree_of(head.commit.as_ref())
        {
            edited.retain(|key, contents| {
                let committed = git.file(&tree, key).unwrap_or_default();
                committed.unwrap_or_default() != contents.clone().unwrap_or_default()
            });
        }
        self.managed.merge_edits(Some(&item.id), &self.managed.files(), &edited).map(drop)
    }

    /// Takes back what the Oracle changed in the user's checkout. A file that was written after the
    /// crash is the user's, and stays.
    fn undo_review(&self, item: &str, work: &WorkInProgress) -> Result<()> {
        let checkout = &self.managed.checkout;
        let git = &checkout.git;
        let claimed = git.tree_or_that_of(&work.tree, work.base.commit.as_ref())?;
        let found = git.snapshot(&claimed)?;
        let ended = modified(&checkout.run.heartbeat()).map(|beat| beat + SLACK);
        let changes = git.changes(&found, &claimed)?.into_iter();
        let (users, oracles): (Vec<_>, Vec<_>) =
            changes.partition(|change| modified(&git.top.join(&change.path)) > ended);
        if !users.is_empty() {
            checkout.save_on_head(Some(item), &claimed, "the work as it was claimed")?;
        }
        if !oracles.is_empty() {
            checkout.save_on_head(Some(item), &found, "the files as the Oracle left them")?;
            checkout.restore(&found, &git.apply(&found, &oracles)?)?;
        }
        Ok(())
    }

    /// A new run may take this one's place, and use its worktrees.
    fn save_unfinished(&self, events: &[Event]) -> Result<()> {
        let mut state = self.state.clone();
        events.iter().for_each(|event| state.apply(&Record::new(Timestamp::now(), event.clone())));
        let checkout = &self.managed.checkout;
        for (item, work) in state.unfinished_work() {
            cleanup::save_unfinished(checkout, &item, &work)?;
        }
        Ok(())
    }

    /// What the run left in a managed file of the user's checkout, which now holds `found`.
    fn left_at(
        &self,
        key: &Path,
        backup: &Contents,
        found: &Contents,
        step: Option<&(Item, Phase)>,
    ) -> Result<Contents> {
        let Workspace { git, run, .. } = &self.managed.checkout;
        let written = modified(&git.top.join(key));
        let found_unless = |is_later: bool| if is_later { backup.clone() } else { found.clone() };
        Ok(match step {
            Some((_, Phase::Turn(_))) => {
                match managed_files::read(&managed_files::find_copy(&run.crash_copies(), key)) {
                    // A missing file is copied as an empty one.
                    Some(copy) if copy.is_empty() && found.is_none() => None,
                    Some(copy) => Some(copy),
                    None => found_unless(
                        written
                            .zip(modified(&run.heartbeat()))
                            .is_some_and(|(written, beat)| written > beat + SLACK),
                    ),
                }
            }
            Some((item, Phase::Committing(commit))) => {
                let status = self.state.item(&item.id).status_once_committed();
                let files = self.managed.work.files_when(&item.id, status, &commit.entry)?;
                files.get(key).unwrap_or(backup).clone()
            }
            // The backup is always written first, so an older file is only behind.
            _ => found_unless(written > modified(&managed_files::find_copy(&run.backups(), key))),
        })
    }

    fn close_turn_in_worktree(&mut self, item: &Item, before: &BeforeTurn) -> Result<Event> {
        let path = before.worktree.clone().unwrap_or_default();
        self.managed.checkout.git.reconnect_worktree(&path);
        let Some(workspace) = worktree::reopen(&self.managed.checkout, &path)? else {
            let message = format!(
                "{} is no longer a worktree, so the last turn's work is only there, if anywhere",
                path.display()
            );
            self.managed.checkout.warn(Some(&item.id), message);
            return Ok(recovery::turn_closed(item, before, before.tree.clone(), Vec::new()));
        };
        let files = self.managed.files();
        managed_files::remove_links(&workspace.git.top, workspace.keys(&files))?;
        for (key, found) in workspace.read_files(&files) {
            self.managed.work.salvage(&item.id, &key, &found.unwrap_or_default());
        }
        let repaired = self.repair(&workspace, item, before)?;
        Ok(recovery::turn_closed(item, before, repaired.tree, repaired.agent_commits))
    }

    fn close_turn_in_place(&self, item: &Item, before: &BeforeTurn) -> Result<Event> {
        let checkout = &self.managed.checkout;
        let at_crash = crash::read(&checkout.run);
        let now = crash::git_state(&checkout.git)?;
        let decision =
            recovery::cut_turn(before, at_crash.as_ref().map(|record| &record.git), &now);
        if self.managed.work.policy().role != Role::Worker {
            return Ok(recovery::turn_closed(item, before, before.tree.clone(), Vec::new()));
        }
        // What differs from the tree in the journal is the user's, when the work goes on.
        let agents = at_crash
            .map(|record| checkout.git.tree_or_that_of(&record.tree, before.head.commit.as_ref()))
            .transpose()?;
        let policy = self.managed.work.policy();
        let repair = Repair { workspace: checkout, policy, item: &item.id, before };
        if decision == CutTurn::LeaveAlone || repair.interruption()?.is_some() {
            // An agent's commit may mark its story as done, so it comes off. Dropped commits cannot
            // come back in that way under the user's files.
            let stays =
                now.operation.is_some() || checkout.git.is_dropped_by_agent(&before.head)?;
            checkout
                .restore_branches(Some(&item.id), now.head.branch.as_deref().filter(|_| stays))?;
            repair.keep_earlier_work()?;
            repair.keep_dropped_history()?;
            let tree = agents.unwrap_or(before.tree.clone());
            return Ok(recovery::turn_closed(item, before, tree, Vec::new()));
        }
        let found = checkout.git.snapshot(&before.tree)?;
        let repaired = self.repair(checkout, item, before)?;
        let tree = agents.filter(|_| repaired.tree == found).unwrap_or(repaired.tree);
        Ok(recovery::turn_closed(item, before, tree, repaired.agent_commits))
    }

    fn repair(&self, workspace: &Workspace, item: &Item, before: &BeforeTurn) -> Result<Repaired> {
        let base =
            self.state.item(&item.id).work.map_or(before.tree.clone(), |work| work.base.tree);
        let base = workspace.git.tree_or_that_of(&base, before.head.commit.as_ref())?;
        let repair =
            Repair { workspace, policy: self.managed.work.policy(), item: &item.id, before };
        repair.after_turn(&base, &self.managed.files())
    }

    fn close_commit(&mut self, item: &Item, pending: &PendingCommit) -> Result<Event> {
        let checkout = &self.managed.checkout;
        let git = &checkout.git;
        let head = git.head()?;
        let is_here = git.given_branch.is_none() && head.branch == pending.head.branch;
        if is_here && !self.info.isolated {
            git.clear_stale_locks(&pending.head)?;
        }
        let tip = git.newest_of(&pending.head)?;
        let next =
            git.commits_between(pending.head.commit.as_ref(), tip.as_ref())?.into_iter().next();
        let is_checked_out = |id| is_here && head.commit.as_ref() == Some(id);
        let found = match &next {
            Some((id, _)) if self.info.isolated && is_undone(git, id, tip.as_ref())? => None,
            Some((id, subject)) if subject == pending.subject.trim_end() => Some(FoundCommit {
                has_verified_tree: git.changes(&pending.tree, &git.tree_of(Some(id))?)?.is_empty(),
                is_checked_out: is_checked_out(id),
                id: id.clone(),
            }),
            _ => None,
        };
        let is_index_ours = is_here && !self.info.isolated;
        match recovery::cut_commit(found) {
            CutCommit::Done(id) => {
                if is_checked_out(&id) && self.info.isolated {
                    landing::finish_landing(checkout, &pending.head, &id)?;
                } else if is_checked_out(&id) {
                    checkout.unstage(&[&pending.tree])?;
                }
                let status = self.state.item(&item.id).status_once_committed();
                self.managed.work.mark(&item.id, status, &pending.entry)?;
                return Ok(done_event(self.state, item, Some(id)));
            }
            CutCommit::TakeBack(id) => {
                git.move_branch(&Head { commit: Some(id), ..head }, pending.head.commit.as_ref())?;
                checkout.unstage(&[&pending.tree])?;
            }
            CutCommit::NotMade if is_index_ours && head == pending.head => {
                checkout.unstage(&[&pending.tree])?
            }
            CutCommit::NotMade => {}
        }
        Ok(Event::CommitAbandoned { item: item.id.clone() })
    }
}

/// A crash may move the branch and not the user's files, whose next commit then undoes the story.
fn is_undone(git: &Checkout, commit: &CommitId, tip: Option<&CommitId>) -> Result<bool> {
    let (before, after) = git.trees_around(commit)?;
    let still_changed = git.changed_paths(&before, &git.tree_of(tip)?)?;
    Ok(!git.changed_paths(&before, &after)?.is_subset(&still_changed))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}
