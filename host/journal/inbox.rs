//! What people ask of a checkout's runs, in order. A run reads it; it outlives every run.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::lines::{Appender, Follower};
use super::{RunFolder, Store};
use crate::error::{Error, Result};
use crate::files;
use crate::record::{Decision, Request, State, VERSION};

const HINT_BYTES: usize = 16 * 1024;

#[derive(Serialize, Deserialize)]
pub struct InboxEntry {
    version: u32,
    pub time: Timestamp,
    #[serde(flatten)]
    pub request: Request,
}

impl Store {
    /// Returns the position after the entry.
    pub fn post(&self, request: Request) -> Result<u64> {
        if matches!(&request, Request::Hint { text, .. } if text.is_empty() || text.len() > HINT_BYTES)
        {
            return Err(Error::new(format!("a hint is 1 to {HINT_BYTES} bytes long"))
                .hint("put long advice in a file, and name that in the hint"));
        }
        files::create_private_folder(&self.folder)?;
        let mut inbox = Appender::open(&self.folder.join("inbox.jsonl"))?;
        inbox.append(&InboxEntry { version: VERSION, time: Timestamp::now(), request })?;
        inbox.sync().map(|()| inbox.length())
    }

    pub fn inbox(&self, position: u64) -> Follower {
        Follower::new(self.folder.join("inbox.jsonl"), position)
    }

    /// The state of `run`, with the decisions and hints that it has not read yet.
    pub fn state_with_inbox(&self, run: &RunFolder) -> Result<State> {
        let mut state = run.state()?;
        self.inbox(state.inbox_position).read(|entry: InboxEntry, _| state.steer(entry.request))?;
        Ok(state)
    }

    /// The ids and titles of the stories that a person has marked done since a run with this state
    /// last read the inbox. What that run proved of them no longer holds.
    pub fn marked_since(&self, state: &State) -> Result<HashSet<(String, String)>> {
        let mut marked = HashSet::new();
        self.inbox(state.inbox_position).read(|entry: InboxEntry, _| {
            if let Request::Decide { item, title, decision: Decision::Done, .. } = entry.request {
                marked.insert((item, title));
            }
        })?;
        Ok(marked)
    }

    /// The ids and titles of the stories on which a person's last decision was `wanted`. With the
    /// title, a decision does not pass to another plan's story of the same id.
    pub fn last_decided(&self, wanted: Decision) -> Result<HashSet<(String, String)>> {
        let mut stories = HashSet::new();
        self.inbox(0).read(|entry: InboxEntry, _| match entry.request {
            Request::Decide { item, title, decision, .. } if decision == wanted => {
                _ = stories.insert((item, title))
            }
            Request::Decide { item, title, .. } => _ = stories.remove(&(item, title)),
            _ => {}
        })?;
        Ok(stories)
    }
}
