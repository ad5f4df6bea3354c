//! A second copy of this program that outlives the first, and its terminal.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;

use rustix::process::Pid;

use super::launch::{self, Detach};
use super::spec::{Ending, own_executable};

pub enum Detached {
    Begun(Pid),
    Ended(Ending),
}

/// Waits until the copy calls `report_begun`, or ends. Its standard input is a socket, which
/// carries `input` one way and that report the other.
pub fn start_detached(args: &[OsString], input: &[u8], log: File) -> io::Result<Detached> {
    let (mut ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(own_executable()?);
    command.args(args).stdin(OwnedFd::from(theirs)).stdout(log.try_clone()?).stderr(log);
    let child = launch::spawn(command, Detach::Session, None)?;
    // A copy that has ended already tells why in its log.
    let _ = ours.write_all(input).and_then(|()| ours.shutdown(Shutdown::Write));
    if ours.read_exact(&mut [0]).is_ok() {
        return Ok(Detached::Begun(child));
    }
    launch::reap(child).map(Detached::Ended)
}

pub fn report_begun() {
    let socket = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from);
    let _ = socket.and_then(|mut socket| socket.write_all(b"!"));
}
