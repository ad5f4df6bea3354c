//! Running a command under a supervisor: ralph's side.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::excerpt::Excerpt;
use super::follow::Follower;
use super::launch::reap;
use super::pipes::{Pipes, Source, deadline, exclude_other_launches};
use super::protocol::{self, GRACE, Job, Order, PERSISTENCE, Report};
use super::spec::{Captured, Ending, Spec};
use super::standby::Standby;
use super::stop::{Alarm, Stop};
use super::tree::Tree;

/// How long a command may take to exit after `Flow::Finished`.
const LINGER: Duration = Duration::from_secs(3);

/// What the reader of a command's output makes of it so far.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// Nothing more is expected: end the command unless it exits soon.
    Finished,
    /// The output is of no more use: end the command.
    Abandon,
}

/// Runs a command, and keeps the start and the end of each stream, `limit_bytes` together.
pub fn capture(spec: &Spec, stop: &Stop, limit_bytes: usize) -> io::Result<Captured> {
    let excerpt = || Excerpt::new(limit_bytes / 3, limit_bytes - limit_bytes / 3);
    let (mut stdout, mut stderr) = (excerpt(), excerpt());
    let ending = stream(spec, stop, &mut |source, bytes| {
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
    stop: &Stop,
    on_output: &mut dyn FnMut(Source, &[u8]) -> Flow,
) -> io::Result<Ending> {
    if stop.is_requested() {
        return Ok(Ending::Stopped);
    }
    let (mut supervisor, mut pipes, alarm) = Supervisor::start(spec, stop)?;
    let mut watch = Watch::new(spec, Instant::now());
    let mut follower = spec.follow.as_deref().map(Follower::new);
    let mut cause = None;
    loop {
        // Taken before reading, so that our own slowness is never held against the command.
        let now = Instant::now();
        let wake = match supervisor.give_up_at {
            Some(at) => Some(at),
            None if stop.is_requested() => Some(now),
            None => watch.next_limit().map(|(at, _)| at),
        };
        let wake = wake.into_iter().chain(follower.as_ref().map(|it| it.due_at)).min();
        let others = [supervisor.socket.as_fd(), alarm.as_fd()];
        let [reported, alarmed] = pipes.turn(others, wake, &mut |source, bytes| {
            let flow = on_output(source, bytes);
            watch.heard(flow, Instant::now());
        })?;
        if let Some(follower) = follower.as_mut().filter(|it| reported || now >= it.due_at) {
            watch.dismiss(on_output(Source::Followed, &follower.read()), now);
        }
        if reported || supervisor.give_up_at.is_some_and(|at| now >= at) {
            let report = supervisor.finish(reported)?;
            pipes.drain(&mut |source, bytes| _ = on_output(source, bytes))?;
            return match report {
                Report::Ended(Ending::Stopped) => Ok(cause.unwrap_or(Ending::Stopped)),
                Report::Ended(ending) => Ok(ending),
                Report::NotStarted(errno) => Err(io::Error::from_raw_os_error(errno)),
            };
        }
        if alarmed {
            alarm.silence();
        }
        let reached = watch.next_limit().filter(|&(at, _)| now >= at).map(|(_, ending)| ending);
        cause = cause.or(stop.is_requested().then_some(Ending::Stopped)).or(reached);
        if cause.is_some() {
            supervisor.order(if stop.is_killed() { Order::Kill } else { Order::Terminate });
        }
    }
}

/// The time limits of one command.
struct Watch {
    idle_timeout: Option<Duration>,
    timed_out_at: Option<Instant>,
    idle_at: Option<Instant>,
    /// Takes the place of both limits once the reader has had enough.
    dismissal: Option<(Instant, Ending)>,
}

impl Watch {
    fn new(spec: &Spec, now: Instant) -> Self {
        Self {
            idle_timeout: spec.idle_timeout,
            timed_out_at: deadline(now, spec.timeout),
            idle_at: deadline(now, spec.idle_timeout),
            dismissal: None,
        }
    }

    fn heard(&mut self, flow: Flow, now: Instant) {
        self.idle_at = deadline(now, self.idle_timeout);
        self.dismiss(flow, now);
    }

    fn dismiss(&mut self, flow: Flow, now: Instant) {
        let dismissal = match flow {
            Flow::Continue => None,
            Flow::Finished => Some((now + LINGER, Ending::Lingered)),
            Flow::Abandon => Some((now, Ending::Abandoned)),
        };
        self.dismissal = self.dismissal.into_iter().chain(dismissal).min_by_key(|&(at, _)| at);
    }

    fn next_limit(&self) -> Option<(Instant, Ending)> {
        let timeout = self.timed_out_at.map(|at| (at, Ending::TimedOut));
        let idle = self.idle_at.map(|at| (at, Ending::Idle));
        self.dismissal.or(timeout.into_iter().chain(idle).min_by_key(|&(at, _)| at))
    }
}

/// A running supervisor. Dropping it kills its tree.
struct Supervisor {
    /// `None` once it is reaped.
    pid: Option<Pid>,
    label: String,
    socket: UnixStream,
    ordered: Option<Order>,
    /// When to stop waiting for it to obey. Someone may have suspended it.
    give_up_at: Option<Instant>,
}

impl Supervisor {
    fn start<'a>(spec: &'a Spec, stop: &Stop) -> io::Result<(Self, Pipes<'a>, Alarm)> {
        // The supervisor does not work in our directory.
        let absolute = |path: &PathBuf| std::path::absolute(path).map(OsString::from);
        let keep = spec.keep.iter().map(|(from, to)| Ok((absolute(from)?, absolute(to)?)));
        // Joined to ".", an empty path means here.
        let directory = Path::new(".").join(&spec.directory);
        if let Err(error) = directory.join(".").metadata() {
            return Err(io::Error::other(format!(
                "cannot enter {}: {error}",
                spec.directory.display()
            )));
        }
        let job = Job {
            executable: spec.locate()?.into(),
            argv: [&spec.program].into_iter().chain(&spec.args).cloned().collect(),
            environment: spec.environment().into_iter().collect(),
            directory: absolute(&directory)?,
            has_input: spec.stdin.is_some(),
            keep: keep.collect::<io::Result<_>>()?,
            scratch: spec.scratch.as_ref().map(absolute).transpose()?,
        };
        let alarm = {
            let _alone = exclude_other_launches();
            stop.alarm()?
        };
        let Standby { pid, label, socket, pipes } = Standby::take()?;
        let supervisor = Self { pid: Some(pid), label, socket, ordered: None, give_up_at: None };
        protocol::send(&supervisor.socket, &job)?;
        Standby::replenish();
        Ok((supervisor, pipes.feeding(spec.stdin.as_deref()), alarm))
    }

    fn order(&mut self, order: Order) {
        if self.ordered < Some(order) {
            self.ordered = Some(order);
            let grace = if order == Order::Kill { Duration::ZERO } else { GRACE };
            self.give_up_at = Some(Instant::now() + grace + PERSISTENCE);
            // If it is dead, the socket will say so.
            let _ = protocol::send(&self.socket, &order);
        }
    }

    /// Takes its report, if it has `spoken` and made one. Otherwise does its work for it.
    fn finish(&mut self, spoken: bool) -> io::Result<Report> {
        let Some(pid) = self.pid.take() else { return Ok(Report::Ended(Ending::Stopped)) };
        if spoken && let Ok(report) = protocol::receive(&self.socket) {
            return Standby::retire(pid).map(|()| report);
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
        let _ = self.finish(false);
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
        let mut watch = Watch::new(&spec, start);
        assert_eq!(watch.next_limit(), Some((at(10), Ending::Idle)));
        watch.heard(Flow::Continue, at(9));
        assert_eq!(watch.next_limit(), Some((at(19), Ending::Idle)));
        watch.heard(Flow::Continue, at(55));
        assert_eq!(watch.next_limit(), Some((at(60), Ending::TimedOut)));
        watch.heard(Flow::Finished, at(59));
        watch.heard(Flow::Finished, at(60));
        assert_eq!(watch.next_limit(), Some((at(59) + LINGER, Ending::Lingered)));
    }

    #[test]
    fn a_limit_too_long_to_count_is_no_limit() {
        let spec = Spec::default().timeout(Duration::MAX);
        assert_eq!(Watch::new(&spec, Instant::now()).next_limit(), None);
    }
}
