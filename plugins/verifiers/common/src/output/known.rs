//! The tests that a check is allowed to fail, always or now and then. A verifier sees only the
//! summaries of earlier results, so each list travels there, as short digests of the names.

use crate::collections::Map;

const LABEL: &str = "Known failures, by digest:";
const FLAKY_LABEL: &str = "Flaky, by digest:";
const MAX_FLAKY: usize = 200;
/// More would not fit in a summary.
pub const MAX_KNOWN_FAILURES: usize = 600;

#[derive(Default)]
pub struct KnownFailures(Map<String, usize>);

impl KnownFailures {
    /// The line that ends a summary.
    pub fn line(tally: &[(String, usize)]) -> String {
        let add =
            |line, (name, times): &(String, usize)| format!("{line} {}*{times}", digest(name));
        tally.iter().fold(LABEL.to_owned(), add)
    }

    /// The line that comes after even that one.
    pub fn flaky_line(names: &[String]) -> String {
        let names = names.iter().take(MAX_FLAKY);
        names.fold(FLAKY_LABEL.to_owned(), |line, name| format!("{line} {}", digest(name)))
    }

    pub fn read(summary: &str) -> Self {
        let mut lines = summary.lines().rev().skip_while(|line| line.starts_with(FLAKY_LABEL));
        Self::listed(lines.next().and_then(|line| line.strip_prefix(LABEL)))
    }

    pub fn read_flaky<'a>(summaries: impl Iterator<Item = &'a str>) -> Self {
        Self::listed(summaries.filter_map(|text| text.lines().last()?.strip_prefix(FLAKY_LABEL)))
    }

    fn listed<'a>(lists: impl IntoIterator<Item = &'a str>) -> Self {
        let entry = |word: &str| {
            let (digest, times) = word.split_once('*').unwrap_or((word, ""));
            (digest.to_owned(), times.parse().unwrap_or(usize::MAX))
        };
        Self(lists.into_iter().flat_map(str::split_whitespace).map(entry).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a test that failed is among these, and is named no more often than it was.
    pub fn excuses(&self, (name, times): &(String, usize)) -> bool {
        self.0.get(&digest(name)).is_some_and(|known| times <= known)
    }
}

/// FNV-1a. Summaries are stored, and the standard hasher may change with the compiler.
fn digest(name: &str) -> String {
    let mix = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    format!("{:08x}", name.bytes().fold(0x811c_9dc5, mix))
}
