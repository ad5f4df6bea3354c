//! Keeps an agent's copy of its login in step with the user's. A renewed token replaces the old
//! one at the provider too, so losing it would log the user out.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::error::{Context, Result};
use crate::files;

const MAX_BYTES: u64 = 1 << 20;
/// Other jobs, and the user's own sessions, need a new token before the turn is over.
const INTERVAL: Duration = Duration::from_millis(500);

pub struct Login {
    real: PathBuf,
    /// The agent can write this, and put anything in its place.
    copy: PathBuf,
    /// Holds the hash of what both last had.
    agreed: PathBuf,
    /// The same for all projects.
    lock: PathBuf,
}

impl Login {
    /// `state` is the folder that stands in for the one of `real`.
    pub fn new(real: PathBuf, state: &Path, store: &Path) -> Self {
        let name = real.file_name().unwrap_or_default();
        Self {
            copy: state.join(name),
            agreed: state.with_added_extension(name),
            lock: store.with_file_name("logins.lock"),
            real,
        }
    }

    /// False if the copy has a change that may not be carried back.
    pub fn synchronise(&self) -> Result<bool> {
        let lock = File::create(&self.lock).and_then(|file| file.lock().map(|()| file));
        let _lock = lock.context(|| format!("cannot lock {}", self.lock.display()))?;
        let Some(real) = files::read_optional(&self.real)? else {
            // The user has logged out, or never had such a file.
            if self.agreed.exists() {
                files::remove(&self.copy)?;
                files::remove(&self.agreed)?;
            }
            return Ok(true);
        };
        let hash = |bytes: &[u8]| files::sha256(bytes).into_bytes();
        let is_agreed = files::read_optional(&self.agreed)? == Some(hash(&real));
        let newest = match self.read_copy().filter(|_| is_agreed) {
            Some(copy) if copy == real => return Ok(true),
            Some(copy) if !is_renewal(&real, &copy) => return Ok(false),
            Some(copy) => files::write_atomically(&self.real, &copy).map(|()| copy)?,
            None => {
                self.write_copy(&real)
                    .context(|| format!("cannot copy {}", self.real.display()))?;
                real
            }
        };
        files::write_atomically(&self.agreed, &hash(&newest)).map(|()| true)
    }

    /// Through a link ralph would read what is hidden from the agent, and a pipe would never end.
    fn read_copy(&self) -> Option<Vec<u8>> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file = File::options().read(true).custom_flags(flags).open(&self.copy).ok()?;
        file.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_BYTES)?;
        let mut bytes = Vec::new();
        file.take(MAX_BYTES).read_to_end(&mut bytes).ok().map(|_| bytes)
    }

    /// Replaces a link, and never writes through it.
    fn write_copy(&self, bytes: &[u8]) -> io::Result<()> {
        let mut partial = tempfile::NamedTempFile::new_in(self.agreed.with_file_name(""))?;
        partial.write_all(bytes)?;
        if self.copy.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            fs::remove_dir_all(&self.copy)?;
        }
        Ok(partial.persist(&self.copy).map(drop)?)
    }
}

/// Synchronises while `run` runs, and once more after it.
pub fn keep_in_step<T>(logins: &[Login], warn: &dyn Fn(String), run: impl FnOnce() -> T) -> T {
    let value = thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                logins.iter().for_each(|login| _ = login.synchronise());
            }
        });
        run()
    });
    for login in logins {
        match login.synchronise() {
            Ok(true) => {}
            Ok(false) => {
                warn(format!(
                    "the agent changed more than the tokens in its copy of {}, so yours stays as \
                    it was; you may have to log in again",
                    login.real.display()
                ));
                // The next turn begins with the user's again.
                let _ = files::remove(&login.agreed);
            }
            Err(error) => warn(format!("the agent's login is not carried back: {error}")),
        }
    }
    value
}

/// Some agents take a command or an address from their login file, so only tokens may change.
fn is_renewal(old: &[u8], new: &[u8]) -> bool {
    match (serde_json::from_slice::<Value>(old), serde_json::from_slice(new)) {
        (Ok(old), Ok(new)) => old.is_object() && has_only_new_tokens(&old, &new),
        (Ok(_), Err(_)) => false,
        (Err(_), _) => [old, new].iter().all(|text| is_token(String::from_utf8_lossy(text).trim())),
    }
}

fn has_only_new_tokens(old: &Value, new: &Value) -> bool {
    match (old, new) {
        _ if old == new => true,
        (Value::Object(_), Value::Object(fields)) => {
            !fields.is_empty()
                && fields.iter().all(|(key, new)| has_only_new_tokens(&old[key], new))
        }
        (Value::Object(_), _) | (_, Value::Object(_)) => false,
        (_, Value::Array(items)) => items.iter().all(|item| {
            old.as_array().is_some_and(|known| known.contains(item))
                || has_only_new_tokens(&Value::Null, item)
        }),
        (_, Value::String(text)) => {
            // A list of scopes may come back in another order.
            let is_known =
                |word| old.as_str().is_some_and(|old| old.split(' ').any(|it| it == word));
            is_token(text) || text.split(' ').all(is_known)
        }
        _ => true,
    }
}

fn is_token(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.~+/=:;,".contains(c);
    !text.is_empty() && !text.contains("://") && text.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tokens_and_numbers_are_a_renewal() {
        let old = r#"{"a": {"token": "one", "expires": 1, "scope": "x y", "url": "https://a"}}"#;
        let changed =
            |from: &str, to: &str| is_renewal(old.as_bytes(), old.replace(from, to).as_bytes());
        assert!(changed("one", "ey.J-2_+/="));
        assert!(changed("1,", r#"2, "scopes": ["user:read"], "plan": null,"#));
        assert!(changed("x y", "y x"));
        assert!(!changed("one", "!touch planted"));
        assert!(!changed("https://a", "https://b"));
        assert!(!changed("1,", r#"1, "hooks": {"start": "x"},"#));
        assert!(!changed("}}", ""));
        assert!(!changed(old, "{}"));
        assert!(is_renewal(b"YQ==:Yg==\n", b"Yw==:ZA=="));
        assert!(!is_renewal(b"YQ==:Yg==", b""));
    }
}
