//! Tells whether two failures are the same, though times, durations and temporary paths differ.

use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};

/// What differs from one run of a command to the next.
const NOISE: [&str; 8] = [
    r#"[^\s"'`(]*/(?:tmp|temp|\.tmp[^/\s]*|var/folders)/[^\s"'`):]*"#,
    r"\btmp[._-]?[0-9A-Za-z_]{6,}",
    r"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:[0-9]+ )?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +[0-9]+",
    r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}T?|[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?",
    r"(?:[0-9]+(?:[.,][0-9]+)? ?(?:[nuµm]?s|secs?|(?:milli)?seconds?|m|mins?|minutes?|h) ?)+\b",
    r"(?i:duration|elapsed|time|took|pid|process|port|seed|thread '[^']*')[_a-z]*[\s:=(]+[0-9.]+",
    r"0x[0-9a-fA-F]{6,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,}|[0-9]{9,}(?:\.[0-9]+)?",
    r"\[[0-9]+ (?:bytes|lines) left out\]",
];

/// `temp_folder` is where the checks put their temporary files.
pub fn of(reason: &str, temp_folder: &str) -> String {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        // Only ASCII word boundaries are fast.
        Regex::new(&NOISE.join("|").replace(r"\b", r"(?-u:\b)")).expect("the pattern is valid")
    });
    let reason = reason.replace(temp_folder.trim_end_matches('/'), "/tmp");
    let steady = PATTERN.replace_all(&reason, "");
    // Tests that run in parallel report in any order.
    let mut lines: Vec<String> =
        steady.lines().map(|line| line.split_whitespace().collect()).collect();
    lines.sort_unstable();
    format!("{:x}", Sha256::digest(lines.concat()))[..16].to_owned()
}

/// How much is wrong: the highest count of errors or failures that the text gives, or else its
/// number of lines.
pub fn size(reason: &str) -> u64 {
    static COUNT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)([0-9]+) (?:errors?|failed|failing|failures?|problems?|issues?)\b";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let counts = COUNT.captures_iter(reason).filter_map(|found| found[1].parse().ok());
    counts.max().filter(|&count| count > 0).unwrap_or(reason.lines().count() as u64)
}

#[cfg(test)]
mod tests {
    fn of(reason: &str) -> String {
        super::of(reason, "/scratch/")
    }

    #[test]
    fn the_size_is_a_stated_count_or_else_the_lines() {
        let texts = ["Found 60 errors", "3 failed, 90 passed\n1 error", "a\nb", "0 errors\nno"];
        assert_eq!(texts.map(super::size), [60, 3, 2, 2]);
    }

    #[test]
    fn noise_does_not_make_a_failure_new() {
        for (one, other) in [
            ("2026-01-31T23:59:59.123Z FAIL a", "2026-02-01T00:00:07.9Z FAIL a"),
            ("Sat Jan 31 23:59:59 UTC 2026: no", "Sun Feb  1 00:00:01 UTC 2026: no"),
            ("1 failed in 0.52s", "1 failed in 1m 12.3s"),
            ("✕ adds (12 ms)\n# duration_ms 41.7", "✕ adds (7 ms)\n# duration_ms 102.25"),
            ("no file /tmp/pytest-3/a_x0/f.txt", "no file /tmp/pytest-41/a_x1/f.txt"),
            ("in /home/u/tmp/tmp.Xk2a9Q: no", "in /home/u/tmp/tmp.b7Lw0p: no"),
            ("<A at 0x7f3a9c001d60> 1769903999123", "<A at 0x7fe210bb4a90> 1769904007456"),
            ("thread 'a' (812) panicked", "thread 'a' (9031) panicked"),
            ("in /scratch/a1/f: no", "in /scratch/b2/f: no"),
            ("a FAILED\nb ok", "b ok\na FAILED"),
        ] {
            assert_eq!(of(one), of(other), "{one}");
        }
    }

    #[test]
    fn another_failure_has_another_fingerprint() {
        for (one, other) in [
            ("expected 3, got 4", "expected 3, got 5"),
            ("12 errors", "7 errors"),
            ("3 specs failed", "2 specs failed"),
            ("test_add failed", "test_sub failed"),
            ("src/a.rs:10:5: no", "src/a.rs:22:5: no"),
            ("src/templates/a.html: no", "src/templates/b.html: no"),
        ] {
            assert_ne!(of(one), of(other), "{one}");
        }
    }
}
