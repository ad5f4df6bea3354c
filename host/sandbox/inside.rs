//! The two copies of ralph between the supervisor and a sandboxed command: one becomes bubblewrap,
//! and the other is the first program inside.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, exit};

use serde::{Deserialize, Serialize};

use super::home::Layout;
use super::proxy;
use crate::process::{self, Ending};

pub const ENTER_FLAG: &str = "--enter-sandbox";
pub const INSIDE_FLAG: &str = "--inside-sandbox-1";

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub program: PathBuf,
    pub layout: Layout,
    pub has_proxy: bool,
    /// The services on the machine's own loopback that the command may use.
    pub forwarded: Vec<(String, u16)>,
}

/// If this process was started as one of the two, does that job and never returns.
pub fn serve_if_helper() {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let result = match &arguments[..] {
        [flag, bubblewrap, rest @ ..] if flag == ENTER_FLAG => {
            Err(process::exec_ignoring_sigterm(Command::new(bubblewrap).args(rest)))
        }
        [flag, order, name, rest @ ..] if flag == INSIDE_FLAG => run(order, name, rest),
        _ => return,
    };
    exit(match result {
        Ok(Ending::Exited(code)) => code,
        Ok(Ending::Signalled(signal)) => 128 + signal,
        Ok(_) => 1,
        Err(error) => {
            eprintln!("ralph's sandbox: {error}");
            if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
        }
    })
}

fn run(order: &OsString, name: &OsString, arguments: &[OsString]) -> io::Result<Ending> {
    let order: Order = serde_json::from_slice(order.as_encoded_bytes())?;
    order.layout.build()?;
    #[cfg(target_os = "linux")]
    shut_out_abstract_sockets();
    if order.has_proxy {
        proxy::bridge(&order.forwarded)?;
    }
    let mut command = Command::new(&order.program);
    command.arg0(name).args(arguments);
    process::run_attached(command).map_err(|error| {
        let program = order.program.display();
        let hint = "if it is hidden, name its folder in `readable` under [sandbox]";
        io::Error::new(error.kind(), format!("cannot run {program}: {error}; {hint}"))
    })
}

/// Such a socket, as an X server has, is no file, so no mount can hide it. Landlock can, from Linux
/// 6.12 on. Sockets that the command makes itself still work.
#[cfg(target_os = "linux")]
fn shut_out_abstract_sockets() {
    const SCOPE_ABSTRACT_UNIX_SOCKET: u64 = 1;
    // The kernel's `landlock_ruleset_attr`: no rule for files, none for ports, and one scope.
    let rules = [0, 0, SCOPE_ABSTRACT_UNIX_SOCKET];
    // SAFETY: the kernel only reads `rules`, and the descriptor that it returns is ours alone.
    unsafe {
        let size = size_of_val(&rules);
        let set = libc::syscall(libc::SYS_landlock_create_ruleset, rules.as_ptr(), size, 0);
        if set >= 0 {
            libc::syscall(libc::SYS_landlock_restrict_self, set, 0);
            libc::close(set as libc::c_int);
        }
    }
}
