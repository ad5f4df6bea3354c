//! Reads what test runners print.

pub mod count;
pub mod excerpt;
pub mod failures;
pub mod known;
#[cfg(test)]
mod tests;

/// A check's summary says this if a build tool skipped work that it had done before.
pub const CACHED: &str = "some results came from a cache";

/// The lines of each stream in turn, as a terminal would leave them, without colour.
pub fn plain_lines(streams: &[&str]) -> Vec<String> {
    let plain = |line: &str| {
        let last_drawn = line.trim_end().rsplit('\r').next().unwrap_or_default();
        anstream::adapter::strip_str(last_drawn).to_string()
    };
    streams.iter().flat_map(|stream| stream.lines()).map(plain).collect()
}

/// Whether turbo, Nx or Bazel took a result from its cache, and so may not have printed it.
pub fn shows_cache_hit(lines: &[String]) -> bool {
    let signs =
        ["cache hit, ", "outputs match the cache", "output from the cache", "(cached) PASS"];
    lines.iter().any(|line| signs.iter().any(|sign| line.contains(sign)))
}
