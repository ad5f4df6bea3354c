use ralph_plugin_sdk::ExitStatus;
use ralph_plugin_sdk::testing::{FakeHost, claim, output};
use ralph_plugin_sdk::verifier::{CheckResult, Claim, Output, Report, Verdict};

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
        (
            "[INFO] Tests run: 5, Failures: 0, Errors: 0, Skipped: 1, Time elapsed: 0.1 s -- in A\n\
            [WARNING] Tests run: 5, Failures: 0, Errors: 0, Skipped: 1",
            4,
        ),
        ("[INFO] No tests to run.", 0),
        ("> Task :a:test\n> Task :b:test UP-TO-DATE\n> Task :c:test NO-SOURCE", 2),
        ("> Task :test FAILED\n7 tests completed, 1 failed, 2 skipped", 5),
        (
            "Passed!  - Failed:     0, Passed:     6, Skipped:     1, Total:     7, Duration: 9 ms",
            6,
        ),
        ("Test summary: total: 7, failed: 0, succeeded: 6, skipped: 1, duration: 0.9s", 6),
        ("9 examples, 1 failure, 2 pending", 7),
        ("0 examples, 0 failures", 0),
        ("8 runs, 12 assertions, 0 failures, 0 errors, 3 skips", 5),
        ("OK (4 tests, 9 assertions)", 4),
        ("Tests: 6, Assertions: 9, Failures: 1, Skipped: 2.", 4),
        ("No tests executed!", 0),
        ("  1 failed\n  1 flaky\n  2 skipped\n  3 passed (4.1s)", 5),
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

#[test]
fn a_check_that_ran_no_tests_confirms_nothing() {
    let report = report(output(0, "test result: ok. 0 passed; 0 failed; 41 filtered out", ""));
    assert_eq!(report.verdict, Verdict::Skip);
    assert!(report.warnings[0].message.contains("ran no tests"));
}

#[test]
fn a_failed_check_runs_again_as_often_as_retries_says() {
    for (code, runs) in [(1, 3), (0, 1)] {
        let mut host = FakeHost::new().on_command(["sh"], output(code, "", ""));
        let settings = r#"{"run": "make test", "retries": 2}"#;
        let report = host.check::<Check>(&claim("task").with_settings(settings)).unwrap();
        assert_eq!((host.commands().len(), report.verdict == Verdict::Pass), (runs, code == 0));
    }
}

#[test]
fn only_tests_that_failed_before_the_work_are_known_failures() {
    let check = |claim: Claim, text: &str| {
        let claim = claim.with_settings(r#"{"run": "go test", "known_failures": true}"#);
        FakeHost::new().on_command(["sh"], output(1, text, "")).check::<Check>(&claim).unwrap()
    };
    let old = "--- FAIL: TestA (0.01s)\n--- FAIL: TestB (0.01s)";
    let Report { verdict, summary, tests_run, .. } =
        check(Claim { iteration: 0, ..claim("") }, old);
    assert_eq!(verdict, Verdict::Skip);
    let baseline = vec![CheckResult { label: "go test".into(), verdict, summary, tests_run }];
    for (text, verdict) in [
        ("--- FAIL: TestB (0.25s)", Verdict::Pass),
        ("--- FAIL: TestB (0.25s)\n--- FAIL: TestB (0.01s)", Verdict::Fail),
        ("--- FAIL: TestB (0.25s)\n--- FAIL: TestC (0.00s)", Verdict::Fail),
        ("--- FAIL: TestB (0.25s)\nFAIL\tshop/cart [build failed]", Verdict::Fail),
        ("--- FAIL: TestA (0.25s)\npanic: nil map", Verdict::Fail),
        ("--- FAIL: TestA (0.25s)\ncoverage threshold for lines (90%) not met", Verdict::Fail),
        ("go: no such tool", Verdict::Fail),
        ("--- FAIL: TestA (0.25s)\n!!! stopping after 1 failures !!!", Verdict::Fail),
        ("--- FAIL: TestA (0.25s)\nerror: test failed, to rerun pass `--lib`", Verdict::Fail),
        (
            "--- FAIL: TestA (1s)\nerror: test failed, to rerun\nerror: 1 target failed:",
            Verdict::Pass,
        ),
    ] {
        let claim = Claim { baseline: baseline.clone(), ..claim("task") };
        assert_eq!(check(claim, text).verdict, verdict, "{text}");
    }
    assert_eq!(check(claim("task"), old).verdict, Verdict::Fail);
}

#[test]
fn a_known_failure_must_not_keep_a_later_command_from_running() {
    for (run, is_allowed) in [
        ("pytest unit && pytest integration", false),
        ("set -e; pytest unit; pytest integration", false),
        ("mocha --bail", false),
        ("cargo test --no-fail-fast", true),
        ("cd api && . venv/bin/activate && pytest", true),
        ("set -e; cd api; pytest;", true),
    ] {
        let settings = format!(r#"{{"run": "{run}", "known_failures": true}}"#);
        let mut host = FakeHost::new().on_command(["sh"], output(0, "", ""));
        let checked = host.check::<Check>(&claim("task").with_settings(settings));
        assert_eq!(checked.is_ok(), is_allowed, "{run}");
    }
}
