//! What one call into a plugin may use.

use std::time::{Duration, Instant};

use crate::error::{Error, Result};

pub const MEBIBYTE: usize = 1 << 20;

/// For one instance of a component, over all its memories.
pub const MEMORY: usize = 256 * MEBIBYTE;

/// How often a running call is interrupted to see whether its time is up.
pub const TICK: Duration = Duration::from_millis(100);

const TIMEOUT_VARIABLE: &str = "RALPH_PLUGIN_TIMEOUT";

#[derive(Clone, Copy)]
pub struct Budget {
    time: Duration,
    /// The most that the plugin may hand to the host at once.
    pub bytes: usize,
}

impl Budget {
    pub const DESCRIBE: Self = Self { time: Duration::from_secs(10), bytes: MEBIBYTE };
    pub const ADAPTER: Self = Self { time: Duration::from_secs(10), bytes: 32 * MEBIBYTE };
    pub const CHECK: Self = Self { time: Duration::from_secs(30), bytes: 8 * MEBIBYTE };
    pub const PLAN: Self = Self { time: Duration::from_secs(30), bytes: 64 * MEBIBYTE };

    pub fn clock(self) -> Result<Clock> {
        let limit = match std::env::var(TIMEOUT_VARIABLE) {
            Ok(text) if !text.is_empty() => humantime::parse_duration(&text).map_err(|_| {
                Error::new(format!("cannot be timed: {TIMEOUT_VARIABLE} is `{text}`"))
                    .hint("give a duration, such as 90s or 5m")
            })?,
            _ => self.time,
        };
        Ok(Clock { limit, used: Duration::ZERO })
    }

    pub fn too_large(self) -> Error {
        let limit = self.bytes / MEBIBYTE;
        Error::new(format!("handed over a value that is too large: the limit is {limit} MiB"))
    }
}

/// The time that a call has used, which leaves out what it spent waiting for the host.
pub struct Clock {
    limit: Duration,
    used: Duration,
}

impl Clock {
    /// Charges for `slice`, which should end within a `TICK`. Fails if the time was already up.
    pub fn charge<T>(&mut self, slice: impl FnOnce() -> T) -> Result<T> {
        if self.used >= self.limit {
            let limit = humantime::format_duration(self.limit);
            return Err(Error::new(format!("ran out of time: the limit is {limit} a call"))
                .hint(format!("if it is only slow, set {TIMEOUT_VARIABLE}, such as to 5m")));
        }
        let began = Instant::now();
        let result = slice();
        // A much longer slice means that ralph was suspended, which is not the plugin's doing.
        self.used += began.elapsed().min(10 * TICK);
        Ok(result)
    }
}
