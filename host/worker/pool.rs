//! Keeps a run's workers connected, and lends them to its jobs for one request at a time.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::channel::{POLL, closed};
use super::connection::{Connection, Failure};
use super::protocol::Start;
use crate::attempt::{Reporter, Setup};
use crate::config::Worker;
use crate::core::Report;
use crate::error::{Error, ErrorKind, Result};
use crate::process::CancelToken;
use crate::record::Event;
use crate::text::count;

/// A worker that is lost in this many requests in a row gets no more, since each may cost a turn.
const MAX_LOSSES: u32 = 5;
/// With no worker up, the run stops once each has failed this many starts in a row: two minutes.
const MAX_FAILED_STARTS: u32 = 8;
const MAX_BACKOFF: Duration = Duration::from_secs(60);

pub struct Pool<'a> {
    setup: &'a Setup,
    /// Each entry of `[[workers]]`, once for each of its jobs.
    workers: Vec<&'a Worker>,
    /// How many should be up. The others are spares.
    wanted: usize,
    reporter: Reporter,
    state: Mutex<State>,
    changed: Condvar,
    closing: CancelToken,
}

#[derive(Default)]
struct State {
    seats: Vec<Seat>,
    /// No worker starts before a request needs one.
    is_needed: bool,
    has_been_ready: bool,
}

/// One worker, and those that take its place.
#[derive(Default)]
struct Seat {
    status: Status,
    failed_starts: u32,
    losses: u32,
    /// Why it was last down.
    error: Option<Error>,
}

#[derive(Default)]
enum Status {
    #[default]
    Down,
    Starting,
    Idle(Box<Connection>),
    Lent,
    GivenUp,
}

pub struct Loan {
    pub seat: usize,
    pub connection: Box<Connection>,
}

impl<'a> Pool<'a> {
    pub fn new(setup: &'a Setup, wanted: usize, reporter: Reporter) -> Self {
        // The entries take turns, so that a few jobs are spread over all the machines.
        let entries = &setup.tools.config.workers;
        let rounds = 0..entries.iter().map(|entry| entry.jobs).max().unwrap_or(0);
        let workers: Vec<&Worker> =
            rounds.flat_map(|round| entries.iter().filter(move |it| round < it.jobs)).collect();
        let seats = workers.iter().map(|_| Seat::default()).collect();
        Self {
            setup,
            workers,
            wanted,
            reporter,
            state: Mutex::new(State { seats, ..State::default() }),
            changed: Condvar::new(),
            closing: CancelToken::default(),
        }
    }

    pub fn seats(&self) -> usize {
        self.workers.len()
    }

    pub fn name(&self, seat: usize) -> String {
        format!("worker {} ({})", seat + 1, self.workers[seat].label())
    }

    pub fn close(&self) {
        self.closing.request();
        self.changed.notify_all();
    }

    /// Waits for a free worker, `preferred` if that is one. `None` if it is cancelled first.
    pub fn borrow(&self, preferred: usize, cancel: &CancelToken) -> Result<Option<Loan>> {
        let mut state = self.state();
        if !std::mem::replace(&mut state.is_needed, true) {
            let message = format!("starting {}", count(self.wanted, "worker", "workers"));
            (self.reporter)(Report::Event(Event::notice(message)));
        }
        while !cancel.is_requested() {
            for seat in [preferred].into_iter().chain(0..self.seats()) {
                let status = &mut state.seats[seat].status;
                if matches!(status, Status::Idle(idle) if idle.inbox.health.check().is_ok())
                    && let Status::Idle(connection) = std::mem::replace(status, Status::Lent)
                {
                    return Ok(Some(Loan { seat, connection }));
                }
            }
            self.ensure_hope(&state)?;
            state = self.wait(state);
        }
        Ok(None)
    }

    pub fn give_back(&self, Loan { seat, connection }: Loan) {
        self.state().seats[seat] = Seat { status: Status::Idle(connection), ..Seat::default() };
        self.changed.notify_all();
    }

    /// Ends a worker that has not answered its request as it should.
    pub fn lose(&self, Loan { seat, connection }: Loan, cause: Error) {
        let error = connection.close(cause);
        self.warn(seat, "was lost", &error);
        let mut state = self.state();
        let known = &mut state.seats[seat];
        known.losses += 1;
        known.status = Status::Down;
        known.error = Some(error.clone());
        if known.losses == MAX_LOSSES {
            known.status = Status::GivenUp;
            let error = Error::new(format!("it was lost {MAX_LOSSES} times in a row: {error}"));
            self.warn(seat, "is left out", &error);
            known.error = Some(error);
        }
    }

    /// Starts one seat's worker, again and again, until the pool is closed.
    pub fn keep(&self, seat: usize) {
        while self.wait_until_wanted(seat) {
            let failed_starts = match self.start(seat) {
                Ok(connection) => {
                    self.offer(seat, connection);
                    0
                }
                Err(_) if self.closing.is_requested() => return,
                Err(failure) => self.note_failure(seat, failure),
            };
            let backoff = Duration::from_secs(1 << failed_starts.saturating_sub(1).min(6));
            self.closing.sleep(backoff.min(MAX_BACKOFF));
        }
    }

    /// False if it never will be.
    fn wait_until_wanted(&self, seat: usize) -> bool {
        let mut state = self.state();
        while !self.closing.is_requested() && !matches!(state.seats[seat].status, Status::GivenUp) {
            let is_up = |it: &&Seat| !matches!(it.status, Status::Down | Status::GivenUp);
            let has_room = state.seats.iter().filter(is_up).count() < self.wanted;
            let is_next = seat < self.wanted || self.may_start_spare(&state, seat);
            if state.is_needed && has_room && is_next {
                state.seats[seat].status = Status::Starting;
                return true;
            }
            state = self.wait(state);
        }
        false
    }

    /// Until a worker has been ready, one failure speaks for its whole entry.
    fn may_start_spare(&self, state: &State, seat: usize) -> bool {
        state.seats.iter().any(|other| other.error.is_some())
            && (state.has_been_ready || !self.has_entry_failed(state, seat))
    }

    fn has_entry_failed(&self, state: &State, seat: usize) -> bool {
        let mut seats = state.seats.iter().zip(&self.workers);
        seats
            .any(|(other, entry)| std::ptr::eq(*entry, self.workers[seat]) && other.error.is_some())
    }

    fn start(&self, seat: usize) -> Result<Connection, Failure> {
        let Setup { tools, checkout, policy, run, .. } = self.setup;
        let start = Start::new(tools, checkout, *policy, run.number).map_err(Failure::Refused)?;
        let start = Start { job: seat + 1, ..start };
        Connection::open(self.workers[seat], start, checkout, &run.path, &self.closing)
    }

    /// Returns when the worker is gone.
    fn offer(&self, seat: usize, connection: Connection) {
        (self.reporter)(Report::Event(Event::notice(format!("{} is ready", self.name(seat)))));
        let mut state = self.state();
        state.has_been_ready = true;
        state.seats[seat].failed_starts = 0;
        state.seats[seat].status = Status::Idle(Box::new(connection));
        self.changed.notify_all();
        let cause = loop {
            match &state.seats[seat].status {
                Status::Idle(_) if self.closing.is_requested() => break closed(),
                Status::Idle(idle) => {
                    if let Err(cause) = idle.inbox.health.check() {
                        break cause;
                    }
                }
                Status::Lent => {}
                _ => return,
            }
            state = self.wait(state);
        };
        let Status::Idle(connection) = std::mem::take(&mut state.seats[seat].status) else {
            return;
        };
        drop(state);
        let error = connection.close(cause);
        if !self.closing.is_requested() {
            self.warn(seat, "was lost", &error);
            self.state().seats[seat].error = Some(error);
        }
    }

    /// Returns how many starts have failed in a row.
    fn note_failure(&self, seat: usize, failure: Failure) -> u32 {
        let mut state = self.state();
        let known = &mut state.seats[seat];
        let (status, what, error) = match failure {
            Failure::Refused(error) => (Status::GivenUp, "is left out", error),
            Failure::Unreachable(error) => (Status::Down, "did not start", error),
        };
        if known.failed_starts == 0 || matches!(status, Status::GivenUp) {
            self.warn(seat, what, &error);
        }
        known.failed_starts += 1;
        known.status = status;
        known.error = Some(error);
        known.failed_starts
    }

    fn ensure_hope(&self, state: &State) -> Result<()> {
        let is_hopeless = |(index, seat): (usize, &Seat)| match seat.status {
            Status::GivenUp => true,
            Status::Idle(_) | Status::Lent => false,
            _ if state.has_been_ready => seat.failed_starts >= MAX_FAILED_STARTS,
            // No worker has ever been ready, so the mistake is probably in the settings.
            Status::Down => self.has_entry_failed(state, index),
            Status::Starting => seat.failed_starts > 0,
        };
        match state
            .seats
            .iter()
            .enumerate()
            .find_map(|(index, seat)| Some((index, seat.error.as_ref()?)))
        {
            Some((index, error)) if state.seats.iter().enumerate().all(is_hopeless) => Err(Error {
                kind: ErrorKind::NeedsPerson,
                message: format!("no worker can be used; {}: {error}", self.name(index)),
                hints: error.hints.clone(),
            }
            .hint("`ralph doctor` tries each worker")),
            _ => Ok(()),
        }
    }

    fn warn(&self, seat: usize, what: &str, error: &Error) {
        let message = format!("{} {what}: {error}", self.name(seat));
        (self.reporter)(Report::Event(Event::warning(None, message)));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Not for long, since a cancel or a silent worker wakes nobody.
    fn wait<'s>(&self, state: MutexGuard<'s, State>) -> MutexGuard<'s, State> {
        self.changed.wait_timeout(state, POLL * 2).unwrap_or_else(PoisonError::into_inner).0
    }
}
