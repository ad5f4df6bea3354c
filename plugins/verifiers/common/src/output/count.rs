//! Reads how many tests ran from the closing lines of common runners.

/// Ways in which a runner says that it found nothing to run.
const NOTHING: [&str; 9] = [
    "No tests to run.",
    "No tests executed!",
    "No test is available in",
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
            go(line, &words, verbose_go).or_else(|| gradle(&words)).or_else(|| closing_line(&words))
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

/// Gradle prints no count unless a test fails. As with Go, each test task counts as one.
fn gradle(words: &[&str]) -> Option<u32> {
    match words {
        [">", "Task", task, outcome @ ..] if task.ends_with(":test") => {
            Some(u32::from(!matches!(outcome, ["NO-SOURCE" | "SKIPPED" | "FAILED"])))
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
        // PHPUnit
        ["Tests:", count, "Assertions:", ..] => {
            Some(number(count)?.saturating_sub(after(words, "Skipped:")))
        }
        // Maven. Its lines for single classes go on with the time.
        ["[INFO]" | "[WARNING]" | "[ERROR]", "Tests", "run:", count, ..]
        | ["Tests", "run:", count, ..]
            if !words.contains(&"elapsed:") =>
        {
            Some(number(count)?.saturating_sub(after(words, "Skipped:")))
        }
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
        // Gradle
        [count, "test" | "tests", "completed,", ..] => {
            Some(number(count)?.saturating_sub(before(words, "skipped")))
        }
        // .NET
        ["Passed!" | "Failed!" | "Skipped!", "-", ..] => {
            Some(after(words, "Passed:").saturating_add(after(words, "Failed:")))
        }
        ["Test", "summary:", "total:", count, ..] => {
            Some(number(count)?.saturating_sub(after(words, "skipped:")))
        }
        // RSpec, minitest
        [count, "example," | "examples,", _, "failure" | "failures" | "failure," | "failures,", ..]
        | [count, "runs," | "tests,", _, "assertions,", ..] => {
            let skipped = before(words, "pending").saturating_add(before(words, "skips"));
            Some(number(count)?.saturating_sub(skipped))
        }
        // PHPUnit
        ["OK", count, "test," | "tests,", ..] => number(count),
        // Playwright
        [count, "passed", time] if time.starts_with('(') => number(count),
        [count, "failed" | "flaky"] => number(count),
        // pytest
        [first, ..] if first.parse::<u32>().is_ok() => {
            words.windows(2).any(|pair| pair[0] == "in" && is_time(pair[1])).then(|| tally(words))?
        }
        _ => None,
    }
}

fn number(word: &str) -> Option<u32> {
    word.trim_matches(['(', ',', '.']).parse().ok()
}

/// The 3 of `Skipped: 3`, or 0.
fn after(words: &[&str], label: &str) -> u32 {
    words.windows(2).find(|pair| pair[0] == label).and_then(|pair| number(pair[1])).unwrap_or(0)
}

/// The 3 of `3 skipped`, or 0.
fn before(words: &[&str], label: &str) -> u32 {
    let pair = words.windows(2).find(|pair| pair[1].trim_end_matches(',') == label);
    pair.and_then(|pair| number(pair[0])).unwrap_or(0)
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

/// unittest includes skipped tests in `Ran 3 tests`, and counts them in `OK (skipped=3)`.
fn skipped_by_unittest(line: &str) -> Option<u32> {
    let details = line.strip_prefix("OK (").or_else(|| line.strip_prefix("FAILED ("))?;
    details.split_once("skipped=")?.1.split([',', ')']).next()?.parse().ok()
}

fn is_time(word: &str) -> bool {
    let digits = word.trim_end_matches('s');
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}
