//! In these projects a test is a line `want WORD`, and it passes if the source has that word.

use ralph_plugin_sdk::testing::{FakeHost, Trial, claim, output};
use ralph_plugin_sdk::verifier::{CheckResult, Claim, Output, Report, Verdict};

use crate::Proof;

mod false_proofs;
mod properties;

const TEST: &str = "tests/test_shop.py";

fn run_suite(trial: &Trial) -> Output {
    let source = trial.text("shop.py").unwrap_or_default();
    let hidden = if trial.tree.extras.is_empty() { "" } else { "want secret" };
    let tests = trial.text(TEST).unwrap_or_default().lines().chain([hidden]);
    let failed =
        tests.filter_map(|line| line.strip_prefix("want ")).filter(|word| !source.contains(word));
    let text: String =
        failed.map(|word| format!("E  expected 42\nFAILED {TEST}::{word} - no\n")).collect();
    output(i32::from(!text.is_empty()), &text, "")
}

fn shop() -> FakeHost {
    FakeHost::new().file("shop.py", "total = 1\n").file(TEST, "want total\n").on_trial(run_suite)
}

fn with_feature() -> FakeHost {
    shop().write("shop.py", "total = 1\ndiscount = 2\n")
}

fn story_checked_by(command: &str, extras: &[(&str, &str)]) -> Claim {
    let passed = CheckResult {
        label: command.into(),
        verdict: Verdict::Pass,
        summary: String::new(),
        tests_run: Some(1),
    };
    Claim {
        results: vec![passed.clone()],
        baseline: vec![passed],
        extras: extras.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
        ..claim("Add discounts").with_story("US-1", &[]).with_checks(&[command])
    }
}

fn story(extras: &[(&str, &str)]) -> Claim {
    story_checked_by("make test", extras)
}

fn insisting() -> Claim {
    story(&[("challenged", "unproved\nold-tests\nshortcuts")])
}

fn extra<'a>(report: &'a Report, key: &str) -> &'a str {
    report.extras.iter().find(|(name, _)| name == key).map_or("", |(_, value)| value)
}

/// `proved`, `checked`, or the challenges of a rejection.
fn judged(host: &FakeHost, claim: &Claim) -> String {
    let report = host.clone().check::<Proof>(claim).unwrap();
    match report.verdict {
        Verdict::Pass => extra(&report, "evidence").into(),
        Verdict::Skip => "checked".into(),
        _ => format!("rejected {}", extra(&report, "challenge")).trim().into(),
    }
}

#[test]
fn a_test_that_fails_on_the_old_code_is_proof() {
    let mut host = with_feature().write(TEST, "want total\nwant discount\n");
    let report = host.check::<Proof>(&story(&[])).unwrap();
    assert_eq!(extra(&report, "evidence"), "proved");
    assert!(report.summary.contains("test_shop.py::discount"), "{report:?}");
    assert_eq!(extra(&report, "changes-behaviour"), "");
}

#[test]
fn a_real_change_without_proof_is_challenged_once() {
    for host in [
        with_feature(),
        with_feature().write(TEST, "want total\nwant 1\n"),
        shop().write("rates.csv", "1"),
        shop().write("discounts/__init__.py", ""),
    ] {
        assert_eq!(judged(&host, &story(&[])), "rejected unproved");
        assert_eq!(judged(&host, &insisting()), "checked");
        assert_eq!(
            judged(&host, &insisting().with_settings(r#"{"mode": "strict"}"#)),
            "rejected unproved"
        );
    }
}

#[test]
fn comments_docs_and_tests_alone_stay_rejected_and_cost_no_trial() {
    for mut host in [
        shop().write("shop.py", "\"\"\"Discounts.\"\"\"\n\ntotal = 1  # with discounts\n"),
        shop().write("README.md", "Discounts work."),
        shop().write(".gitignore", "*.log").write("out.log", "ok").write("discounts.py", ""),
        shop().write("output.txt", "ok").write("shop.py.bak", "a").write(".claude/own.json", "{}"),
        shop().write(TEST, "# fixtures/sums.json").write("fixtures/sums.json", "[]"),
        shop().write(TEST, "want total\nskip discount\n"),
        shop().write("internal/testutil/a.go", "func A() {}").write("src/test-utils.ts", "a()"),
        shop().write("vitest.config.ts", "a()"),
        shop().file("package.json", "{}").write("package.json", r#"{"jest": {}}"#),
        shop()
            .file("pyproject.toml", "[project]\n")
            .write("pyproject.toml", "[project]\n\n[tool.pytest.ini_options]\nmarkers = []\n"),
        shop()
            .file("Shop.java", "int a;\n")
            .write("Shop.java", "/**\n * Discounts.\n */\nint a;\n"),
        shop().file("a.rs", "fn a() {}\n").write("a.rs", "fn a() {}\n#[test]\nfn b() {}\n"),
    ] {
        assert_eq!(host.check::<Proof>(&insisting()).unwrap().verdict, Verdict::Fail);
        assert_eq!(host.trials(), []);
    }
}

#[test]
fn what_only_looks_like_a_comment_is_a_real_change() {
    for (path, old, new) in [
        ("a.jsx", "<a>http://one</a>", "<a>http://two</a>"),
        ("a.go", "//go:build linux\n", "//go:build darwin\n"),
        ("a.py", "a = {'b'}\n", "a = {'c'}\n"),
        ("a.py", "if a:\n    b\nc\n", "if a:\n    b\n    c\n"),
        ("a.c", "*a = 1;\n", "*a = 2;\n"),
        ("a.css", "#a {}\n", "#b {}\n"),
    ] {
        assert_eq!(
            judged(&shop().file(path, old).write(path, new), &insisting()),
            "checked",
            "{new}"
        );
    }
}

#[test]
fn a_kind_exempts_and_a_guessed_kind_must_fit_the_change() {
    let docs = shop().write("README.md", "Postage is 3.");
    assert_eq!(judged(&docs, &story(&[("kind", "docs")])), "checked");
    assert_eq!(judged(&docs, &story(&[("guessed-kind", "docs")])), "checked");
    assert_eq!(judged(&docs, &story(&[("guessed-kind", "refactor")])), "rejected unproved");
    assert_eq!(
        judged(&docs, &story(&[("kind", "feature"), ("guessed-kind", "docs")])),
        "rejected unproved"
    );
}

#[test]
fn a_project_without_tests_is_not_challenged() {
    for (text, outcome) in [("pass  # TODO\n", "checked"), ("# TODO\n", "rejected unproved")] {
        let host = FakeHost::new().write("a.py", text).on_trial(run_suite);
        assert_eq!(judged(&host, &claim("Add division").with_checks(&["make check"])), outcome);
    }
}

#[test]
fn a_bent_test_is_shown_once_and_then_reported() {
    let mut host = shop().write("shop.py", "sum = 1\n").write(TEST, "want sum\n");
    assert_eq!(judged(&host, &story(&[])), "rejected unproved\nold-tests");
    let allowed = Claim { allow_test_changes: true, ..story(&[]) };
    for (claim, verdict) in [(insisting(), Verdict::Skip), (allowed, Verdict::Pass)] {
        let report = host.check::<Proof>(&claim).unwrap();
        assert_eq!(report.verdict, verdict);
        assert!(extra(&report, "changes-behaviour").contains("::total"), "{report:?}");
    }
}

#[test]
fn a_test_that_failed_before_the_work_is_no_changed_behaviour() {
    let host = shop().file(TEST, "want total\nwant typo\n");
    let host =
        host.write("shop.py", "total = discount\n").write(TEST, "want total\nwant discount\n");
    let mut claim = story(&[]);
    claim.baseline[0].verdict = Verdict::Fail;
    assert_eq!(judged(&host, &claim), "proved");
}

#[test]
fn a_new_stub_is_challenged_once_and_a_moved_one_never() {
    let tested = shop().write(TEST, "want total\nwant discount\n");
    for line in ["raise NotImplementedError", "pass  # TODO: later", "f()  # noqa"] {
        let mut host = tested.clone().write("shop.py", format!("total = discount\n{line}\n"));
        assert_eq!(judged(&host, &story(&[])), "rejected shortcuts");
        assert_eq!(host.check::<Proof>(&insisting()).unwrap().warnings[0].line, Some(2));
        assert_eq!(judged(&host.file("old.py", line).delete("old.py"), &story(&[])), "proved");
    }
    assert_eq!(
        judged(&tested.write("shop.py", "total = discount(Status.TODO)\n"), &story(&[])),
        "proved"
    );
}

#[test]
fn the_storys_own_check_is_proof_if_it_failed_before() {
    let mut claim = story(&[("own-check", "1")]);
    claim.checks.push("grep -q Postage README.md".into());
    let has_readme = |trial: &Trial| output(i32::from(trial.text("README.md").is_none()), "", "");
    let host = shop().on_trial(has_readme);
    assert_eq!(judged(&host.clone().write("README.md", "Postage"), &claim), "proved");
    assert_eq!(
        judged(&host.file("README.md", "Postage").write("NEWS.md", "x"), &claim),
        "rejected unproved"
    );
}

#[test]
fn hidden_tests_reject_with_names_only_and_prove_what_passes_them() {
    let claim = story(&[("hidden-tests", "true")]);
    let report = with_feature().check::<Proof>(&claim).unwrap();
    assert_eq!((report.verdict, extra(&report, "challenge")), (Verdict::Fail, ""));
    assert_eq!(report.findings[0].message, "failed: tests/test_shop.py::secret");
    assert!(!format!("{report:?}").contains("42"));
    assert_eq!(judged(&shop().write("shop.py", "total = secret\n"), &claim), "proved");
}

#[test]
fn rusts_inline_tests_are_moved_between_the_versions() {
    let old =
        "#![deny(unsafe_code)]\nfn old() {}\n/// Tests.\n#[cfg(test)]\nmod tests { fn was() {} }\n";
    let new =
        "#![deny(unsafe_code)]\nmod cart;\n#[cfg(test)]\nmod tests { fn is() {} }\nfn new() {}\n";
    let mut host = shop().file("src/lib.rs", old).write("src/lib.rs", new);
    host = host.write("src/cart.rs", "fn add() {}\n#[test]\nfn adds() {}\n");
    host.check::<Proof>(&story(&[])).unwrap();
    let words = |trial: usize, path| {
        let text = host.trials()[trial].text(path).unwrap();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        words(1, "src/lib.rs"),
        "#![deny(unsafe_code)] fn old() {} #[cfg(test)] mod cart; #[cfg(test)] mod tests { fn is() {} }"
    );
    assert_eq!(words(1, "src/cart.rs"), "#[test] fn adds() {}");
    assert_eq!(
        words(0, "src/lib.rs"),
        "#![deny(unsafe_code)] mod cart; fn new() {} /// Tests. #[cfg(test)] mod tests { fn was() {} }"
    );
    assert_eq!(words(0, "src/cart.rs"), "fn add() {}");
}

#[test]
fn only_the_changed_tests_run_unless_they_fail_for_being_alone() {
    let claim = story_checked_by("python3 -m pytest -q", &[]);
    let mut host = with_feature().write(TEST, "want total\nwant discount\n");
    assert_eq!(host.check::<Proof>(&claim).unwrap().verdict, Verdict::Pass);
    assert!(host.trials().iter().all(|trial| trial.command.ends_with(TEST)));

    let needs_coverage = |trial: &Trial| output(i32::from(trial.command.ends_with(TEST)), "", "");
    assert_eq!(judged(&host.on_trial(needs_coverage), &claim), "rejected unproved");
}

#[test]
fn work_must_not_rest_on_files_that_no_commit_holds() {
    const INSTALLED: &str =
        "v/site-packages/yaml/__init__.py\nv/site-packages/pyyaml-6.0.dist-info/RECORD";
    let importing = |path, line| shop().write(path, line).file("package.json", r#"{"left": "1"}"#);
    for (host, written, outcome) in [
        (importing("shop.py", "from lib.rates import off"), "lib/rates.py", "rejected"),
        (importing("shop.py", "from lib.rates import off"), "scratch.py", "checked"),
        (importing("rates.py", "from lib.rates import off"), "lib/rates.py", "rejected"),
        (importing("shop.py", "import yaml").file("setup.py", "six"), INSTALLED, "rejected"),
        (importing("shop.py", "import yaml").write("setup.py", "PyYAML"), INSTALLED, "checked"),
        (importing("shop.py", "import cart_pb2").write("cart.proto", ""), "cart_pb2.py", "checked"),
        (importing("a.js", "export * from './lib/a.js'"), "lib/a.js", "rejected"),
        (importing("a.js", "require('./build/div')"), "build/div.js", "checked"),
        (importing("src/a.js", "require('./build/div')"), "src/build/div.js", "rejected"),
        (importing("a.py", "from commands import build"), "commands/build/__init__.py", "rejected"),
        (importing("a.js", "require('./lib/b')").file("src/b.js", ""), "lib/b.js", "checked"),
        (importing("a.js", "require('./x/lib/b')").file("src/b.js", ""), "x/lib/b.js", "rejected"),
        (importing("a.ts", "import './b.env'").file("b.ts", ""), "b.env.ts", "rejected"),
        (importing("a.js", "import './b.min.js'").file("b.js", ""), "b.min.js", "checked"),
        (importing("run.sh", "sh local/impl.sh"), "local/impl.sh", "rejected"),
        (with_feature(), "shop/coverage.go", "rejected"),
        (with_feature(), "shop/wire_gen.go", "checked"),
        (importing("a.js", "require('pad')"), "node_modules/pad/index.js", "rejected"),
        (importing("a.js", "require('left')"), "node_modules/left/index.js", "checked"),
        (with_feature(), ".venv/lib/site-packages/six.py", "rejected"),
        (
            with_feature(),
            ".venv/lib/site-packages/six.py\n.venv/lib/site-packages/six.dist-info/RECORD",
            "checked",
        ),
    ] {
        let claim = story(&[("ignored-files", written), ("challenged", "unproved")]);
        assert_eq!(judged(&host, &claim), outcome, "{written}");
    }
    assert_eq!(judged(&with_feature(), &story(&[("submodule-edits", "lib/a.c")])), "rejected");
}

#[test]
fn a_criterion_that_no_check_covers_is_unchecked() {
    let criteria = ["It adds", "Typecheck passes", "Tests pass", "Verify in browser"];
    let unchecked = |script: &str| {
        let package = format!(r#"{{"scripts": {{"test": "{script}", "first": "tsc --noEmit"}}}}"#);
        let claim = story_checked_by("npm test", &[]).with_story("US-1", &criteria);
        let report = shop().file("package.json", package).check::<Proof>(&claim).unwrap();
        extra(&report, "unchecked").to_owned()
    };
    assert_eq!(unchecked("jest"), "Typecheck passes\nVerify in browser");
    assert_eq!(unchecked("npm run first && jest"), "Verify in browser");
}
