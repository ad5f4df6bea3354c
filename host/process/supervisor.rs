//! The supervisor: a process that starts one command and outlives all its descendants.
//!
//! It has a session of its own, so a signal to ralph's group misses it. On Linux it is a
//! subreaper: an orphan in its tree becomes its child, so having no child means that nothing is left.

use std::io::{self, Read};
use std::os::fd::{BorrowedFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, fs};

use rustix::event::{PollFd, PollFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, WaitOptions, getpid, wait};

use super::launch::{Detach, spawn};
use super::pipes::wait_for;
use super::protocol::{self, COMMAND_LINE, GRACE, Job, KILL_TIMEOUT, Order, Report};
use super::signals;
use super::spec::Ending;
use super::tree::{LABEL_VARIABLE, Tree};

/// How long leftover processes get between SIGTERM and SIGKILL when the command exits by itself.
const LEFTOVER_GRACE: Duration = Duration::from_millis(200);
/// The same when it was told to end. It may be a wrapper, with the real program still cleaning up.
const WRAPPED_GRACE: Duration = Duration::from_secs(1);

/// If this process was started as a supervisor, becomes one and never returns.
pub fn serve_if_helper() {
    // SAFETY: the default action runs no code of ours. Were the signal ignored by whoever started
    // us, no child's exit status could be had.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    let mut args = env::args_os();
    if args.by_ref().take(COMMAND_LINE.len()).eq(COMMAND_LINE) {
        let inherited: Vec<RawFd> = args.filter_map(|arg| arg.to_str()?.parse().ok()).collect();
        std::process::exit(serve(&inherited).map_or(1, |()| 0));
    }
}

fn serve(inherited: &[RawFd]) -> io::Result<()> {
    signals::block_all_but_sigchld();
    for &number in inherited {
        // SAFETY: ralph opened it for us, and nothing else in this process uses it.
        fcntl_setfd(unsafe { BorrowedFd::borrow_raw(number) }, FdFlags::CLOEXEC)?;
    }
    let &socket = inherited.first().ok_or(io::ErrorKind::InvalidInput)?;
    // SAFETY: as above.
    let socket = unsafe { UnixStream::from_raw_fd(socket) };
    let job: Job = protocol::receive(&socket)?;
    let report = match Supervision::start(&job, &socket) {
        Ok(supervision) => Report::Ended(supervision.run_to_end()),
        Err(error) => Report::NotStarted(error.raw_os_error().unwrap_or(libc::EINVAL)),
    };
    if protocol::send(&socket, &report).is_err() {
        clean_up_after_ralph(&job);
    }
    Ok(())
}

/// ralph is dead, so failures here cannot be reported.
fn clean_up_after_ralph(job: &Job) {
    if !job.on_orphan.is_empty() {
        let _ = super::own_executable().and_then(|program| {
            let mut helper = std::process::Command::new(program);
            helper
                .args(&job.on_orphan)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status()
        });
    }
    let _ = job.scratch.as_ref().map(fs::remove_dir_all);
}

struct Supervision<'a> {
    socket: &'a UnixStream,
    /// Readable after each SIGCHLD.
    deaths: UnixStream,
    command: Pid,
    tree: Tree,
    has_children: bool,
    ending: Option<Ending>,
    order: Option<Order>,
}

impl<'a> Supervision<'a> {
    fn start(job: &Job, socket: &'a UnixStream) -> io::Result<Self> {
        let tree = if become_subreaper() {
            Tree::by_descent(getpid())
        } else {
            Tree::by_traces(getpid(), &env::var(LABEL_VARIABLE).unwrap_or_default())
        };
        let (deaths, on_sigchld) = UnixStream::pair()?;
        deaths.set_nonblocking(true)?;
        signal_hook::low_level::pipe::register(libc::SIGCHLD, on_sigchld)?;
        let (name, args) = job.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let label = env::var_os(LABEL_VARIABLE).map(|label| (LABEL_VARIABLE.into(), label));
        let mut command = Command::new(&job.executable);
        command.arg0(name).args(args).current_dir(&job.directory);
        command.env_clear().envs(job.environment.iter().cloned().chain(label));
        let command = spawn(command, Detach::Group, Some(Signal::KILL))?;
        Ok(Self { socket, deaths, command, tree, has_children: true, ending: None, order: None })
    }

    fn run_to_end(mut self) -> Ending {
        while self.ending.is_none() && self.order.is_none() {
            self.wait(None);
        }
        let by_itself = self.ending;
        self.terminate(if by_itself.is_some() { LEFTOVER_GRACE } else { GRACE });
        let killing = Instant::now();
        while self.anything_remains() && killing.elapsed() < KILL_TIMEOUT {
            self.tree.kill();
            self.reap();
        }
        by_itself.unwrap_or(Ending::Stopped)
    }

    /// Sends SIGTERM and waits for the tree to go, unless the order is to kill.
    fn terminate(&mut self, grace: Duration) {
        // No signal tells of the death of a descendant that is not a child.
        const POLL_INTERVAL: Duration = Duration::from_millis(20);
        let is_worth_waiting =
            |this: &Self| this.order != Some(Order::Kill) && this.anything_remains();
        if !is_worth_waiting(self) {
            return;
        }
        self.tree.terminate();
        let mut deadline = Instant::now() + grace;
        while is_worth_waiting(self) && Instant::now() < deadline {
            self.wait(Some(deadline.min(Instant::now() + POLL_INTERVAL)));
            if self.ending.is_some() {
                deadline = deadline.min(Instant::now() + WRAPPED_GRACE);
            }
        }
    }

    fn anything_remains(&self) -> bool {
        self.has_children || self.tree.has_orphans()
    }

    /// Waits for an order, a child's death or the deadline.
    fn wait(&mut self, deadline: Option<Instant>) {
        let mut watched = [self.socket, &self.deaths].map(|fd| PollFd::new(fd, PollFlags::IN));
        if wait_for(&mut watched, deadline).is_err() {
            self.order = Some(Order::Kill);
        } else if !watched[0].revents().is_empty() {
            // If there is nothing to read, ralph is dead.
            self.order = Some(protocol::receive(self.socket).unwrap_or(Order::Kill));
        }
        let _ = (&self.deaths).read(&mut [0; 256]);
        self.reap();
    }

    fn reap(&mut self) {
        self.has_children = loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.command => {
                    self.ending.get_or_insert(Ending::from_wait_status(status));
                }
                Ok(Some(_orphan)) => {}
                Ok(None) => break true,
                Err(_no_children) => break false,
            }
        };
    }
}

#[cfg(target_os = "linux")]
fn become_subreaper() -> bool {
    // Started by way of /proc, it would be listed as "exe".
    let _ = fs::write("/proc/self/comm", COMMAND_LINE[0]);
    rustix::process::set_child_subreaper(Some(getpid())).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn become_subreaper() -> bool {
    false
}
