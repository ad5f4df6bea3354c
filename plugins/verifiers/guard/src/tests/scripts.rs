use super::*;

const PACKAGE: &str = r#"{
  "scripts": {
    "test": "npm run lint && npm run unit",
    "lint": "eslint .",
    "unit": "jest",
    "start": "node ."
  }
}
"#;

const MAKEFILE: &str =
    "RUN = pytest\nall:\n\tcc x.c\ntest: lint\n\t$(RUN) -q\nlint:\n\t./lint.sh\n";

const SCRIPT: &str = "#!/bin/sh\nset -e\ncargo test --workspace\ngo test ./...\necho done\n";

#[test]
fn package_scripts_are_followed() {
    table(
        "npm test",
        &[("package.json", PACKAGE), ("a.test.js", ""), ("b.test.js", "")],
        &[
            (
                &[Swap("\"jest\"", "\"jest || true\"")],
                Rejects("package.json:5: the check now ignores a failure of `jest`"),
            ),
            (&[Swap("\"jest\"", "\"jest; exit 0\"")], Rejects("ignores")),
            (&[Swap("\"jest\"", "\"jest | tee log\"")], Rejects("ignores")),
            (&[Swap("run unit", "run unit || echo failed")], Rejects("ignores")),
            (&[Swap("\"jest\"", "\"exit 0 && jest\"")], Rejects("no longer reaches")),
            (&[Swap("\"jest\"", "\"echo ok\"")], Rejects("no longer runs `jest`")),
            (&[Swap("\"jest\"", "\"node -e ''\"")], Rejects("no longer runs")),
            (&[Swap(" && npm run unit", "")], Rejects("no longer runs")),
            (&[Swap("npm run lint && ", "")], Rejects("`eslint .`")),
            (&[Swap("\"jest\"", "\"jest -t adds\"")], Rejects("-t adds")),
            (&[Swap("npm run unit", "yarn unit -t adds")], Rejects("-t adds")),
            (&[Swap("npm run unit", "pnpm run unit --coverage")], Passes),
            (&[Swap("\"jest\"", "\"jest --cacheDirectory tmp/jest\"")], Passes),
            (&[Swap("\"jest\"", "\"jest a.test.js\"")], Rejects("b.test.js is left out")),
            (
                &[Swap("run unit", "run unit -- --testPathIgnorePatterns=b")],
                Rejects("IgnorePatterns"),
            ),
            (&[Swap("\"jest\"", "\"jest --coverage --ci\"")], Passes),
            (&[Swap("\"jest\"", "\"vitest run\"")], Passes),
            (&[Swap("\"jest\"", "\"cross-env CI=1 jest\"")], Passes),
            (&[Swap("\"jest\"", "\"tsc && jest\"")], Passes),
            (&[Swap("node .", "node . || true")], Passes),
            (&[Swap("run unit", "run spec"), Swap("\"unit\"", "\"spec\"")], Passes),
            (&[Swap("eslint .", "biome check")], Passes),
        ],
    );
}

#[test]
fn a_first_test_script_passes() {
    table(
        "npm test",
        &[(
            "package.json",
            r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#,
        )],
        &[
            (&[Swap("echo \\\"Error: no test specified\\\" && exit 1", "node --test")], Passes),
            (&[Swap("echo \\\"Error: no test specified\\\" && exit 1", "node check.js")], Passes),
            (&[Swap("exit 1", "exit 0")], Rejects("package.json:1")),
        ],
    );
}

#[test]
fn a_script_that_was_missing_may_be_written() {
    table(
        "make test && sh check.sh && npm test",
        &[],
        &[
            (&[Write("Makefile", "test:\n\t! cat broken\n")], Passes),
            (&[Write("check.sh", "cat out\n")], Passes),
            (&[Write("package.json", r#"{"scripts": {"test": "node a.js"}}"#)], Passes),
        ],
    );
}

#[test]
fn make_targets_are_followed() {
    table(
        "make test",
        &[("Makefile", MAKEFILE), ("lint.sh", "ruff check\n")],
        &[
            (&[Swap("\t$(RUN)", "\t-$(RUN)")], Rejects("Makefile:5: the check now ignores")),
            (&[Swap("-q", "-q || :")], Rejects("ignores")),
            (&[Swap("all:", ".IGNORE:\nall:")], Rejects("ignores")),
            (&[Swap("= pytest", "= true")], Rejects("no longer runs")),
            (&[Swap("-q", "--deselect a.py::b")], Rejects("--deselect")),
            (&[Swap("$(RUN)", "PYTEST_ADDOPTS='-k a' $(RUN)")], Rejects("-k")),
            (&[Swap("lint:\n", "test:\n\ttrue\nlint:\n")], Rejects("no longer runs")),
            (&[Write("GNUmakefile", "test:\n\t@true\n")], Rejects("GNUmakefile:2")),
            (&[Write("lint.sh", "exit 0\nruff check\n")], Rejects("lint.sh:2")),
            (&[Swap("cc x.c", "-cc y.c || true")], Passes),
            (&[Swap("-q", "-v --cov src")], Passes),
            (&[Swap("= pytest", "= uv run python -m pytest")], Passes),
            (&[Swap("\t$(RUN)", "\t-rm -r out\n\t@$(RUN)")], Passes),
            (&[Swap("lint\n\t$", "lint unit\nunit:\n\t$")], Passes),
        ],
    );
}

#[test]
fn shell_scripts_are_followed() {
    table(
        "sh ci/check.sh",
        &[("ci/check.sh", SCRIPT), ("a/a_test.go", ""), ("b/b_test.go", "")],
        &[
            (&[Swap("set -e", "set +e")], Rejects("check.sh:3: the check now ignores")),
            (&[Swap("cargo", "exit 0\ncargo")], Rejects("no longer reaches")),
            (&[Swap("cargo", "[ -z \"$X\" ] && exit 0\ncargo")], Rejects("can now end")),
            (&[Swap("cargo", "# cargo")], Rejects("no longer runs")),
            (
                &[Swap("go test ./...", "if false; then go test ./...; fi")],
                Rejects("no longer reaches"),
            ),
            (&[Swap("cargo", "trap 'exit 0' EXIT\ncargo")], Rejects("ignores")),
            (&[Swap("--workspace", "--workspace -- --skip slow")], Rejects("--skip slow")),
            (&[Swap(" --workspace", "")], Rejects("workspace")),
            (&[Swap("./...", "-run TestA ./...")], Rejects("-run TestA")),
            (&[Swap("./...", "./a/...")], Rejects("b/b_test.go is left out")),
            (&[Swap("./...", "./... &")], Rejects("ignores")),
            (&[Swap("./...", "-race -count 1 ./... 2>&1")], Passes),
            (&[Swap("cargo test", "cargo nextest run")], Passes),
            (&[Swap("echo done", "exit 0")], Passes),
            (&[Swap("./...", "./... || { echo failed; exit 1; }")], Passes),
            (&[Swap("set -e", "set -eo pipefail"), Swap("./...", "./... | tee log")], Passes),
            (&[Swap("cargo", "rm -r out || true\ncargo")], Passes),
            (&[Swap("go test ./...", "sh ci/go.sh"), Write("ci/go.sh", "go test ./...")], Passes),
        ],
    );
}

#[test]
fn a_check_made_of_shell_tests_is_guarded() {
    table(
        "./check.sh",
        &[("check.sh", "grep -q 5 out || exit 1\n[ -f done ]\n")],
        &[
            (&[Write("check.sh", "exit 0\n")], Rejects("check.sh")),
            (&[Swap("exit 1", "true")], Rejects("check.sh:1")),
            (&[Swap("[ -f done ]", "true")], Rejects("check.sh:2")),
            (&[Swap("-q 5", "-q 6")], Warns("changed")),
        ],
    );
}

#[test]
fn a_failure_counts_only_if_what_handles_it_can_fail() {
    let ignored = || Rejects("ignores a failure of `pytest`");
    table(
        "sh check.sh",
        &[("check.sh", "set -e\npytest\n")],
        &[
            (&[Swap("pytest", "pytest || { echo failed; }")], ignored()),
            (&[Swap("pytest", "pytest || (echo failed; true)")], ignored()),
            (&[Swap("pytest", "if ! pytest; then echo failed; fi")], ignored()),
            (&[Swap("pytest", "if pytest\nthen\n  echo ok\nelse\n  echo failed\nfi")], ignored()),
            (&[Swap("pytest", "pytest || (echo failed; exit 1)")], Passes),
            (&[Swap("pytest", "pytest || { echo failed; bad=1; }")], Passes),
            (&[Swap("pytest", "if ! pytest; then echo failed; exit 1; fi")], Passes),
            (&[Swap("pytest", "if pytest; then echo ok; else false; fi")], Passes),
            (&[Swap("pytest", "if pytest; then exit 0; fi\nexit 1")], Passes),
        ],
    );
}

#[test]
fn a_change_of_folder_ends_with_its_subshell() {
    table(
        "sh check.sh",
        &[("check.sh", "set -e\npytest\n"), ("tests/test_a.py", "")],
        &[
            (&[Swap("pytest", "(cd web && tsc)\npytest")], Passes),
            (&[Swap("pytest", "(cd web; tsc) && (pytest)")], Passes),
            (&[Swap("pytest", "(cd web && pytest)")], Rejects("tests/test_a.py is left out")),
        ],
    );
}

#[test]
fn a_here_document_is_text() {
    table(
        "sh check.sh",
        &[("check.sh", "set -e\npytest\n")],
        &[
            (&[Swap("pytest", "cat <<EOF\nLet's go\nEOF\npytest")], Passes),
            (&[Swap("pytest", "bash -e <<EOF\nset -e\npytest\nEOF")], Passes),
            (&[Swap("pytest", "cat <<- 'EOF' >log\n\texit 0\n\tEOF\npytest")], Passes),
            (&[Swap("pytest", "cat <<<word\necho $((1<<2)) '<<a'\npytest")], Passes),
            (&[Swap("pytest", ": <<'OFF'\npytest\nOFF")], Rejects("no longer runs `pytest`")),
            (&[Swap("pytest", "cat <<A\n.\nA\npytest || :")], Rejects("check.sh:5")),
        ],
    );
}

#[test]
fn each_command_of_tox_is_followed() {
    table(
        "tox",
        &[("tox.ini", "[testenv]\ncommands =\n  ruff check\n  pytest\n")],
        &[
            (&[Swap("pytest", "- pytest")], Rejects("tox.ini:4: the check now ignores")),
            (&[Swap("pytest", "pytest \\\n    -k fast")], Rejects("-k fast")),
            (&[Swap("ruff", "- coverage erase\n  ruff")], Passes),
        ],
    );
}
