//! One run in a checkout at a time. The kernel holds the lock, so a dead run leaves none behind.

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::Store;
use crate::error::{Context, Error, Result};
use crate::{files, process};

/// How long the processes of a killed run may take to be gone.
const CLEAN_UP_PATIENCE: Duration = Duration::from_secs(15);

/// Held until it is dropped. Closing any descriptor of the file would release it, so the process
/// that holds it must not call `Store::holder`.
pub struct Lock {
    _file: File,
}

pub struct Holder {
    pub pid: u32,
    /// Which command, and since when.
    pub description: String,
}

impl Store {
    pub fn lock(&self, command: &str) -> Result<Lock> {
        files::create_private_folder(&self.folder)?;
        let mut file = open(&self.folder.join("lock"))?;
        if fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive).is_err() {
            let holder = self.holder().map_or("another process".into(), |holder| {
                format!("process {} ({})", holder.pid, holder.description)
            });
            return Err(Error::new(format!("a loop is already running in this checkout: {holder}"))
                .hint("follow it with `ralph watch`, end it with `ralph cancel`, or run another plan with --worktree"));
        }
        let since = jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S");
        let noted = file.set_len(0).and_then(|()| write!(file, "ralph {command}, since {since}"));
        noted.context(|| format!("cannot write in {}", self.folder.display()))?;
        self.wait_for_supervisors()?;
        Ok(Lock { _file: file })
    }

    /// The process that is running a loop here.
    pub fn holder(&self) -> Option<Holder> {
        let mut file = File::open(self.folder.join("lock")).ok()?;
        let held = fcntl_getlk(&file, &Flock::from(FlockType::WriteLock)).ok()??;
        let mut description = String::new();
        let _ = file.read_to_string(&mut description);
        let pid = held.pid.map_or(0, |pid| pid.as_raw_nonzero().get().unsigned_abs());
        Some(Holder { pid, description })
    }

    /// A killed run's agent may still be writing. Its supervisor holds this lock until it is gone.
    fn wait_for_supervisors(&self) -> Result<()> {
        // After an earlier run in this same process, it would wait for itself.
        process::share_with_supervisors(None);
        let file = open(&self.folder.join("supervisors"))?;
        let started = Instant::now();
        while file.try_lock().is_err() {
            if started.elapsed() > CLEAN_UP_PATIENCE {
                return Err(Error::new("processes of an earlier run are still being ended")
                    .hint("try again in a moment"));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        process::share_with_supervisors(Some(file));
        Ok(())
    }
}

fn open(path: &Path) -> Result<File> {
    let file = OpenOptions::new().read(true).append(true).create(true).open(path);
    file.context(|| format!("cannot open {}", path.display()))
}
