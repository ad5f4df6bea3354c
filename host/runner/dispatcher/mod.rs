//! The one owner of a run's state. It feeds the core, and carries out the actions that come back.
//!
//! Everything else reaches it as a message on one channel, so it needs no lock.

mod tasks;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::managed::ManagedFiles;
use super::screen::Screen;
use super::{cleanup, signals};
use crate::attempt::{Executor, ProcessRole, Request, Response, Setup};
use crate::core::{Action, Candidate, Core, Input, Report, TaskResult, Ticket};
use crate::error::Result;
use crate::journal::{Follower, InboxEntry, Journal};
use crate::paths::Files;
use crate::process::CancelToken;
use crate::record::{Event, Outcome, Phase, Record, RunEnding, Status};
use crate::story_actions::false_marks;
use crate::work::InUse;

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
    requests: Sender<(Request, CancelToken)>,
    tickets: Sender<Option<Ticket>>,
    /// Ends the task under way.
    cancel: CancelToken,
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
    cancel: CancelToken,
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
            cancel: CancelToken::default(),
            ending: None,
        };
        let (sender, give_up) = (dispatcher.sender.clone(), dispatcher.run.screen.give_up.clone());
        signals::listen(&dispatcher.cancel, move |cause| {
            give_up.request();
            let _ = sender.send(Message::Input(Box::new(Input::Signal(cause))));
        })?;
        std::thread::scope(move |scope| {
            let mut delegating = Vec::new();
            for slot in 0..jobs {
                let executor = dispatcher.connect(setup, slot);
                let sender = dispatcher.sender.clone();
                let respond = move |response| {
                    _ = sender.send(Message::Response { slot, response: Box::new(response) })
                };
                if setup.process_role == ProcessRole::Coordinator {
                    delegating.push((executor, respond));
                } else {
                    scope.spawn(move || executor.serve(respond));
                }
            }
            scope.spawn(move || crate::worker::run_jobs(delegating));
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
            self.run.setup.run.write_heartbeat()?;
        }
        if is_due || !self.pending.is_empty() {
            self.take_users_edits(None)?;
            self.push_reports();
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
        self.push_reports();
        self.pending.push_back(input);
    }

    fn push_reports(&mut self) {
        let reports = self.run.checkout_reports.try_iter();
        self.pending.extend(reports.map(|report| Input::Report { slot: 0, report }));
    }

    pub fn push_backlog(&mut self) {
        let mut backlog = self.run.managed.work.backlog();
        let Setup { tools, policy, .. } = self.run.setup;
        // A check given for a task is that task's own.
        let given = tools.config.checks_from_flags();
        for open in &mut backlog.open {
            if !policy.commit_per_item && !given.is_empty() && !open.may_be_unchanged {
                (open.may_be_unchanged, open.confirming_checks) = (true, given.to_vec());
            }
            open.agent = open
                .agent
                .take()
                .map(|name| tools.agent(&name).map_or(name, |agent| agent.name.clone()));
        }
        // One that is still waiting may be from before a story was marked.
        self.pending.retain(|input| !matches!(input, Input::Backlog(_)));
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
        if self.run.setup.isolated {
            // An edit may have waited for this item, and may remove the next.
            self.take_users_edits(None)?;
        }
        let Parts { managed, setup, .. } = &mut self.run;
        if setup.policy.commit_per_item && managed.work.backlog().is_complete {
            let dropped = false_marks::find_dropped(&managed.checkout.git, &*managed.work)?;
            false_marks::doubts(&dropped)
                .into_iter()
                .for_each(|event| managed.checkout.record(event));
            for warning in false_marks::reopen(&mut *managed.work, dropped) {
                managed.checkout.warn(None, warning);
            }
        }
        managed.write_to_checkout()
    }

    fn summarise(&mut self, iteration: u32) -> Result<()> {
        match self.run.managed.work.summary(self.run.core.state(), iteration)? {
            Some(text) => self.record(Event::Summary { iteration, text }),
            None => Ok(()),
        }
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
        let state = self.run.core.state();
        in_use.extend(state.under_way().into_iter().map(|(id, _)| id));
        let described = |id: String| {
            let known = state.item(&id);
            let is_idle = matches!(known.phase, Phase::Idle) && known.settled.is_none();
            InUse { id, is_prompted: !is_idle }
        };
        let in_use: Vec<InUse> = in_use.into_iter().map(described).collect();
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
