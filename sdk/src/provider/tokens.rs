//! Counting tokens and cost in the same way for every provider.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::adapter::{Request, Usage};

/// Counts of tokens. No token is in two of them.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Tokens {
    /// Input that was not read from a cache or written to one.
    pub input: u64,
    /// Input that was read from a cache.
    pub cache_read: u64,
    /// Input that was written to a cache.
    pub cache_write: u64,
    /// Output, with any reasoning.
    pub output: u64,
}

impl Tokens {
    /// Reads an object by its keys for input, cache reads, cache writes and output. A count that
    /// is missing is 0.
    pub fn read(usage: &Value, keys: [&str; 4]) -> Self {
        Self::from_counts(keys.map(|key| usage[key].as_u64().unwrap_or(0)))
    }

    /// For a provider whose count of input includes what was cached.
    pub fn without_cached_input(self) -> Self {
        let input = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
        Self { input, ..self }
    }

    /// All four counts together.
    pub fn total(self) -> u64 {
        self.counts().into_iter().fold(0, u64::saturating_add)
    }

    /// These counts as a report, with no cost or context size yet.
    pub fn usage(self) -> Usage {
        Usage {
            input_tokens: Some(self.input),
            cache_read_tokens: Some(self.cache_read),
            cache_write_tokens: Some(self.cache_write),
            output_tokens: Some(self.output),
            ..Usage::default()
        }
    }

    fn counts(self) -> [u64; 4] {
        [self.input, self.cache_read, self.cache_write, self.output]
    }

    fn from_counts([input, cache_read, cache_write, output]: [u64; 4]) -> Self {
        Self { input, cache_read, cache_write, output }
    }

    fn since(self, earlier: Self) -> Option<Self> {
        Some(Self {
            input: self.input.checked_sub(earlier.input)?,
            cache_read: self.cache_read.checked_sub(earlier.cache_read)?,
            cache_write: self.cache_write.checked_sub(earlier.cache_write)?,
            output: self.output.checked_sub(earlier.output)?,
        })
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.cache_read = self.cache_read.saturating_add(more.cache_read);
        self.cache_write = self.cache_write.saturating_add(more.cache_write);
        self.output = self.output.saturating_add(more.output);
    }
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|tokens| sum += tokens);
        sum
    }
}

/// Finds one turn's share for an agent that reports totals for the whole conversation.
///
/// ```
/// use ralph_plugin_sdk::adapter::Session;
/// use ralph_plugin_sdk::provider::RunningTotals;
/// use ralph_plugin_sdk::testing::request;
///
/// let mut request = request("Go on.");
/// let mut first = RunningTotals::new(&request);
/// assert_eq!(first.cost_micros(4000), 4000);
///
/// // ralph returns the memo of a turn's conclusion when it resumes the conversation.
/// request.resume = Some(Session { id: "s1".into(), memo: first.memo() });
/// assert_eq!(RunningTotals::new(&request).cost_micros(10_000), 6000);
/// ```
#[derive(Debug, Default, Clone)]
pub struct RunningTotals {
    earlier: Memo,
    latest: Option<Memo>,
}

/// Stored in journals, so keys may be added but never renamed.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
struct Memo {
    input: u64,
    cache_read: u64,
    cache_write: u64,
    output: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_micros: Option<u64>,
}

impl RunningTotals {
    /// Starts from the totals that the conversation's last turn left in its memo.
    pub fn new(request: &Request) -> Self {
        let memo = request.resume.as_ref().and_then(|session| session.memo.as_deref());
        let latest = memo.and_then(|memo| serde_json::from_str(memo).ok());
        Self { earlier: latest.unwrap_or_default(), latest }
    }

    /// This turn's share of the conversation's tokens. Totals that went down were started afresh.
    pub fn tokens(&mut self, total: Tokens) -> Tokens {
        let Tokens { input, cache_read, cache_write, output } = total;
        let latest = self.latest.get_or_insert_default();
        *latest = Memo { input, cache_read, cache_write, output, ..*latest };
        let Memo { input, cache_read, cache_write, output, .. } = self.earlier;
        total.since(Tokens { input, cache_read, cache_write, output }).unwrap_or(total)
    }

    /// This turn's share of the conversation's cost, in millionths of a US dollar.
    pub fn cost_micros(&mut self, total: u64) -> u64 {
        self.latest.get_or_insert_default().cost_micros = Some(total);
        total.checked_sub(self.earlier.cost_micros.unwrap_or(0)).unwrap_or(total)
    }

    /// The newest totals, for the conclusion's `memo`.
    pub fn memo(&self) -> Option<String> {
        serde_json::to_string(&self.latest?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adapter::Session;
    use crate::testing::request;

    fn after(memo: &str) -> RunningTotals {
        let resume = Some(Session { id: "s1".into(), memo: Some(memo.into()) });
        RunningTotals::new(&Request { resume, ..request("Go on.") })
    }

    #[test]
    fn totals_that_went_down_are_all_this_turns() {
        let memo = r#"{"input":20,"cache_read":4,"cache_write":0,"output":6,"cost_micros":9}"#;
        let tokens = Tokens::from_counts;
        assert_eq!(after(memo).tokens(tokens([30, 6, 0, 9])), tokens([10, 2, 0, 3]));
        assert_eq!(after(memo).tokens(tokens([30, 6, 0, 5])), tokens([30, 6, 0, 5]));
        assert_eq!(after(memo).cost_micros(8), 8);
        assert_eq!(after("not a memo").cost_micros(8), 8);
    }

    #[test]
    fn a_turn_that_reports_nothing_passes_the_memo_on() {
        let memo = r#"{"input":20,"cache_read":4,"cache_write":0,"output":6}"#;
        assert_eq!(after(memo).memo().as_deref(), Some(memo));
    }
}
