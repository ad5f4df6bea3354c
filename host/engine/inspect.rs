//! `ralph verify`: every verifier once, outside a run. It leaves no record.

use std::path::Path;

use super::brake::Brake;
use super::caller::Caller;
use super::review::Review;
use crate::config::{Config, Overrides};
use crate::error::{Context, Error, Exit, Result};
use crate::git::Worktree;
use crate::journal::event::{Budget, Event, Verdict};
use crate::journal::{Recorder, RunFolder, State};
use crate::plugin::Plugins;
use crate::ui::{self, say};
use crate::verify::{self, Hearing, Workspace};
use crate::work::{Goal, TASK};

/// What is verified.
pub struct Scope {
    /// A new checkout of HEAD, in place of the files as they are.
    pub clean: bool,
    /// The revision that the change is measured from.
    pub base: Option<String>,
    pub goal: Goal,
}

pub fn inspect(root: &Path, flags: &Overrides, scope: &Scope, json: bool) -> Result<Exit> {
    let config = Config::load(root, flags)?;
    let scratch = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
    let main = Worktree::open(root)?.with_index(scratch.path().join("index"));
    let head = main.resolve("HEAD")?;
    let base = match &scope.base {
        Some(name) => Some(main.resolve(&format!("{name}^{{commit}}"))?.ok_or_else(|| {
            Error::new(format!("`{name}` names no commit"))
                .hint("give --base a branch, a tag or an id")
        })?),
        None if scope.clean => main.resolve("HEAD^")?,
        None => head.clone(),
    };
    let base = main.tree_of(base.as_deref())?;
    let inspection = Inspection { config: &config, scope, base, scratch: scratch.path(), json };
    if !scope.clean {
        return inspection.run(&main);
    }
    let Some(head) = head else {
        return Err(
            Error::new("there is no commit to check out").hint("commit, or leave out --clean")
        );
    };
    main.submodule_warning(config.parallel.setup.as_ref()).into_iter().for_each(say::warning);
    let top = scratch.path().join("checkout");
    let exit = main.linked(&top, &head).and_then(|(clean, _)| inspection.run(&clean));
    main.remove_linked(&top);
    exit
}

struct Inspection<'a> {
    config: &'a Config,
    scope: &'a Scope,
    base: String,
    scratch: &'a Path,
    json: bool,
}

impl Inspection<'_> {
    fn run(&self, git: &Worktree) -> Result<Exit> {
        let (config, goal) = (self.config, &self.scope.goal);
        let plugins = Plugins::open(&config.plugins)?;
        let configured = config.verifiers(&plugins)?;
        let detected = verify::detect(&configured, &git.root);
        let mut verifiers =
            verify::with_checks(&plugins, &configured, &detected, goal.check.as_ref())?;
        if goal.task.is_empty() && verifiers.iter().any(|verifier| verifier.oracle.is_some()) {
            say::note("The Oracle is left out: give it something to judge with --story or --task.");
            verifiers.retain(|verifier| verifier.oracle.is_none());
        }
        let (display, brake) = (ui::display(self.json), Brake::default());
        brake.obey_signals()?;
        if let Some(command) = config.parallel.setup.as_ref().filter(|_| self.scope.clean) {
            super::lane::run_setup(command, config, git, &brake.stop)?;
        }
        let recorder =
            &Recorder::open(RunFolder::temporary(self.scratch), State::default(), &*display)?;
        let caller =
            Caller { recorder, brake: &brake, limits: &config.limits, budget: Budget::default() };
        let tree = git.snapshot(&git.head_tree()?)?;
        let item = goal.story.as_deref().unwrap_or(TASK);
        let mut verdicts: Vec<Verdict> = Vec::new();
        for verifier in &verifiers {
            let before = verifier.oracle.as_ref().map(|_| git.snapshot(&tree)).transpose()?;
            let changed = || {
                let changed = before != Some(git.snapshot(&tree)?);
                Ok(changed.then(|| "the project changed during a turn that may only read".into()))
            };
            let review = Review {
                caller: &caller,
                item,
                story: goal.story.as_deref(),
                iteration: 0,
                directory: &git.root,
                lane: 1,
                stop: &brake.stop,
                take_back: &changed,
            };
            let hearing = Hearing {
                workspace: Workspace::new(git, &self.base, &tree),
                goal,
                message: "",
                iteration: 0,
                checks: verify::commands(&verifiers),
                baseline: Vec::new(),
                item: Some(item),
                recorder,
                oracle: &|agent, verifier, question| review.ask(agent, verifier, question),
                timeout: config.limits.check_timeout,
                stop: &brake.stop,
            };
            let judged = hearing.judge(verifier, &verdicts);
            if let Some(halt) = brake.halt() {
                return Err(halt.cause);
            }
            let (verdict, _) = judged.map_err(|fault| fault.exit(Exit::Incomplete))?;
            recorder.record(Event::Verdict { item: item.into(), verdict: verdict.clone() })?;
            verdicts.push(verdict);
        }
        if verdicts.iter().any(Verdict::rejects) {
            return Ok(Exit::Incomplete);
        }
        if !verify::confirms(&verdicts) {
            say::warning("unverified: no check is configured or detected");
            say::hint("give one with --check COMMAND, or under [[verify]] in ralph.toml");
        }
        Ok(Exit::Done)
    }
}
