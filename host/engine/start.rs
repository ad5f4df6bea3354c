//! Beginning or resuming a run. All that can be refused is, before anything is changed.

use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex};

use super::brake::Brake;
use super::caller::{self, Caller};
use super::opening::Opening;
use super::site::{self, Checkout, Site};
use super::{Crew, Engine, branch, recovery};
use crate::config::{self, Overrides};
use crate::error::{Context, Error, Exit, Result};
use crate::files::{self, PARTIAL_PREFIX};
use crate::git::Worktree;
use crate::journal::event::{Budget, Job, Listed, Request, Role, Setting, Status};
use crate::journal::{self, Display, Letter, Recorder, RunFolder, State, Store};
use crate::text::some_of;
use crate::ui::{self, ask, say};
use crate::work::{self, Place, Stories, Work};
use crate::{finish, setup};

pub struct Launch {
    pub root: PathBuf,
    pub job: Job,
    pub flags: Overrides,
    pub allow_dirty: bool,
    /// Whether to go on with an unfinished run of the same job. `None` asks, or else does.
    pub resume: Option<bool>,
    pub json: bool,
    /// Work that no file describes. Its run is not kept.
    pub work: Option<Box<dyn Work>>,
}

impl Launch {
    pub fn new(root: &Path, job: Job, flags: Overrides, json: bool) -> Self {
        Self {
            root: root.to_owned(),
            job,
            flags,
            allow_dirty: false,
            resume: None,
            json,
            work: None,
        }
    }
}

/// The newest run, if it is this job's and can go on.
type Unfinished = Option<(RunFolder, State)>;

/// `settle` is called with the lock held and the checkout in order, to say what is to be run.
pub fn run(root: &Path, json: bool, settle: impl FnOnce() -> Result<Launch>) -> Result<Exit> {
    let git = Worktree::open(root)?;
    journal::refuse_worker(root)?;
    run_in(git, root, json, settle).map_err(|error| files::blame_disk(error, root))
}

fn run_in(
    git: Worktree,
    root: &Path,
    json: bool,
    settle: impl FnOnce() -> Result<Launch>,
) -> Result<Exit> {
    let store = Store::of(&git);
    let command = std::env::args_os().nth(1).unwrap_or_default();
    let _lock = store.lock(&command.to_string_lossy())?;
    let display = ui::display(json);
    let mut newest =
        store.newest_run().map(|run| run.state().map(|state| (run, state))).transpose()?;
    if let Some((run, state)) = newest.take_if(|(_, state)| recovery::is_needed(state)) {
        recovery::recover(&git.top, run.clone(), state, &*display)?;
        newest = Some((run.clone(), run.state()?));
    }
    let launch = settle()?;
    let git = if launch.root == root { git } else { Worktree::open(&launch.root)? };
    Start { launch, store, display: &*display }.run(git, newest)
}

struct Start<'a> {
    launch: Launch,
    store: Store,
    display: &'a dyn Display,
}

impl Start<'_> {
    fn run(mut self, git: Worktree, newest: Option<(RunFolder, State)>) -> Result<Exit> {
        let place = Place::of(&git);
        let given = self.launch.work.take();
        let is_kept = given.is_none();
        let stories = self.stories(&place)?;
        let branch = stories.as_ref().and_then(|it| it.plan.branch.clone()).or(git.head()?.branch);
        let inbox_position = newest.as_ref().map_or(0, |(_, state)| state.inbox_position);
        let unfinished = self.unfinished(newest, &place, &branch);
        let job = self.launch.job.clone();
        let open = || work::open(&job, &place, &|key| place.read(key), unfinished.is_some());
        let mut work = match (given, &stories) {
            (Some(work), _) => work,
            (None, Some(stories)) => Box::new(stories.clone()),
            (None, None) => open()?,
        };
        let mut crew = self.crew(&git, &*work)?;
        if let Some(operation) = git.unfinished_operation() {
            return Err(Error::new(format!("a {operation} is under way in this checkout"))
                .hint(format!("finish it, or give it up with `git {operation} --abort`")));
        }

        let git = git.leaving_out(site::own_paths(&place, &*work));
        let own: Vec<String> = setup::OWN_FOLDERS.map(String::from).into();
        git.exclude(
            &[own, vec![format!("{PARTIAL_PREFIX}*"), super::stock::SET_ASIDE.into()]].concat(),
        )?;
        let overlooked = git.stop_overlooking()?;
        if !overlooked.is_empty() {
            let names = some_of(&Vec::from_iter(overlooked.iter().map(|it| it.to_string_lossy())));
            say::warning(&format!(
                "git is told to overlook {names}, so an agent's edits there may be checked and not \
                committed; `git ls-files -v` shows such flags"
            ));
        }
        if unfinished.is_some() {
            git.reuse_index()?
        } else {
            git.adopt_index()?;
            git.note_ignored()?
        }
        let look = || git.snapshot(&git.head_tree()?);
        let mut tree = look()?;
        if unfinished.is_none() && !git.unrecorded().is_empty() {
            git.disregard(git.unrecorded())?;
        }
        let stray = self.stray(&git, &tree, &*work, &unfinished)?;
        if let Some(stories) = &stories {
            let head = git.head()?;
            branch::enter(&git, &self.store, stories)?;
            if git.head()?.commit != head.commit {
                (crew, tree) = (self.crew(&git, &*work)?, look()?);
            }
            if stories.files().iter().any(|(key, was)| place.read(key).is_ok_and(|now| now != *was))
            {
                work = open()?;
            }
            stories.plan.warnings.iter().for_each(|warning| say::warning(warning));
        }
        self.carry_over(&mut *work, &unfinished)?;

        // With nothing to do, the last run stays the newest, for `ralph report`.
        let is_kept = is_kept && (unfinished.is_some() || !work.is_complete());
        let scratch =
            (!is_kept).then(tempfile::tempdir).transpose().context(|| "cannot make a folder")?;
        let is_resumed = unfinished.is_some();
        let (folder, state) = match (unfinished, &scratch) {
            (Some(unfinished), _) => unfinished,
            (None, Some(scratch)) => (RunFolder::temporary(scratch.path()), State::default()),
            (None, None) => (self.store.new_run()?, State::default()),
        };
        let mut letters = Vec::new();
        let mut inbox = self.store.inbox(inbox_position);
        inbox.read(|letter: Letter, _| letters.push(letter.request))?;
        letters.retain(|request| match request {
            Request::Hint { .. } => is_kept,
            Request::Decide { .. } => is_resumed,
            _ => false,
        });
        let setting = self.setting(&git, &crew, &*work, &state, folder.number, inbox.position)?;
        let committed_files = match work.nature().commits {
            true => git.committable(site::own_paths(&place, &*work))?,
            false => Vec::new(),
        };
        let config = place.read(&place.key(config::FILE_NAME))?;
        let recorder = Recorder::open(folder, state, self.display)?;
        let site = Site::new(recorder, Checkout::new(git, Vec::new(), false), work, config);
        let brake = Brake::default();
        brake.obey_signals()?;
        let (recorder, limits) = (&site.recorder, &crew.config.limits);
        let engine = Engine {
            site: &site,
            recorder,
            crew: &crew,
            caller: Caller { recorder, brake: &brake, limits, budget: setting.limits },
            brake: &brake,
            setting,
            committed_files,
            taken: Mutex::default(),
            released: Condvar::new(),
            queue: Mutex::default(),
            counting: Mutex::default(),
        };
        let opening = Opening { is_resumed, letters, tree, stray, stories };
        let exit = engine.run(opening, inbox).map_err(|error| {
            error.exit(Exit::NeedsPerson).hint("once that is mended, `ralph resume` goes on")
        })?;
        if is_kept {
            finish::conclude(&crew.config, &site.main.git, &recorder.folder);
        } else if self.launch.flags.pull_request == Some(true) {
            finish::deliver_late(&crew.config, &site.main.git, self.store.newest_run(), &job);
        }
        Ok(exit)
    }

    fn stories(&self, place: &Place) -> Result<Option<Stories>> {
        let Job::Stories { plan, story } = &self.launch.job else { return Ok(None) };
        let stories = Stories::open(place, plan, story.clone(), &|key| place.read(key))?;
        stories.ensure_ready().map(|()| Some(stories))
    }

    fn unfinished(&self, newest: Unfinished, place: &Place, branch: &Option<String>) -> Unfinished {
        newest.filter(|(run, state)| {
            let is_same = state.setting.as_ref().is_some_and(|it| {
                it.job == self.launch.job && it.folder == place.prefix && it.head.branch == *branch
            });
            let asks = || self.launch.json || ask::whether_to_resume(state, self.display);
            let is_decided =
                || self.store.standing(run).is_ok_and(|it| !it.decided(false).is_empty());
            let is_wanted = || self.launch.resume == Some(true) || is_decided();
            let can_go_on = state.resumable() || (state.awaits_a_person() && is_wanted());
            is_same && can_go_on && self.launch.resume.unwrap_or_else(asks)
        })
    }

    fn crew(&self, git: &Worktree, work: &dyn Work) -> Result<Crew> {
        let nature = work.nature();
        let crew = Crew::assemble(&git.root, &self.launch.flags, nature.role)?;
        if !work.is_complete() {
            for (agent, role) in crew.everyone(nature.role) {
                agent.ensure_usable(&git.root, caller::access(role))?;
            }
            if nature.commits {
                git.ensure_identity()?;
            }
        }
        Ok(crew)
    }

    /// Uncommitted work that is not this run's own. A plan refuses it, unless told otherwise.
    fn stray(
        &self,
        git: &Worktree,
        tree: &str,
        work: &dyn Work,
        unfinished: &Unfinished,
    ) -> Result<bool> {
        let nature = work.nature();
        let is_ours = unfinished.as_ref().is_some_and(|(run, _)| {
            let state = self.store.standing(run).unwrap_or_default();
            let goes_on = |id: &String| {
                state.progress(id).decision.is_some() || work.next(&|open| open == id).is_some()
            };
            let is_isolated = state.setting.as_ref().is_some_and(|setting| setting.isolated);
            let found_so = state.origin.as_ref().is_some_and(|origin| origin.tree == tree);
            !nature.separate_items
                || found_so
                || (!is_isolated && state.under_way().iter().any(|(id, _)| goes_on(id)))
        });
        if is_ours || nature.role != Role::Worker || work.is_complete() {
            return Ok(false);
        }
        let names = branch::stray_changes(git, tree)?;
        if nature.separate_items && !self.launch.allow_dirty && !names.is_empty() {
            return Err(branch::refuse_stray(&names));
        }
        Ok(!names.is_empty())
    }

    /// Restores what only the journal knows: a plan has no mark for blocked or skipped, and a task
    /// has no file.
    fn carry_over(&self, work: &mut dyn Work, unfinished: &Unfinished) -> Result<()> {
        let state = unfinished.as_ref().map(|(_, state)| state);
        let known = |item: &Listed| {
            let lists = |state: &&State| {
                state.listed.iter().any(|it| it.id == item.id && it.title == item.title)
            };
            state
                .filter(|state| state.items.contains_key(&item.id))
                .filter(lists)?
                .items
                .get(&item.id)
        };
        let separate = work.nature().separate_items;
        for item in work.items().into_iter().filter(|item| item.state == Status::Open) {
            let is_lost = |status: &Status| match separate {
                true => matches!(status, Status::Blocked | Status::Skipped),
                false => item.id == work::TASK,
            };
            if let Some(status) = known(&item).and_then(|it| it.settled).filter(is_lost) {
                work.mark(&item.id, status, "")?;
            }
        }
        skip_as_before(work, &self.store, |item| known(item).is_some_and(|it| it.started.is_some()))
    }

    fn setting(
        &self,
        git: &Worktree,
        crew: &Crew,
        work: &dyn Work,
        state: &State,
        run: u32,
        inbox_position: u64,
    ) -> Result<Setting> {
        let (limits, head, earlier) = (&crew.config.limits, git.head()?, state.setting.as_ref());
        // Lanes are made from a commit.
        let can_isolate = work.nature().separate_items && head.commit.is_some();
        let jobs = if can_isolate { crew.config.parallel.jobs.min(work.items().len()) } else { 1 };
        let was_isolated = earlier.is_some_and(|it| it.isolated) && !state.under_way().is_empty();
        // The default follows the open stories, and must not shrink as they get done.
        let standing = earlier.filter(|it| it.flags.max_iterations.is_none());
        let default = work.default_iterations().max(standing.and_then(|it| it.limits.iterations));
        Ok(Setting {
            run,
            job: self.launch.job.clone(),
            folder: git.prefix.clone(),
            flags: self.launch.flags.clone(),
            head,
            agent: crew.agents[0].name.clone(),
            model: crew.agents[0].model.clone(),
            jobs,
            isolated: jobs > 1 || was_isolated,
            limits: Budget {
                iterations: limits.max_iterations.or(default),
                cost_usd: limits.max_cost,
                seconds: limits.max_time.map(|span| span.as_secs_f64()),
                tokens: limits.max_tokens,
            },
            inbox_position,
        })
    }
}

/// A story that a person skipped in an earlier run stays skipped.
pub(super) fn skip_as_before(
    work: &mut dyn Work,
    store: &Store,
    is_under_way: impl Fn(&Listed) -> bool,
) -> Result<()> {
    let (skipped, separate) = (store.skipped()?, work.nature().separate_items);
    for item in work.items().into_iter().filter(|it| separate && it.state == Status::Open) {
        if !is_under_way(&item) && skipped.contains(&(item.id.clone(), item.title)) {
            work.mark(&item.id, Status::Skipped, "")?;
        }
    }
    Ok(())
}
