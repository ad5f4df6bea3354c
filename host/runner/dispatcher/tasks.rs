//! Turns the core's tasks into requests for an executor or a person, and responses into results.

use super::{Dispatcher, Message, Parts, Sent};
use crate::attempt::{Request, Response, Step};
use crate::core::{Committed, Input, Landing, Task, TaskResult};
use crate::error::{Error, Result};
use crate::record::{Item, Phase, WorkSpec};
use crate::runner::landing;
use crate::runner::requests::Requests;
use crate::story_actions::agents_marks;
use crate::work::Answer;

impl Dispatcher<'_> {
    pub(super) fn start(&mut self, slot: usize, item: &Item, task: Task) {
        tracing::debug!(slot, item = item.id, ?task, "starting");
        self.links[slot].cancel = self.cancel.child();
        if let Some(result) = self.try_start(slot, item, task).transpose() {
            self.finish_task(slot, result);
        }
    }

    /// Returns the result, if the task is finished already.
    fn try_start(&mut self, slot: usize, item: &Item, task: Task) -> Result<Option<TaskResult>> {
        if let Task::Prepare { .. } | Task::Commit { .. } | Task::Land { .. } = task {
            self.take_users_edits(Some(&item.id))?;
            self.reconcile(None)?;
        }
        let Parts { setup, managed, core, .. } = &self.run;
        let requests = Requests { setup, managed, state: core.state(), item };
        let step = match task {
            Task::OpeningChecks => requests.opening_checks()?,
            Task::Prepare { rebase } => Step::Prepare(requests.prepare(rebase)?),
            Task::Turn { ticket, before } => {
                requests.turn(ticket, before, self.run.instructions.as_deref())?
            }
            Task::Stack { onto } => Step::Stack { tip: requests.tip()?, onto },
            Task::Verify { stage, candidate, passed, run_hook_first } => {
                requests.tip()?;
                requests.verify(stage, candidate, passed, run_hook_first)
            }
            Task::SetAside => Step::SetAside(requests.prepare(false)?),
            Task::Recheck { items } => requests.recheck(&items)?,
            Task::Commit { candidate, hook_commit } => {
                let Some((event, request)) =
                    requests.commit(candidate, hook_commit, &self.run.committed_files)?
                else {
                    return Ok(Some(TaskResult::Committed(Committed::Made(None))));
                };
                self.record(event)?;
                return self.send(slot, request).map(|()| None);
            }
            Task::Land { commit } => {
                let Phase::Committing(pending) = core.state().item(&item.id).phase else {
                    return Ok(Some(TaskResult::Cancelled));
                };
                let landing = landing::land(&managed.checkout, &pending.head, &commit)?;
                if matches!(landing, Landing::Landed) {
                    self.run.managed.known_tip = Some(commit);
                }
                return Ok(Some(TaskResult::Landed(landing)));
            }
            Task::TakeAnswer { message } => return Ok(self.take_answer(slot, item, &message)),
            Task::AskPerson { reason } => {
                self.ask_person(slot, item, reason);
                return Ok(None);
            }
        };
        let request = requests.request(step);
        self.send(slot, request).map(|()| None)
    }

    fn send(&mut self, slot: usize, request: Request) -> Result<()> {
        let link = &mut self.links[slot];
        let candidate = if let Step::Commit(step) = &request.step {
            Some(step.candidate.clone())
        } else {
            None
        };
        link.sent =
            Some(Sent { item: request.item.id.clone(), files: request.files.clone(), candidate });
        link.requests
            .send((request, link.cancel.clone()))
            .map_err(|_| Error::new("an executor has ended"))
    }

    /// Takes in what happened to the managed files during a task.
    pub(super) fn on_response(
        &mut self,
        slot: usize,
        Response { mut result, files }: Response,
    ) -> Result<TaskResult> {
        let Some(sent) = self.links[slot].sent.take() else { return Ok(result) };
        let is_isolated = self.run.setup.isolated;
        if is_isolated {
            self.take_users_edits(Some(&sent.item))?;
        }
        let managed = &mut self.run.managed;
        if let Some(candidate) = sent.candidate {
            let is_reformatted = managed.adopt_format(&sent.item, &sent.files, &files);
            if is_reformatted && matches!(result, TaskResult::Committed(Committed::Refused(_))) {
                result = TaskResult::Committed(Committed::ChangedByHook {
                    candidate,
                    hook_commit: None,
                });
            }
            if !is_isolated {
                managed.shown.extend(files);
            }
            if !matches!(result, TaskResult::Committed(Committed::Made(_))) {
                managed.write_to_checkout()?;
            }
        } else if let TaskResult::Turn(facts) = &mut result {
            let item = Some(sent.item.as_str());
            let merged = if is_isolated {
                let merged = managed.merge_edits(item, &sent.files, &files)?;
                managed.reconcile(None).map(|_| merged)?
            } else {
                let state = self.run.core.state();
                if let (Phase::Turn(before), Some(info)) =
                    (state.item(&sent.item).phase, &state.info)
                {
                    managed.reopen_dropped(&info.job, &before.head.commit, &facts.files.commit)?;
                }
                managed.reconcile(item)?
            };
            managed.restore_launchers()?;
            facts.edits = managed.work.plan_edits(&merged);
            if !is_isolated {
                self.note_agents_marks(&sent.item)?;
            }
            self.push_backlog();
        } else if !is_isolated && !matches!(result, TaskResult::Error(_) | TaskResult::Prepared(_))
        {
            self.reconcile(None)?;
        }
        Ok(result)
    }

    fn note_agents_marks(&mut self, item: &str) -> Result<()> {
        let (state, managed) = (self.run.core.state(), &self.run.managed);
        let job = state.info.as_ref().map(|info| &info.job);
        let (Some(WorkSpec::Stories { plan, .. }), Some(began)) = (job, state.item(item).began)
        else {
            return Ok(());
        };
        let doubts = agents_marks::find(&managed.checkout.git, plan, &*managed.work, began, &[])?;
        doubts.map_or(Ok(()), |event| self.record(event))
    }

    fn take_answer(&mut self, slot: usize, item: &Item, message: &str) -> Option<TaskResult> {
        let questions = match self.run.managed.work.answer(&item.id, message) {
            Answer::Taken(told) => return Some(TaskResult::Answered(Ok(told))),
            Answer::Faulty(faults) => return Some(TaskResult::Answered(Err(faults))),
            Answer::Questions(questions) => questions,
        };
        let (sender, cancel) = (self.sender.clone(), self.links[slot].cancel.clone());
        self.run.screen.later(move |frontend| {
            let answers = frontend.ask_questions(&questions, &cancel);
            let _ = sender.send(Message::Answers {
                slot,
                answers: questions.into_iter().zip(answers).collect(),
            });
        });
        None
    }

    fn ask_person(&mut self, slot: usize, item: &Item, reason: String) {
        let (sender, cancel) = (self.sender.clone(), self.links[slot].cancel.clone());
        let config = self.run.setup.tools.config.clone();
        let what = format!("{} failed the same way three times", item.id);
        self.run.screen.later(move |frontend| {
            let choice = frontend.ask_when_stuck(&config, &what, &reason, &cancel);
            let result = if cancel.is_requested() {
                TaskResult::Cancelled
            } else {
                TaskResult::Chosen(choice)
            };
            let _ = sender.send(Message::Input(Box::new(Input::Finished { slot, result })));
        });
    }
}
