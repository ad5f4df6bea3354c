//! The tests that a check is allowed to fail, always or now and then. A verifier sees only the
//! summaries of earlier results, so each list travels there, as short digests of the names.

use crate::collections::Set;

const LABEL: &str = "Known failures, by digest:";
const FLAKY_LABEL: &str = "Flaky, by digest:";
const MAX_FLAKY: usize = 200;
/// More would not fit in a summary.
pub const MAX_KNOWN_FAILURES: usize = 600;

#[derive(Default)]
pub struct KnownFailures(Set<String>);

impl KnownFailures {
    /// The line that ends a summary.
    pub fn line(names: &[String]) -> String {
        line(LABEL, names)
    }

    /// The line that comes after even that one.
    pub fn flaky_line(names: &[String]) -> String {
        line(FLAKY_LABEL, &names[..names.len().min(MAX_FLAKY)])
    }

    pub fn read(summary: &str) -> Self {
        let mut lines = summary.lines().rev().skip_while(|line| line.starts_with(FLAKY_LABEL));
        Self::listed(lines.next().and_then(|line| line.strip_prefix(LABEL)))
    }

    pub fn read_flaky<'a>(summaries: impl Iterator<Item = &'a str>) -> Self {
        Self::listed(summaries.filter_map(|text| text.lines().last()?.strip_prefix(FLAKY_LABEL)))
    }

    fn listed<'a>(lists: impl IntoIterator<Item = &'a str>) -> Self {
        Self(lists.into_iter().flat_map(str::split_whitespace).map(str::to_owned).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains(&digest(name))
    }
}

fn line(label: &str, names: &[String]) -> String {
    names.iter().fold(label.to_owned(), |line, name| format!("{line} {}", digest(name)))
}

/// FNV-1a. Summaries are stored, and the standard hasher may change with the compiler.
fn digest(name: &str) -> String {
    let mix = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    format!("{:08x}", name.bytes().fold(0x811c_9dc5, mix))
}
