//! Running a command under a supervisor: ralph's side.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process};

use super::cancel::{CancelToken, Waker};
use super::excerpt::Excerpt;
use super::follow::Follower;
use super::launch::{Detach, reap, spawn};
use super::log;
use super::pipes::{Pipes, Source, deadline, exclude_other_launches};
use super::protocol::{self, COMMAND_LINE, GRACE, Job, KILL_TIMEOUT, Order, Report};
use super::spec::{Captured, Ending, Spec, own_executable};
use super::tree::{self, Tree};

/// How long a command may take to exit after `Flow::Finished`.
const LINGER: Duration = Duration::from_secs(3);
/// How long a command that was asked to stop has before it is sent a signal.
const STOP_REQUEST_GRACE: Duration = Duration::from_secs(3);

static SHARED_FILE: Mutex<Option<File>> = Mutex::new(None);

/// Every later supervisor holds `file` open, and so its lock, until its tree is gone.
pub fn share_with_supervisors(file: Option<File>) {
    *SHARED_FILE.lock().unwrap() = file;
}

/// What the reader of a command's output makes of it so far.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// Nothing more is expected: end the command unless it exits soon.
    Finished,
    /// The output is of no more use: end the command.
    Abandon,
}

/// Reads a command's output, and may answer it.
pub trait Peer {
    fn read(&mut self, source: Source, bytes: &[u8]) -> Flow;

    /// Text to add to the command's input, which must be given in its `Spec`. `None` closes it.
    fn take_input(&mut self) -> Option<String> {
        None
    }

    /// The input that asks the command to stop, if there is such a thing.
    fn stop_request(&mut self) -> Option<String> {
        None
    }
}

impl<F: FnMut(Source, &[u8]) -> Flow> Peer for F {
    fn read(&mut self, source: Source, bytes: &[u8]) -> Flow {
        self(source, bytes)
    }
}

/// Runs a command, and keeps the start and the end of each stream, `limit_bytes` together.
pub fn capture(spec: &Spec, cancel: &CancelToken, limit_bytes: usize) -> io::Result<Captured> {
    let excerpt = || Excerpt::new(limit_bytes / 3, limit_bytes - limit_bytes / 3);
    let mut stdout = excerpt();
    let mut stderr = excerpt();
    let ending = stream(spec, cancel, &mut |source, bytes| {
        match source {
            Source::Stdout => stdout.push(bytes),
            Source::Stderr | Source::Followed => stderr.push(bytes),
        }
        Flow::Continue
    })?;
    let truncated = stdout.is_cut() || stderr.is_cut();
    Ok(Captured {
        ending,
        stdout: stdout.into_bytes('\n'),
        stderr: stderr.into_bytes('\n'),
        truncated,
    })
}

/// Runs a command and hands over its output as it comes. When this returns, the command and all
/// its descendants are gone.
pub fn stream(
    spec: &Spec,
    cancel: &CancelToken,
    mut on_output: &mut dyn FnMut(Source, &[u8]) -> Flow,
) -> io::Result<Ending> {
    converse(spec, cancel, &mut on_output)
}

/// As `stream`, and writes what `peer` answers. Reading never waits for writing.
pub fn converse(spec: &Spec, cancel: &CancelToken, peer: &mut dyn Peer) -> io::Result<Ending> {
    if cancel.is_requested() {
        return Ok(Ending::Stopped);
    }
    let (mut supervisor, mut pipes, waker) = Supervisor::start(spec, cancel)?;
    let mut deadlines = Deadlines::new(spec, Instant::now());
    let mut follower = spec.follow.as_deref().map(Follower::new);
    let mut cause = None;
    // Set if the command was asked to stop through its input.
    let mut signal_at = None;
    loop {
        let input = peer.take_input();
        pipes.expects_more_input = input.is_some();
        pipes.queue(input.unwrap_or_default().as_bytes());
        // Taken before reading, so that our own slowness never makes the command time out.
        let now = Instant::now();
        let wake = match supervisor.give_up_at.or(signal_at) {
            Some(at) => Some(at),
            None if cancel.is_requested() => Some(now),
            None => deadlines.next_limit().map(|(at, _)| at),
        };
        let wake = wake.into_iter().chain(follower.as_ref().map(|follower| follower.due_at)).min();
        let others = [supervisor.socket.as_fd(), waker.as_fd()];
        let [reported, woken] = pipes.pump(others, wake, &mut |source, bytes| {
            let flow = peer.read(source, bytes);
            deadlines.on_output(flow, Instant::now());
        })?;
        if let Some(follower) = follower.as_mut().filter(|file| reported || now >= file.due_at) {
            deadlines.on_flow(peer.read(Source::Followed, &follower.read()), now);
        }
        if reported || supervisor.give_up_at.is_some_and(|at| now >= at) {
            let report = supervisor.finish(reported)?;
            pipes.drain(&mut |source, bytes| _ = peer.read(source, bytes))?;
            let ending = match report {
                Report::Ended(Ending::Stopped) => cause.unwrap_or(Ending::Stopped),
                Report::Ended(ending) => cause.filter(|_| signal_at.is_some()).unwrap_or(ending),
                Report::NotStarted(errno) => {
                    log::ended(supervisor.pid, Ending::Abandoned);
                    return Err(io::Error::from_raw_os_error(errno));
                }
            };
            log::ended(supervisor.pid, ending);
            return Ok(ending);
        }
        if woken {
            waker.reset();
        }
        let reached = deadlines.next_limit().filter(|&(at, _)| now >= at).map(|(_, ending)| ending);
        if cause.is_none() {
            cause = cancel.is_requested().then_some(Ending::Stopped).or(reached);
            if let Some(request) = cause.and_then(|_| peer.stop_request()) {
                pipes.queue(request.as_bytes());
                signal_at = Some(Instant::now() + STOP_REQUEST_GRACE);
            }
        }
        if cause.is_some() && cancel.is_killed() {
            supervisor.order(Order::Kill);
        } else if cause.is_some() && signal_at.is_none_or(|at| now >= at) {
            supervisor.order(Order::Terminate);
        }
    }
}

/// The time limits of one command.
struct Deadlines {
    idle_timeout: Option<Duration>,
    timed_out_at: Option<Instant>,
    idle_at: Option<Instant>,
    /// Takes the place of both limits once the reader needs no more output.
    cutoff: Option<(Instant, Ending)>,
}

impl Deadlines {
    fn new(spec: &Spec, now: Instant) -> Self {
        Self {
            idle_timeout: spec.idle_timeout,
            timed_out_at: deadline(now, spec.timeout),
            idle_at: deadline(now, spec.idle_timeout),
            cutoff: None,
        }
    }

    fn on_output(&mut self, flow: Flow, now: Instant) {
        self.idle_at = deadline(now, self.idle_timeout);
        self.on_flow(flow, now);
    }

    fn on_flow(&mut self, flow: Flow, now: Instant) {
        let cutoff = match flow {
            Flow::Continue => None,
            Flow::Finished => Some((now + LINGER, Ending::Lingered)),
            Flow::Abandon => Some((now, Ending::Abandoned)),
        };
        self.cutoff = self.cutoff.into_iter().chain(cutoff).min_by_key(|&(at, _)| at);
    }

    fn next_limit(&self) -> Option<(Instant, Ending)> {
        let timeout = self.timed_out_at.map(|at| (at, Ending::TimedOut));
        let idle = self.idle_at.map(|at| (at, Ending::Idle));
        self.cutoff.or(timeout.into_iter().chain(idle).min_by_key(|&(at, _)| at))
    }
}

/// A running supervisor. Dropping it kills its tree.
struct Supervisor {
    pid: Pid,
    is_reaped: bool,
    label: String,
    socket: UnixStream,
    ordered: Option<Order>,
    /// When to stop waiting for it to obey. Someone may have suspended it.
    give_up_at: Option<Instant>,
}

impl Supervisor {
    fn start(spec: &Spec, cancel: &CancelToken) -> io::Result<(Self, Pipes, Waker)> {
        // The supervisor does not work in our directory.
        let absolute = |path: &PathBuf| std::path::absolute(path).map(OsString::from);
        spec.validate()?;
        let job = Job {
            executable: spec.locate()?.into(),
            argv: spec.argv().cloned().collect(),
            environment: spec.environment().into_iter().collect(),
            directory: spec.absolute_directory()?.into(),
            on_orphan: spec.on_orphan.clone(),
            scratch: spec.scratch.as_ref().map(absolute).transpose()?,
        };
        let exclusive = exclude_other_launches();
        let waker = cancel.waker()?;
        let (pipes, streams) = Pipes::open(spec.stdin.as_deref())?;
        let supervisor = Self::launch(streams)?;
        drop(exclusive);
        log::started(supervisor.pid, spec);
        protocol::send(&supervisor.socket, &job)?;
        Ok((supervisor, pipes, waker))
    }

    fn launch([stdin, stdout, stderr]: [OwnedFd; 3]) -> io::Result<Self> {
        let label = tree::new_label();
        let (socket, their_socket) = UnixStream::pair()?;
        let mut inherited = vec![OwnedFd::from(their_socket)];
        if let Some(file) = &*SHARED_FILE.lock().unwrap() {
            inherited.push(file.try_clone()?.into());
        }
        let [name, flag] = COMMAND_LINE;
        let mut command = Command::new(own_executable()?);
        command.arg0(name).arg(flag).args(inherited.iter().map(|fd| fd.as_raw_fd().to_string()));
        command.env(tree::LABEL_VARIABLE, &label).current_dir("/");
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        let keep_open =
            move || inherited.iter().try_for_each(|fd| Ok(fcntl_setfd(fd, FdFlags::empty())?));
        // SAFETY: `fcntl` is async-signal-safe, and nothing is allocated.
        unsafe { command.pre_exec(keep_open) };
        let pid = spawn(command, Detach::Session, None)?;
        Ok(Self { pid, is_reaped: false, label, socket, ordered: None, give_up_at: None })
    }

    fn order(&mut self, order: Order) {
        if self.ordered < Some(order) {
            self.ordered = Some(order);
            let grace = if order == Order::Kill { Duration::ZERO } else { GRACE };
            self.give_up_at = Some(Instant::now() + grace + KILL_TIMEOUT);
            // If it is dead, the socket will say so.
            let _ = protocol::send(&self.socket, &order);
        }
    }

    /// Takes its report, if it has made one. Otherwise kills it and its tree. Call it only once.
    fn finish(&mut self, is_readable: bool) -> io::Result<Report> {
        self.is_reaped = true;
        let pid = self.pid;
        if is_readable && let Ok(report) = protocol::receive(&self.socket) {
            return reap(pid).map(|_| report);
        }
        // Until it is reaped, no other process can have its id, nor a session of that id.
        Tree::by_traces(pid, &self.label).kill();
        let _ = kill_process(pid, Signal::KILL);
        let ending = reap(pid)?;
        Ok(Report::Ended(if self.ordered.is_some() { Ending::Stopped } else { ending }))
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if !self.is_reaped {
            let _ = self.finish(false);
            log::ended(self.pid, Ending::Abandoned);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_puts_off_the_idle_limit_but_not_the_timeout_or_the_linger() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let idle_timeout = Some(Duration::from_secs(10));
        let spec = Spec { idle_timeout, ..Spec::default() }.timeout(Duration::from_secs(60));
        let mut deadlines = Deadlines::new(&spec, start);
        assert_eq!(deadlines.next_limit(), Some((at(10), Ending::Idle)));
        deadlines.on_output(Flow::Continue, at(9));
        assert_eq!(deadlines.next_limit(), Some((at(19), Ending::Idle)));
        deadlines.on_output(Flow::Continue, at(55));
        assert_eq!(deadlines.next_limit(), Some((at(60), Ending::TimedOut)));
        deadlines.on_output(Flow::Finished, at(59));
        deadlines.on_output(Flow::Finished, at(60));
        assert_eq!(deadlines.next_limit(), Some((at(59) + LINGER, Ending::Lingered)));
    }

    #[test]
    fn a_limit_too_long_to_represent_is_no_limit() {
        let spec = Spec::default().timeout(Duration::MAX);
        assert_eq!(Deadlines::new(&spec, Instant::now()).next_limit(), None);
    }
}
