//! Runs verifiers on a tree. A run and `ralph verify` both do it here.

use std::cell::RefCell;
use std::path::Path;
use std::sync::mpsc::Receiver;

use jiff::Timestamp;

use super::screening::{self, Screening};
use super::{Attempt, Repair, VerifyStep, Workspace, turn};
use crate::agent::Turn;
use crate::config::{Limits, Verifier};
use crate::core::{Report, Review, Stage, TaskResult, Ticket, Verified, WorkPolicy};
use crate::error::{Error, Result};
use crate::git::Change;
use crate::plugin::contract::{Access, Answer, HostError, Question};
use crate::process::CancelToken;
use crate::record::{Event, Head, Role, TreeId, TurnOutcome, Verdict};
use crate::text::some_of;
use crate::toolset::agent_info;
use crate::verify::{self, Claim, Surroundings, Trees, VerifierContext, build_output};

pub fn stage_of(verifier: &Verifier) -> Stage {
    if verifier.oracle.is_some() {
        Stage::Reviews
    } else if verifier.plugin.has("trial") {
        Stage::Proofs
    } else {
        Stage::Checks
    }
}

/// One claim, in one workspace.
pub struct Verification<'a> {
    pub workspace: &'a Workspace,
    /// `None` for checks of the whole project, whose verdicts are not recorded one by one.
    pub item: Option<&'a str>,
    pub claim: &'a Claim,
    /// All of the claim's verifiers, whichever of them run now.
    pub verifiers: &'a [Verifier],
    /// Verdicts on this very tree, whose commands need not run again.
    pub passed: &'a [Verdict],
    /// `ralph verify` was asked, so a rejection ends nothing, and the files are the user's to edit.
    pub is_by_hand: bool,
    pub limits: &'a Limits,
    pub hidden_tests: Option<&'a Path>,
    pub tickets: &'a Receiver<Option<Ticket>>,
    pub cancel: &'a CancelToken,
}

#[derive(Default)]
pub struct Round {
    pub verdicts: Vec<Verdict>,
    /// The last verifier's own fingerprint of its rejection.
    pub fingerprint: Option<String>,
}

impl Round {
    pub fn is_rejected(&self) -> bool {
        self.verdicts.iter().any(Verdict::rejects)
    }
}

impl<'a> Verification<'a> {
    pub(super) fn of(
        attempt: &'a Attempt,
        item: Option<&'a str>,
        claim: &'a Claim,
        verifiers: &'a [Verifier],
    ) -> Self {
        Self {
            workspace: attempt.workspace,
            item,
            claim,
            verifiers,
            passed: &[],
            is_by_hand: false,
            limits: &attempt.setup.tools.config.limits,
            hidden_tests: attempt.setup.tools.hidden_tests.as_deref(),
            tickets: attempt.tickets,
            cancel: attempt.cancel,
        }
    }

    /// The workspace must hold `tree`. `None` means that it was cancelled.
    pub fn run(
        &self,
        wanted: &[&Verifier],
        base: &TreeId,
        tree: &TreeId,
        earlier: &[Verdict],
    ) -> Result<Option<Round>> {
        let context = VerifierContext {
            claim: self.claim,
            trees: Trees::new(&self.workspace.git, base, tree),
            checks: verify::commands(self.verifiers),
            hidden_tests: self.hidden_tests,
            timeout: self.limits.check_timeout,
            cancel: self.cancel,
            surroundings: self,
            built_before_trials: RefCell::default(),
        };
        let mut round = Round::default();
        for verifier in wanted {
            let item = self.item.map(str::to_owned);
            self.workspace.record(Event::Verifying { item, label: verifier.label().to_owned() });
            let known =
                self.passed.iter().find(|known| Some(&known.label) == verifier.command.as_ref());
            let verified = match known {
                Some(known) => Ok((Verdict { seconds: 0.0, ..known.clone() }, None)),
                None => self.verify(&context, verifier, &[earlier, &round.verdicts].concat()),
            };
            if self.cancel.is_requested() {
                return Ok(None);
            }
            let (verdict, fingerprint) = verified?;
            round.fingerprint = fingerprint;
            round.verdicts.push(verdict.clone());
            if let Some(item) = self.item {
                self.workspace.record(Event::Verdict { item: item.to_owned(), verdict });
                if round.is_rejected() && !self.is_by_hand {
                    break;
                }
            }
        }
        Ok(Some(round))
    }

    /// If its trials have built another version of the project, the checks build this one again.
    fn verify(
        &self,
        context: &VerifierContext,
        verifier: &Verifier,
        earlier: &[Verdict],
    ) -> Result<(Verdict, Option<String>)> {
        let verified = context.verify(verifier, earlier)?;
        if let Some(built) = context.built_before_trials.take()
            && build_output::times(&self.workspace.git)? != built
        {
            self.workspace
                .record(Event::notice("a trial changed the build, so the checks run again"));
            for check in self.verifiers.iter().filter(|verifier| verifier.command.is_some()) {
                context.verify(check, &[])?;
            }
        }
        Ok(verified)
    }

    /// One turn of the Oracle. `None` means that it did not count, and is to be taken again.
    fn review(
        &self,
        verifier: &Verifier,
        question: &Question,
        ticket: &Ticket,
    ) -> Result<Option<Answer>> {
        let Self { workspace, .. } = self;
        let agent = verifier.oracle.as_ref().ok_or_else(|| Error::new("it has no Oracle"))?;
        let may_run = verifier.settings.get("access").is_some_and(|access| access == "run");
        let briefing = if ticket.resume.is_some() { "" } else { &question.briefing };
        let prompt = format!("{}\n\n{}", briefing.trim_end(), question.prompt);
        let env: Vec<_> =
            self.claim.goal.story.iter().map(|id| ("RALPH_STORY".into(), id.into())).collect();
        let turn =
            turn::turn_for(ticket, prompt.trim_start(), &env, &workspace.git.root, self.limits);
        let turn = Turn { access: if may_run { Access::Full } else { Access::ReadOnly }, ..turn };

        let before =
            workspace.before_turn(&workspace.git.snapshot(&workspace.git.last_snapshot()?)?)?;
        if may_run {
            // `git stash` and `git stash pop` would lose what is only in the index.
            workspace.save_staged(&[&before.tree])?;
        }
        let reply = turn::run(workspace, agent, ticket, turn, self.cancel)?;
        let changed = if self.is_by_hand && !may_run {
            let is_changed = workspace.git.snapshot(&before.tree)? != before.tree;
            is_changed.then(|| "the project changed during a turn that may only read".into())
        } else {
            let policy = WorkPolicy {
                role: Role::Oracle,
                commits: false,
                commit_per_item: false,
                resumes_session: true,
            };
            Repair { workspace, policy, item: &ticket.item, before: &before }.undo_changes()?.undone
        };
        match changed.filter(|_| !may_run) {
            Some(why) => Err(Error::new(why)),
            None if reply.outcome == TurnOutcome::Finished => {
                let turn = ticket.resume.as_ref().map_or(0, |earlier| earlier.turns) + 1;
                Ok(Some(Answer { text: reply.message, turn, extras: Vec::new() }))
            }
            None if reply.is_retried() => Ok(None),
            None => Err(Error::new(reply.message)),
        }
    }
}

impl Surroundings for Verification<'_> {
    fn report(&self, event: Event) {
        self.workspace.record(event);
    }

    fn ask_oracle(&self, verifier: &Verifier, question: &Question) -> Result<Answer, HostError> {
        let Some(agent) = &verifier.oracle else {
            return Err(HostError::Denied("this verifier has no Oracle".into()));
        };
        // Agents keep a conversation for each folder, so each worktree has its own.
        let folder = self.workspace.worktree.unwrap_or(1);
        let review = Review {
            item: self.item.unwrap_or_default().to_owned(),
            agent: agent_info(agent),
            thread: question
                .thread
                .as_ref()
                .map(|name| format!("{}/{name}/{folder}", verifier.name())),
        };
        loop {
            (self.workspace.reporter)(Report::WantsReview(review.clone()));
            let Ok(Some(ticket)) = self.tickets.recv() else {
                return Err(HostError::Denied("the run is stopping".into()));
            };
            let answer = self.review(verifier, question, &ticket);
            if let Some(answer) = answer.map_err(|error| HostError::Failed(error.message))? {
                return Ok(answer);
            }
        }
    }

    fn save(&self, tree: &TreeId, what: &str) -> Result<()> {
        self.workspace.save_on_head(self.item, tree, what)
    }
}

/// One stage of a claim's verification.
pub(super) fn verify(attempt: &Attempt, step: &VerifyStep) -> Result<TaskResult> {
    let Attempt { workspace, setup, .. } = attempt;
    let tools = &setup.tools;
    let candidate = &step.candidate;
    let loaded = attempt.load(candidate.base.commit.as_ref(), &candidate.tree);
    // An install that is stopped fails.
    if attempt.cancel.is_requested() {
        return Ok(TaskResult::Cancelled);
    }
    let broken_install = loaded?;
    let mut detected = step.detected_checks.clone();
    if detected.is_empty() {
        detected = verify::detect(&tools.verifiers, &workspace.git.root);
    }
    let verifiers = verify::with_checks(
        &tools.plugins,
        &tools.verifiers,
        &detected,
        step.claim.goal.check.as_ref(),
    )?;
    let mut stage = StageRun {
        attempt,
        step,
        verification: Verification {
            passed: &step.passed,
            ..Verification::of(attempt, Some(&attempt.item.id), &step.claim, &verifiers)
        },
        wanted: verifiers.iter().filter(|verifier| stage_of(verifier) == step.stage).collect(),
        tree: candidate.tree.clone(),
        is_only_artifacts: false,
        head: workspace.git.head()?,
        broken_install,
    };
    let round =
        if step.stage == Stage::Checks { stage.run_checks() } else { stage.run_later_stage() };
    let has_passed = matches!(&round, Ok(Some(round)) if !round.is_rejected());
    if step.stage == Stage::Checks && (step.passed.is_empty() || !has_passed) {
        workspace.set_checked(has_passed.then_some(&stage.tree));
    }
    if !has_passed && setup.policy.commits {
        stage.ensure_undisturbed()?;
        workspace.unstage(&[&candidate.tree, &stage.tree])?;
    }
    let Some(Round { verdicts, fingerprint }) = round? else { return Ok(TaskResult::Cancelled) };
    Ok(TaskResult::Verified(Verified {
        stage: step.stage,
        tree: stage.tree,
        verdicts,
        fingerprint,
        is_only_artifacts: stage.is_only_artifacts,
        detected_checks: detected,
    }))
}

struct StageRun<'a> {
    attempt: &'a Attempt<'a>,
    step: &'a VerifyStep,
    verification: Verification<'a>,
    wanted: Vec<&'a Verifier>,
    /// The files as the verifiers last left them.
    tree: TreeId,
    is_only_artifacts: bool,
    head: Head,
    broken_install: Option<String>,
}

impl StageRun<'_> {
    /// A check may format the files. Then the checks run once more, on the result.
    fn run_checks(&mut self) -> Result<Option<Round>> {
        let Attempt { workspace, cancel, .. } = self.attempt;
        let git = &workspace.git;
        let base = &self.step.candidate.base.tree;
        if let Some(verdict) = self.screen()? {
            let item = self.attempt.item.id.clone();
            workspace.record(Event::Verdict { item, verdict: verdict.clone() });
            return Ok(Some(Round { verdicts: vec![verdict], fingerprint: None }));
        }
        if self.step.run_hook_first {
            self.stage()?;
            git.run_pre_commit_hook(self.verification.limits.check_timeout, cancel);
            self.take_files(git.snapshot(&self.tree)?);
        }
        let began =
            if self.step.is_hand_fix { Some(Timestamp::MIN) } else { self.step.claim.began };
        let began = began.filter(|_| self.step.passed.is_empty());
        let written = || began.map(|began| git.artifacts_written(began)).unwrap_or_default();
        let before_checks = written();
        let round = self.run_once(&[]);
        self.ensure_undisturbed()?;
        if matches!(&round, Ok(Some(round)) if !round.is_rejected()) {
            // A file that was taken for the checks' output is work if they did not write it again.
            let untouched = written().into_iter().filter(|file| before_checks.contains(file));
            let untouched: Vec<_> = untouched.map(|(path, _)| path).collect();
            if !untouched.is_empty() {
                git.include_artifacts(&untouched)?;
            }
        }
        let after = git.snapshot(&self.tree)?;
        if after == self.tree {
            return round;
        }
        self.is_only_artifacts = self.save_undone_work(&after)? || after == *base;
        self.take_files(after);
        match round? {
            Some(round) if !round.is_rejected() => {}
            other => return Ok(other),
        }

        workspace.record(Event::notice("the checks changed files, so they run again"));
        let round = self.run_once(&[]);
        self.ensure_undisturbed()?;
        let artifacts = take_back_artifacts(workspace, &self.tree)?;
        // An agent that only ran the checks has changed these files too.
        let is_artifact =
            |change: &Change| artifacts.iter().any(|artifact| artifact.path == change.path);
        self.is_only_artifacts |= git.changes(base, &self.tree)?.iter().all(is_artifact);
        round
    }

    /// A rejection, if the files cannot or should not be committed as they are.
    fn screen(&self) -> Result<Option<Verdict>> {
        let Attempt { workspace, setup, .. } = self.attempt;
        let git = &workspace.git;
        if let Some(why) = &self.broken_install {
            return Ok(Some(screening::rejection(why.clone())));
        }
        let conflicts = self.attempt.work.map_or(&[][..], |work| &work.conflicts);
        let marked = git.with_markers(&self.tree, conflicts)?;
        if !marked.is_empty() {
            let why = format!("conflict markers are left in {}", some_of(&marked));
            return Ok(Some(screening::rejection(why)));
        }
        if !setup.policy.commits {
            return Ok(None);
        }
        let refused = git.full_snapshot(&self.tree)?.refused.into_iter();
        let refused = refused.map(|(path, why)| format!("git refuses {}: {why}", path.display()));
        let refused: Vec<String> = refused.collect();
        if !refused.is_empty() {
            return Ok(Some(screening::rejection(refused.join("\n"))));
        }
        // In place, the commit also takes what the user left uncommitted.
        let parent = match workspace.worktree {
            Some(_) => self.step.candidate.base.tree.clone(),
            None => git.tree_of(self.head.commit.as_ref())?,
        };
        if let Some(path) = git.unlisted_submodules(&parent, &self.tree)?.first() {
            let path = path.display();
            return Ok(Some(screening::rejection(format!(
                "{path} is still a submodule, which .gitmodules no longer lists. List it again, or \
                run `git rm --cached {path}` and remove {path}/.git"
            ))));
        }
        Ok(Screening::of(git, &parent, &self.tree)?.verdict(&self.step.claim.challenged))
    }

    fn ensure_undisturbed(&self) -> Result<()> {
        self.attempt.workspace.wait_for_git(self.attempt.cancel);
        self.attempt.workspace.ensure_undisturbed(&self.head)
    }

    fn run_later_stage(&mut self) -> Result<Option<Round>> {
        let verifiers = self.verification.verifiers.iter();
        let before_this = verifiers.filter(|verifier| stage_of(verifier) < self.step.stage);
        let verdict_of = |verifier: &Verifier| {
            self.step.earlier.iter().find(|known| known.label == verifier.label())
        };
        let earlier: Vec<Verdict> = before_this.filter_map(verdict_of).cloned().collect();
        let round = match self.check_here_first() {
            Ok(Some(round)) if !round.is_rejected() => self.run_once(&earlier),
            other => other,
        };
        self.ensure_undisturbed()?;
        take_back_artifacts(self.attempt.workspace, &self.tree)?;
        round
    }

    /// The checks may have passed on another worker. A trial that fails for want of their build, or
    /// of a tool, must not be taken for a proof.
    fn check_here_first(&self) -> Result<Option<Round>> {
        let Attempt { workspace, item, .. } = self.attempt;
        if self.step.stage != Stage::Proofs || workspace.is_checked(&self.tree) {
            return Ok(Some(Round::default()));
        }
        self.stage()?;
        let quiet = Verification { item: None, passed: &[], ..self.verification };
        let checks: Vec<_> = quiet.verifiers.iter().filter(|it| it.command.is_some()).collect();
        let base = &self.step.candidate.base.tree;
        let Some(round) = quiet.run(&checks, base, &self.tree, &[])? else { return Ok(None) };
        let failed = round.verdicts.into_iter().find(Verdict::rejects);
        match &failed {
            Some(verdict) => {
                workspace.record(Event::Verdict { item: item.id.clone(), verdict: verdict.clone() })
            }
            None => workspace.set_checked(Some(&self.tree)),
        }
        Ok(Some(Round { verdicts: failed.into_iter().collect(), fingerprint: None }))
    }

    fn run_once(&self, earlier: &[Verdict]) -> Result<Option<Round>> {
        self.stage()?;
        self.verification.run(&self.wanted, &self.step.candidate.base.tree, &self.tree, earlier)
    }

    /// A check may ask git which files there are, so the index must show what will be committed.
    fn stage(&self) -> Result<()> {
        if !self.attempt.setup.policy.commits {
            return Ok(());
        }
        self.ensure_undisturbed()?;
        self.attempt.workspace.stage(&self.tree, &[&self.step.candidate.tree])
    }

    fn take_files(&mut self, tree: TreeId) {
        if tree != self.tree {
            self.tree = tree;
            self.verification.passed = &[];
        }
    }

    /// A check, or the user's `git stash`, may take the agent's work away. True if none is left.
    fn save_undone_work(&self, after: &TreeId) -> Result<bool> {
        let workspace = self.attempt.workspace;
        let base = &self.step.candidate.base.tree;
        let still_changed = workspace.git.changed_paths(base, after)?;
        let work = workspace.git.changes(base, &self.tree)?.into_iter();
        let (left, undone): (Vec<_>, Vec<_>) =
            work.partition(|change| still_changed.contains(&change.path));
        if undone.is_empty() {
            return Ok(false);
        }
        let item = self.verification.item;
        workspace.warn(item, format!("the checks undid the work on {}", Change::names(&undone)));
        workspace.save_on_head(item, &self.tree, "the work as it was before the checks")?;
        Ok(left.is_empty())
    }
}

/// Takes back what the checks changed in the tree that was verified, and returns that. In the
/// user's checkout a change may be theirs, so it stays unless the first checks made it too.
pub(super) fn take_back_artifacts(workspace: &Workspace, verified: &TreeId) -> Result<Vec<Change>> {
    let git = &workspace.git;
    let after = git.snapshot(verified)?;
    let changes = git.changes(&after, verified)?;
    let rewritten = git.rewritten();
    let is_artifact =
        |change: &Change| workspace.worktree.is_some() || rewritten.contains(&change.path);
    let (artifacts, others): (Vec<_>, Vec<_>) = changes.iter().cloned().partition(is_artifact);
    if !artifacts.is_empty() {
        let names = Change::names(&artifacts);
        workspace
            .warn(None, format!("the checks rewrite {names} each time; git should ignore that"));
        workspace.save_on_head(None, &after, "what the checks wrote last")?;
        workspace.restore(&after, &git.apply(&after, &artifacts)?)?;
    }
    if !others.is_empty() {
        let message = format!(
            "{} changed while the checks ran, and stays uncommitted; if they write it each time, \
            git should ignore it",
            Change::names(&others)
        );
        workspace.warn(None, message);
    }
    Ok(changes)
}
