//! Turns a task of the core into a request that an executor can carry out alone.

use std::path::PathBuf;

use super::commit_message::CommitMessage;
use super::managed::ManagedFiles;
use super::prompt::Prompter;
use crate::attempt::{
    CommitStep, OpeningStep, PrepareStep, Request, Setup, Step, TurnStep, VerifyStep,
};
use crate::core::{Candidate, Stage, Ticket};
use crate::error::{Error, Result};
use crate::journal::Store;
use crate::record::{
    Aim, BeforeTurn, CommitId, Event, Head, Item, ItemState, Phase, State, Verdict, WorkSpec,
};
use crate::text::all_of;
use crate::verify::Claim;
use crate::work::{self, Goal};

pub struct Requests<'a> {
    pub setup: &'a Setup,
    pub managed: &'a ManagedFiles,
    pub state: &'a State,
    pub item: &'a Item,
}

impl Requests<'_> {
    pub fn request(&self, step: Step) -> Request {
        let work = self.state.item(&self.item.id).work;
        Request { item: self.item.clone(), work, files: self.managed.files(), step }
    }

    /// The run's branch. In place, it must still be the one that is checked out.
    pub fn tip(&self) -> Result<Head> {
        let head = self.setup.checkout.tip()?;
        match self.state.info.as_ref().map(|info| &info.head) {
            Some(given) if self.setup.checkout.given_branch.is_some() && head.commit.is_none() => {
                Err(Error::new(format!("the branch {given} has been deleted or renamed"))
                    .hint("give it its name back, or the run begins again from HEAD"))
            }
            Some(given) if given.branch != head.branch => {
                let message =
                    format!("the checkout is now on {head}, and this run was given {given}");
                Err(Error::new(message).hint(format!("switch back to {given}")))
            }
            _ => Ok(head),
        }
    }

    pub fn opening_checks(&self) -> Result<Step> {
        let detected_checks = self.state.detected_checks.clone();
        Ok(Step::OpeningChecks(OpeningStep { tip: self.tip()?, detected_checks }))
    }

    pub fn prepare(&self, rebase: bool) -> Result<PrepareStep> {
        let origin = self.state.origin.clone().filter(|_| !self.setup.policy.commit_per_item);
        let origin = origin.map(|origin| (origin, self.state.baseline.clone()));
        let ItemState { handover, began, .. } = self.state.item(&self.item.id);
        Ok(PrepareStep {
            began,
            tip: self.tip()?,
            rebase,
            origin,
            task_work: self.state.task_work.clone(),
            handover,
        })
    }

    pub fn turn(
        &self,
        ticket: Ticket,
        before: BeforeTurn,
        instructions: Option<&str>,
    ) -> Result<Step> {
        let work = &*self.managed.work;
        let prompter = Prompter { tools: &self.setup.tools, work, state: self.state, instructions };
        let prompt = prompter.prompt(&self.item.id, ticket.iteration, ticket.resume.is_some())?;
        let checkout = &self.setup.checkout;
        let depth = checkout.prefix.components().count();
        let worktree = before.worktree.as_deref().and_then(|root| root.ancestors().nth(depth));
        let env = work.environment(&self.item.id, worktree.unwrap_or(&checkout.top));
        Ok(Step::Turn(TurnStep { ticket, before, prompt, env }))
    }

    pub fn verify(
        &self,
        stage: Stage,
        candidate: Candidate,
        passed: Vec<Verdict>,
        run_hook_first: bool,
    ) -> Step {
        let known = self.state.item(&self.item.id);
        let claim = Claim {
            goal: self.goal(stage),
            message: if let Phase::Claimed(message) = known.phase {
                message
            } else {
                String::new()
            },
            iteration: self.state.iterations,
            began: known.began,
            claimed: known.claimed,
            baseline: self.managed.work.baseline().unwrap_or(&self.state.baseline).to_vec(),
            challenged: known.challenges,
        };
        Step::Verify(Box::new(VerifyStep {
            stage,
            candidate,
            claim,
            detected_checks: self.state.detected_checks.clone(),
            earlier: known.verdicts,
            passed,
            run_hook_first,
            is_hand_fix: known.handover.is_in_checkout && known.handover.aim == Some(Aim::Finish),
        }))
    }

    /// A reviewer also hears what people have told the agent.
    fn goal(&self, stage: Stage) -> Goal {
        let Item { id, title } = self.item;
        let handover = self.state.item(id).handover;
        if handover.is_reverting() {
            let task = format!("Take out the change of {id}: {title}");
            return Goal { task, allow_test_changes: true, ..Goal::default() };
        }
        let mut goal = self.managed.work.goal(id);
        if let Some(info) = self.state.info.as_ref().filter(|_| stage == Stage::Checks) {
            goal.check = all_of(goal.check.iter().chain(&info.flags.standing_checks));
        }
        let said =
            handover.redo.map(|redo| redo.feedback).into_iter().chain(self.state.hints_for(id));
        let said: String = said.map(|text| format!("\n- {text}")).collect();
        if stage == Stage::Reviews && !said.is_empty() {
            goal.task +=
                &format!("\n\nThe user has since told the worker this, and it holds too:{said}");
        }
        goal
    }

    /// The request, and the event that must be recorded first. `None` if there is nothing to commit.
    pub fn commit(
        &self,
        candidate: Candidate,
        hook_commit: Option<CommitId>,
        committed_files: &[PathBuf],
    ) -> Result<Option<(Event, Request)>> {
        let Setup { policy, checkout, tools, .. } = self.setup;
        let tip = self.tip()?;
        if !policy.commits
            || (!policy.commit_per_item && checkout.tree_of(tip.commit.as_ref())? == candidate.tree)
        {
            return Ok(None);
        }
        let known = self.state.item(&self.item.id);
        let template = tools.config.commit_subject.as_deref();
        let mut message = CommitMessage::new(self.item, &known, policy.commit_per_item, template);
        if let Some(WorkSpec::Stories { plan, .. }) = self.state.info.as_ref().map(|info| &info.job)
        {
            message.name_plan(&checkout.paths().key(plan));
        }
        let CommitMessage { subject, entry, whole } = message;
        let status = known.status_once_committed();
        let files = self.managed.with_config(self.managed.work.files_when(
            &self.item.id,
            status,
            &entry,
        )?);
        let item = self.item.id.clone();
        let event = Event::Committing {
            item,
            head: tip.clone(),
            tree: candidate.tree.clone(),
            subject,
            entry,
        };
        let step = CommitStep {
            tip,
            candidate,
            hook_commit,
            message: whole,
            committed_files: committed_files.to_vec(),
        };
        Ok(Some((event, Request { files, ..self.request(Step::Commit(step)) })))
    }

    pub fn recheck(&self, items: &[String]) -> Result<Step> {
        let mut goals = work::verified_goals(&*self.managed.work, &Store::of(&self.setup.checkout));
        goals.retain(|goal| goal.story.as_ref().is_some_and(|id| items.contains(id)));
        Ok(Step::Recheck { tip: self.tip()?, goals })
    }
}
