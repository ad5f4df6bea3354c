//! A supervisor that has been started and waits for its job. Loading this program takes
//! milliseconds, so during a run the next supervisor is always started ahead.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use super::launch::{Launch, Leads, reap};
use super::pipes::{Pipes, exclude_other_launches};
use super::protocol::COMMAND_LINE;
use super::spec::own_executable;
use super::tree;

pub struct Standby {
    pub pid: Pid,
    pub label: String,
    pub socket: UnixStream,
    pub pipes: Pipes<'static>,
}

/// What a run keeps between commands.
struct Reserve {
    shared: File,
    next: Option<Standby>,
    /// Supervisors that have reported, and may take a moment to exit.
    retired: Vec<Pid>,
}

static RESERVE: Mutex<Option<Reserve>> = Mutex::new(None);

fn reserve() -> MutexGuard<'static, Option<Reserve>> {
    RESERVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Every later supervisor holds `file` open, and so its lock, until its tree is gone.
pub fn share_with_supervisors(file: File) {
    *reserve() = Some(Reserve { shared: file, next: None, retired: Vec::new() });
}

/// Ends the supervisors that have no job, so that none outlives ralph.
pub fn dismiss_supervisors() {
    let Some(Reserve { next, retired, .. }) = reserve().take() else { return };
    let next = next.map(|standby| standby.pid).inspect(|&pid| _ = kill_process(pid, Signal::KILL));
    next.into_iter().chain(retired).for_each(|pid| _ = reap(pid));
}

impl Standby {
    pub fn take() -> io::Result<Self> {
        let mut reserve = reserve();
        let Some(reserve) = reserve.as_mut() else { return Self::launch(None) };
        let has_exited = |pid| {
            let exited = WaitIdOptions::EXITED | WaitIdOptions::NOHANG;
            !matches!(waitid(WaitId::Pid(pid), exited), Ok(None))
        };
        reserve.retired.retain(|&pid| !has_exited(pid));
        let next = reserve.next.take().filter(|standby| !has_exited(standby.pid));
        next.map_or_else(|| Self::launch(Some(&reserve.shared)), Ok)
    }

    /// If this fails, the next `take` will say why.
    pub fn replenish() {
        if let Some(reserve) = reserve().as_mut().filter(|reserve| reserve.next.is_none()) {
            reserve.next = Self::launch(Some(&reserve.shared)).ok();
        }
    }

    pub fn retire(pid: Pid) -> io::Result<()> {
        let is_put_off = reserve().as_mut().map(|reserve| reserve.retired.push(pid)).is_some();
        if is_put_off { Ok(()) } else { reap(pid).map(drop) }
    }

    fn launch(shared: Option<&File>) -> io::Result<Self> {
        let label = tree::new_label();
        let _alone = exclude_other_launches();
        let (pipes, streams) = Pipes::open(Some(&[]))?;
        let [stdin, stdout, stderr] = streams.each_ref().map(AsFd::as_fd);
        let (socket, theirs) = UnixStream::pair()?;
        let labelled = (tree::LABEL_VARIABLE.into(), label.clone().into());
        let launch = Launch {
            executable: &own_executable()?,
            argv: COMMAND_LINE.iter().map(AsRef::as_ref).collect(),
            environment: std::env::vars_os().chain([labelled]).collect(),
            directory: Path::new("/"),
            descriptors: &[
                stdin,
                stdout,
                stderr,
                theirs.as_fd(),
                shared.map_or(stdin, AsFd::as_fd),
            ],
            leads: Leads::Session,
            when_orphaned: None,
        };
        Ok(Self { pid: launch.start()?, label, socket, pipes })
    }
}
