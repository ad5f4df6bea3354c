//! The coordinator's end of one worker: starting it, greeting it, and ending it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use super::channel::{self, Inbox, Outbox, POLL, closed};
use super::kubernetes;
use super::objects::Shared;
use super::protocol::{FromWorker, Greeting, Start, ToWorker};
use crate::config::{Launcher, Worker};
use crate::core::WorkPolicy;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::git::{Checkout, Sender};
use crate::process::{CancelToken, Excerpt, Piped, Spec};
use crate::record::{Role, span};
use crate::secrets::mask;
use crate::text::one_line;
use crate::toolset::Toolset;

/// An image may have to be pulled, or a node added.
const START_TIMEOUT: Duration = Duration::from_mins(10);
/// How long a worker has to clean up once its input is closed.
const GRACE: Duration = Duration::from_secs(5);
const MAX_BANNER_LINES: usize = 1000;
const STDERR_BYTES: usize = 600;

pub enum Failure {
    /// Another try would end the same way.
    Refused(Error),
    Unreachable(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Unreachable(error)
    }
}

pub struct Connection {
    pub inbox: Inbox,
    pub outbox: Outbox,
    pub shared: Shared,
    /// Where a pack waits until it is whole.
    spool: PathBuf,
    process: Piped,
    stderr: Receiver<Vec<u8>>,
    job: Option<kubernetes::Job>,
}

/// Starts a worker and ends it again, with no turn and no check in between.
pub fn probe(worker: &Worker, tools: &Toolset, git: &Checkout) -> Result<()> {
    let policy = WorkPolicy {
        role: Role::Worker,
        commits: true,
        commit_per_item: true,
        resumes_session: false,
    };
    let start = Start::new(tools, git, policy, 0)?;
    let cancel = CancelToken::default();
    match Connection::open(worker, start, git, &std::env::temp_dir(), &cancel) {
        Ok(connection) => _ = connection.close(closed()),
        Err(Failure::Refused(error) | Failure::Unreachable(error)) => return Err(error),
    }
    Ok(())
}

impl Connection {
    pub fn open(
        worker: &Worker,
        start: Start,
        git: &Checkout,
        spool: &Path,
        cancel: &CancelToken,
    ) -> Result<Self, Failure> {
        let (spec, job) = match &worker.launcher {
            Launcher::Command(command) => (Spec::shell(command, &git.root), None),
            Launcher::Kubernetes(settings) => {
                let job = kubernetes::Job::create(settings, &git.root, START_TIMEOUT, cancel)?;
                (job.worker_command(), Some(job))
            }
        };
        let (process, input, output, errors) =
            Piped::start(&spec).context(|| "cannot start its command")?;
        let (inbox, outbox) = channel::open(output, input, START_TIMEOUT);
        let mut connection = Self {
            inbox,
            outbox,
            shared: Shared::new(git.clone(), Sender::Worker),
            spool: spool.to_owned(),
            process,
            stderr: keep_end(errors),
            job,
        };
        match connection.introduce(Start { timeout: worker.timeout, ..start }, cancel) {
            Ok(()) => Ok(connection),
            Err(Failure::Unreachable(error)) => Err(connection.close(error).into()),
            Err(refused) => {
                connection.close(closed());
                Err(refused)
            }
        }
    }

    fn introduce(&mut self, start: Start, cancel: &CancelToken) -> Result<(), Failure> {
        let (theirs, ours) = (self.greeting(cancel)?, Greeting::own());
        if theirs != ours {
            let describe = |it: &Greeting| {
                format!("ralph {} (protocol {})", one_line(&it.version, 40), it.protocol)
            };
            let message = format!("it is {}, and this is {}", describe(&theirs), describe(&ours));
            return Err(Failure::Refused(Error::new(message).hint("install the same on both")));
        }
        // Longer than the worker waits, so that it has stopped before its turn is taken again.
        self.inbox.health.set_timeout(start.timeout.saturating_add(start.timeout / 2));
        self.shared.send(vec![start.tip.to_string()], &self.outbox, cancel)?;
        self.outbox.send(&ToWorker::Start(Box::new(start)))?;
        while !cancel.is_requested() {
            match self.receive()? {
                None => {}
                Some(FromWorker::Ready) => return Ok(()),
                Some(FromWorker::Refused(error)) => return Err(Failure::Refused(error)),
                Some(_) => return Err(out_of_turn().into()),
            }
        }
        Err(Error::new("it was stopped").into())
    }

    /// Passes over whatever a login prints first.
    fn greeting(&self, cancel: &CancelToken) -> Result<Greeting> {
        let began = Instant::now();
        let mut skipped = 0;
        let mut last = String::new();
        let cause = loop {
            match self.inbox.line() {
                Err(error) => break error,
                Ok(_) if cancel.is_requested() => break Error::new("it was stopped"),
                Ok(_) if skipped == MAX_BANNER_LINES => {
                    break Error::new(format!("{skipped} other lines came"));
                }
                Ok(_) if began.elapsed() > START_TIMEOUT => {
                    break Error::new(format!("{} passed", span(START_TIMEOUT.as_secs_f64())));
                }
                Ok(None) => {}
                Ok(Some(line)) => {
                    if let Some(greeting) = Greeting::parse(&line) {
                        return Ok(greeting);
                    }
                    skipped += 1;
                    let line = String::from_utf8_lossy(&line);
                    last = format!(", after it printed `{}`", one_line(&mask(&line), 80));
                }
            }
        };
        Err(Error {
            message: format!("no greeting came from `ralph worker`: {cause}{last}"),
            ..cause
        })
    }

    /// `None` if there is no message yet.
    pub fn receive(&mut self) -> Result<Option<FromWorker>> {
        self.inbox.receive(&self.spool)
    }

    /// Ends the worker, and adds to `cause` what its command has to say.
    pub fn close(self, mut cause: Error) -> Error {
        let Self { outbox, process, stderr, job, inbox, .. } = self;
        drop(outbox);
        let ending = process.end(GRACE);
        drop((job, inbox));
        let is_closed = matches!(cause.kind, ErrorKind::Closed | ErrorKind::CutShort);
        if let Some(ending) = ending.filter(|_| is_closed) {
            cause.message += &format!("; its command {ending}");
        }
        // A process that the command left behind may keep the stream open.
        let said = stderr.recv_timeout(POLL * 20).unwrap_or_default();
        let said = one_line(&mask(&String::from_utf8_lossy(&said)), STDERR_BYTES);
        if !said.is_empty() {
            cause.message += &format!(": {said}");
        }
        cause
    }
}

pub fn out_of_turn() -> Error {
    Error::new("it sent a message that does not answer its request")
}

/// Gives the end of a stream, once that is closed.
fn keep_end(mut stream: impl Read + Send + 'static) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut excerpt = Excerpt::new(0, STDERR_BYTES);
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = stream.read(&mut buffer) {
            excerpt.push(&buffer[..length]);
        }
        sender.send(excerpt.into_bytes(' '))
    });
    receiver
}
