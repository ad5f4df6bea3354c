//! Failures on the old code, and passes on the new, that show nothing.

use ralph_plugin_sdk::ExitStatus;
use ralph_verifier_common::output::known::KnownFailures;

use super::*;

/// The tests print this and fail wherever the source lacks the feature.
fn failing_before(text: &'static str) -> FakeHost {
    with_feature().on_trial(move |trial: &Trial| {
        let is_old = !trial.text("shop.py").unwrap_or_default().contains("discount");
        output(i32::from(is_old), if is_old { text } else { "" }, "")
    })
}

fn titled(title: &str, extras: &[(&str, &str)]) -> Claim {
    Claim { task: title.into(), ..story(extras) }
}

#[test]
fn missing_code_is_proof_only_if_a_new_test_runs_and_asserts() {
    let (python, node, go) = ("tests/test_new.py", "new.test.js", "new_test.go");
    for (path, text, outcome) in [
        (python, "from shop import discount\n", "checked"),
        (python, "import shop\ndef test_a():\n    assert True\n", "checked"),
        (python, "def test_a():\n    shop.discount(1)\n", "checked"),
        (python, "@pytest.mark.skip\ndef test_a():\n    assert discount(1) == 2\n", "checked"),
        (
            python,
            "@pytest.mark.xfail\ndef test_a():\n    assert discount(1)\ndef test_b():\n    assert total()\n",
            "checked",
        ),
        (python, "from shop import total, discount\ndef test_a():\n    assert total\n", "checked"),
        (
            python,
            "from shop import discount\nd = discount\ndef test_a():\n    assert d\n",
            "proved",
        ),
        (python, "def test_a():\n    assert discount(1) == 2\n", "proved"),
        (python, "def test_a():\n    compare(discount(1), 2)\n", "proved"),
        (node, "test('a', () => { require('./shop') })", "checked"),
        (node, "test('a', () => { assert.ok(true); })", "checked"),
        (node, "test('a', () => { assert.strictEqual(1, 1); })", "checked"),
        (node, "test('a', () => { expect(true).toBe(true); })", "checked"),
        (node, "test('a', () => { assert.ok(true); assert.ok(discount(1)); })", "proved"),
        (node, "test('a', () => assert.equal(discount(1), 2))", "proved"),
        (go, "func TestA(t *testing.T) { t.Skip(); if D() != 2 { t.Fatal() } }", "checked"),
        (go, "func TestA(t *testing.T) { if D() != 2 { t.Fatal() } }", "proved"),
        (
            go,
            "func TestA(t *T) { for _, c := range []struct{a int}{} { t.Fatal(D(c)) } }",
            "checked",
        ),
        (
            go,
            "func TestA(t *T) { for _, c := range []struct{a int}{{1}} { t.Fatal(D(c)) } }",
            "proved",
        ),
        (node, "it.skip('a', () => assert(discount())); it('b', () => assert(total()))", "checked"),
        (node, "it.skip('a', () => assert(total())); it('b', () => assert(discount()))", "proved"),
        ("src/a.rs", "#[test]\n#[ignore]\nfn a() { assert_eq!(discount(), 2); }", "checked"),
        ("src/a.rs", "#[test]\nfn a() { assert_eq!(discount(), 2); }", "proved"),
        ("src/test/ATest.java", "class ATest {}", "proved"),
    ] {
        for printed in ["FAIL shop [build failed]", "not ok 1 - a\nError: Cannot find module"] {
            let host = failing_before(printed).write(path, text);
            assert_eq!(judged(&host, &insisting()), outcome, "{text}");
        }
    }
}

#[test]
fn a_new_row_and_a_crash_that_is_gone_are_proof() {
    let table = |rows| format!("ROWS = [{rows}]\ndef test_a():\n    assert all(map(f, ROWS))\n");
    let host = failing_before("ImportError").file(TEST, table("1")).write(TEST, table("1, 2"));
    assert_eq!(judged(&host, &story(&[])), "proved");
    let host = failing_before("IndexError").write(TEST, "def test_a():\n    discount([])\n");
    assert_eq!(judged(&host, &story(&[])), "proved");
}

#[test]
fn a_check_that_is_killed_is_no_proof() {
    let host = with_feature().write(TEST, "want discount\n").on_trial(|trial: &Trial| {
        let is_old = !trial.text("shop.py").unwrap_or_default().contains("discount");
        output(if is_old { 137 } else { 0 }, "", "")
    });
    assert_eq!(judged(&host, &insisting()), "checked");
}

#[test]
fn a_flaky_test_is_no_proof() {
    let mut claim = insisting();
    claim.baseline[0].summary = KnownFailures::flaky_line(&["races".into()]);
    for (printed, outcome) in
        [("not ok 1 - races", "checked"), ("", "checked"), ("not ok 2 - discount", "proved")]
    {
        assert_eq!(judged(&failing_before(printed).write(TEST, "new"), &claim), outcome);
    }
}

#[test]
fn a_check_that_fails_with_the_change_too_is_no_proof() {
    let host = with_feature().write(TEST, "want total\nwant typo\n");
    let mut claim = Claim { baseline: Vec::new(), iteration: 0, ..story(&[]) };
    claim.results[0].verdict = Verdict::Fail;
    assert_eq!(judged(&host, &claim), "checked");
}

#[test]
fn a_new_expected_value_is_proof_only_if_the_story_allows_it() {
    let compare = |trial: &Trial| {
        let value = trial.text(TEST).unwrap_or_default();
        let failed = format!("FAILED {TEST}::test_total[{value}]");
        output(i32::from(trial.text("shop.py") != Some(value)), &failed, "")
    };
    let host = FakeHost::new().file("shop.py", "3").file(TEST, "3").on_trial(compare);
    let mut host = host.write("shop.py", "4").write(TEST, "4");
    assert_eq!(judged(&host, &story(&[])), "rejected unproved\nold-tests");
    assert_eq!(judged(&host, &insisting()), "checked");
    assert_ne!(extra(&host.check::<Proof>(&insisting()).unwrap(), "changes-behaviour"), "");
    assert_eq!(judged(&host, &Claim { allow_test_changes: true, ..story(&[]) }), "proved");
}

#[test]
fn a_new_expected_value_is_no_proof_under_a_new_name_either() {
    let compare = |trial: &Trial| {
        let value = trial.text(TEST).unwrap_or_default();
        let failed = format!("FAILED {TEST}::test_total_is_{value}");
        output(i32::from(trial.text("shop.py") != Some(value)), &failed, "")
    };
    let host = FakeHost::new().file("shop.py", "3").file(TEST, "3").on_trial(compare);
    let host = host.write("shop.py", "4").write(TEST, "4");
    assert_eq!(judged(&host, &insisting()), "checked");
    let mut with_another_test = insisting();
    with_another_test.results[0].tests_run = Some(2);
    assert_eq!(judged(&host, &with_another_test), "proved");
}

#[test]
fn a_remark_fulfils_no_story_whose_kind_is_a_guess() {
    let explained = "# The sum of the prices, in cents.";
    for (title, kind, comment, outcome) in [
        ("Document upload endpoint", "docs", "# later", "rejected unproved"),
        ("Pin a message", "chore", explained, "rejected unproved"),
        ("Document the total", "docs", explained, "checked"),
        ("Fix a typo", "docs", "# sum", "checked"),
    ] {
        let host = shop().write("shop.py", format!("{comment}\ntotal = 1\n"));
        assert_eq!(judged(&host, &titled(title, &[("guessed-kind", kind)])), outcome, "{title}");
    }
}

#[test]
fn known_failures_do_not_excuse_a_story_that_is_to_have_the_tests_pass() {
    for (title, outcome) in [
        ("Ensure that all tests pass", "rejected"),
        ("Run the suite until it is green", "rejected"),
        ("Make the failing tests pass", "rejected"),
        ("Fix the broken tests.", "rejected"),
        ("Fix the failing test in test_cart.py", "rejected"),
        ("Verify that the linter passes", "checked"),
    ] {
        let mut claim = titled(title, &[("kind", "check")]);
        claim.results[0].summary = KnownFailures::line(&[("old".into(), 1)]);
        assert_eq!(judged(&shop(), &claim), outcome, "{title}");
    }
}

#[test]
fn a_story_that_is_to_fix_some_tests_may_leave_the_other_known_failures() {
    let mut claim = titled("Fix the failing tests of the cart", &[("kind", "check")]);
    claim.baseline[0].summary = KnownFailures::line(&[("cart".into(), 1), ("old".into(), 1)]);
    claim.results[0].summary = KnownFailures::line(&[("old".into(), 1)]);
    assert_eq!(judged(&shop(), &claim), "checked");
}

#[test]
fn hidden_tests_that_may_not_have_run_are_a_warning() {
    let warnings = |printed: &'static str, extra| {
        let mut host = with_feature().on_trial(move |_: &Trial| output(0, printed, ""));
        let report = host.check::<Proof>(&story(&[extra, ("challenged", "unproved")])).unwrap();
        report.warnings.into_iter().map(|warning| warning.message).collect::<String>()
    };
    assert!(warnings("1 passed in 1s", ("hidden-tests", "true")).contains("may not have run"));
    assert_eq!(warnings("2 passed in 1s", ("hidden-tests", "true")), "");
    assert!(warnings("", ("no-hidden-tests", "US-1")).contains("none named `US-1`"));
    let mut host = shop().write("shop.py", "total = secret\n");
    assert_eq!(host.check::<Proof>(&story(&[("hidden-tests", "true")])).unwrap().warnings, []);
}

#[test]
fn the_name_of_a_hidden_test_gives_no_value_away() {
    for (printed, name) in [
        ("FAILED a.py::test_v2[86-43]\nFAILED a.py::test_v2[8-4]", "a.py::test_v2"),
        ("FAIL: test_half (a.A.test_half) (want=43)", "test_half"),
        ("--- FAIL: TestHalf (0s)\n--- FAIL: TestHalf/86 (0s)", "TestHalf"),
        ("● half › of 86 is 43", "half › of …"),
        ("Failed Shop.Half(want: 43) [1 ms]", "Shop.Half"),
    ] {
        let mut host = with_feature().on_trial(move |_: &Trial| output(1, printed, ""));
        let report = host.check::<Proof>(&story(&[("hidden-tests", "true")])).unwrap();
        let named: Vec<_> = report.findings.into_iter().map(|finding| finding.message).collect();
        assert_eq!(named, [format!("failed: {name}")]);
    }
}

#[test]
fn missing_code_is_no_proof_if_a_mark_keeps_the_new_test_from_counting() {
    let marked = "@pytest.mark.slow\ndef test_a():\n    assert discount(1) == 2\n";
    let skips = "func TestA(t *T) { if far() { t.Skip() }; if D() != 2 { t.Fatal() } }";
    for (path, text) in [("tests/test_new.py", marked), ("new_test.go", skips)] {
        let host = with_feature().write(path, text).on_trial(move |trial: &Trial| {
            let lacks_code = trial.text(path).is_some();
            let printed = if lacks_code { "ImportError" } else { "1 passed in 0.1s" };
            output(i32::from(lacks_code), printed, "")
        });
        for (tests_run, outcome) in [(1, "checked"), (2, "proved")] {
            let mut claim = insisting();
            claim.results[0].tests_run = Some(tests_run);
            assert_eq!(judged(&host, &claim), outcome);
        }
    }
}

#[test]
fn data_that_only_tests_name_goes_with_the_tests() {
    let compare = |trial: &Trial| {
        let passes = trial.text("shop.py") == trial.text("data/cases.json");
        output(i32::from(!passes), "FAILED a.py::test_total", "")
    };
    let project = FakeHost::new().file("shop.py", "3").file(TEST, "load('cases.json')");
    let project = project.on_trial(compare);
    let bent = project.clone().file("data/cases.json", "3").write("data/cases.json", "4");
    let bent = bent.write("shop.py", "4");
    assert_eq!(judged(&bent, &story(&[])), "rejected unproved\nold-tests");
    let used_by_product = bent.file("load.py", "open('data/' + name)");
    assert_eq!(judged(&used_by_product, &story(&[])), "rejected unproved");
    let only_data = project.write("data/cases.json", "3").write(TEST, "load('cases.json', 1)");
    assert_eq!(judged(&only_data, &insisting()), "checked");
}

#[test]
fn a_file_that_is_usually_no_work_counts_if_the_story_speaks_of_it() {
    let host = shop().write(".gitignore", ".env");
    let claim = titled("Have git ignore .env", &[("challenged", "unproved")]);
    assert_eq!(judged(&host, &claim), "checked");
}

#[test]
fn hidden_tests_that_only_the_old_code_runs_prove_nothing() {
    let mut host = with_feature().on_trial(|trial: &Trial| {
        let is_old = !trial.text("shop.py").unwrap().contains("discount");
        let fails = is_old && !trial.tree.extras.is_empty();
        output(
            i32::from(fails),
            if fails { "1 failed, 1 passed in 1s" } else { "1 passed in 1s" },
            "",
        )
    });
    let claim = story(&[("hidden-tests", "true"), ("challenged", "unproved")]);
    assert_eq!(judged(&host, &claim), "checked");
    assert!(host.check::<Proof>(&claim).unwrap().warnings[0].message.contains("may not have run"));
}

#[test]
fn a_bent_test_is_reported_whichever_check_runs_it() {
    let bent = shop().write("shop.py", "sum = 1\n").write(TEST, "want sum\n");
    assert_eq!(judged(&bent, &story(&[("own-check", "0")])), "rejected unproved\nold-tests");

    let mut claim = story_checked_by("pytest", &[]);
    claim.checks.push("sh tests/golden.sh".into());
    let golden = |trial: &Trial| {
        if trial.command.contains("golden") { run_suite(trial) } else { output(0, "", "") }
    };
    assert_eq!(judged(&bent.on_trial(golden), &claim), "rejected unproved\nold-tests");
}

#[test]
fn a_check_that_only_lacked_its_script_proves_nothing() {
    let has_script =
        |trial: &Trial| output(i32::from(trial.text("tests/new.py").is_none()), "", "");
    let host = shop().write("tests/new.py", "pass").on_trial(has_script);
    for (check, outcome) in
        [("python tests/new.py", "rejected unproved"), ("test -f tests/new.py", "proved")]
    {
        let mut claim = story(&[("own-check", "1")]);
        claim.checks.push(check.into());
        assert_eq!(judged(&host, &claim), outcome);
    }
}

#[test]
fn a_check_that_only_lacked_dependencies_proves_no_task() {
    let mut claim = Claim { story: None, ..insisting() };
    claim.baseline[0].verdict = Verdict::Fail;
    assert_eq!(judged(&with_feature(), &claim), "checked");
    assert_eq!(judged(&failing_before(""), &claim), "proved");
    assert_eq!(judged(&shop().write("package-lock.json", "{}"), &claim), "rejected unproved");
}

#[test]
fn known_failures_do_not_excuse_a_hidden_test_that_hangs() {
    let mut claim = story(&[("hidden-tests", "true")]);
    claim.results[0].summary = KnownFailures::line(&[("old".into(), 1)]);
    let hangs =
        |_: &Trial| Output { status: ExitStatus::TimedOut, ..output(1, "not ok 1 - old", "") };
    assert_eq!(judged(&with_feature().on_trial(hangs), &claim), "rejected");
}

#[test]
fn a_test_that_only_lacked_its_library_or_its_settings_proves_nothing() {
    for (path, old) in
        [("go.mod", "module m\n"), ("pytest.ini", "[pytest]\n"), ("vite.config.js", "")]
    {
        let needs_it = move |trial: &Trial| {
            let fails = trial.text("tests/new.py").is_some() && trial.text(path) == Some(old);
            output(i32::from(fails), if fails { "FAIL m [setup failed]" } else { "" }, "")
        };
        let host = with_feature().file(path, old).write(path, format!("{old}more\n"));
        let host = host.write("tests/new.py", "def test_a():\n    assert total(1) == 2\n");
        assert_eq!(judged(&host.on_trial(needs_it), &insisting()), "checked", "{path}");
    }
}

#[test]
fn old_tests_that_pass_only_with_a_new_conftest_are_changed_behaviour() {
    let needs_it = |trial: &Trial| {
        let fails = trial.text("shop.py").unwrap().contains("discount")
            && trial.text("conftest.py").is_none();
        output(i32::from(fails), "", "")
    };
    let host = with_feature().write("conftest.py", "setenv()").on_trial(needs_it);
    assert_eq!(judged(&host, &story(&[])), "rejected unproved\nold-tests");
}
