//! Starting one process, and waiting for it.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, getpid, getppid, setpgid, setsid, waitpid};

use super::signals;
use super::spec::Ending;

/// What a child gets for itself, so that signals to its parent's group miss it.
#[derive(Clone, Copy)]
pub enum Detach {
    Session,
    Group,
}

/// Starts `command`, which the caller must `reap`. On Linux the child gets `when_orphaned` once
/// the thread that started it is gone.
pub fn spawn(
    mut command: Command,
    detach: Detach,
    when_orphaned: Option<Signal>,
) -> io::Result<Pid> {
    let parent = getpid();
    let prepare = move || {
        match detach {
            Detach::Session => setsid().map(drop)?,
            Detach::Group => setpgid(None, None)?,
        }
        signals::restore_defaults();
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(when_orphaned)?;
        if when_orphaned.is_some() && getppid() != Some(parent) {
            return Err(rustix::io::Errno::SRCH.into());
        }
        Ok(())
    };
    // SAFETY: `prepare` makes only async-signal-safe system calls, and does not allocate.
    let spawned = unsafe { command.pre_exec(prepare) }.spawn();
    spawned.map(|child| Pid::from_child(&child))
}

/// Waits for a child to end. From then on its id may be another process's.
pub fn reap(child: Pid) -> io::Result<Ending> {
    let reaped = retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()))?;
    let (_, status) = reaped.ok_or_else(|| io::Error::other("a child left no exit status"))?;
    Ok(Ending::from_wait_status(status))
}

/// Runs `command` to its end on this process's own streams.
pub fn run_attached(command: Command) -> io::Result<Ending> {
    reap(spawn(command, Detach::Group, None)?)
}

/// Becomes `command`, a wrapper that must outlast the grace which its program gets.
pub fn exec_ignoring_sigterm(command: &mut Command) -> io::Error {
    // SAFETY: ignoring a signal runs no code of ours.
    unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
    command.exec()
}
