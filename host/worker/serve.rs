//! The worker's side: it passes each request to an executor, and ends when its coordinator is gone.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::Scope;
use std::time::Duration;

use tempfile::TempDir;

use super::channel::{self, Inbox, Outbox};
use super::objects::{self, Shared};
use super::protocol::{
    Assignment, Finished, FromWorker, Greeting, ToWorker, read_files, write_files,
};
use super::start::HIDDEN_TESTS;
use crate::attempt::{Executor, Request, Response, Setup, Step, managed_files};
use crate::core::{Report, TaskResult, Ticket};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::files;
use crate::git::{self, Checkout};
use crate::journal::RunFolder;
use crate::paths::Files;
use crate::process::{self, CancelToken};
use crate::record::CommitId;

/// Until the coordinator has said how long it may be silent.
const FIRST_TIMEOUT: Duration = Duration::from_secs(60);
const FOLDER_PREFIX: &str = "ralph-worker-";

pub fn serve() -> Result<()> {
    let (folder, _lock) = make_folder().context(|| "cannot make a temporary folder")?;
    let path = folder.path().canonicalize().context(|| "cannot find the temporary folder")?;
    let greeting = Greeting::own().text();
    io::stdout().write_all(greeting.as_bytes()).context(|| "cannot write to stdout")?;
    let (mut inbox, outbox) = channel::open(io::stdin(), io::stdout(), FIRST_TIMEOUT);
    let health = inbox.health.clone();
    process::on_signal(move |_| health.fail(Error::new("a signal stopped the worker")))
        .context(|| "cannot listen for signals")?;

    let first = next(&mut inbox, &path).map_err(|error| {
        Error::new(format!("no run began: {error}"))
            .hint("`ralph worker` takes its work on stdin, so a container needs -i")
    })?;
    let ToWorker::Start(start) = first else { return Err(out_of_turn()) };
    inbox.health.set_timeout(start.timeout);
    let git = Checkout::create_copy(&path.join("project"), &start.layout)?;
    let mut shared = Shared::new(git.clone(), git::Sender::Coordinator);
    shared.receive(vec![start.tip.to_string()], &mut inbox)?;
    let job = start.job;
    let ended = match start.into_setup(git, &path) {
        Ok(setup) => {
            outbox.send(&FromWorker::Ready)?;
            let exchange = Exchange { shared, saved: BTreeMap::new(), shown: Files::new() };
            let worker = Worker { setup, folder: &path, outbox, exchange: Mutex::new(exchange) };
            worker.work(job, &mut inbox)
        }
        Err(refusal) => {
            outbox.send(&FromWorker::Refused(refusal))?;
            // Once the coordinator hangs up, it has read the refusal.
            next(&mut inbox, &path).err().unwrap_or_else(out_of_turn)
        }
    };
    if ended.kind == ErrorKind::Closed { Ok(()) } else { Err(ended) }
}

fn next(inbox: &mut Inbox, folder: &Path) -> Result<ToWorker> {
    loop {
        if let Some(message) = inbox.receive(folder)? {
            return Ok(message);
        }
    }
}

fn out_of_turn() -> Error {
    Error::new("the coordinator sent a message out of turn")
}

/// Also removes the folders of workers that were killed, which no process has locked.
fn make_folder() -> io::Result<(TempDir, File)> {
    for entry in fs::read_dir(std::env::temp_dir())?.flatten() {
        let lock = || File::options().write(true).open(entry.path().join("lock"));
        if entry.file_name().to_string_lossy().starts_with(FOLDER_PREFIX)
            && lock().is_ok_and(|lock| lock.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix(FOLDER_PREFIX).permissions(private).tempdir()?;
    // It gets its name only once it is locked, or another worker could take the folder for dead.
    let lock = tempfile::NamedTempFile::new_in(&folder)?;
    lock.as_file().lock()?;
    let lock = lock.persist(folder.path().join("lock"))?;
    Ok((folder, lock))
}

struct Worker<'a> {
    setup: Setup,
    folder: &'a Path,
    outbox: Outbox,
    exchange: Mutex<Exchange>,
}

/// What the coordinator is known to have.
struct Exchange {
    shared: Shared,
    saved: BTreeMap<String, CommitId>,
    /// The managed files of the request under way.
    shown: Files,
}

struct Link {
    requests: Sender<(Request, CancelToken)>,
    tickets: Sender<Option<Ticket>>,
}

impl Worker<'_> {
    /// Returns why it ended, once all that it started is gone.
    fn work(&self, job: usize, inbox: &mut Inbox) -> Error {
        std::thread::scope(|scope| {
            // The checks have a worktree of their own, so that only what is in the tree can pass them.
            let agents = self.start_executor(scope, 2 * job - 1);
            let checks = self.start_executor(scope, 2 * job);
            let mut cancel = CancelToken::default();
            let ended = loop {
                match next(inbox, self.folder) {
                    Ok(ToWorker::Work(assignment)) => {
                        if let Err(error) = self.unpack(&assignment, inbox) {
                            break error;
                        }
                        let request = assignment.request;
                        let is_turn = matches!(request.step, Step::Turn(_));
                        cancel = CancelToken::default();
                        let link = if is_turn { &agents } else { &checks };
                        let _ = link.requests.send((request, cancel.clone()));
                    }
                    Ok(ToWorker::Ticket(ticket)) => _ = checks.tickets.send(ticket.map(|it| *it)),
                    Ok(ToWorker::Cancel) => cancel.request(),
                    Ok(ToWorker::Start(_)) => break out_of_turn(),
                    Err(error) => break error,
                }
            };
            // What is killed now must not be reported as a result.
            self.outbox.health.fail(ended.clone());
            cancel.kill();
            ended
        })
    }

    fn start_executor<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        number: usize,
    ) -> Link {
        let (requests, request_receiver) = mpsc::channel();
        let (tickets, ticket_receiver) = mpsc::channel();
        let (outbox, run) = (self.outbox.clone(), self.setup.run.clone());
        let report = move |report| {
            let sent = send_report(&outbox, &run, report);
            sent.unwrap_or_else(|error| outbox.health.fail(error));
        };
        let executor = Executor {
            setup: &self.setup,
            number,
            requests: request_receiver,
            tickets: ticket_receiver,
            reporter: Arc::new(report),
        };
        let respond = move |response| {
            self.finish(response).unwrap_or_else(|error| self.outbox.health.fail(error));
        };
        scope.spawn(move || executor.serve(respond));
        Link { requests, tickets }
    }

    fn unpack(&self, assignment: &Assignment, inbox: &mut Inbox) -> Result<()> {
        let mut exchange = self.exchange();
        exchange.shared.receive(objects::in_assignment(assignment), inbox)?;
        for (name, commit) in &assignment.saved {
            self.setup.checkout.add_saved_ref(self.setup.run.number, name, commit)?;
        }
        exchange.shown.clone_from(&assignment.request.files);
        self.setup.checkout.set_exclusions(&assignment.exclusions)?;
        write_files(&self.folder.join(HIDDEN_TESTS), &assignment.hidden_tests)
    }

    fn finish(&self, mut response: Response) -> Result<()> {
        let git = &self.setup.checkout;
        let mut exchange = self.exchange();
        files::remove(&self.folder.join(HIDDEN_TESTS))?;
        response.files.retain(|key, found| exchange.shown.get(key) != Some(found));
        // Only this process knows the secrets of this machine.
        for (key, found) in &mut response.files {
            *found = managed_files::masked(exchange.shown.get(key).unwrap_or(&None), found);
        }
        let mut saved = git.saved_refs(self.setup.run.number)?;
        saved.retain(|name, _| !exchange.saved.contains_key(name));
        exchange.saved.extend(saved.clone());
        let is_opening = matches!(response.result, TaskResult::OpeningChecks(_));
        let exclusions = if is_opening { git.exclusions()? } else { Files::new() };
        let finished = Finished { response, saved, exclusions };
        let ids = objects::in_answer(&finished);
        exchange.shared.send(ids, &self.outbox, &CancelToken::default())?;
        self.outbox.send(&FromWorker::Finished(Box::new(finished)))
    }

    fn exchange(&self) -> MutexGuard<'_, Exchange> {
        self.exchange.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn send_report(outbox: &Outbox, run: &RunFolder, report: Report) -> Result<()> {
    let ended = if let Report::TurnEnded(reply) = &report { Some(reply.ticket.turn) } else { None };
    outbox.send(&FromWorker::Report(report))?;
    let Some(turn) = ended else { return Ok(()) };
    let logs = read_files(&run.turn(turn), vec!["".into()]).unwrap_or_default();
    outbox.send(&FromWorker::Logs { turn, files: logs })?;
    files::remove(&run.turn(turn))
}
