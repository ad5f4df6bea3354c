//! What people ask of a checkout's runs, in order. A run reads it; it outlives every run.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::{Decision, Request, VERSION};
use super::lines::{Appender, Follower};
use super::{RunFolder, State, Store};
use crate::error::{Error, Result};
use crate::files;

const HINT_BYTES: usize = 16 * 1024;

#[derive(Serialize, Deserialize)]
pub struct Letter {
    version: u32,
    pub time: Timestamp,
    #[serde(flatten)]
    pub request: Request,
}

impl Store {
    /// Returns the position after the letter.
    pub fn post(&self, request: Request) -> Result<u64> {
        if matches!(&request, Request::Hint { text } if text.is_empty() || text.len() > HINT_BYTES)
        {
            return Err(Error::new(format!("a hint is 1 to {HINT_BYTES} bytes long"))
                .hint("put long advice in a file, and name that in the hint"));
        }
        files::create_private_folder(&self.folder)?;
        let mut inbox = Appender::open(&self.folder.join("inbox.jsonl"))?;
        inbox.append(&Letter { version: VERSION, time: Timestamp::now(), request })?;
        inbox.sync().map(|()| inbox.length())
    }

    pub fn inbox(&self, position: u64) -> Follower {
        Follower::new(self.folder.join("inbox.jsonl"), position)
    }

    /// The state of `run`, with the decisions and hints that it has not read yet.
    pub fn standing(&self, run: &RunFolder) -> Result<State> {
        let mut state = run.state()?;
        self.inbox(state.inbox_position).read(|letter: Letter, _| state.steer(letter.request))?;
        Ok(state)
    }

    /// The ids and titles of the stories that a person skipped and has not reopened. With the
    /// title, a skip does not pass to another plan's story of the same id.
    pub fn skipped(&self) -> Result<HashSet<(String, String)>> {
        let mut skipped = HashSet::new();
        self.inbox(0).read(|letter: Letter, _| match letter.request {
            Request::Decide { item, title, decision: Decision::Skip } => {
                _ = skipped.insert((item, title))
            }
            Request::Decide { item, title, .. } => _ = skipped.remove(&(item, title)),
            _ => {}
        })?;
        Ok(skipped)
    }
}
