//! `ralph verify`: every verifier once, outside a run. It leaves no record.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use jiff::Timestamp;

use super::screen::{Frontend, Screen};
use super::signals;
use crate::attempt::{Verification, Workspace, worktree};
use crate::config::Config;
use crate::core::{Action, Grant, Ledger, Report, Review, Ticket};
use crate::error::{Context, Error, Result};
use crate::git::Checkout;
use crate::journal::RunFolder;
use crate::plugin::Plugins;
use crate::process::Stop;
use crate::record::{Budget, Overrides, State, TASK, TreeId, Verdict};
use crate::verify::{self, Claim, trial};
use crate::work::Goal;

/// What is verified.
pub struct Scope {
    /// A new checkout of HEAD, in place of the files as they are.
    pub clean: bool,
    /// The revision that the change is measured from.
    pub base: Option<String>,
    pub goal: Goal,
}

pub fn verify_by_hand(
    root: &Path,
    flags: &Overrides,
    scope: &Scope,
    frontend: Box<dyn Frontend>,
) -> Result<Vec<Verdict>> {
    let config = Config::load(root, flags)?;
    let scratch = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
    let main = Checkout::open(root)?.with_index(scratch.path().join("index"));
    let head = main.resolve("HEAD")?;
    let base = match &scope.base {
        Some(name) => Some(main.resolve(name)?.ok_or_else(|| {
            Error::new(format!("`{name}` names no commit"))
                .hint("give --base a branch, a tag or an id")
        })?),
        None if scope.clean => main.resolve("HEAD^")?,
        None => head.clone(),
    };
    let screen = Screen::open(frontend);
    let cancel = Stop::default();
    let (signal, signalled) = mpsc::channel();
    let give_up = screen.give_up.clone();
    signals::listen(&cancel, move |cause| {
        give_up.request();
        let _ = signal.send(cause);
    })?;
    let by_hand = ByHand {
        config: &config,
        goal: &scope.goal,
        base: main.tree_of(base.as_ref())?,
        run: RunFolder::temporary(scratch.path()),
        screen: &screen,
        cancel: &cancel,
    };
    let verdicts = if scope.clean {
        let no_commit =
            || Error::new("there is no commit to check out").hint("commit, or leave out --clean");
        let top = scratch.path().join("checkout");
        let clean = main.add_worktree(&top, &head.ok_or_else(no_commit)?);
        let verdicts =
            clean.and_then(|clean| by_hand.set_up(&clean).and_then(|()| by_hand.verify(clean)));
        main.remove_worktree(&top);
        verdicts
    } else {
        by_hand.verify(main)
    };
    signalled.try_recv().map_or(verdicts, Err)
}

struct ByHand<'a> {
    config: &'a Config,
    goal: &'a Goal,
    base: TreeId,
    run: RunFolder,
    screen: &'a Screen,
    cancel: &'a Stop,
}

impl ByHand<'_> {
    fn set_up(&self, git: &Checkout) -> Result<()> {
        if let Some(warning) = worktree::submodule_warning(git, self.config) {
            self.screen.warn(warning.into());
        }
        let setup = self.config.parallel.setup.as_ref();
        setup.map_or(Ok(()), |command| worktree::run_setup(command, self.config, git, self.cancel))
    }

    fn verify(&self, git: Checkout) -> Result<Vec<Verdict>> {
        let Self { config, goal, .. } = *self;
        let plugins = Plugins::open(&config.plugins)?;
        let configured = config.verifiers(&plugins)?;
        let detected = verify::detect(&configured, &git.root);
        let mut verifiers =
            verify::with_checks(&plugins, &configured, &detected, goal.check.as_ref())?;
        if goal.task.is_empty() && verifiers.iter().any(|verifier| verifier.oracle.is_some()) {
            self.screen.note(
                "The Oracle is left out: give it something to judge with --story or --task.".into(),
            );
            verifiers.retain(|verifier| verifier.oracle.is_none());
        }

        let (sender, reports) = mpsc::channel();
        let (grant, tickets) = mpsc::channel();
        let workspace = Workspace::in_place(
            git,
            self.run.clone(),
            Arc::new(move |report| _ = sender.send(report)),
        );
        let (base, cancel) = (&self.base, self.cancel);
        let work = move || {
            trial::restore(&workspace.git, &|tree| {
                workspace.save_on_head(None, tree, trial::EDITED)
            })?;
            let verification = Verification {
                workspace: &workspace,
                item: Some(goal.story.as_deref().unwrap_or(TASK)),
                claim: &Claim { goal: goal.clone(), ..Claim::default() },
                verifiers: &verifiers,
                passed: &[],
                is_by_hand: true,
                limits: &config.limits,
                tickets: &tickets,
                cancel,
            };
            let tree = workspace.git.snapshot(&workspace.git.head_tree()?)?;
            verification.run(&verifiers.iter().collect::<Vec<_>>(), base, &tree, &[])
        };
        std::thread::scope(|scope| {
            let worker = scope.spawn(work);
            let mut ledger = Ledger::new(State::default(), Budget::default());
            reports.iter().for_each(|report| self.on_report(&mut ledger, report, &grant));
            let round = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            ledger.stop_cause().map_or(Ok(()), Err)?;
            Ok(round?.unwrap_or_default().verdicts)
        })
    }

    fn wait_for_ticket(&self, ledger: &mut Ledger, review: &Review) -> Option<Ticket> {
        while !self.cancel.is_requested() {
            ledger.now = Timestamp::now();
            match ledger.grant_review(review) {
                Grant::Now(ticket) => return Some(ticket),
                Grant::Never => break,
                Grant::Later => _ = self.cancel.sleep(Duration::from_millis(100)),
            }
        }
        None
    }

    fn on_report(&self, ledger: &mut Ledger, report: Report, grant: &mpsc::Sender<Option<Ticket>>) {
        ledger.now = Timestamp::now();
        match report {
            Report::Event(event) => ledger.record(event),
            Report::TurnEnded(reply) => ledger.end_turn(&reply),
            Report::Spending { .. } => {}
            Report::WantsReview(review) => _ = grant.send(self.wait_for_ticket(ledger, &review)),
        }
        for action in ledger.take_actions() {
            if let Action::Record(record) = action {
                self.screen.show(*record);
            }
        }
    }
}
