//! What one instance logs and prints, within bounds.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::budget::MEBIBYTE;
use super::contract::{HostError, Level};
use crate::error::{Error, Result};
use crate::text::without_middle;

/// Kept over the life of an instance. What comes later is dropped.
const KEPT_BYTES: usize = 256 * 1024;
const MESSAGE_BYTES: usize = 8 * 1024;
/// A call that writes more than this is stopped.
const FLOOD_BYTES: usize = 16 * MEBIBYTE;
/// What a write costs beyond its text, so that empty ones are bounded too.
const OVERHEAD_BYTES: usize = 128;

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    entries: Vec<(Level, String)>,
    kept: usize,
    written_in_call: usize,
    /// The end of what went to standard output and error, which is where a panic says why.
    printed: Vec<u8>,
    /// Why the latest request to the host failed, if it did.
    last_refusal: Option<String>,
}

impl Log {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin_call(&self) {
        let mut state = self.state();
        state.written_in_call = 0;
        state.last_refusal = None;
        state.keep_printed();
    }

    pub fn write(&self, level: Level, message: &str) -> Result<()> {
        let mut state = self.state();
        state.keep(level, message);
        state.count(message.len())
    }

    pub fn print(&self, bytes: &[u8]) -> Result<()> {
        let mut state = self.state();
        state.printed.extend_from_slice(&bytes[bytes.len().saturating_sub(MESSAGE_BYTES)..]);
        let excess = state.printed.len().saturating_sub(MESSAGE_BYTES);
        state.printed.drain(..excess);
        state.count(bytes.len())
    }

    /// What was printed lately, for the message of a fault.
    pub fn last_output(&self) -> String {
        let printed = std::mem::take(&mut self.state().printed);
        let printed = String::from_utf8_lossy(&printed);
        let lines = printed.lines().filter(|line| !line.contains("RUST_BACKTRACE"));
        without_middle(lines.collect::<Vec<_>>().join("\n").trim(), 1500)
    }

    pub fn set_last_refusal(&self, error: Option<&HostError>) {
        use HostError::{Denied, Failed, NotFound, TooLarge};
        self.state().last_refusal =
            error.map(|(Denied(why) | NotFound(why) | TooLarge(why) | Failed(why))| why.clone());
    }

    pub fn last_refusal(&self) -> Option<String> {
        self.state().last_refusal.clone()
    }

    pub fn take(&self) -> Vec<(Level, String)> {
        let mut state = self.state();
        state.keep_printed();
        std::mem::take(&mut state.entries)
    }
}

impl State {
    fn keep(&mut self, level: Level, message: &str) {
        if self.kept >= KEPT_BYTES {
            return;
        }
        let message = without_middle(message, MESSAGE_BYTES);
        self.kept += message.len() + OVERHEAD_BYTES;
        self.entries.push((level, message));
        if self.kept >= KEPT_BYTES {
            let limit = KEPT_BYTES / 1024;
            let note = format!("the plugin's log passed {limit} KiB, so the rest is dropped");
            self.entries.push((Level::Warn, note));
        }
    }

    fn keep_printed(&mut self) {
        let printed = std::mem::take(&mut self.printed);
        if !printed.is_empty() {
            self.keep(Level::Debug, String::from_utf8_lossy(&printed).trim_end());
        }
    }

    fn count(&mut self, bytes: usize) -> Result<()> {
        self.written_in_call += bytes + OVERHEAD_BYTES;
        if self.written_in_call > FLOOD_BYTES {
            let limit = FLOOD_BYTES / MEBIBYTE;
            return Err(Error::new(format!("flooded its log: the limit is {limit} MiB a call")));
        }
        Ok(())
    }
}
