//! Beginning or resuming a run. All that can be refused is, before anything is changed.

use std::path::Path;
use std::sync::{Arc, mpsc};

use super::dispatcher::{Dispatcher, Parts};
use super::managed::{self, ManagedFiles};
use super::screen::{Frontend, Screen};
use super::{IsOwnChange, Launch, plan_branch, prompt, recovery, refuse_worker, resume, warnings};
use crate::attempt::{self, SET_ASIDE, Setup, Workspace};
use crate::config::{self, Config};
use crate::core::{Core, Input, Policy, Stage};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::files::{self, PARTIAL_PREFIX};
use crate::git::{Change, Checkout};
use crate::journal::{Follower, InboxEntry, Journal, Lock, RunFolder, Store};
use crate::paths::OWN_FOLDERS;
use crate::record::{
    Budget, Event, OnStuck, Request, Role, RunEnding, RunInfo, State, TreeId, WorkSpec,
};
use crate::text::{shown_path, some_of};
use crate::toolset::{Toolset, agent_info};
use crate::work::{self, Stories, Work};

/// A run that has ended. No other can start in the checkout while this lives.
pub struct Finished {
    pub ending: RunEnding,
    pub config: Config,
    pub checkout: Checkout,
    pub info: RunInfo,
    /// `None` if there was nothing to do, or the run was not stored.
    pub run: Option<RunFolder>,
    pub lock: Lock,
}

/// `choose` is called with the lock held and any crash recovered from, to say what is to be run.
pub fn run(
    root: &Path,
    frontend: Box<dyn Frontend>,
    is_own_change: IsOwnChange,
    choose: impl FnOnce() -> Result<Launch>,
) -> Result<Finished> {
    let git = Checkout::open(root)?;
    refuse_worker(&git)?;
    let store = Store::new(&git.git_directory);
    let screen = Screen::open(frontend);
    let started = lock(&store).and_then(|lock| {
        let newest = recovery::recover_newest(&git, &store, &screen)?;
        let launch = choose()?;
        let git = if launch.root == root { git } else { Checkout::open(&launch.root)? };
        let start = Start { launch, store, screen: &screen, is_own_change };
        start.run(git, newest, lock)
    });
    started.map_err(|mut error| {
        error.hints.splice(..0, files::full_disk_hint(root));
        error
    })
}

fn lock(store: &Store) -> Result<Lock> {
    let command = std::env::args_os().nth(1).unwrap_or_default();
    store.lock(&command.to_string_lossy())
}

struct Start<'a> {
    launch: Launch,
    store: Store,
    screen: &'a Screen,
    is_own_change: IsOwnChange,
}

/// The checkout, once it is on the plan's branch, and the work that it holds.
struct Project {
    git: Checkout,
    work: Box<dyn Work>,
    tools: Toolset,
    stories: Option<Stories>,
    /// The files, if they hold uncommitted work that is not the run's.
    stray: Option<TreeId>,
}

impl Start<'_> {
    fn run(
        mut self,
        git: Checkout,
        newest: Option<(RunFolder, State)>,
        lock: Lock,
    ) -> Result<Finished> {
        let given = self.launch.work.take();
        let is_described = given.is_none();
        let stories = self.stories(&git)?;
        let inbox_position = newest.as_ref().map_or(0, |(_, state)| state.inbox_position);
        let branch =
            stories.as_ref().and_then(|stories| stories.plan.branch.clone()).or(git.branch()?);
        let unfinished = newest.filter(|(run, state)| self.resumes(run, state, &git, &branch));
        let mut project = self.open_project(git, given, stories, unfinished.as_ref())?;

        let (resumed, state) = unfinished.unzip();
        let state = state.unwrap_or_default();
        resume::restore_marks(&mut *project.work, &state, &self.store)?;
        // With nothing to do, the last run stays the newest, for `ralph report`.
        let is_stored = is_described && (resumed.is_some() || !project.work.backlog().is_complete);
        let scratch =
            (!is_stored).then(tempfile::tempdir).transpose().context(|| "cannot make a folder")?;
        let run = match (resumed, &scratch) {
            (Some(run), _) => run,
            (None, Some(scratch)) => RunFolder::temporary(scratch.path()),
            (None, None) => self.store.new_run()?,
        };
        let inbox = self.store.inbox(inbox_position);
        let (ending, setup, info) = self.dispatch(project, run, state, inbox)?;
        let run = is_stored.then_some(setup.run);
        Ok(Finished {
            ending,
            config: setup.tools.config,
            checkout: setup.checkout,
            info,
            run,
            lock,
        })
    }

    fn stories(&self, git: &Checkout) -> Result<Option<Stories>> {
        let WorkSpec::Stories { plan, story } = &self.launch.spec else { return Ok(None) };
        let paths = git.paths();
        let stories = Stories::open(&paths, plan, story.clone(), &|key| paths.read(key))?;
        stories.ensure_ready().map(|()| Some(stories))
    }

    /// Whether the newest run is of this work, can go on, and should.
    fn resumes(
        &self,
        run: &RunFolder,
        state: &State,
        git: &Checkout,
        branch: &Option<String>,
    ) -> bool {
        let is_same = state.info.as_ref().is_some_and(|info| {
            info.job == self.launch.spec && info.folder == git.prefix && info.head.branch == *branch
        });
        let is_decided =
            || self.store.state_with_inbox(run).is_ok_and(|state| !state.decided(false).is_empty());
        let is_wanted = || self.launch.resume == Some(true) || is_decided();
        let can_go_on = state.resumable() || (state.awaits_a_person() && is_wanted());
        let ask = || {
            let state = state.clone();
            self.screen.now(move |frontend| frontend.wants_to_resume(&state))
        };
        is_same && can_go_on && self.launch.resume.unwrap_or_else(ask)
    }

    fn open_project(
        &self,
        git: Checkout,
        given: Option<Box<dyn Work>>,
        stories: Option<Stories>,
        unfinished: Option<&(RunFolder, State)>,
    ) -> Result<Project> {
        let paths = git.paths();
        let earlier = unfinished.map(|(_, state)| state);
        let open = || work::open(&self.launch.spec, &paths, &|key| paths.read(key), earlier);
        let work = given.map_or_else(open, Ok)?;
        let tools = self.load_tools(&git, &*work)?;
        if let Some(operation) = git.unfinished_operation()? {
            return Err(Error::new(format!("a {operation} is under way in this checkout"))
                .hint(format!("finish it, or give it up with `git {operation} --abort`")));
        }
        let git = git.leaving_out(managed::keys(&paths, &*work));
        let tree = self.first_snapshot(&git, unfinished.is_some())?;
        let mut project = Project { git, work, tools, stories, stray: None };
        let has_stray = self.has_stray_work(&project, &tree, unfinished)?;
        project.stray = has_stray.then_some(tree);

        let Some(stories) = &project.stories else { return Ok(project) };
        let commit = project.git.resolve("HEAD")?;
        if let Some(folder) = plan_branch::enter(&project.git, &self.store, stories)? {
            self.screen.note(format!("Archived the former plan in {}", shown_path(&folder)));
        }
        if stories.files().iter().any(|(key, was)| paths.read(key).is_ok_and(|now| now != *was)) {
            project.work = open()?;
            project.git = project.git.leaving_out(managed::keys(&paths, &*project.work));
        }
        if project.git.resolve("HEAD")? != commit {
            project.tools = self.load_tools(&project.git, &*project.work)?;
            project.stray =
                has_stray.then(|| project.git.snapshot(&project.git.head_tree()?)).transpose()?;
        }
        stories.plan.warnings.iter().for_each(|warning| self.screen.warn(warning.clone()));
        Ok(project)
    }

    fn load_tools(&self, git: &Checkout, work: &dyn Work) -> Result<Toolset> {
        let policy = work.policy();
        let backlog = work.backlog();
        let tools = Toolset::load(&git.root, &self.launch.flags, policy.role, &backlog.agents())?;
        if !backlog.is_complete {
            for (agent, role) in tools.everyone(policy.role) {
                agent.ensure_usable(&git.root, attempt::access(role))?;
            }
            if policy.commits {
                git.ensure_identity()?;
            }
        }
        Ok(tools)
    }

    /// Also settles what the run's snapshots will see.
    fn first_snapshot(&self, git: &Checkout, is_resumed: bool) -> Result<TreeId> {
        let mut own = OWN_FOLDERS.map(String::from).to_vec();
        own.extend([format!("{PARTIAL_PREFIX}*"), SET_ASIDE.into()]);
        git.exclude(&own)?;
        let flagged = git.clear_index_flags()?;
        if !flagged.is_empty() {
            let names =
                some_of(&flagged.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>());
            self.screen.warn(format!(
                "git is set to overlook {names}, so an agent's edits there may be checked and not \
                committed; `git ls-files -v` shows such flags"
            ));
        }
        if is_resumed {
            git.reuse_snapshot_index()?;
            return git.snapshot(&git.head_tree()?);
        }
        git.reset_snapshot_index()?;
        git.note_ignored()?;
        let snapshot = git.full_snapshot(&git.head_tree()?)?;
        if !snapshot.empty_repositories.is_empty() {
            git.exclude_artifacts(snapshot.empty_repositories)?;
        }
        Ok(snapshot.tree)
    }

    /// Whether there is uncommitted work that is not this run's own. A plan refuses to start then,
    /// unless it is told to.
    fn has_stray_work(
        &self,
        project: &Project,
        tree: &TreeId,
        unfinished: Option<&(RunFolder, State)>,
    ) -> Result<bool> {
        let Project { git, work, tools, .. } = project;
        let policy = work.policy();
        let uses_worktrees = jobs(tools, &**work, git)? > 1;
        let is_ours = unfinished.is_some_and(|(run, _)| {
            let state = self.store.state_with_inbox(run).unwrap_or_default();
            let was_isolated = state.info.as_ref().is_some_and(|info| info.isolated);
            let is_as_found = state.origin.as_ref().is_some_and(|origin| origin.tree == *tree);
            let has_work =
                state.under_way().iter().any(|(id, _)| resume::goes_on(&state, &**work, id));
            // A run in worktrees goes on beside whatever the user is doing.
            !policy.commit_per_item || is_as_found || has_work || (was_isolated && uses_worktrees)
        });
        if is_ours || policy.role != Role::Worker || work.backlog().is_complete {
            return Ok(false);
        }
        let mut stray = plan_branch::stray_changes(git, tree, self.is_own_change)?;
        // No worktree will ever see a file that is only here.
        stray.retain(|change| !uses_worktrees || change.old.is_some());
        if policy.commit_per_item && !self.launch.allow_dirty && !stray.is_empty() {
            return Err(Error::new(format!(
                "there is uncommitted work: {}",
                Change::names(&stray)
            ))
            .hint("commit or stash it, or have git ignore it")
            .hint(
                "or pass --allow-dirty: it is then saved under a ref, and stays among the files",
            ));
        }
        Ok(!stray.is_empty())
    }

    fn dispatch(
        &self,
        project: Project,
        run: RunFolder,
        state: State,
        mut inbox: Follower,
    ) -> Result<(RunEnding, Setup, RunInfo)> {
        let requests = unread_requests(&mut inbox, &run, &state)?;
        let info = self.info(&project, &state, run.number, inbox.position)?;
        let Project { git, work, tools, stories, stray } = project;
        let policy = work.policy();
        let prompt_file = prompt::instructions_path(&tools.config, policy.role);
        if let Some(missing) =
            prompt_file.filter(|path| !path.exists() && policy.role == Role::Worker)
        {
            self.screen.warn(format!(
                "there is no {}, so the built-in instructions are used",
                shown_path(&missing)
            ));
        }
        let paths = git.paths();
        let keys = if policy.commits { managed::keys(&paths, &*work) } else { Vec::new() };
        let (sender, checkout_reports) = mpsc::channel();
        let checkout = Workspace::in_place(
            git.clone(),
            run.clone(),
            Arc::new(move |report| _ = sender.send(report)),
        );
        let setup = Setup { tools, policy, checkout: git, run, isolated: info.isolated };
        let parts = Parts {
            core: Core::new(self.policy(&setup, &info), state.clone()),
            setup: &setup,
            journal: Journal::open(&setup.run, state.turns)?,
            screen: self.screen,
            managed: ManagedFiles::new(
                checkout,
                info.head.branch.clone(),
                work,
                paths.read(&paths.key(config::FILE_NAME))?,
            ),
            checkout_reports,
            inbox,
            instructions: prompt::read_instructions(&setup.tools.config, policy.role)?,
            committed_files: setup.checkout.committable(keys)?,
        };
        self.screen.begin(state.clone());
        let opening = Opening { info: &info, earlier: &state, requests, stray, stories };
        let ending = Dispatcher::run(parts, info.jobs, |dispatcher| opening.record(dispatcher));
        let hint = "fix that, and then run `ralph resume`";
        Ok((
            ending.map_err(|error| error.with_kind(ErrorKind::NeedsPerson).hint(hint))?,
            setup,
            info,
        ))
    }

    fn info(
        &self,
        project: &Project,
        state: &State,
        run: u32,
        inbox_position: u64,
    ) -> Result<RunInfo> {
        let Project { git, work, tools, .. } = project;
        let limits = &tools.config.limits;
        let jobs = jobs(tools, &**work, git)?;
        let has_work_in_worktrees =
            state.info.as_ref().is_some_and(|info| info.isolated) && !state.under_way().is_empty();
        // The default follows the open stories, and must not shrink as they get done.
        let earlier = state.info.as_ref().filter(|info| info.flags.max_iterations.is_none());
        let default_iterations =
            work.default_iterations().max(earlier.and_then(|info| info.limits.iterations));
        Ok(RunInfo {
            run,
            job: self.launch.spec.clone(),
            folder: git.prefix.clone(),
            flags: self.launch.flags.clone(),
            head: git.head()?,
            agent: tools.agents[0].name.clone(),
            model: tools.agents[0].model.clone(),
            jobs,
            isolated: jobs > 1 || has_work_in_worktrees,
            limits: Budget {
                iterations: limits.max_iterations.or(default_iterations),
                cost_usd: limits.max_cost,
                seconds: limits.max_time.map(|span| span.as_secs_f64()),
                tokens: limits.max_tokens,
            },
            inbox_position,
        })
    }

    fn policy(&self, setup: &Setup, info: &RunInfo) -> Policy {
        let tools = &setup.tools;
        let config = &tools.config;
        let has_verifier = |stage: &Stage| {
            tools.verifiers.iter().any(|verifier| attempt::stage_of(verifier) == *stage)
        };
        let has_exclusive_check = tools.verifiers.iter().any(|verifier| verifier.is_exclusive);
        Policy {
            spec: info.job.clone(),
            work: setup.policy,
            jobs: info.jobs,
            isolated: info.isolated,
            budget: info.limits,
            pause: config.limits.pause,
            on_stuck: match config.on_stuck.unwrap_or(OnStuck::Ask) {
                OnStuck::Ask if !self.screen.can_ask => OnStuck::Retry,
                chosen => chosen,
            },
            agents: tools.agents.iter().map(agent_info).collect(),
            fallback: tools.fallback.clone(),
            escalate: tools.escalate.clone(),
            later_stages: [Stage::Proofs, Stage::Reviews]
                .into_iter()
                .filter(has_verifier)
                .collect(),
            max_checks: if has_exclusive_check {
                1
            } else {
                config.parallel.checks.unwrap_or(info.jobs)
            },
            can_resume: !setup.run.is_temporary(),
            temp_folder: std::env::temp_dir().display().to_string(),
        }
    }
}

fn jobs(tools: &Toolset, work: &dyn Work, git: &Checkout) -> Result<usize> {
    let wanted = tools.config.parallel.jobs.min(work.backlog().items.len());
    // Worktrees are made from a commit.
    let is_possible = wanted > 1 && work.policy().commit_per_item && git.resolve("HEAD")?.is_some();
    Ok(if is_possible { wanted } else { 1 })
}

/// What people asked while no run was listening, and still holds.
fn unread_requests(inbox: &mut Follower, run: &RunFolder, state: &State) -> Result<Vec<Request>> {
    let mut requests = Vec::new();
    inbox.read(|entry: InboxEntry, _| requests.push(entry.request))?;
    requests.retain(|request| match request {
        Request::Hint { .. } => !run.is_temporary(),
        Request::Decide { .. } => state.info.is_some(),
        _ => false,
    });
    Ok(requests)
}

/// What a run has to record before its first task.
struct Opening<'a> {
    info: &'a RunInfo,
    /// Empty for a new run.
    earlier: &'a State,
    requests: Vec<Request>,
    stray: Option<TreeId>,
    stories: Option<Stories>,
}

impl Opening<'_> {
    fn record(self, dispatcher: &mut Dispatcher) -> Result<()> {
        let Parts { setup, managed, .. } = dispatcher.parts();
        managed.back_up()?;
        setup.run.beat()?;
        let info = Box::new(self.info.clone());
        dispatcher.record(if self.earlier.info.is_some() {
            Event::RunResumed(info)
        } else {
            Event::RunStarted(info)
        })?;
        dispatcher.push_backlog();
        // From here on the run has begun, and an error is its ending.
        if let Err(error) = self.take_over(dispatcher) {
            dispatcher.push(Input::Error(error));
        }
        Ok(())
    }

    fn take_over(self, dispatcher: &mut Dispatcher) -> Result<()> {
        let Parts { setup, managed, .. } = dispatcher.parts();
        if !setup.run.is_temporary() {
            managed.write_to_checkout()?;
        }
        if self.earlier.info.is_some() {
            managed.checkout.record(Event::notice(format!(
                "going on after iteration {}",
                self.earlier.iterations
            )));
        }
        for request in self.requests {
            dispatcher.push(Input::Request { request, inbox_position: self.info.inbox_position });
        }
        dispatcher.work_off_pending();

        let Parts { setup, managed, core, .. } = dispatcher.parts();
        let checkout = &managed.checkout;
        if let Some(tree) = &self.stray {
            let (head, what) =
                (self.info.head.commit.as_ref(), "the uncommitted work that the run found");
            if setup.policy.commit_per_item {
                checkout.save(None, tree, head, what)?;
            } else {
                checkout.save_quietly(tree, head, what)?;
            }
        }
        resume::move_work(checkout, &*managed.work, self.earlier, core.state(), setup.isolated)?;
        if managed.work.backlog().ready().next().is_some() {
            warnings::about_settings(setup, self.info, self.stories.as_ref())
                .into_iter()
                .for_each(|event| checkout.record(event));
        }
        dispatcher.push_backlog();
        Ok(())
    }
}
