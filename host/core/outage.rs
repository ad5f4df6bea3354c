//! Tells an agent's own trouble from a story's: different stories fail with one unknown error.

use std::collections::BTreeSet;

/// After this many errors on one item, another item is tried, to see whose trouble it is.
const POSTPONE_AFTER: u32 = 2;
/// How often the run waits for the trouble to pass before it gives up on the agent.
const MAX_WAITS: u32 = 3;

/// The errors that have come since a turn last finished.
#[derive(Default)]
pub struct Outage {
    /// The agent's name, and the error's fingerprint.
    error: Option<(String, String)>,
    items: BTreeSet<String>,
    count: u32,
    /// Each item is postponed at most once, and this outlasts the errors.
    postponed: BTreeSet<String>,
}

#[derive(Debug, PartialEq)]
pub enum Blame {
    Item,
    AgentForNow,
    Agent,
}

impl Outage {
    /// For a turn that failed and changed nothing. `waits` came right before it.
    pub fn blame(&mut self, agent: &str, fingerprint: String, item: &str, waits: u32) -> Blame {
        let error = Some((agent.to_owned(), fingerprint));
        if self.error != error {
            self.clear();
            self.error = error;
        }
        self.items.insert(item.to_owned());
        self.count += 1;
        match self.items.len() {
            1 => Blame::Item,
            _ if waits < MAX_WAITS => Blame::AgentForNow,
            _ => Blame::Agent,
        }
    }

    pub fn clear(&mut self) {
        self.error = None;
        self.items.clear();
        self.count = 0;
    }

    /// Whether it is the only item that has met the error, so that others should go first.
    pub fn suspects(&self, item: &str) -> bool {
        self.count >= POSTPONE_AFTER && self.items.len() == 1 && self.items.contains(item)
    }

    /// True the first time for each item.
    pub fn postpone(&mut self, item: &str) -> bool {
        self.postponed.insert(item.to_owned())
    }
}
