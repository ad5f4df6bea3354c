//! Signals that this process receives.

use std::mem::MaybeUninit;
use std::{io, ptr, thread};

use libc::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// Calls `handler`, on a thread, for each SIGINT, SIGTERM and SIGHUP. Under `nohup`, a hangup
/// stays ignored.
pub fn on_signal(handler: impl FnMut(i32) + Send + 'static) -> io::Result<()> {
    let hangup = (!is_ignored(SIGHUP)).then_some(SIGHUP);
    let mut signals = Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup))?;
    let listen = move || signals.forever().for_each(handler);
    thread::Builder::new().name("signals".into()).spawn(listen).map(drop)
}

fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action this only fills in `action`, for which zeroes are valid too.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Blocks every signal but SIGCHLD, so that only SIGKILL can end this thread's process.
pub(super) fn block_all_but_sigchld() {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: the set is local, and zeroes are a valid set.
    unsafe {
        libc::sigfillset(set.as_mut_ptr());
        libc::sigdelset(set.as_mut_ptr(), libc::SIGCHLD);
        libc::pthread_sigmask(libc::SIG_SETMASK, set.as_ptr(), ptr::null_mut());
    }
}

/// For a new child, which would otherwise inherit the signals that we block or ignore, and could
/// not be asked to stop. It is async-signal-safe.
pub(super) fn restore_defaults() {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: the default actions run no code of ours, and the set is local.
    unsafe {
        libc::signal(SIGINT, libc::SIG_DFL);
        libc::signal(SIGTERM, libc::SIG_DFL);
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, set.as_ptr(), ptr::null_mut());
    }
}
