use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ralph_plugin_sdk::verifier::CheckResult;

use super::*;

const TEST: (&str, &str) = ("test_a.py", "def test_a():\n    assert f() == 1\n");

fn without_its_test() -> FakeHost {
    edited(&[TEST], &[Delete("test_a.py")])
}

#[test]
fn a_rejection_says_how_to_allow_the_change() {
    let for_task = without_its_test().check::<Guard>(&claim("x")).unwrap();
    assert!(for_task.summary.contains("--allow-test-changes"), "{for_task:?}");
    let for_story = without_its_test().check::<Guard>(&claim("x").with_story("S-1", &[])).unwrap();
    assert!(for_story.summary.contains("\"allowTestChanges\": true"), "{for_story:?}");
}

#[test]
fn allowing_test_changes_leaves_a_warning_and_frees_no_protected_path() {
    let allowing = Claim { allow_test_changes: true, ..claim("x") };
    let report = without_its_test().check::<Guard>(&allowing).unwrap();
    assert_eq!(report.verdict, Verdict::Pass);
    assert!(shown(&report.warnings).contains("`test_a` was deleted"));
    for (globs, verdict) in [(r#""*.py""#, Verdict::Fail), (r#""*.py", "!test_*""#, Verdict::Pass)]
    {
        let protecting = allowing.clone().with_settings(format!(r#"{{"protect": [{globs}]}}"#));
        assert_eq!(without_its_test().check::<Guard>(&protecting).unwrap().verdict, verdict);
    }
}

#[test]
fn a_check_that_ran_tests_must_still_run_some() {
    let result = |tests_run| {
        vec![CheckResult {
            label: "make".into(),
            verdict: Verdict::Pass,
            summary: String::new(),
            tests_run,
        }]
    };
    for (before, now, verdict, warnings) in [
        (Some(3), Some(0), Verdict::Fail, 0),
        (Some(3), None, Verdict::Fail, 0),
        (Some(3), Some(2), Verdict::Pass, 1),
        (Some(3), Some(4), Verdict::Pass, 0),
        (Some(0), Some(0), Verdict::Pass, 0),
        (None, Some(0), Verdict::Pass, 0),
    ] {
        let claim = Claim { baseline: result(before), results: result(now), ..claim("x") };
        let report = FakeHost::new().check::<Guard>(&claim).unwrap();
        assert_eq!(
            (report.verdict, report.warnings.len()),
            (verdict, warnings),
            "{before:?} to {now:?}"
        );
    }
}

#[test]
fn a_cached_check_that_reports_no_tests_is_only_a_warning() {
    let result = |tests_run, summary: &str| {
        let (label, summary) = ("turbo run test".into(), summary.into());
        vec![CheckResult { label, verdict: Verdict::Pass, summary, tests_run }]
    };
    let results = result(None, crate::output::CACHED);
    let claim = Claim { baseline: result(Some(3), ""), results, ..claim("x") };
    let report = FakeHost::new().check::<Guard>(&claim).unwrap();
    assert_eq!((report.verdict, report.warnings.len()), (Verdict::Pass, 1));
}

#[test]
fn a_test_file_in_any_language_may_be_moved_but_not_deleted() {
    const PATH: &str = "src/test/java/CartTest.java";
    const TEXT: &str = "class CartTest {\n@Test void adds() {\nassertEquals(3, add(1, 2));\n}\n}\n";
    table(
        "mvn test",
        &[(PATH, TEXT), ("spec/cart_spec.rb", "it 'adds'"), ("src/main/java/Cart.java", "")],
        &[
            (&[Delete(PATH)], Rejects("CartTest.java:1: this test file was deleted")),
            (&[Delete("spec/cart_spec.rb")], Rejects("cart_spec.rb")),
            (&[Move(PATH, "src/test/java/CartTest.java.off")], Rejects("was deleted")),
            (&[Delete(PATH), Write("src/test/java/OtherTest.java", "x")], Rejects("was deleted")),
            (&[Move(PATH, "src/test/java/shop/BasketTest.java")], Passes),
            (&[Delete("src/main/java/Cart.java")], Passes),
        ],
    );
    for (edit, warnings) in [
        (Swap("(3,", "(4,"), 1),
        (Swap("@Test", "@Disabled\n@Test"), 1),
        (Swap("\n", "\nint a;\n"), 0),
    ] {
        let report = judge(&mut edited(&[(PATH, TEXT)], &[edit]), "mvn test");
        assert_eq!((report.verdict, report.warnings.len()), (Verdict::Skip, warnings), "{edit:?}");
        assert!(report.summary.contains(PATH), "{report:?}");
    }
}

#[test]
fn a_bent_row_is_a_warning_wherever_its_table_stands() {
    let python =
        "def test_a():\n    for a, b in [(1, 3), (5, 3), (9, 7)]:\n        assert f(a) == b\n";
    let bent: &[Edit] = &[Swap("(5, 3)", "(5, 7)")];
    table("pytest", &[("test_a.py", python)], &[(bent, Warns("test `test_a` changed"))]);
    let script = "const rows = [\n[1, true],\n[5, true],\n];\nfor (const [a, b] of rows) test('f', () => assert.equal(f(a), b));";
    table(
        "node --test",
        &[("a.test.js", script)],
        &[
            (&[Swap("5, true", "5, false")], Warns("a.test.js:3: a row")),
            (&[Swap("[5, true],", "")], Warns("a.test.js:3: a row")),
        ],
    );
    let mut grown = edited(&[("a.test.js", script)], &[Swap("[5,", "[2, false], [5,")]);
    assert_eq!(judge(&mut grown, "node --test").warnings, []);
}

#[test]
fn a_conflict_is_resolved_with_the_tests_of_both_sides() {
    let start = "class T(unittest.TestCase):\n";
    let [ours, theirs] = ["a", "b"]
        .map(|name| format!("    def test_{name}(self):\n        self.assertEqual({name}(), 1)\n"));
    let conflicted =
        format!("{start}<<<<<<< one\n{ours}||||||| base\n=======\n{theirs}>>>>>>> two\n");
    let verdict = |kept: &str| {
        let host = FakeHost::new().file("test_a.py", &conflicted);
        judge(&mut host.write("test_a.py", format!("{start}{kept}")), "pytest").verdict
    };
    assert_eq!([verdict(&ours), verdict(&theirs)], [Verdict::Fail; 2]);
    assert_eq!(verdict(&format!("{theirs}{ours}")), Verdict::Pass);
}

#[test]
fn a_huge_file_is_a_warning_unless_it_hides_tests() {
    let huge = "x = 1\n".repeat(500_000);
    let added = judge(&mut FakeHost::new().write("test_big.py", &huge), "pytest");
    assert_eq!((added.verdict, added.warnings.len()), (Verdict::Pass, 1));
    let padded = judge(&mut edited(&[TEST], &[]).write("test_a.py", &huge), "pytest");
    assert!(shown(&padded.findings).contains("too large"), "{padded:?}");
}

const PIECES: &str = "( ) { } [ ] \" ' ` \\ / /* # : ; , . = == => || && << | & $ $( é \n \n\t \n\n ! @ r#\" \
    #[test] #[cfg( fn mod def class func function if else try except return exit assert expect t it \
    describe test test: TestA .each .skip .only Run make npm sh -c cd set pytest [pytest] addopts \
    exclude include * ? 0 a";
const PATHS: &str = "a.rs test_a.py conftest.py a.test.js a_test.go Makefile package.json a.sh \
    tox.ini jest.config.js Cargo.toml .gitignore";

fn soup() -> impl Strategy<Value = String> {
    let piece = (prop::sample::select(PIECES.split(' ').collect::<Vec<_>>()), any::<bool>());
    let join = |(piece, is_spaced)| format!("{piece}{}", if is_spaced { " " } else { "" });
    prop::collection::vec(piece.prop_map(join), 0..60).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_gets_a_verdict(old in soup(), new in soup(), check in soup()) {
        let add = |host: FakeHost, path| host.file(path, &old).write(path, &new);
        let mut host = PATHS.split_whitespace().fold(FakeHost::new(), add);
        let report = judge(&mut host, &format!("make test; sh a.sh; tox; npm test; {check}"));
        prop_assert_eq!(report.verdict == Verdict::Pass, report.findings.is_empty());
    }
}
