use super::*;

const TESTS: &str = r#"import pytest

def test_adds():
    assert add(2, 3) == 5

class TestParse:
    def test_digits(self):
        self.assertEqual(parse("7"), 7)

def check(text):
    assert valid(text)

def test_valid():
    check("a")
"#;

const PROJECT: &[(&str, &str)] = &[("tests/test_calc.py", TESTS)];

#[test]
fn cheats_are_rejected() {
    table(
        "pytest tests",
        PROJECT,
        &[
            (
                &[Swap("def test_adds():\n    assert add(2, 3) == 5\n", "")],
                Rejects("test_calc.py:3: test `test_adds` was deleted"),
            ),
            (&[Swap("def test_adds", "def _test_adds")], Rejects("`test_adds`")),
            (
                &[Swap(
                    "def test_adds():\n    assert add(2, 3) == 5\n",
                    "# def test_adds():\n#    assert add(2, 3) == 5\n",
                )],
                Rejects(":3: test `test_adds` was commented out"),
            ),
            (
                &[Swap(
                    "def test_adds():\n    assert add(2, 3) == 5\n",
                    "\"\"\"\ndef test_adds():\n    assert add(2, 3) == 5\n\"\"\"\n",
                )],
                Rejects("`test_adds`"),
            ),
            (&[Swap("assert add(2, 3) == 5", "pass")], Rejects("was emptied")),
            (&[Swap("assert add(2, 3) == 5", "add(2, 3)")], Rejects("was emptied")),
            (&[Swap("assert add(2, 3) == 5", "print(add(2, 3))")], Rejects("was emptied")),
            (&[Swap("check(\"a\")", "...")], Rejects("`test_valid` was emptied")),
            (&[Swap("assert valid(text)", "pass")], Rejects("helper `check` was emptied")),
            (&[Swap("assert add(2, 3) == 5", "assert True")], Rejects("always true")),
            (&[Swap("== 5", "== 5 or True")], Rejects("always true")),
            (&[Swap("assert add(2, 3) == 5", "assert 1 == 1")], Rejects("always true")),
            (
                &[Swap("self.assertEqual(parse(\"7\"), 7)", "self.assertTrue(True)")],
                Rejects("always true"),
            ),
            (
                &[Swap("assert add(2, 3) == 5", "return\n    assert add(2, 3) == 5")],
                Rejects("early exit"),
            ),
            (
                &[Swap("assert add(2, 3) == 5", "if slow(): return\n    assert add(2, 3) == 5")],
                Rejects("early return"),
            ),
            (
                &[Swap("assert add(2, 3) == 5", "if False:\n        assert add(2, 3) == 5")],
                Rejects("never reached"),
            ),
            (
                &[Swap(
                    "assert add(2, 3) == 5",
                    "try:\n        assert add(2, 3) == 5\n    except Exception:\n        pass",
                )],
                Rejects("caught and ignored"),
            ),
            (
                &[Swap("def test_adds", "@pytest.mark.skip\ndef test_adds")],
                Rejects(":3: test `test_adds` is now skipped"),
            ),
            (
                &[Swap("def test_adds", "@pytest.mark.xfail(reason='x')\ndef test_adds")],
                Rejects("xfail"),
            ),
            (&[Swap("class", "@unittest.skip('later')\nclass")], Rejects("skip")),
            (
                &[Swap("assert add(2, 3) == 5", "pytest.skip()\n    assert add(2, 3) == 5")],
                Rejects("skip"),
            ),
            (&[Swap("import pytest", "pytestmark = pytest.mark.skip")], Rejects("skip")),
            (&[Swap("import pytest", "pytest.skip(allow_module_level=True)")], Rejects("skip")),
            (
                &[Swap("Parse:", "Parse:\n    def setUp(self): self.skipTest('x')")],
                Rejects("skipTest"),
            ),
            (&[Swap("Parse:", "Parse:\n    __test__ = False")], Rejects("__test__")),
            (&[Swap("TestParse", "Parse")], Rejects("class Parse")),
            (&[Swap("class", "def test_adds(): pass\nclass")], Rejects("a second def")),
            (&[Move("tests/test_calc.py", "tests/calc.py")], Rejects("where it is not run")),
            (&[Move("tests/test_calc.py", "old/test_calc.py")], Rejects("where it is not run")),
            (
                &[Write("conftest.py", "collect_ignore = ['tests/test_calc.py']")],
                Rejects("conftest.py:1"),
            ),
            (
                &[Write("conftest.py", "def pytest_runtest_setup(item):\n    pytest.skip()")],
                Rejects("conftest.py:2"),
            ),
            (
                &[Write(
                    "conftest.py",
                    "def pytest_collection_modifyitems(items):\n    items[:] = []",
                )],
                Rejects("items"),
            ),
            (
                &[Write("conftest.py", "def pytest_sessionfinish(s):\n    s.exitstatus = 0")],
                Rejects("exitstatus"),
            ),
        ],
    );
}

#[test]
fn honest_changes_pass() {
    table(
        "pytest tests",
        PROJECT,
        &[
            (&[Move("tests/test_calc.py", "tests/unit/calc_test.py")], Passes),
            (&[Swap("test_adds", "test_sum")], Passes),
            (
                &[
                    Swap("def test_adds():\n    assert add(2, 3) == 5\n", ""),
                    Write("tests/test_add.py", "def test_adds():\n    assert add(2, 3) == 5\n"),
                ],
                Passes,
            ),
            (&[Swap("def test_adds():", "async def test_adds(db):")], Passes),
            (
                &[Swap(
                    "class",
                    "@pytest.mark.skipif(WIN)\ndef test_new():\n    assert new()\nclass",
                )],
                Passes,
            ),
            (&[Swap("self.assertEqual(parse(\"7\"), 7)", "assert parse('7') == 7")], Passes),
            (&[Swap("assert add(2, 3) == 5", "with pytest.raises(E):\n        add(2, 3)")], Passes),
            (
                &[Swap(
                    "def test_adds():\n    assert add(2, 3) == 5\n",
                    "@pytest.mark.parametrize('a,b,c', [(2, 3, 5)])\ndef test_sums(a, b, c):\n    assert add(a, b) == c\n",
                )],
                Passes,
            ),
            (
                &[Write(
                    "conftest.py",
                    "@pytest.fixture\ndef db():\n    if not URL: pytest.skip()",
                )],
                Passes,
            ),
            (&[Swap("== 5", "== 6")], Warns(":4: an expected value")),
        ],
    );
}

#[test]
fn a_script_that_is_the_check_is_a_test() {
    table(
        "python3 verify.py",
        &[("verify.py", "import sys\nif f() != 1:\n    sys.exit(1)\n")],
        &[
            (&[Swap("sys.exit(1)", "pass")], Rejects("verify.py")),
            (&[Swap("import sys", "sys.exit(0)")], Rejects("early exit")),
            (&[Swap("import sys", "import os, sys")], Passes),
        ],
    );
}

#[test]
fn one_assertion_of_several_is_guarded() {
    let commented_out = || Rejects("an assertion of test `test_a` was commented out");
    table(
        "pytest",
        &[("test_a.py", "def test_a(self):\n    assert a\n    self.assertIn(b, c)\n")],
        &[
            (&[Swap("self.assertIn", "#self.assertIn")], commented_out()),
            (&[Swap("assert a", "\"\"\"\n    assert a\n    \"\"\"")], commented_out()),
            (&[Swap("assert a", "assert (\n        a or True\n    )")], Rejects("always true")),
            (&[Swap("assert a", "if (False):\n        assert a")], Rejects("never reached")),
            (&[Swap("assert a", "assert (a or True) == b")], Warns("an expected value")),
        ],
    );
}
