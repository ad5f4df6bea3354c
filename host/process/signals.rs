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

/// Holds back this thread's signals until it is dropped.
pub(super) struct Blocked(libc::sigset_t);

impl Blocked {
    pub fn all_except(exception: Option<i32>) -> Self {
        let (mut all, mut before) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        // SAFETY: both sets are local, and zeroes are a valid set.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            if let Some(signal) = exception {
                libc::sigdelset(all.as_mut_ptr(), signal);
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
            Self(before.assume_init())
        }
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        // SAFETY: the set is the one that `pthread_sigmask` gave.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}
