//! From a claim to a verdict. What is committed is exactly the tree that the verifiers passed.

use super::commit::{Attempt, Stamped};
use super::lane::Lane;
use super::review::Review;
use super::stock::Inspection;
use super::{Engine, rules};
use crate::config::Verifier;
use crate::error::Result;
use crate::git::{Difference, Oid};
use crate::journal::Started;
use crate::journal::event::{Event, Failure, Grade, Role, Status, Verdict};
use crate::text::some_of;
use crate::verify::{self, Hearing, Workspace};
use crate::work::{Goal, Item, TASK};

/// How often a commit hook may change the files before that counts as a failure.
const MOST_ROUNDS: usize = 3;
const UNCHANGED: &str = "the claim is rejected, since nothing in the project has changed. If the \
    work was done before, say so and end with <promise>BLOCKED</promise>, and a person will confirm it";

pub enum Judgement {
    Passed,
    Rejected(Failure),
    /// The claim still stands.
    Interrupted,
}

/// One claim as its verifiers see it.
pub struct Case<'a> {
    pub item: Option<&'a str>,
    pub goal: &'a Goal,
    pub message: &'a str,
    pub base: &'a str,
    pub verifiers: Vec<Verifier>,
}

impl Engine<'_> {
    pub(super) fn land<'e>(
        &'e self,
        lane: &mut Lane<'e>,
        item: &Item,
        message: &str,
    ) -> Result<()> {
        if self.site.nature.role != Role::Worker {
            return self.take_answer(item, message);
        }
        let goal = self.site.work().goal(&item.id);
        let goal = match goal {
            Ok(goal) => goal,
            Err(refusal) => return self.fail(item, rules::failure(&refusal)),
        };
        let mut started = self.prepare(lane, item)?;
        if let Some(failure) = self.put_on_tip(lane, item, &mut started)? {
            // It keeps its place in the queue, so that the conflict it resolves is the last.
            return self.fail(item, failure);
        }
        let judgement = self.verify_and_commit(lane, item, &goal, message, started);
        lane.queue = None;
        match judgement? {
            Judgement::Rejected(failure) => self.fail(item, failure),
            Judgement::Passed => self.detect_checks(),
            Judgement::Interrupted => Ok(()),
        }
    }

    fn verify_and_commit(
        &self,
        lane: &mut Lane,
        item: &Item,
        goal: &Goal,
        message: &str,
        mut started: Started,
    ) -> Result<Judgement> {
        let (origin, pinned) =
            self.recorder.state(|it| (it.origin.clone(), it.detected_checks.clone()));
        let base =
            origin.filter(|_| !self.site.nature.separate_items).unwrap_or(started.base.clone());
        let (crew, root) = (self.crew, &lane.git().root);
        let detected =
            if pinned.is_empty() { verify::detect(&crew.verifiers, root) } else { pinned };
        let verifiers =
            verify::with_checks(&crew.plugins, &crew.verifiers, &detected, goal.check.as_ref())?;
        let case = Case { item: Some(&item.id), goal, message, base: &base.tree, verifiers };
        let mut stamped = Stamped::default();
        for _ in 0..MOST_ROUNDS {
            let judged = started.tree.clone();
            let judgement = self.hear(lane, &case, &mut started.tree);
            if started.tree != judged {
                self.record_started(item, &started)?;
            }
            match judgement? {
                Judgement::Passed => {}
                other => return Ok(other),
            }
            match self.commit(lane, item, &started.tree, &mut stamped)? {
                Attempt::Landed => return Ok(Judgement::Passed),
                Attempt::Stopped => return Ok(Judgement::Interrupted),
                Attempt::Refused(why) => return Ok(Judgement::Rejected(rules::failure(&why))),
                Attempt::Changed(tree) => started.tree = tree,
            }
            self.record_started(item, &started)?;
            self.recorder.notice("a commit hook changed files, so they are verified again")?;
        }
        Ok(Judgement::Rejected(rules::failure(
            "a commit hook changes files each time that it runs",
        )))
    }

    /// `tree` becomes the files as the verifiers left them.
    fn hear(&self, lane: &Lane, case: &Case, tree: &mut Oid) -> Result<Judgement> {
        let (git, item) = (lane.git(), case.item.unwrap_or_default());
        let has_worked = !self.site.nature.separate_items || self.progress(item).changed;
        let mut is_unchanged = !has_worked || case.base == tree;
        let (reviewers, checks): (Vec<_>, Vec<_>) =
            case.verifiers.iter().partition(|verifier| verifier.oracle.is_some());
        let has_own_check =
            case.goal.check.is_some() || (item == TASK && !self.setting.flags.checks.is_empty());
        let unchanged = || Ok(Judgement::Rejected(rules::failure(UNCHANGED)));
        if is_unchanged && !has_own_check && reviewers.is_empty() {
            return unchanged();
        }

        let mut verdicts = Vec::new();
        for is_last in [false, true] {
            verdicts.clear();
            let judgement = self.run_verifiers(lane, case, tree, &checks, &mut verdicts);
            let after = git.snapshot_again(tree)?;
            if after != *tree && is_last {
                // An agent that only ran the checks has changed these files too.
                let restless = git.changed_paths(tree, &after)?;
                is_unchanged |= git.changed_paths(case.base, tree)?.is_subset(&restless);
                self.take_back_leavings(lane, tree, &after)?;
            }
            let is_settled = after == *tree || is_last;
            if !is_settled {
                self.save_what_checks_undid(lane, case, tree, &after)?;
                is_unchanged |= case.base == after;
                *tree = after;
            }
            match judgement? {
                Judgement::Passed if is_settled => break,
                Judgement::Passed => {
                    self.recorder.notice("the checks changed files, so they run again")?
                }
                other => return Ok(other),
            }
        }
        let checked = verdicts.len();
        let judgement = self.run_verifiers(lane, case, tree, &reviewers, &mut verdicts)?;
        if !reviewers.is_empty() {
            self.take_back_leavings(lane, tree, &git.snapshot(tree)?)?;
        }
        let is_confirmed =
            has_own_check || verdicts[checked..].iter().any(|it| it.verdict == Grade::Pass);
        match judgement {
            Judgement::Passed if is_unchanged && !is_confirmed => unchanged(),
            judgement => Ok(judgement),
        }
    }

    /// A check may restore or clean files, and take the agent's work on them along.
    fn save_what_checks_undid(
        &self,
        lane: &Lane,
        case: &Case,
        work: &str,
        after: &str,
    ) -> Result<()> {
        let git = lane.git();
        let left = git.changed_paths(case.base, after)?;
        let undone =
            git.changes(case.base, work)?.into_iter().filter(|it| !left.contains(&it.path));
        let names: Vec<String> = undone.map(|it| it.name()).collect();
        if names.is_empty() {
            return Ok(());
        }
        self.recorder
            .warn(case.item, format!("the checks undid the work on {}", some_of(&names)))?;
        let what = "the work as it was before the checks";
        self.site.save(git, case.item, work, git.resolve("HEAD")?.as_deref(), what).map(drop)
    }

    fn take_back_leavings(&self, lane: &Lane, verified: &str, after: &str) -> Result<()> {
        let git = lane.git();
        let names: Vec<String> =
            git.changes(verified, after)?.iter().map(Difference::name).collect();
        if names.is_empty() {
            return Ok(());
        }
        let names = some_of(&names);
        self.recorder
            .warn(None, format!("the checks rewrite {names} each time; git should ignore that"))?;
        self.site.save(
            git,
            None,
            after,
            git.resolve("HEAD")?.as_deref(),
            "what the checks wrote last",
        )?;
        git.restore(verified)
    }

    /// The first rejection ends a claim's round. A baseline goes on.
    pub(super) fn run_verifiers(
        &self,
        lane: &Lane,
        case: &Case,
        tree: &str,
        verifiers: &[&Verifier],
        verdicts: &mut Vec<Verdict>,
    ) -> Result<Judgement> {
        let (git, item, before) = (lane.git(), case.item.unwrap_or_default(), lane.before(tree)?);
        let (iteration, baseline) = self.recorder.state(|it| (it.iterations, it.baseline.clone()));
        let take_back = || {
            self.site.take_in(lane.checkout, None)?;
            Ok(Inspection { site: self.site, git, item, before: &before }.take_back()?.undone)
        };
        let review = Review {
            caller: &self.caller,
            item,
            story: case.goal.story.as_deref(),
            iteration,
            directory: &git.root,
            lane: lane.number,
            stop: &lane.stop,
            take_back: &take_back,
        };
        let hearing = Hearing {
            workspace: Workspace::new(git, case.base, tree),
            goal: case.goal,
            message: case.message,
            iteration: if case.item.is_some() { iteration } else { 0 },
            checks: verify::commands(&case.verifiers),
            baseline,
            item: case.item,
            recorder: self.recorder,
            oracle: &|agent, verifier, question| review.ask(agent, verifier, question),
            timeout: self.crew.config.limits.check_timeout,
            stop: &lane.stop,
        };
        for verifier in verifiers {
            let judged = hearing.judge(verifier, verdicts);
            if lane.stop.is_requested() {
                return Ok(Judgement::Interrupted);
            }
            let (verdict, fingerprint) = judged?;
            verdicts.push(verdict.clone());
            if let Some(item) = case.item {
                let rejection = verdict.rejects().then(|| rules::rejection(&verdict, fingerprint));
                self.recorder.record(Event::Verdict { item: item.to_owned(), verdict })?;
                if let Some(failure) = rejection {
                    return Ok(Judgement::Rejected(failure));
                }
            }
        }
        Ok(Judgement::Passed)
    }

    fn take_answer(&self, item: &Item, message: &str) -> Result<()> {
        let answered =
            self.site.work().answer(&item.id, message, self.recorder.display, &self.brake.stop);
        match answered {
            Ok(told) => self.recorder.notice(told)?,
            Err(faults) => return self.fail(item, rules::failure(&faults)),
        }
        let Item { id, title } = item.clone();
        let done = Event::Done { item: id, title, commit: None, verified: true, by_person: false };
        self.site.settle(&item.id, Status::Done, "", done)
    }

    fn fail(&self, item: &Item, failure: Failure) -> Result<()> {
        self.recorder.record(Event::Failed { item: item.id.clone(), failure })
    }
}
