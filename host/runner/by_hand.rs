//! `ralph verify`: every verifier once, outside a run. It leaves no record.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use jiff::Timestamp;

use super::screen::{Frontend, Screen};
use super::signals;
use crate::attempt::{Provision, Screening, Verification, Workspace, rejection};
use crate::config::Config;
use crate::core::{Action, Grant, Ledger, Report, Review, Ticket};
use crate::error::{Context, Error, Result};
use crate::git::Checkout;
use crate::journal::RunFolder;
use crate::plugin::Plugins;
use crate::process::CancelToken;
use crate::record::{
    Budget, CommitId, Event, Overrides, PROOF, Record, State, TASK, TreeId, Verdict,
};
use crate::text::one_line;
use crate::verify::{self, Claim};
use crate::work::Goal;

/// What is verified.
pub struct Scope {
    /// A new checkout of HEAD, in place of the files as they are.
    pub clean: bool,
    /// The revision that the change is measured from.
    pub base: Option<String>,
    pub goal: Goal,
    /// The verdicts from before the change, which tell its known failures.
    pub baseline: Vec<Verdict>,
    /// The plan's files, which are no part of the work.
    pub managed: Vec<PathBuf>,
}

/// A commit, and the story that it says it fulfils.
pub struct StoryCommit {
    pub commit: CommitId,
    pub goal: Goal,
    /// As in `Scope`. Without it, known failures are those of the commit's parent.
    pub baseline: Option<Vec<Verdict>>,
}

pub fn verify_by_hand(
    root: &Path,
    flags: &Overrides,
    scope: &Scope,
    frontend: Box<dyn Frontend>,
) -> Result<Vec<Verdict>> {
    with_by_hand(root, flags, scope.managed.clone(), frontend, |by_hand, main| {
        let head = main.resolve("HEAD")?;
        let base = match &scope.base {
            Some(name) => Some(main.resolve(name)?.ok_or_else(|| {
                Error::new(format!("`{name}` names no commit"))
                    .hint("give --base a branch, a tag or an id")
            })?),
            None if scope.clean => main.resolve("HEAD^")?,
            None => head.clone(),
        };
        let base = main.tree_of(base.as_ref())?;
        if !scope.clean {
            return by_hand.verify(main, &scope.goal, &scope.baseline, &base);
        }
        let no_commit =
            || Error::new("there is no commit to check out").hint("commit, or leave out --clean");
        by_hand.in_worktree(&main, &head.ok_or_else(no_commit)?, |clean| {
            by_hand.verify(by_hand.set_up(&main, clean)?, &scope.goal, &scope.baseline, &base)
        })
    })
}

/// Judges each commit against its parent, without the Oracle. They share one worktree, so that
/// builds stay warm.
pub fn verify_commits(
    root: &Path,
    flags: &Overrides,
    commits: &[StoryCommit],
    managed: Vec<PathBuf>,
    frontend: Box<dyn Frontend>,
) -> Result<Vec<Vec<Verdict>>> {
    let Some(first) = commits.first() else { return Ok(Vec::new()) };
    with_by_hand(root, flags, managed, frontend, |by_hand, main| {
        let by_hand = ByHand { asks_oracle: false, ..by_hand };
        let verifiers = by_hand.config.verifiers(&Plugins::open(&by_hand.config.plugins)?)?;
        let has_known_failures = verifiers
            .iter()
            .any(|verifier| verifier.settings.get("known_failures").is_some_and(|on| on == true));
        by_hand.in_worktree(&main, &first.commit, |clean| {
            let check_out = |commit: &CommitId| {
                clean.run(["checkout", "--quiet", "--force", "--detach", commit.as_str()])?;
                clean.run(["clean", "--quiet", "--force", "-d"])?;
                clean.reset_snapshot_index()?;
                by_hand.set_up(&main, clean.clone())
            };
            let mut results = Vec::new();
            for StoryCommit { commit, goal, baseline } in
                commits.iter().take_while(|_| !by_hand.cancel.is_requested())
            {
                let title = one_line(goal.task.lines().next().unwrap_or_default(), 100);
                let parent = main.resolve(&format!("{commit}^"))?;
                let base = main.tree_of(parent.as_ref())?;
                let baseline = match (baseline, &parent) {
                    (None, Some(parent)) if has_known_failures => {
                        by_hand.screen.note(format!("Before {:.7}", commit.as_str()));
                        by_hand.verify(check_out(parent)?, &Goal::default(), &[], &base)?
                    }
                    _ => baseline.clone().unwrap_or_default(),
                };
                by_hand.screen.note(format!("{:.7} {title}", commit.as_str()));
                results.push(by_hand.verify(check_out(commit)?, goal, &baseline, &base)?);
            }
            Ok(results)
        })
    })
}

fn with_by_hand<T>(
    root: &Path,
    flags: &Overrides,
    managed: Vec<PathBuf>,
    frontend: Box<dyn Frontend>,
    work: impl FnOnce(ByHand, Checkout) -> Result<T>,
) -> Result<T> {
    let config = Config::load(root, flags)?;
    let scratch = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
    let main = Checkout::open(root)?.with_index(scratch.path().join("index")).leaving_out(managed);
    let sandbox = config.sandbox(&Plugins::open(&config.plugins)?)?;
    let (warn, warnings) = mpsc::channel();
    let main =
        main.with_sandbox(sandbox.as_ref(), Arc::new(move |message| _ = warn.send(message)))?;
    let screen = Screen::open(frontend);
    let cancel = CancelToken::default();
    let (signal, signalled) = mpsc::channel();
    let give_up = screen.give_up.clone();
    signals::listen(&cancel, move |cause| {
        give_up.request();
        let _ = signal.send(cause);
    })?;
    let by_hand = ByHand {
        config: &config,
        scratch: scratch.path(),
        asks_oracle: true,
        screen: &screen,
        cancel: &cancel,
    };
    let result = work(by_hand, main);
    warnings.try_iter().for_each(|message| screen.warn(message));
    signalled.try_recv().map_or(result, Err)
}

/// Rejects what a run would never commit, and warns of what it would ask the agent about.
fn screen_files(
    workspace: &Workspace,
    item: &str,
    base: &TreeId,
    tree: &TreeId,
) -> Result<Option<Verdict>> {
    let screening = Screening::of(&workspace.git, base, tree)?;
    if let Some(doubts) = screening.doubts() {
        workspace.warn(None, format!("the change holds {doubts}"));
    }
    Ok(screening.refusal().map(rejection).inspect(|verdict| {
        workspace.record(Event::Verdict { item: item.to_owned(), verdict: verdict.clone() });
    }))
}

struct ByHand<'a> {
    config: &'a Config,
    scratch: &'a Path,
    asks_oracle: bool,
    screen: &'a Screen,
    cancel: &'a CancelToken,
}

impl ByHand<'_> {
    fn in_worktree<T>(
        &self,
        main: &Checkout,
        commit: &CommitId,
        work: impl FnOnce(Checkout) -> Result<T>,
    ) -> Result<T> {
        let top = self.scratch.join("checkout");
        let result = main.add_worktree(&top, commit).and_then(work);
        main.remove_worktree(&top);
        result
    }

    fn set_up(&self, main: &Checkout, git: Checkout) -> Result<Checkout> {
        let report = |event| self.screen.show(Record::new(Timestamp::now(), event));
        Provision {
            main,
            origin: None,
            is_on_worker: false,
            config: self.config,
            cancel: self.cancel,
            report: &report,
        }
        .set_up_anew(git)
    }

    fn verify(
        &self,
        git: Checkout,
        goal: &Goal,
        baseline: &[Verdict],
        base: &TreeId,
    ) -> Result<Vec<Verdict>> {
        let Self { config, cancel, .. } = *self;
        let plugins = Plugins::open(&config.plugins)?;
        let configured = config.verifiers(&plugins)?;
        let detected = verify::detect(&configured, &git.root);
        let mut verifiers =
            verify::with_checks(&plugins, &configured, &detected, goal.check.as_ref())?;
        verifiers.retain(|verifier| self.asks_oracle || verifier.oracle.is_none());
        // With no story or task, there is nothing to prove.
        verifiers.retain(|verifier| !goal.task.is_empty() || verifier.name() != PROOF);
        // A reviewer or CI may well lack the folder.
        let hidden_tests = config.hidden_tests().unwrap_or_else(|error| {
            self.screen.warn(format!("no hidden tests run: {}", error.message));
            None
        });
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
            RunFolder::temporary(self.scratch),
            Arc::new(move |report| _ = sender.send(report)),
        );
        let work = move || {
            workspace.end_trial()?;
            let item = goal.story.as_deref().unwrap_or(TASK);
            let verification = Verification {
                workspace: &workspace,
                item: Some(item),
                claim: &Claim {
                    goal: goal.clone(),
                    baseline: baseline.to_vec(),
                    ..Claim::default()
                },
                verifiers: &verifiers,
                passed: &[],
                is_by_hand: true,
                limits: &config.limits,
                hidden_tests: hidden_tests.as_deref(),
                tickets: &tickets,
                cancel,
            };
            let tree = workspace.git.snapshot(&workspace.git.head_tree()?)?;
            let mut verdicts = Vec::from_iter(screen_files(&workspace, item, base, &tree)?);
            let round =
                verification.run(&verifiers.iter().collect::<Vec<_>>(), base, &tree, &[])?;
            verdicts.extend(round.unwrap_or_default().verdicts);
            Ok(verdicts)
        };
        std::thread::scope(|scope| {
            let worker = scope.spawn(work);
            let mut ledger = Ledger::new(State::default(), Budget::default());
            reports.iter().for_each(|report| self.on_report(&mut ledger, report, &grant));
            let verdicts = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            ledger.stop_cause().map_or(Ok(()), Err)?;
            verdicts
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
