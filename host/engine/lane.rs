//! Where an item is worked on: the user's checkout, or with several jobs a linked one.

use std::path::{Path, PathBuf};
use std::sync::MutexGuard;
use std::time::Instant;

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use super::site::{Checkout, Site};
use super::{Engine, POLL};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::files;
use crate::git::{Head, Oid, Worktree};
use crate::journal::event::{Base, Before, Event};
use crate::journal::{Started, Store};
use crate::process::{self, Spec, Stop};
use crate::text::some_of;
use crate::work::Item;

/// A setup command that leaves more than this should have them ignored.
const MOST_SETUP_FILES: usize = 100;

pub struct Lane<'a> {
    pub number: usize,
    pub checkout: &'a Checkout,
    /// Ends the turn or the check under way.
    pub stop: Stop,
    pub queue: Option<MutexGuard<'a, ()>>,
    pub has_iterated: bool,
    /// The item whose work a linked checkout holds.
    holds: Option<String>,
    /// The files as they were a moment ago, which spares looking at them all again.
    seen: Option<(Oid, Instant)>,
}

impl<'a> Lane<'a> {
    pub fn new(number: usize, checkout: &'a Checkout) -> Self {
        let stop = Stop::default();
        Self { number, checkout, stop, queue: None, has_iterated: false, holds: None, seen: None }
    }

    pub fn git(&self) -> &'a Worktree {
        &self.checkout.git
    }

    pub fn saw(&mut self, tree: &str) {
        self.seen = Some((tree.to_owned(), Instant::now()));
    }

    pub fn vacate(&mut self) {
        (self.holds, self.queue) = (None, None);
    }

    pub fn before(&self, tree: &str) -> Result<Before> {
        let git = self.git();
        Ok(Before {
            lane: self.checkout.is_lane.then(|| git.root.clone()),
            head: git.head()?,
            tree: tree.to_owned(),
            reflog_position: git.reflog_position(),
        })
    }

    fn current(&mut self, base: &str) -> Result<Oid> {
        match self.seen.take().filter(|(_, when)| when.elapsed() < POLL) {
            Some((tree, _)) => Ok(tree),
            None => self.git().snapshot(base),
        }
    }
}

impl Engine<'_> {
    /// The commit that the run's branch is at.
    pub(super) fn tip(&self) -> Result<Head> {
        let head = self.site.main.git.head()?;
        if head.branch == self.setting.head.branch {
            Ok(head)
        } else {
            Err(self.branch_moved(&head))
        }
    }

    /// Makes the lane hold the work on `item`, and the journal know what it holds.
    pub(super) fn prepare(&self, lane: &mut Lane, item: &Item) -> Result<Started> {
        let (git, tip, known) = (lane.git(), self.tip()?, self.progress(&item.id).started);
        let on_tip = Base { tree: git.tree_of(tip.commit.as_deref())?, commit: tip.commit };
        let started = match known.clone() {
            Some(started) if lane.checkout.is_lane => started,
            Some(started) => self.with_outside_edits(lane, started, on_tip)?,
            None => {
                let tree =
                    if lane.checkout.is_lane { on_tip.tree } else { lane.current(&on_tip.tree)? };
                let base = Base { commit: on_tip.commit, tree: tree.clone() };
                Started { base, tree, conflicts: Vec::new() }
            }
        };
        if known.as_ref() != Some(&started) {
            self.record_started(item, &started)?;
        }
        if lane.checkout.is_lane && lane.holds.as_ref() != Some(&item.id) {
            self.load(lane, item, &started)?;
        }
        Ok(started)
    }

    /// What changed while no agent was at work is the user's. It joins the base, so that it is
    /// neither held against the agent nor set aside with its work.
    fn with_outside_edits(&self, lane: &mut Lane, started: Started, tip: Base) -> Result<Started> {
        let (git, separate) = (lane.git(), self.site.nature.separate_items);
        if separate && tip.commit != started.base.commit {
            return Ok(Started { tree: git.snapshot(&tip.tree)?, base: tip, ..started });
        }
        let tree = lane.current(&started.base.tree)?;
        if tree == started.tree {
            return Ok(started);
        }
        let edited = |base: &Base| -> Result<Base> {
            let tree =
                git.merge_cleanly(&started.tree, &tree, &base.tree)?.unwrap_or(base.tree.clone());
            Ok(Base { commit: base.commit.clone(), tree })
        };
        let (origin, verdicts) = self.recorder.state(|it| (it.origin.clone(), it.baseline.clone()));
        if let Some(origin) = origin.filter(|_| !separate) {
            self.recorder.record(Event::Baseline { base: edited(&origin)?, verdicts })?;
        }
        Ok(Started { base: edited(&started.base)?, tree: tree.clone(), ..started.clone() })
    }

    pub(super) fn record_started(&self, item: &Item, started: &Started) -> Result<()> {
        let (Item { id, title }, Started { base, tree, conflicts }) =
            (item.clone(), started.clone());
        self.recorder.record(Event::ItemStarted { item: id, title, base, tree, conflicts })
    }

    /// What a linked checkout held before is committed, saved or in the journal.
    pub(super) fn load(&self, lane: &mut Lane, item: &Item, started: &Started) -> Result<()> {
        let git = lane.git();
        let head = Head { branch: None, commit: started.base.commit.clone() };
        git.clear_stale_locks(&head)?;
        git.snapshot(&git.head_tree()?)?;
        git.check_out(&started.base.tree)?;
        git.move_head(&head)?;
        git.publish_index()?;
        if started.tree != started.base.tree {
            git.check_out(&started.tree)?;
        }
        lane.checkout.forget_shown();
        lane.holds = Some(item.id.clone());
        self.site.lay_out(lane.checkout)
    }

    /// The linked checkout with this number, made and set up if it is new.
    pub(super) fn open_lane(&self, number: usize) -> Result<Checkout> {
        let main = &self.site.main.git;
        let commit = self.tip()?.commit.unwrap_or_default();
        let (git, _) = {
            // Git cannot add two worktrees at once.
            let _alone = self.queue.lock().unwrap();
            main.linked(&lanes_folder(main).join(number.to_string()), &commit)?
        };
        if let Some(command) = &self.crew.config.parallel.setup
            && SetUp::of(&git).is_none_or(|done| done.command != *command)
        {
            self.set_up(&git, command)?;
        }
        Ok(lane_checkout(self.site, git))
    }

    fn set_up(&self, git: &Worktree, command: &str) -> Result<()> {
        self.recorder.notice(format!("setting up a worktree: {command}"))?;
        let before = git.snapshot(&git.head_tree()?)?;
        run_setup(command, &self.crew.config, git, &self.brake.stop)?;
        let changes = git.changes(&before, &git.snapshot(&before)?)?;
        let added: Vec<_> = changes.into_iter().filter(|it| it.old.is_none()).collect();
        if added.len() > MOST_SETUP_FILES {
            let names = some_of(&added.iter().map(|it| it.name()).collect::<Vec<_>>());
            return Err(Error::new(format!("the setup command made {names}"))
                .hint("add what it makes to .gitignore"));
        }
        git.adopt_index()?;
        let added = added.into_iter().map(|it| it.path).collect();
        let done = serde_json::to_vec(&SetUp { version: 1, command: command.into(), added });
        files::write_atomically(&SetUp::path(git), &done.unwrap_or_default())
    }

    /// Work that waits in a lane is known only to the journal, and git would prune it in time.
    pub(super) fn save_lanes(&self) -> Result<()> {
        for (item, Started { base, tree, .. }) in self.recorder.state(|state| state.under_way()) {
            if tree != base.tree {
                let what = format!("the unfinished work on {item}");
                self.site.save(
                    &self.site.main.git,
                    Some(&item),
                    &tree,
                    base.commit.as_deref(),
                    &what,
                )?;
            }
        }
        Ok(())
    }

    pub(super) fn remove_lanes(&self) -> Result<()> {
        let main = &self.site.main.git;
        let folder = lanes_folder(main);
        for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
            main.remove_linked(&entry.path());
        }
        files::remove(&folder)
    }
}

/// Prepares a new checkout of the project.
pub fn run_setup(command: &str, config: &Config, git: &Worktree, stop: &Stop) -> Result<()> {
    let mut spec = Spec::shell(command, &git.root).env("RALPH_PROJECT", &config.root);
    spec.timeout = config.limits.check_timeout;
    let how = match process::capture(&spec, stop, 2000) {
        Ok(ran) if ran.ending.success() => return Ok(()),
        Ok(ran) => {
            let said = [ran.stdout, ran.stderr].concat();
            format!(
                "{}\n{}",
                ran.ending,
                crate::secrets::mask(String::from_utf8_lossy(&said).trim())
            )
        }
        Err(error) => format!("cannot start: {error}"),
    };
    Err(Error::new(format!("the setup command `{command}` {how}"))
        .hint("mend `setup` under [parallel]"))
}

/// What a lane's setup command left. Those files are no story's work.
#[derive(Serialize, Deserialize)]
struct SetUp {
    version: u32,
    command: String,
    added: Vec<PathBuf>,
}

impl SetUp {
    fn path(git: &Worktree) -> PathBuf {
        git.git_directory.join("ralph-setup.json")
    }

    fn of(git: &Worktree) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(Self::path(git)).ok()?).ok()
    }
}

pub fn lane_checkout(site: &Site, git: Worktree) -> Checkout {
    let added = SetUp::of(&git).map(|done| done.added).unwrap_or_default();
    Checkout::new(
        git.in_place_of(&site.main.git).leaving_out(added),
        site.files().into_keys().collect(),
        true,
    )
}

/// Away from the project if possible, since many tools search upwards or skip paths with `.git`.
pub fn lanes_folder(main: &Worktree) -> PathBuf {
    let digest = files::sha256(main.git_directory.as_os_str().as_encoded_bytes());
    let cache = etcetera::choose_base_strategy().ok().map(|base| base.cache_dir());
    let folder = cache.map(|cache| cache.join("ralph/worktrees").join(&digest[..16]));
    let is_usable =
        |folder: &Path| folder.is_absolute() && files::create_private_folder(folder).is_ok();
    folder.filter(|it| is_usable(it)).unwrap_or_else(|| Store::of(main).folder.join("worktrees"))
}
