use ralph_plugin_sdk::ExitStatus;
use ralph_plugin_sdk::testing::{FakeHost, claim, output};
use ralph_plugin_sdk::verifier::{Output, Report, Verdict};

use crate::Check;

fn report(output: Output) -> Report {
    let mut host = FakeHost::new().on_command(["sh", "-c", "make test"], output);
    host.check::<Check>(&claim("task").with_settings(r#"{"run": "make test"}"#)).unwrap()
}

#[test]
fn only_exit_0_passes() {
    assert_eq!(report(output(0, "FAILED", "")).verdict, Verdict::Pass);
    let failed = report(output(3, "", "\x1b[1;31mboom\x1b[0m\n10%\r\x1b]8;;x\x1b\\done\r\n"));
    assert_eq!(failed.verdict, Verdict::Fail);
    assert_eq!(failed.summary, "`make test` exited with 3\nboom\ndone");
}

#[test]
fn an_empty_command_is_no_pass() {
    let error = FakeHost::new().check::<Check>(&claim("task").with_settings(r#"{"run": " "}"#));
    assert!(error.unwrap_err().to_string().contains("`run` is empty"));
}

#[test]
fn a_timeout_and_a_missing_program_say_so() {
    let hung = report(Output { status: ExitStatus::TimedOut, ..output(0, "watching", "") });
    assert_eq!(hung.verdict, Verdict::Fail);
    assert!(hung.summary.contains("timed out") && hung.summary.ends_with("watching"));
    assert!(report(output(127, "", "")).summary.contains("was not found"));
}

#[test]
fn a_failure_in_the_middle_of_long_output_is_kept() {
    let noise: String = (0..5000).map(|step| format!("step {step} 日本語\n")).collect();
    let long_line = "é".repeat(50_000);
    let text = format!("{noise}error[E0308]: wrong type\n --> a.rs:3\n{noise}{long_line}\nthe end");
    let summary = report(output(1, &text, "")).summary;
    assert!(summary.len() <= 6144, "{}", summary.len());
    assert!(summary.contains("error[E0308]: wrong type\n --> a.rs:3"));
    assert!(summary.ends_with("the end"));
}

#[test]
fn the_order_of_passing_tests_does_not_change_a_rejection() {
    let summary = |text| report(output(101, text, "")).summary;
    assert_eq!(
        summary("test a ... ok\ntest b ... FAILED\ntest c ... ok"),
        summary("test c ... ok\ntest a ... ok\ntest b ... FAILED")
    );
}

#[test]
fn counts_the_tests_that_ran() {
    let cases = [
        (
            "test result: ok. 3 passed; 0 failed; 2 ignored\ntest result: FAILED. 1 passed; 1 failed;",
            5,
        ),
        ("test result: ok. 0 passed; 0 failed; 4 ignored; 0 measured; 9 filtered out", 0),
        ("     Summary [   0.021s] 14 tests run: 13 passed, 1 failed, 2 skipped", 14),
        ("====== 1 failed, 2 passed, 3 skipped, 1 warning in 0.12s ======", 3),
        ("2 passed in 65.01s (0:01:05)", 2),
        ("=== 3 deselected in 0.01s ===", 0),
        ("=== no tests ran in 0.01s ===", 0),
        ("Ran 4 tests in 0.000s\n\nOK (skipped=1)", 3),
        ("Ran 0 tests in 0.000s\n\nOK", 0),
        ("Test Suites: 1 passed, 1 total\nTests:       1 skipped, 2 passed, 3 total", 2),
        ("web:test: Tests:       2 passed, 2 total", 2),
        ("No tests found, exiting with code 0", 0),
        (" Test Files  1 passed (1)\n      Tests  1 failed | 6 passed (7)", 7),
        ("  3 passing (5ms)\n  2 pending\n  1 failing", 4),
        ("# tests 3\n# pass 2\n# fail 0\n# skipped 1", 2),
        ("ℹ tests 0\nℹ pass 0\nℹ fail 0", 0),
        ("=== RUN   TestA\n--- PASS: TestA (0.00s)\n--- SKIP: TestB (0.00s)\nok  \tx\t0.002s", 1),
        ("ok  \tx/a\t0.002s\nok  \tx/b\t(cached)\n?   \tx/c\t[no test files]", 2),
        ("ok  \tx/a\t0.002s [no tests to run]", 0),
    ];
    for (text, count) in cases {
        assert_eq!(report(output(0, text, "")).tests_run, Some(count), "{text}");
    }
    for text in ["", "All checks passed!", "3 files checked in 2s", "ok 1 - adds"] {
        assert_eq!(report(output(0, text, "")).tests_run, None, "{text}");
    }
}

#[test]
fn a_rule_of_any_length_may_come_before_the_count() {
    let text = format!("{}2 passed in 1s", "= ".repeat(200_000));
    assert_eq!(report(output(0, &text, "")).tests_run, Some(2));
}
