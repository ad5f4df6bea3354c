//! One job of a run with workers. Whatever runs an agent or a check goes to a worker. The rest only
//! combines trees, or commits as the user, and is done here.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::connection::{Connection, out_of_turn};
use super::objects;
use super::pool::{Loan, Pool};
use super::protocol::{
    Assignment, Finished, FromWorker, ToWorker, is_below, read_files, write_files,
};
use crate::attempt::{Executor, Request, Response, Step, Workspace, worktree};
use crate::core::{PlanEdits, Reply, Report, Stage, TaskResult, Ticket, TurnFacts};
use crate::error::{Error, Result};
use crate::paths::Files;
use crate::process::CancelToken;
use crate::record::{ActivityKind, Base, Event, TurnOutcome, Usage};

/// How long a worker may take to answer a request that is cancelled.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(60);

/// Serves the requests of each executor, and returns when no more can come and all workers are gone.
pub fn run_jobs(executors: Vec<(Executor, impl Fn(Response) + Send)>) {
    let Some((first, _)) = executors.first() else { return };
    let pool = &Pool::new(first.setup, executors.len(), first.reporter.clone());
    let worktree = &Mutex::new(None);
    std::thread::scope(|keepers| {
        for seat in 0..pool.seats() {
            keepers.spawn(move || pool.keep(seat));
        }
        std::thread::scope(|jobs| {
            for (executor, respond) in executors {
                let seat = executor.number - 1;
                jobs.spawn(move || {
                    Job { executor: &executor, pool, worktree, seat }.serve(respond)
                });
            }
        });
        pool.close();
    });
}

struct Job<'a> {
    executor: &'a Executor<'a>,
    pool: &'a Pool<'a>,
    /// All jobs share it. Only a commit uses its files, and there is one commit at a time.
    worktree: &'a Mutex<Option<Workspace>>,
    /// The worker that it used last, which may still have its story's build.
    seat: usize,
}

/// A turn that the journal has begun, and that the worker has not ended.
struct OpenTurn {
    ticket: Ticket,
    began: Instant,
    usage: Usage,
}

impl OpenTurn {
    fn new(ticket: &Ticket) -> Self {
        Self { ticket: ticket.clone(), began: Instant::now(), usage: Usage::default() }
    }

    /// The core takes such a turn again, and counts only what it has spent.
    fn stopped(self) -> Reply {
        Reply {
            conversation: self.ticket.resume.clone(),
            ticket: self.ticket,
            outcome: TurnOutcome::Stopped,
            message: "no worker finished the turn".into(),
            hints: Vec::new(),
            reset: None,
            timed_out: false,
            seconds: self.began.elapsed().as_secs_f64(),
            usage: self.usage,
            reports_cost: false,
        }
    }
}

impl Job<'_> {
    fn serve(mut self, respond: impl Fn(Response)) {
        for (request, cancel) in &self.executor.requests {
            let answer = || match request.step {
                Step::OpeningChecks(_) | Step::Turn(_) | Step::Verify(_) | Step::Recheck { .. } => {
                    self.delegate(request, &cancel)
                }
                _ => self.answer_here(&request, &cancel),
            };
            let answer = catch_unwind(AssertUnwindSafe(answer)).unwrap_or_else(|_| {
                Err(Error::new("ralph met a bug of its own; please report it"))
            });
            respond(answer.unwrap_or_else(|error| only(TaskResult::Error(error))));
        }
    }

    fn answer_here(&self, request: &Request, cancel: &CancelToken) -> Result<Response> {
        let Executor { setup, reporter, .. } = self.executor;
        let mut shared = self.worktree.lock().unwrap_or_else(PoisonError::into_inner);
        if shared.is_none() {
            *shared = Some(worktree::open(setup, 1, reporter, cancel)?);
        }
        let mut workspace = shared.clone();
        drop(shared);
        Ok(self.executor.answer(&mut workspace, request, cancel))
    }

    /// Checks that lose their worker run again on another. A turn is for the core to take again.
    fn delegate(&mut self, request: Request, cancel: &CancelToken) -> Result<Response> {
        let turn = if let Step::Turn(step) = &request.step { Some(step) } else { None };
        let mut open = turn.map(|step| OpenTurn::new(&step.ticket));
        let unfinished = turn.map(|step| TurnFacts {
            reply: OpenTurn::new(&step.ticket).stopped(),
            files: Base { commit: step.before.head.commit.clone(), tree: step.before.tree.clone() },
            changed: false,
            agent_commits: Vec::new(),
            undone: None,
            changed_clone: None,
            edits: PlanEdits::default(),
        });
        let work = ToWorker::Work(Box::new(self.assignment(request)?));
        loop {
            let loan = self.pool.borrow(self.seat, cancel);
            let answer =
                loan.map(|loan| loan.and_then(|loan| self.ask(loan, &work, &mut open, cancel)));
            if let Some(turn) = open.take() {
                self.report(Report::TurnEnded(Box::new(turn.stopped())));
            }
            if let Some(response) = answer? {
                return Ok(response);
            } else if let Some(facts) = unfinished {
                return Ok(only(TaskResult::Turn(Box::new(facts))));
            } else if cancel.is_requested() {
                return Ok(only(TaskResult::Cancelled));
            }
        }
    }

    fn assignment(&self, mut request: Request) -> Result<Assignment> {
        let setup = self.executor.setup;
        request.files.retain(|key, _| key.is_relative());
        let mut hidden_tests = Vec::new();
        if let Step::Verify(step) = &mut request.step {
            // This time tells which files the agent wrote where the checks run, and there are none.
            step.claim.began = None;
            let story = Path::new(&request.item.id);
            if let Some(folder) = &setup.tools.hidden_tests
                && step.stage != Stage::Checks
                && is_below(story)
            {
                hidden_tests = read_files(folder, vec![story.to_owned()])?;
            }
        }
        let mut saved = BTreeMap::new();
        if let Step::Turn(step) = &request.step
            && step.prompt.contains("refs/ralph/")
        {
            saved = setup.checkout.saved_refs(setup.run.number)?;
            saved.retain(|name, _| step.prompt.contains(name));
        }
        Ok(Assignment { request, exclusions: setup.checkout.exclusions()?, hidden_tests, saved })
    }

    /// `None` if the worker was lost.
    fn ask(
        &mut self,
        mut loan: Loan,
        work: &ToWorker,
        open: &mut Option<OpenTurn>,
        cancel: &CancelToken,
    ) -> Option<Response> {
        self.seat = loan.seat;
        let name = self.pool.name(loan.seat);
        if let Some(OpenTurn { ticket: Ticket { turn, item, .. }, .. }) = open {
            let (turn, item, text) = (*turn, item.clone(), format!("on {name}"));
            self.report(Report::Event(Event::Activity {
                turn,
                item,
                kind: ActivityKind::Notice,
                text,
            }));
        }
        match self.converse(&mut loan.connection, work, open, cancel) {
            Ok(mut response) => {
                self.pool.give_back(loan);
                if let TaskResult::Error(error) = &mut response.result {
                    error.message = format!("on {name}: {error}");
                }
                Some(response)
            }
            Err(cause) => {
                self.pool.lose(loan, cause);
                None
            }
        }
    }

    fn converse(
        &self,
        connection: &mut Connection,
        work: &ToWorker,
        open: &mut Option<OpenTurn>,
        cancel: &CancelToken,
    ) -> Result<Response> {
        let ToWorker::Work(assignment) = work else { return Err(out_of_turn()) };
        let request = &assignment.request;
        let ids = objects::in_assignment(assignment);
        connection.shared.send(ids, &connection.outbox, &CancelToken::default())?;
        connection.outbox.send(work)?;
        let mut cancelled_at = None;
        let mut ended_turn = None;
        // Told only once the refs that they name are here.
        let mut saves = Vec::new();
        loop {
            if cancel.is_requested() && cancelled_at.is_none() {
                cancelled_at = Some(Instant::now());
                connection.outbox.send(&ToWorker::Cancel)?;
            }
            if cancelled_at.is_some_and(|at| at.elapsed() > CANCEL_TIMEOUT) {
                return Err(Error::new("it did not stop when it was told to"));
            }
            match connection.receive()? {
                None => {}
                Some(FromWorker::Report(saved @ Report::Event(Event::Saved { .. }))) => {
                    saves.push(saved);
                }
                Some(FromWorker::Report(Report::WantsReview(review))) if open.is_none() => {
                    self.report(Report::WantsReview(review));
                    let ticket = self.executor.tickets.recv().ok().flatten();
                    *open = ticket.as_ref().map(OpenTurn::new);
                    connection.outbox.send(&ToWorker::Ticket(ticket.map(Box::new)))?;
                }
                Some(FromWorker::Report(Report::TurnEnded(mut reply))) => {
                    reply.ticket = open.take().ok_or_else(out_of_turn)?.ticket;
                    ended_turn = Some(reply.ticket.turn);
                    self.report(Report::TurnEnded(reply));
                }
                Some(FromWorker::Report(report)) if may_report(&report, request, open) => {
                    if let Report::Spending { usage, .. }
                    | Report::Event(Event::Usage { usage, .. }) = &report
                    {
                        open.iter_mut().for_each(|turn| turn.usage = *usage);
                    }
                    self.report(report);
                }
                Some(FromWorker::Logs { turn, files }) if ended_turn == Some(turn) => {
                    write_files(&self.executor.setup.run.turn(turn), &files)?;
                }
                Some(FromWorker::Finished(finished)) if answers(&finished, &request.step) => {
                    connection
                        .shared
                        .receive(objects::in_answer(&finished), &mut connection.inbox)?;
                    self.take_in(&finished)?;
                    saves.into_iter().for_each(|saved| self.report(saved));
                    return Ok(finished.response);
                }
                Some(_) => return Err(out_of_turn()),
            }
        }
    }

    fn take_in(&self, finished: &Finished) -> Result<()> {
        let setup = self.executor.setup;
        for (name, commit) in &finished.saved {
            setup.checkout.add_saved_ref(setup.run.number, name, commit)?;
        }
        if let TaskResult::OpeningChecks(_) = finished.response.result {
            setup.checkout.take_artifacts_from(&finished.exclusions)?;
        }
        Ok(())
    }

    fn report(&self, report: Report) {
        (self.executor.reporter)(report);
    }
}

fn only(result: TaskResult) -> Response {
    Response { result, files: Files::new() }
}

/// A worker tells of its own request. Whatever else the journal says, the coordinator decides.
fn may_report(report: &Report, request: &Request, open: &Option<OpenTurn>) -> bool {
    match report {
        Report::Spending { turn, .. }
        | Report::Event(Event::Usage { turn, .. } | Event::Activity { turn, .. }) => {
            open.as_ref().is_some_and(|open| open.ticket.turn == *turn)
        }
        Report::Event(Event::Verdict { item, .. }) => {
            matches!(request.step, Step::Verify(_)) && *item == request.item.id
        }
        Report::Event(Event::ChecksDetected { .. }) => {
            matches!(request.step, Step::OpeningChecks(_))
        }
        Report::Event(Event::Notice { .. } | Event::Warning { .. } | Event::Verifying { .. }) => {
            true
        }
        _ => false,
    }
}

fn answers(finished: &Finished, step: &Step) -> bool {
    match (step, &finished.response.result) {
        (Step::Verify(step), TaskResult::Verified(verified)) => step.stage == verified.stage,
        (Step::Turn(_), TaskResult::Cancelled) => false,
        (Step::Turn(_), TaskResult::Turn(_))
        | (Step::OpeningChecks(_), TaskResult::OpeningChecks(_))
        | (Step::Recheck { .. }, TaskResult::Rechecked(_))
        | (_, TaskResult::Cancelled | TaskResult::Error(_)) => true,
        _ => false,
    }
}
