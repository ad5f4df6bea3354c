//! Reads how many tests ran from the closing lines of common runners.

/// Ways in which a runner says that it found nothing to run.
const NOTHING: [&str; 6] = [
    "no tests ran",
    "No tests found",
    "No test files found",
    "[no test files]",
    "[no tests to run]",
    "matched no packages",
];

/// Tests that passed or failed; skipped ones did not run. `None` if no known runner reported.
pub fn tests_run(lines: &[String]) -> Option<u32> {
    let verbose_go = lines.iter().any(|line| line.starts_with("=== RUN"));
    let mut total: Option<u32> = None;
    for line in lines {
        let words: Vec<&str> = line.split_whitespace().collect();
        let count = if NOTHING.iter().any(|phrase| line.contains(phrase)) {
            Some(0)
        } else {
            go(line, &words, verbose_go).or_else(|| closing_line(&words))
        };
        if let Some(count) = count {
            total = Some(total.unwrap_or(0).saturating_add(count));
        } else if let Some(skipped) = skipped_by_unittest(line) {
            total = total.map(|total| total.saturating_sub(skipped));
        }
    }
    total
}

/// Without `-v`, `go test` names only packages. Each that ran tests counts as one: a lower bound,
/// which still tells some from none.
fn go(line: &str, words: &[&str], verbose: bool) -> Option<u32> {
    match words {
        ["---", "PASS:" | "FAIL:", ..] if line.starts_with('-') => Some(1),
        ["ok", _, time, ..] if line.contains('\t') && (is_time(time) || *time == "(cached)") => {
            Some(u32::from(!verbose))
        }
        _ => None,
    }
}

fn closing_line(words: &[&str]) -> Option<u32> {
    // Monorepo tools put the package's name in front of each line.
    let unlabelled = || {
        let label = words.iter().take(2).position(|word| word.ends_with(':'))?;
        runner_line(&words[label + 1..])
    };
    runner_line(words).or_else(unlabelled)
}

fn runner_line(words: &[&str]) -> Option<u32> {
    // pytest may put a rule of `=` first.
    let words = &words[words.iter().take_while(|word| word.starts_with('=')).count()..];
    match words {
        // cargo test, jest, vitest, nextest, deno
        ["test", "result:", rest @ ..]
        | ["Tests:" | "Tests" | "Summary", rest @ ..]
        | ["ok" | "FAILED", "|", rest @ ..] => tally(rest),
        // unittest, bun, ava
        ["Ran", count, "test" | "tests", "in" | "across", ..]
        | [count, "test" | "tests", "passed" | "failed"]
        // mocha
        | [count, "passing", _]
        | [count, "failing"]
        // node --test
        | ["#" | "ℹ", "pass" | "fail", count] => count.parse().ok(),
        // pytest
        [first, ..] if first.parse::<u32>().is_ok() => {
            words.windows(2).any(|pair| pair[0] == "in" && is_time(pair[1])).then(|| tally(words))?
        }
        _ => None,
    }
}

/// Adds up phrases such as `2 passed, 1 failed, 4 skipped`.
fn tally(words: &[&str]) -> Option<u32> {
    let counts = words.windows(2).filter_map(|pair| {
        let count: u32 = pair[0].parse().ok()?;
        match pair[1].trim_end_matches([',', ';', ':']) {
            "passed" | "failed" | "xpassed" => Some(count),
            "skipped" | "deselected" | "xfailed" | "todo" | "total" => Some(0),
            _ => None,
        }
    });
    counts.reduce(u32::saturating_add)
}

/// unittest includes skipped tests in `Ran 3 tests`, and owns up in `OK (skipped=3)`.
fn skipped_by_unittest(line: &str) -> Option<u32> {
    let details = line.strip_prefix("OK (").or_else(|| line.strip_prefix("FAILED ("))?;
    details.split_once("skipped=")?.1.split([',', ')']).next()?.parse().ok()
}

fn is_time(word: &str) -> bool {
    let digits = word.trim_end_matches('s');
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}
