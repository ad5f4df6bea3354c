//! Asking work on other threads to end.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

const GENTLY: u8 = 1;
const AT_ONCE: u8 = 2;

/// A token that ends commands and cuts sleeps short. Clones share its state.
#[derive(Clone, Default)]
pub struct CancelToken {
    urgency: Arc<AtomicU8>,
    parent: Option<Arc<CancelToken>>,
    waiters: Arc<Waiters>,
}

/// Shared by a token and its children: all are woken, and each checks its own state.
#[derive(Default)]
struct Waiters {
    wakers: Mutex<Vec<Weak<UnixStream>>>,
    sleepers: Condvar,
}

impl CancelToken {
    /// Lets commands clean up before they are killed.
    pub fn request(&self) {
        self.raise(GENTLY);
    }

    /// Kills commands at once.
    pub fn kill(&self) {
        self.raise(AT_ONCE);
    }

    pub fn is_requested(&self) -> bool {
        self.urgency() >= GENTLY
    }

    /// A token that stops when this one does, and can also be stopped alone.
    pub fn child(&self) -> Self {
        let parent = Some(Arc::new(self.clone()));
        Self { urgency: Arc::default(), parent, waiters: Arc::clone(&self.waiters) }
    }

    /// False if the sleep was cut short.
    pub fn sleep(&self, duration: Duration) -> bool {
        let sleepers = &self.waiters.sleepers;
        drop(sleepers.wait_timeout_while(self.wakers(), duration, |_| !self.is_requested()));
        !self.is_requested()
    }

    pub(super) fn is_killed(&self) -> bool {
        self.urgency() == AT_ONCE
    }

    pub(super) fn waker(&self) -> io::Result<Waker> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        let writer = Arc::new(writer);
        let mut wakers = self.wakers();
        wakers.retain(|writer| writer.strong_count() > 0);
        wakers.push(Arc::downgrade(&writer));
        Ok(Waker { reader, _writer: writer })
    }

    fn urgency(&self) -> u8 {
        let inherited = self.parent.as_ref().map_or(0, |parent| parent.urgency());
        self.urgency.load(Ordering::SeqCst).max(inherited)
    }

    fn raise(&self, urgency: u8) {
        self.urgency.fetch_max(urgency, Ordering::SeqCst);
        for writer in self.wakers().iter().filter_map(Weak::upgrade) {
            // If the socket is full, its reader will wake anyway.
            let _ = (&*writer).write(&[0]);
        }
        self.waiters.sleepers.notify_all();
    }

    fn wakers(&self) -> MutexGuard<'_, Vec<Weak<UnixStream>>> {
        self.waiters.wakers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A descriptor that becomes readable when its token may have changed.
pub(super) struct Waker {
    reader: UnixStream,
    _writer: Arc<UnixStream>,
}

impl Waker {
    pub fn reset(&self) {
        let _ = (&self.reader).read(&mut [0; 64]);
    }
}

impl AsFd for Waker {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_stops_with_its_parent_or_alone() {
        let parent = CancelToken::default();
        let (first, second) = (parent.child(), parent.child());
        first.request();
        assert!(first.is_requested() && !first.is_killed());
        assert!(!parent.is_requested() && !second.is_requested());
        parent.kill();
        parent.request();
        assert!(first.is_killed() && second.child().is_killed());
    }

    #[test]
    fn a_request_wakes_sleepers_and_wakers() {
        let parent = CancelToken::default();
        let child = parent.child();
        assert!(child.sleep(Duration::from_millis(1)));
        let waker = child.waker().unwrap();
        let sleeper = std::thread::spawn(move || child.sleep(Duration::MAX));
        parent.request();
        assert!(!sleeper.join().unwrap());
        assert_eq!((&waker.reader).read(&mut [0; 2]).unwrap(), 1);
    }
}
