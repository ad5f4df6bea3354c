//! Starting one process.
//!
//! `std::process::Command` can give a child a session, a fourth descriptor or a signal at its
//! parent's death only through `fork`, which copies the page tables of a host that has a WebAssembly
//! runtime in it, for every git call. This does what `posix_spawn` does, with those three added.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_void};
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use rustix::io::{fcntl_dupfd_cloexec, retry_on_intr};
use rustix::process::{Pid, Signal, WaitOptions, getpid, waitpid};

use super::signals::Blocked;
use super::spec::Ending;

/// What the new process leads.
#[derive(Clone, Copy)]
pub enum Leads {
    Session,
    Group,
}

pub struct Launch<'a> {
    pub executable: &'a Path,
    /// With the program's name first.
    pub argv: Vec<&'a OsStr>,
    pub environment: BTreeMap<OsString, OsString>,
    pub directory: &'a Path,
    /// These become descriptors 0, 1, 2 and so on. With none, it has its parent's.
    pub descriptors: &'a [BorrowedFd<'a>],
    pub leads: Leads,
    /// Sent to it, on Linux, when the thread that started it is gone.
    pub when_orphaned: Option<Signal>,
}

impl Launch<'_> {
    pub fn start(self) -> io::Result<Pid> {
        let argv = self.argv.iter().map(|arg| c_string(arg.as_bytes()));
        let argv = argv.collect::<io::Result<Vec<_>>>()?;
        let environment = self.environment.iter();
        let environment = environment
            .map(|(name, value)| c_string(&[name.as_bytes(), b"=", value.as_bytes()].concat()))
            .collect::<io::Result<Vec<_>>>()?;

        // Copies above the numbers to be filled, so that filling one never overwrites another.
        let lift = |fd: BorrowedFd| fcntl_dupfd_cloexec(fd, self.descriptors.len() as c_int);
        let descriptors = self.descriptors.iter().copied().map(lift).collect::<Result<_, _>>()?;
        let (mut failures, writer) = io::pipe()?;
        let failure = lift(writer.as_fd())?;
        drop(writer);

        // Joined to ".", an empty path means here.
        let directory = Path::new(".").join(self.directory);
        let pid = split(&Prepared {
            executable: c_string(self.executable.as_os_str().as_bytes())?,
            argv: pointers(&argv),
            environment: pointers(&environment),
            directory: c_string(directory.as_os_str().as_bytes())?,
            descriptors,
            failure,
            leads: self.leads,
            when_orphaned: self.when_orphaned,
            parent: getpid(),
        })?;

        let mut errno = [0; size_of::<c_int>()];
        if failures.read_exact(&mut errno).is_err() {
            return Ok(pid);
        }
        reap(pid)?;
        let error = io::Error::from_raw_os_error(c_int::from_ne_bytes(errno));
        if directory.is_dir() {
            return Err(error);
        }
        Err(io::Error::other(format!("cannot enter {}: {error}", self.directory.display())))
    }
}

/// Waits for a child to end. From then on its id may be another process's.
pub fn reap(child: Pid) -> io::Result<Ending> {
    let reaped = retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()))?;
    let (_, status) = reaped.ok_or_else(|| io::Error::other("a child left no exit status"))?;
    Ok(Ending::from_wait_status(status))
}

fn c_string(bytes: &[u8]) -> io::Result<CString> {
    let refusal = "an argument or a variable holds a NUL character";
    CString::new(bytes).map_err(|_| io::Error::new(io::ErrorKind::InvalidInput, refusal))
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}

/// All that the child needs, made beforehand because it may not allocate.
struct Prepared {
    executable: CString,
    argv: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    directory: CString,
    descriptors: Vec<OwnedFd>,
    /// Takes `errno` if the program cannot be started, and closes by itself if it can.
    failure: OwnedFd,
    leads: Leads,
    when_orphaned: Option<Signal>,
    parent: Pid,
}

fn split(prepared: &Prepared) -> io::Result<Pid> {
    // Our handlers must not run in the child.
    let _blocked = Blocked::all_except(None);
    let prepared = ptr::from_ref(prepared).cast_mut().cast();

    #[cfg(target_os = "linux")]
    let pid = {
        let mut stack = [MaybeUninit::<u128>::uninit(); 4096];
        let top = stack.as_mut_ptr_range().end.cast();
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: this thread sleeps until the child has started its program or exited, so the
        // stack and `prepared` outlive its use of them. It writes to no other memory but `errno`.
        unsafe { libc::clone(child_main, top, flags, prepared) }
    };
    #[cfg(not(target_os = "linux"))]
    // SAFETY: the child makes only async-signal-safe calls, and never returns.
    let pid = match unsafe { libc::fork() } {
        0 => child_main(prepared),
        pid => pid,
    };

    Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)
}

extern "C" fn child_main(prepared: *mut c_void) -> c_int {
    // SAFETY: `split` passes a live `Prepared`, and this is its child.
    unsafe {
        let prepared = &*prepared.cast::<Prepared>();
        become_program(prepared);
        let errno = io::Error::last_os_error().raw_os_error().unwrap_or(0).to_ne_bytes();
        libc::write(prepared.failure.as_raw_fd(), errno.as_ptr().cast(), errno.len());
        libc::_exit(127)
    }
}

/// Returns only if a call failed, with the cause in `errno`.
///
/// # Safety
///
/// Only for the child of `split`. Nothing in here may allocate, lock or panic.
unsafe fn become_program(prepared: &Prepared) {
    const LAST_SIGNAL: c_int = 31;
    const NEVER_IGNORED: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGPIPE, libc::SIGCHLD];
    // SAFETY: these are async-signal-safe calls on this process's own state, and every pointer is
    // to a terminated string or list that the parent keeps alive.
    unsafe {
        match prepared.leads {
            Leads::Session => libc::setsid(),
            Leads::Group => libc::setpgid(0, 0),
        };
        for signal in 1..=LAST_SIGNAL {
            // Ignoring it first discards a Ctrl-C that came while we were in the parent's group.
            let was_ignored = libc::signal(signal, libc::SIG_IGN) == libc::SIG_IGN;
            if !was_ignored || NEVER_IGNORED.contains(&signal) {
                libc::signal(signal, libc::SIG_DFL);
            }
        }
        if let Some(_signal) = prepared.when_orphaned {
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_PDEATHSIG, _signal.as_raw() as libc::c_ulong);
            if libc::getppid() != prepared.parent.as_raw_pid() {
                return;
            }
        }
        for (number, descriptor) in (0..).zip(&prepared.descriptors) {
            if libc::dup2(descriptor.as_raw_fd(), number) < 0 {
                return;
            }
        }
        if libc::chdir(prepared.directory.as_ptr()) < 0 {
            return;
        }
        let mut none = MaybeUninit::zeroed();
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), ptr::null_mut());
        let Prepared { executable, argv, environment, .. } = prepared;
        libc::execve(executable.as_ptr(), argv.as_ptr(), environment.as_ptr());
    }
}
