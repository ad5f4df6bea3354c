//! What ralph and a supervisor say to each other over their socket.
//!
//! ralph sends a `Job`, then any `Order`s. The supervisor sends one `Report` when the tree is
//! gone. The socket closing is how each learns of the other's death.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::spec::Ending;

/// How a supervisor's command line starts. It names neither ralph nor the command, so that killing
/// either of them by name leaves the supervisor to clean up. The numbers of its inherited
/// descriptors follow: the socket, then any file that it is to hold open.
pub const COMMAND_LINE: [&str; 2] = ["tree-keeper", "--supervise-tree-2"];

/// How long a command has between SIGTERM and SIGKILL.
pub const GRACE: Duration = Duration::from_secs(3);
/// How long to go on killing what will not die, such as another user's process.
pub const KILL_TIMEOUT: Duration = Duration::from_secs(2);

/// The command's streams are the supervisor's own.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub executable: OsString,
    pub argv: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub directory: OsString,
    pub on_orphan: Vec<OsString>,
    pub scratch: Option<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Order {
    Terminate,
    Kill,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// `Stopped` if an order came before the command ended by itself.
    Ended(Ending),
    /// With `errno`.
    NotStarted(i32),
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    socket.write_all(&[&body.len().to_ne_bytes(), &body[..]].concat())
}

pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<T> {
    let mut length = [0; size_of::<usize>()];
    socket.read_exact(&mut length)?;
    let mut body = Vec::new();
    socket.take(usize::from_ne_bytes(length) as u64).read_to_end(&mut body)?;
    Ok(serde_json::from_slice(&body)?)
}
