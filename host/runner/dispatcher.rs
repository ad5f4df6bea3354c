//! The one owner of a run's state. It feeds the core, and carries out the actions that come back.
//!
//! Everything else reaches it as a message on one channel, so it needs no lock.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::managed::ManagedFiles;
use super::requests::Requests;
use super::screen::Screen;
use super::{cleanup, landing, signals};
use crate::attempt::{Executor, Request, Response, Setup, Step};
use crate::core::{
    Action, Candidate, Committed, Core, Input, Landing, Report, Task, TaskResult, Ticket,
};
use crate::error::{Error, Result};
use crate::journal::{Follower, InboxEntry, Journal};
use crate::paths::Files;
use crate::process::Stop;
use crate::record::{Event, Item, Outcome, Phase, Record, RunEnding, Status};
use crate::work::Answer;

/// How often the inbox and the clock are looked at.
const POLL: Duration = Duration::from_millis(100);
const HEARTBEAT: Duration = Duration::from_secs(1);

enum Message {
    Input(Box<Input>),
    Response {
        slot: usize,
        response: Box<Response>,
    },
    /// A person's answers to the planner's questions.
    Answers {
        slot: usize,
        answers: Vec<(String, Option<String>)>,
    },
}

/// The dispatcher's end of one executor.
struct Link {
    requests: Sender<(Request, Stop)>,
    tickets: Sender<Option<Ticket>>,
    /// Ends the task under way.
    cancel: Stop,
    sent: Option<Sent>,
}

/// What is needed of a request when its response comes.
struct Sent {
    item: String,
    files: Files,
    /// If it was a commit.
    candidate: Option<Candidate>,
}

/// What a dispatcher starts with.
pub struct Parts<'a> {
    pub core: Core,
    pub setup: &'a Setup,
    pub journal: Journal,
    pub screen: &'a Screen,
    pub managed: ManagedFiles,
    /// What `managed` reports, about the user's checkout.
    pub checkout_reports: Receiver<Report>,
    pub inbox: Follower,
    pub instructions: Option<String>,
    /// The managed files that belong in a commit.
    pub committed_files: Vec<PathBuf>,
}

pub struct Dispatcher<'a> {
    run: Parts<'a>,
    links: Vec<Link>,
    sender: Sender<Message>,
    /// Inputs that the core gets before any new message.
    pending: VecDeque<Input>,
    cancel: Stop,
    ending: Option<RunEnding>,
}

impl<'a> Dispatcher<'a> {
    /// `begin` is called first, with all in place to record events.
    pub fn run(
        run: Parts<'a>,
        jobs: usize,
        begin: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<RunEnding> {
        let (sender, messages) = mpsc::channel();
        let setup = run.setup;
        let mut dispatcher = Self {
            run,
            links: Vec::new(),
            sender,
            pending: VecDeque::new(),
            cancel: Stop::default(),
            ending: None,
        };
        let (sender, give_up) = (dispatcher.sender.clone(), dispatcher.run.screen.give_up.clone());
        signals::listen(&dispatcher.cancel, move |cause| {
            give_up.request();
            let _ = sender.send(Message::Input(Box::new(Input::Signal(cause))));
        })?;
        std::thread::scope(move |scope| {
            for slot in 0..jobs {
                let executor = dispatcher.connect(setup, slot);
                let sender = dispatcher.sender.clone();
                let respond = move |response| {
                    _ = sender.send(Message::Response { slot, response: Box::new(response) })
                };
                scope.spawn(move || executor.serve(respond));
            }
            begin(&mut dispatcher)?;
            let ending = dispatcher.dispatch(&messages);
            dispatcher.end(ending)
        })
    }

    fn connect(&mut self, setup: &'a Setup, slot: usize) -> Executor<'a> {
        let (requests, request_receiver) = mpsc::channel();
        let (tickets, ticket_receiver) = mpsc::channel();
        self.links.push(Link { requests, tickets, cancel: self.cancel.child(), sent: None });
        let sender = self.sender.clone();
        let report =
            move |report| _ = sender.send(Message::Input(Box::new(Input::Report { slot, report })));
        Executor {
            setup,
            number: slot + 1,
            requests: request_receiver,
            tickets: ticket_receiver,
            reporter: Arc::new(report),
        }
    }

    fn dispatch(&mut self, messages: &Receiver<Message>) -> RunEnding {
        let mut heartbeat = Instant::now();
        loop {
            if let Err(error) = self.look_around(&mut heartbeat) {
                self.push(Input::Error(error));
            }
            for message in messages.try_iter() {
                self.receive(message);
            }
            self.work_off_pending();
            let is_idle = self.step(Input::Tick) == 0;
            if let Some(ending) = self.ending.take() {
                return ending;
            }
            if is_idle && let Ok(message) = messages.recv_timeout(POLL) {
                self.receive(message);
            }
        }
    }

    /// Reads the inbox, and shows that the run is alive.
    fn look_around(&mut self, heartbeat: &mut Instant) -> Result<()> {
        let pending = &mut self.pending;
        self.run.inbox.read(|entry: InboxEntry, inbox_position| {
            pending.push_back(Input::Request { request: entry.request, inbox_position });
        })?;
        let is_due = heartbeat.elapsed() > HEARTBEAT;
        if is_due {
            *heartbeat = Instant::now();
            self.run.setup.run.beat()?;
        }
        if is_due || !self.pending.is_empty() {
            self.take_users_edits(None)?;
        }
        Ok(())
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Input(input) => self.push(*input),
            Message::Response { slot, response } => {
                let result = self.on_response(slot, *response);
                self.finish_task(slot, result);
            }
            Message::Answers { slot, answers } => {
                let told = self.run.managed.work.take_answers(answers);
                self.finish_task(slot, Ok(TaskResult::Answered(Ok(told))));
            }
        }
        self.work_off_pending();
    }

    fn finish_task(&mut self, slot: usize, result: Result<TaskResult>) {
        self.push(Input::Finished { slot, result: result.unwrap_or_else(TaskResult::Error) });
    }

    /// Queues an input, after whatever has been reported of the user's checkout.
    pub fn push(&mut self, input: Input) {
        let reports = self.run.checkout_reports.try_iter();
        self.pending.extend(reports.map(|report| Input::Report { slot: 0, report }));
        self.pending.push_back(input);
    }

    pub fn push_backlog(&mut self) {
        let mut backlog = self.run.managed.work.backlog();
        let Setup { tools, policy, .. } = self.run.setup;
        // A check given for a task is that task's own.
        let has_own_check = !policy.commit_per_item && tools.config.has_checks_from_flags();
        for open in &mut backlog.open {
            open.may_be_unchanged |= has_own_check;
            open.agent = open
                .agent
                .take()
                .map(|name| tools.agent(&name).map_or(name, |agent| agent.name.clone()));
        }
        self.push(Input::Backlog(backlog));
    }

    pub fn work_off_pending(&mut self) {
        while let Some(input) = self.pending.pop_front() {
            self.step(input);
        }
    }

    /// Returns how many actions followed from `input`.
    fn step(&mut self, input: Input) -> usize {
        let actions = self.run.core.step(Timestamp::now(), input);
        let count = actions.len();
        let mut outcome = Ok(());
        for action in actions {
            match action {
                Action::Cancel { slot } => self.links[slot].cancel.request(),
                Action::CancelAll => self.cancel.request(),
                Action::End(ending) => self.ending = Some(*ending),
                // What follows a failed action may rely on it, so nothing more is begun or recorded.
                Action::Start { slot, .. } if outcome.is_err() => {
                    self.finish_task(slot, Ok(TaskResult::Cancelled))
                }
                Action::Start { slot, item, task } => self.start(slot, &item, *task),
                Action::GrantReview { slot, ticket } => {
                    let _ = self.links[slot]
                        .tickets
                        .send(ticket.filter(|_| outcome.is_ok()).map(|ticket| *ticket));
                }
                Action::Record(record) => outcome = outcome.and_then(|()| self.write(*record)),
                Action::Mark { item, status, entry } => {
                    outcome = outcome.and_then(|()| self.mark(&item, status, &entry));
                    self.push_backlog();
                }
                Action::Summarise { iteration } => {
                    outcome = outcome.and_then(|()| self.summarise(iteration))
                }
            }
        }
        if let Err(error) = outcome {
            self.pending.push_front(Input::Error(error));
        }
        count
    }

    /// Records an event at once, for what must be in the journal before the next thing happens.
    pub fn record(&mut self, event: Event) -> Result<()> {
        let input = Input::Report { slot: 0, report: Report::Event(event) };
        for action in self.run.core.step(Timestamp::now(), input) {
            if let Action::Record(record) = action {
                self.write(*record)?;
            }
        }
        Ok(())
    }

    fn write(&mut self, record: Record) -> Result<()> {
        if let Event::Reconciled { .. } | Event::ItemStarted { .. } | Event::Baseline { .. } =
            record.event
        {
            cleanup::pin_work(self.run.setup, self.run.core.state())?;
        }
        self.run.journal.append(&record)?;
        self.run.screen.show(record);
        Ok(())
    }

    fn mark(&mut self, item: &str, status: Status, entry: &str) -> Result<()> {
        if self.run.setup.isolated {
            self.take_users_edits(Some(item))?;
        }
        match self.run.managed.work.mark(item, status, entry) {
            // A plan may have cancelled the story in a way that only its author can undo.
            Err(refusal) if status == Status::Open => {
                self.run.managed.checkout.warn(None, refusal.message)
            }
            marked => marked?,
        }
        self.run.managed.write_to_checkout()
    }

    fn summarise(&mut self, iteration: u32) -> Result<()> {
        match self.run.managed.work.summary(self.run.core.state(), iteration)? {
            Some(text) => self.record(Event::Summary { iteration, text }),
            None => Ok(()),
        }
    }

    fn start(&mut self, slot: usize, item: &Item, task: Task) {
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
    fn on_response(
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
                managed.reconcile(item)?
            };
            managed.restore_launchers()?;
            facts.edits = managed.work.plan_edits(&merged);
            self.push_backlog();
        } else if !is_isolated && !matches!(result, TaskResult::Error(_) | TaskResult::Prepared(_))
        {
            self.reconcile(None)?;
        }
        Ok(result)
    }

    /// `item` is about to be worked on or marked.
    fn take_users_edits(&mut self, item: Option<&str>) -> Result<()> {
        let sent = self.links.iter().filter_map(|link| Some(link.sent.as_ref()?.item.clone()));
        let mut in_use: Vec<String> = sent.collect();
        let Setup { isolated, policy, .. } = self.run.setup;
        // In place, the files are the agent's for as long as a task runs.
        if !policy.commit_per_item || !(*isolated || in_use.is_empty()) {
            return Ok(());
        }
        in_use.extend(item.map(str::to_owned));
        in_use.extend(self.run.core.state().under_way().into_iter().map(|(id, _)| id));
        if self.run.managed.take_users_edits(&in_use)? {
            self.push_backlog();
        }
        Ok(())
    }

    fn reconcile(&mut self, item: Option<&str>) -> Result<()> {
        let before = self.run.managed.shown.clone();
        self.run.managed.reconcile(item)?;
        if self.run.managed.shown != before {
            self.push_backlog();
        }
        Ok(())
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

    fn end(mut self, mut ending: RunEnding) -> Result<RunEnding> {
        if ending.outcome == Outcome::Cancelled {
            self.run.screen.give_up.request();
        }
        cleanup::clean_up(self.run.setup, &self.run.managed, self.run.core.state(), &mut ending)?;
        for report in self.run.checkout_reports.try_iter().collect::<Vec<_>>() {
            self.step(Input::Report { slot: 0, report });
        }
        self.record(Event::RunEnded(Box::new(ending.clone())))?;
        Ok(ending)
    }

    pub fn parts(&mut self) -> &mut Parts<'a> {
        &mut self.run
    }
}
