//! The operating system's table of processes.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

pub use system::{environment, find};

pub struct Process {
    pub pid: Pid,
    pub parent: Option<Pid>,
    pub session: Option<Pid>,
    /// In the system's own units. With `pid`, it tells this process from any other.
    pub started: u64,
    /// It has ended, and waits to be reaped.
    pub is_dead: bool,
    pub is_git: bool,
}

pub fn list() -> Vec<Process> {
    system::ids().into_iter().filter_map(find).collect()
}

/// Whether a git is running in one of `folders`, or may be because the system does not say where.
pub fn is_git_running_in(folders: &[&Path]) -> bool {
    let is_here = |pid: Pid| match std::fs::read_link(format!("/proc/{}/cwd", pid.as_raw_pid())) {
        Ok(directory) => folders.iter().any(|folder| directory.starts_with(folder)),
        Err(_) => find(pid).is_some_and(|process| !process.is_dead),
    };
    list().iter().any(|process| process.is_git && is_here(process.pid))
}

/// Signals `process`, unless it is gone and its id has passed to another.
pub fn signal(process: &Process, signal: Signal) {
    // Opened before the check, this handle cannot come to mean another process after it.
    #[cfg(target_os = "linux")]
    let handle = rustix::process::pidfd_open(process.pid, rustix::process::PidfdFlags::empty());
    if find(process.pid).is_none_or(|now| now.started != process.started) {
        return;
    }
    #[cfg(target_os = "linux")]
    if let Ok(handle) = handle {
        let _ = rustix::process::pidfd_send_signal(handle, signal);
        return;
    }
    let _ = kill_process(process.pid, signal);
}
