//! Reads which tests failed from the output of common runners.

use crate::collections::Map;

const MAX_NAME_LENGTH: usize = 200;

/// The names of the failed tests, each once, without times or messages.
pub fn failed_tests(lines: &[String]) -> Vec<String> {
    tally(lines).into_iter().map(|(name, _)| name).collect()
}

/// The same, each with how often it is named. Some runners leave the file out of a name, and only
/// that count then shows that a namesake has failed too.
pub fn tally(lines: &[String]) -> Vec<(String, usize)> {
    let joined = with_mochas_names_joined(lines);
    let lines = joined.as_deref().unwrap_or(lines);
    let mut places: Map<String, usize> = Map::default();
    let mut names: Vec<(String, usize)> = Vec::new();
    // Jest repeats itself once there are many files.
    let lines = lines.iter().take_while(|line| line.trim() != "Summary of all failing tests");
    // Go names a package below its tests, and their names repeat from one package to the next.
    let mut packages = lines.clone().filter_map(|line| failed_go_package(line)).peekable();
    // RSpec and PHPUnit number their skipped tests as they do the failed ones.
    let mut lists_skipped = false;
    for line in lines.map(|line| line.trim()) {
        if line.starts_with("Pending: ") || line == "Failures:" || line.starts_with("There w") {
            lists_skipped =
                !["Failures:", " failure", " error"].iter().any(|word| line.contains(word));
        }
        if lists_skipped && line.starts_with(|first: char| first.is_ascii_digit()) {
            continue;
        }
        let mut name = name_in(line).map(without_position).unwrap_or_default();
        if failed_go_package(line).is_some() {
            packages.next();
        } else if let Some(package) = packages.peek().filter(|_| line.starts_with("--- FAIL: ")) {
            name += &format!(" ({package})");
        }
        if let Some(&place) = places.get(&name) {
            names[place].1 += 1;
        } else if !name.is_empty() {
            places.insert(name.clone(), names.len());
            names.push((name, 1));
        }
    }
    names
}

/// Mocha names each failure twice: by its title alone, and below its count with a line for each suite.
fn with_mochas_names_joined(lines: &[String]) -> Option<Vec<String>> {
    const MAX_DEPTH: usize = 20;
    let is_count = |line: &String| line.trim().strip_suffix(" failing").is_some_and(is_number);
    let first_count = lines.iter().position(is_count)?;
    let is_numbered = |line: &str| line.trim().split_once(") ").is_some_and(|(n, _)| is_number(n));
    let joined = |(at, line): (usize, &String)| {
        if !is_numbered(line) {
            return Some(line.clone());
        }
        let parts = lines[at..].iter().take(MAX_DEPTH).take_while(|part| !part.trim().is_empty());
        let parts: Vec<&str> = parts.map(|part| part.trim()).collect();
        let last = parts.iter().position(|part| part.ends_with(':')).unwrap_or(0);
        (at > first_count).then(|| parts[..=last].join(" › ").trim_end_matches(':').to_owned())
    };
    Some(lines.iter().enumerate().filter_map(joined).collect())
}

/// Playwright's names hold a line and a column, which any edit above the test changes.
fn without_position(name: &str) -> String {
    let parts = name.trim().split(" › ").map(|part| match part.split_once(':') {
        Some((file, position)) if file.contains('.') && position.split(':').all(is_number) => file,
        _ => part,
    });
    parts.collect::<Vec<_>>().join(" › ").chars().take(MAX_NAME_LENGTH).collect()
}

fn is_number(word: &str) -> bool {
    word.parse::<u32>().is_ok()
}

/// Whether some tests could not be compiled or imported.
pub fn did_not_build(lines: &[String]) -> bool {
    let signs = [
        "could not compile",
        "[build failed]",
        "[setup failed]",
        " during collection",
        "Failed to import test module",
        "Test suite failed to run",
        "Failed Suites",
        "COMPILATION ERROR",
        "Compilation failed",
        ": error CS",
        "occurred outside of examples",
    ];
    lines.iter().any(|line| signs.iter().any(|sign| line.contains(sign)))
}

/// Whether a test failed because a module or a function that it names does not exist.
pub fn lacks_code(lines: &[String]) -> bool {
    let signs = [
        "ImportError",
        "ModuleNotFoundError",
        "AttributeError: module ",
        "NameError",
        "ReferenceError",
        "Cannot find module",
        "does not provide an export",
        "is not a function",
        "is not a constructor",
    ];
    did_not_build(lines) || lines.iter().any(|line| signs.iter().any(|sign| line.contains(sign)))
}

/// Whether more may be wrong than the tests that are named as failed. A panic ends a Go test binary,
/// and Cargo counts the failed targets only if it went on after the first.
pub fn ended_early(lines: &[String]) -> bool {
    let has = |sign| lines.iter().any(|line| line.contains::<&str>(sign));
    let counts_targets = has(" target failed") || has(" targets failed");
    did_not_build(lines)
        || lines.iter().any(|line| line.starts_with("panic: "))
        || has_dead_go_package(lines)
        || ["! stopping after ", "Fatal Python error", "INTERNALERROR>", "(signal: "].into_iter().any(has)
        // Vitest
        || has("⎯ Unhandled Error")
        || (has("error: test failed, to rerun") && !counts_targets)
}

/// A Go test binary that fails and reaches its end prints a bare `FAIL` above its package's line.
fn has_dead_go_package(lines: &[String]) -> bool {
    let mut reached_end = false;
    lines.iter().any(|line| {
        reached_end |= line.trim() == "FAIL";
        failed_go_package(line).is_some() && !std::mem::take(&mut reached_end)
    })
}

fn failed_go_package(line: &str) -> Option<&str> {
    let (package, time) = line.strip_prefix("FAIL")?.trim().split_once(char::is_whitespace)?;
    time.trim().strip_suffix('s')?.parse::<f64>().ok().map(|_| package)
}

/// A test's name without the values of one case, which runners put in brackets or, in Go, after a
/// slash.
pub fn without_parameters(name: &str) -> &str {
    let is_go =
        name.starts_with("Test") && !name.contains("::") && !before(name, " (").contains(' ');
    let end = name.find(|c| c == '[' || c == '(' || (is_go && c == '/'));
    name[..end.unwrap_or(name.len())].trim_end()
}

fn name_in(line: &str) -> Option<&str> {
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    let is_numbered = first.strip_suffix(')').is_some_and(is_number);
    match first {
        // cargo
        "test" => rest.strip_suffix(" ... FAILED").map(|name| before(name, " (line ")),
        // go
        "---" => rest.strip_prefix("FAIL: ").map(without_time),
        // pytest
        "FAILED" | "ERROR" if rest.contains(".py") || rest.contains("::") => {
            // The values of a case may hold the separator too.
            let name = before(rest, " - ");
            let is_cut = name.contains('[') && !name.ends_with(']');
            Some(if is_cut { rest.find("] - ").map_or(rest, |end| &rest[..=end]) } else { name })
        }
        // unittest
        "FAIL:" | "ERROR:" if rest.contains(" (") => Some(rest),
        // nextest
        "FAIL" if rest.starts_with('[') => Some(rest.split_once(']')?.1.rsplit(") ").next()?),
        // vitest
        "FAIL" if rest.contains(" > ") => Some(rest),
        // jest
        "●" if !["Console", "Test suite failed to run"].contains(&rest) => Some(rest),
        // node --test
        "✖" if rest.ends_with("ms)") => Some(without_time(rest)),
        "not" if !rest.contains("# TODO") => {
            Some(rest.strip_prefix("ok ")?.split_once(' ')?.1.trim_start_matches("- "))
        }
        // Maven
        "[ERROR]" if rest.contains("<<< ") && !rest.starts_with("Tests run:") => {
            Some(before(rest, " Time elapsed").trim_end_matches([' ', '-']))
        }
        // .NET
        "Failed" if rest.ends_with("s]") => Some(rest.rsplit_once(" [")?.0),
        // mocha, RSpec, PHPUnit, Playwright
        _ if is_numbered && !["Failure:", "Error:", "Skipped:"].contains(&rest) => {
            Some(rest.trim_end_matches([' ', '─']))
        }
        // minitest
        _ if first.contains("#test_") && line.ends_with(':') => Some(first.trim_end_matches(':')),
        // Gradle
        _ if first != ">" && rest.contains("> ") => line.strip_suffix(" FAILED"),
        _ => None,
    }
}

fn before<'a>(text: &'a str, separator: &str) -> &'a str {
    text.split_once(separator).map_or(text, |(start, _)| start)
}

fn without_time(text: &str) -> &str {
    text.rsplit_once(" (").map_or(text, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_beside_a_named_failure_is_an_early_end() {
        let named = "--- FAIL: TestOld (0.00s)\nFAIL\nFAIL\tm/a\t0.002s";
        for (more, is_early) in [
            ("ok  \tm/b\t0.001s\nFAIL", false),
            ("--- FAIL: TestB (0.00s)\nFAIL\nexit status 1\nFAIL\tm/b\t0.1s", false),
            ("no config\nFAIL\tm/b\t0.001s\nFAIL", true),
            ("⎯⎯⎯ Unhandled Errors ⎯⎯⎯", true),
        ] {
            let lines: Vec<String> = named.lines().chain(more.lines()).map(String::from).collect();
            assert_eq!(ended_early(&lines), is_early, "{more}");
        }
    }

    #[test]
    fn a_mocha_test_is_named_once_with_all_its_suites() {
        let output = "  cart\n    1) adds\n  2) alone\n\n  2 failing\n\n  1) cart\n       sums\n         \
            adds:\n     Error: no\n\n  2) alone:\n     Error: no";
        let lines: Vec<_> = output.lines().map(String::from).collect();
        assert_eq!(failed_tests(&lines), ["cart › sums › adds", "alone"]);
    }

    #[test]
    fn a_go_test_is_named_with_its_package() {
        let failed = |package| format!("--- FAIL: TestNew/a (0s)\nFAIL\nFAIL\t{package}\t0.1s\n");
        let lines: Vec<_> = (failed("m/a") + &failed("m/b")).lines().map(String::from).collect();
        assert_eq!(failed_tests(&lines), ["TestNew/a (m/a)", "TestNew/a (m/b)"]);
        assert_eq!(without_parameters("TestNew/a (m/a)"), "TestNew");
    }

    #[test]
    fn each_runners_failed_test_is_named_without_its_time_or_message() {
        for (line, name) in [
            ("test cart::adds ... FAILED", "cart::adds"),
            ("    FAIL [   0.004s] (2/9) shop cart::adds", "shop cart::adds"),
            ("    --- FAIL: TestCart/adds (0.00s)", "TestCart/adds"),
            ("FAILED tests/test_a.py::test_b[1] - assert 1 == 2", "tests/test_a.py::test_b[1]"),
            ("FAILED test_a.py::test_b[a - b] - assert [1] - 2", "test_a.py::test_b[a - b]"),
            ("FAIL: test_b (test_a.A.test_b)", "test_b (test_a.A.test_b)"),
            (" FAIL  test/a.test.ts > cart > adds", "test/a.test.ts > cart > adds"),
            ("  ● cart › adds", "cart › adds"),
            ("✖ adds (1.25ms)", "adds"),
            ("not ok 3 - adds up", "adds up"),
            (
                "[ERROR] shop.CartTest.adds -- Time elapsed: 0.1 s <<< FAILURE!",
                "shop.CartTest.adds",
            ),
            ("CartTest > adds() FAILED", "CartTest > adds()"),
            ("  Failed Shop.CartTests.Adds [12 ms]", "Shop.CartTests.Adds"),
            ("CartTest#test_raises:", "CartTest#test_raises"),
            ("  1) a.spec.js:1:71 › adds ──────", "a.spec.js › adds"),
            ("1) CartTest::testAdds", "CartTest::testAdds"),
            ("CartTest#test_adds [test/cart_test.rb:5]:", "CartTest#test_adds"),
        ] {
            assert_eq!(failed_tests(&[line.into(), line.into()]), [name]);
        }
        let rspec =
            ["Pending: (Failures listed here are expected)", "1) later", "Failures:", "1) adds"];
        assert_eq!(failed_tests(&rspec.map(String::from)), ["adds"]);
        let others =
            ["FAILED (failures=1)", "> Task :test FAILED", "  1) Failure:", "test a ... ok"];
        assert_eq!(failed_tests(&others.map(String::from)), [""; 0]);
    }
}
