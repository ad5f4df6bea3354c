//! Counting tokens in the same way for every vendor.

use std::ops::AddAssign;

use crate::Field;

/// Counts of tokens. No token is in two of them.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Tokens {
    /// From a vendor's keys for input, cache reads, cache writes and output.
    pub fn read(usage: Field, keys: [&str; 4]) -> Self {
        let [input, cache_read, cache_write, output] =
            usage.pick(keys).map(|field| field.count().unwrap_or(0));
        Self { input, cache_read, cache_write, output }
    }

    /// For a vendor whose count of input includes what was cached.
    pub fn without_cached_input(self) -> Self {
        let input = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
        Self { input, ..self }
    }

    pub fn total(self) -> u64 {
        [self.cache_read, self.cache_write, self.output]
            .into_iter()
            .fold(self.input, u64::saturating_add)
    }

    pub(crate) fn to_memo(self) -> String {
        let Self { input, cache_read, cache_write, output } = self;
        format!(
            r#"{{"input":{input},"cache_read":{cache_read},"cache_write":{cache_write},"output":{output}}}"#
        )
    }

    pub(crate) fn from_memo(memo: &str) -> Self {
        Self::read(Field::new(memo), ["input", "cache_read", "cache_write", "output"])
    }

    pub(crate) fn since(self, earlier: Self) -> Option<Self> {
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
