//! The supervisor: a process that starts one command and outlives all its descendants.
//!
//! It has a session of its own, so a signal to ralph's group misses it. On Linux it is a
//! subreaper: an orphan in its tree becomes its child, so having no child means that nothing is left.

use std::io::{self, Read};
use std::os::fd::{BorrowedFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use rustix::event::{PollFd, PollFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, WaitOptions, getpid, wait};

use super::launch::{Launch, Leads};
use super::pipes::wait_for;
use super::protocol::{
    self, COMMAND_LINE, GRACE, HELD_FILE, Job, Order, PERSISTENCE, Report, SOCKET,
};
use super::signals::Blocked;
use super::spec::Ending;
use super::tree::{LABEL_VARIABLE, Tree};
use crate::files;

/// The grace of what is left when the command has ended by itself.
const LEFTOVER_GRACE: Duration = Duration::from_millis(200);
/// The same when it was told to end. It may be a wrapper, with the real program still cleaning up.
const WRAPPED_GRACE: Duration = Duration::from_secs(1);

/// If this process was started as a supervisor, becomes one and never returns.
pub fn serve_if_helper() {
    // SAFETY: the default action runs no code of ours. Were the signal ignored by whoever started
    // us, no child's exit status could be had.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    if env::args_os().eq(COMMAND_LINE) {
        std::process::exit(serve().map_or(1, |()| 0));
    }
}

fn serve() -> io::Result<()> {
    let _deaf = Blocked::all_except(Some(libc::SIGCHLD));
    for number in [SOCKET, HELD_FILE] {
        // SAFETY: ralph opened both for us, and nothing else in this process uses them.
        fcntl_setfd(unsafe { BorrowedFd::borrow_raw(number) }, FdFlags::CLOEXEC)?;
    }
    // SAFETY: as above.
    let socket = unsafe { UnixStream::from_raw_fd(SOCKET) };
    let job: Job = protocol::receive(&socket)?;
    let report = match Supervision::start(&job, &socket) {
        Ok(supervision) => Report::Ended(supervision.see_out()),
        Err(error) => Report::NotStarted(error.raw_os_error().unwrap_or(libc::EINVAL)),
    };
    if protocol::send(&socket, &report).is_err() {
        stand_in_for_ralph(&job);
    }
    Ok(())
}

/// Nobody is left to hear of a failure here.
fn stand_in_for_ralph(job: &Job) {
    for (from, to) in &job.keep {
        // Reading a named pipe would never end.
        let contents = if Path::new(from).is_file() { fs::read(from).ok() } else { None };
        let _ = files::write_atomically(Path::new(to), &contents.unwrap_or_default());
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
        let (deaths, bell) = UnixStream::pair()?;
        deaths.set_nonblocking(true)?;
        signal_hook::low_level::pipe::register(libc::SIGCHLD, bell)?;
        if !job.has_input {
            // Some programs wait for a prompt whenever their input is a pipe.
            rustix::stdio::dup2_stdin(fs::File::open("/dev/null")?)?;
        }
        let label = env::var_os(LABEL_VARIABLE).map(|label| (LABEL_VARIABLE.into(), label));
        let launch = Launch {
            executable: Path::new(&job.executable),
            argv: job.argv.iter().map(AsRef::as_ref).collect(),
            environment: job.environment.iter().cloned().chain(label).collect(),
            directory: Path::new(&job.directory),
            descriptors: &[],
            leads: Leads::Group,
            when_orphaned: Some(Signal::KILL),
        };
        let command = launch.start()?;
        Ok(Self { socket, deaths, command, tree, has_children: true, ending: None, order: None })
    }

    fn see_out(mut self) -> Ending {
        while self.ending.is_none() && self.order.is_none() {
            self.wait(None);
        }
        let by_itself = self.ending;
        self.terminate(if by_itself.is_some() { LEFTOVER_GRACE } else { GRACE });
        let killing = Instant::now();
        while self.anything_remains() && killing.elapsed() < PERSISTENCE {
            self.tree.kill();
            self.reap();
        }
        by_itself.unwrap_or(Ending::Stopped)
    }

    /// Sends SIGTERM and waits for the tree to go, unless the order is to kill.
    fn terminate(&mut self, grace: Duration) {
        // No signal tells of the death of a descendant that is not a child.
        const LOOK_AGAIN: Duration = Duration::from_millis(20);
        let is_worth_waiting = |it: &Self| it.order != Some(Order::Kill) && it.anything_remains();
        if !is_worth_waiting(self) {
            return;
        }
        self.tree.terminate();
        let mut deadline = Instant::now() + grace;
        while is_worth_waiting(self) && Instant::now() < deadline {
            self.wait(Some(deadline.min(Instant::now() + LOOK_AGAIN)));
            if self.ending.is_some() {
                deadline = deadline.min(Instant::now() + WRAPPED_GRACE);
            }
        }
    }

    fn anything_remains(&self) -> bool {
        self.has_children || self.tree.has_strays()
    }

    /// Waits for an order, a child's death or the deadline.
    fn wait(&mut self, deadline: Option<Instant>) {
        let mut watched = [self.socket, &self.deaths].map(|it| PollFd::new(it, PollFlags::IN));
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
