//! Beginning or resuming a run. All that can be refused is, before anything is changed.

use std::path::Path;
use std::sync::{Arc, mpsc};

use super::dispatcher::{Dispatcher, Parts};
use super::managed::ManagedFiles;
use super::opening::Opening;
use super::project::{Project, jobs, uses_workers, uses_worktrees};
use super::screen::{Frontend, Screen};
use super::{IsOwnChange, Launch, carry_over, prompt, recovery, refuse_worker, resume};
use crate::attempt::{self, ProcessRole, Setup, Workspace};
use crate::config::Config;
use crate::core::{Core, Policy, Stage};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::files;
use crate::git::Checkout;
use crate::journal::{Follower, InboxEntry, Journal, Lock, RunFolder, Store};
use crate::record::{Budget, Head, OnStuck, Request, RunEnding, RunInfo, State, WorkSpec};
use crate::toolset::agent_info;
use crate::work::{self, Stories};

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
/// With a `given_branch` the run works on that, in worktrees, and leaves the checkout alone.
pub fn run(
    root: &Path,
    given_branch: Option<&str>,
    frontend: Box<dyn Frontend>,
    is_own_change: IsOwnChange,
    choose: impl FnOnce() -> Result<Launch>,
) -> Result<Finished> {
    let open = |root: &Path| -> Result<Checkout> {
        let git = Checkout::open(root)?;
        Ok(match given_branch {
            Some(branch) => git.with_given_branch(branch),
            None => git,
        })
    };
    let git = open(root)?;
    refuse_worker(&git)?;
    let store = Store::of(&git);
    let screen = Screen::open(frontend);
    let started = lock(&store).and_then(|lock| {
        if given_branch.is_some()
            && let Err(error) = recovery::recover_checkout(root, &screen)
        {
            screen.warn(format!("look over the plan's marks: {}", error.message));
        }
        let newest = recovery::recover_newest(&git, &store, &screen);
        let launch = choose()?;
        let newest = recovery::unless_reset(newest, &launch, &screen)?;
        let git = if launch.root == root { git } else { open(&launch.root)? };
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

pub struct Start<'a> {
    pub launch: Launch,
    pub store: Store,
    pub screen: &'a Screen,
    pub is_own_change: IsOwnChange,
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
        let stories = if git.given_branch.is_some() { None } else { self.stories(&git)? };
        let inbox_position = newest.as_ref().map_or(0, |(_, state)| state.inbox_position);
        let branch =
            stories.as_ref().and_then(|stories| stories.plan.branch.clone()).or(git.tip()?.branch);
        let unfinished = newest.filter(|(run, state)| self.resumes(run, state, &git, &branch));
        let mut project = match git.given_branch.clone() {
            Some(branch) => self.open_on_branch(git, &branch, unfinished.as_ref())?,
            None => self.open_in_place(git, given, stories, unfinished.as_ref())?,
        };
        let head = project.git.tip()?;
        if head.branch != branch {
            let message = format!("the checkout was switched to {head} as the run began");
            return Err(Error::new(message).hint("start it again; with --worktree you may switch"));
        }

        let (resumed, state) = unfinished.unzip();
        let state = state.unwrap_or_default();
        resume::restore_marks(&mut *project.work, &state, &self.store)?;
        // With nothing to do, the last run stays the newest, for `ralph report`.
        let has_work = self.launch.request.is_some() || !project.work.backlog().is_complete;
        let is_stored = is_described && (resumed.is_some() || has_work);
        let carried = if resumed.is_none() && is_stored {
            carry_over::requests(&project.git, &self.launch.spec, &project.work.backlog().items)?
        } else {
            Vec::new()
        };
        let scratch = (is_described && !is_stored)
            .then(tempfile::tempdir)
            .transpose()
            .context(|| "cannot make a folder")?;
        let run = match (resumed, &scratch) {
            (Some(run), _) => run,
            (None, Some(scratch)) => RunFolder::temporary(scratch.path()),
            (None, None) if is_stored => self.store.new_run(&project.git)?,
            (None, None) => self.store.new_side_run()?,
        };
        let inbox = self.store.inbox(inbox_position);
        let (ending, setup, info) = self.dispatch(project, head, run, state, inbox, carried)?;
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

    fn dispatch(
        &self,
        project: Project,
        head: Head,
        run: RunFolder,
        state: State,
        mut inbox: Follower,
        mut requests: Vec<Request>,
    ) -> Result<(RunEnding, Setup, RunInfo)> {
        requests.extend(unread_requests(&mut inbox, &run, &state)?);
        requests.extend(self.launch.request.clone());
        let info = self.info(&project, head, &state, run.number, inbox.position)?;
        let Project { git, work, tools, stories, stray, own_changes, config_file, users, doubts } =
            project;
        let policy = work.policy();
        if let Some(warning) = prompt::missing_instructions(&tools.config, policy.role) {
            self.screen.warn(warning);
        }
        let paths = git.paths();
        let keys = if policy.commits { work::managed_keys(&paths, &*work) } else { Vec::new() };
        let (sender, checkout_reports) = mpsc::channel();
        let checkout = Workspace::in_place(
            git.clone(),
            run.clone(),
            Arc::new(move |report| _ = sender.send(report)),
        );
        let process_role = if uses_workers(&tools, &*work) {
            ProcessRole::Coordinator
        } else {
            ProcessRole::Local
        };
        let setup = Setup {
            tools,
            policy,
            checkout: git,
            run,
            isolated: info.isolated,
            own_changes,
            process_role,
        };
        let mut managed = ManagedFiles::new(checkout, info.head.branch.clone(), work, config_file);
        if let Some((started_from, seen)) = users {
            managed.follow(started_from, seen, info.head.commit.clone());
        }
        let parts = Parts {
            core: Core::new(self.policy(&setup, &info), state.clone()),
            setup: &setup,
            journal: Journal::open(&setup.run, state.turns)?,
            screen: self.screen,
            managed,
            checkout_reports,
            inbox,
            instructions: prompt::read_instructions(&setup.tools.config, policy.role)?,
            committed_files: setup.checkout.committable(keys)?,
        };
        self.screen.begin(state.clone());
        let opening = Opening { info: &info, earlier: &state, requests, stray, stories, doubts };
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
        head: Head,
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
            head,
            started_from: project.users.as_ref().map(|(head, _)| head.clone()),
            agent: tools.agents[0].name.clone(),
            model: tools.agents[0].model.clone(),
            jobs,
            isolated: uses_worktrees(tools, &**work, git)?
                || git.given_branch.is_some()
                || has_work_in_worktrees,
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
            starts_no_agent: self.launch.starts_no_agent,
            temp_folder: std::env::temp_dir().display().to_string(),
        }
    }
}

/// What people asked while no run was listening, and still holds.
fn unread_requests(inbox: &mut Follower, run: &RunFolder, state: &State) -> Result<Vec<Request>> {
    let mut requests = Vec::new();
    inbox.read(|entry: InboxEntry, _| requests.push(entry.request))?;
    requests.retain(|request| match request {
        // A new run has these from `carry_over`.
        _ if carry_over::is_for_a_story(request) => state.info.is_some(),
        Request::Hint { .. } => !run.is_temporary(),
        // Its files may have changed since, and the person was told to ask again.
        Request::Decide { handover, .. } if handover.aim.is_some() => false,
        Request::Decide { .. } => state.info.is_some(),
        _ => false,
    });
    Ok(requests)
}
