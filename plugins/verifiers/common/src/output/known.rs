//! The tests that a check is allowed to fail. A verifier sees only the summaries of earlier
//! results, so the list travels there, as short digests of the names.

use crate::collections::Set;

const LABEL: &str = "Known failures, by digest:";
/// More would not fit in a summary.
pub const MAX_KNOWN_FAILURES: usize = 600;

#[derive(Default)]
pub struct KnownFailures(Set<String>);

impl KnownFailures {
    /// The line that ends a summary.
    pub fn line(names: &[String]) -> String {
        names.iter().fold(LABEL.to_owned(), |line, name| format!("{line} {}", digest(name)))
    }

    pub fn read(summary: &str) -> Self {
        let list = summary.lines().last().and_then(|line| line.strip_prefix(LABEL));
        Self(list.unwrap_or_default().split_whitespace().map(str::to_owned).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains(&digest(name))
    }
}

/// FNV-1a. Summaries are stored, and the standard hasher may change with the compiler.
fn digest(name: &str) -> String {
    let mix = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    format!("{:08x}", name.bytes().fold(0x811c_9dc5, mix))
}
