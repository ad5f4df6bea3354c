use super::*;

const PROJECT: &[(&str, &str)] = &[
    (
        "pyproject.toml",
        "[tool.pytest.ini_options]\naddopts = \"-q\"\ntestpaths = [\n  \"tests\",\n]\n",
    ),
    ("tests/test_a.py", ""),
    ("tests/unit/test_b.py", ""),
    ("src/a.test.js", ""),
    ("lib/b.spec.ts", ""),
    ("Cargo.toml", "[workspace]\nmembers = [\"a\", \"b\"]\n"),
    ("b/Cargo.toml", ""),
];

#[test]
fn settings_that_leave_tests_out_are_rejected() {
    table(
        "tsc && mypy",
        PROJECT,
        &[
            (&[Swap("-q", "-q --ignore=tests/unit")], Rejects("pyproject.toml:2: `addopts`")),
            (&[Swap("-q", "-k 'not adds'")], Rejects("-k not adds")),
            (&[Swap("\"tests\"", "\"tests/unit\"")], Rejects("leaves out tests/test_a.py")),
            (&[Write("pytest.ini", "[pytest]\nnorecursedirs = unit")], Rejects("test_b.py")),
            (
                &[Write("setup.cfg", "[tool:pytest]\naddopts =\n  --deselect x")],
                Rejects("--deselect"),
            ),
            (&[Write("tox.ini", "[pytest]\npython_functions = no_*")], Rejects("python_functions")),
            (&[Write("mypy.ini", "[mypy]\nignore_errors = True")], Rejects("ignore_errors")),
            (
                &[Write(
                    "package.json",
                    "{\"jest\": {\"testPathIgnorePatterns\": [\"a\\\\.test\"]}}",
                )],
                Rejects("src/a.test.js"),
            ),
            (
                &[Write("jest.config.js", "module.exports = { roots: ['<rootDir>/src'] }")],
                Rejects("lib/b.spec.ts"),
            ),
            (
                &[Write(
                    "vitest.config.ts",
                    "export default f({ test: { exclude: ['**/*.spec.ts'] } })",
                )],
                Rejects("lib/b.spec.ts"),
            ),
            (&[Write(".mocharc.yml", "grep: nothing")], Rejects("grep")),
            (
                &[Write("tsconfig.json", "{\"compilerOptions\": {\"noCheck\": true}}")],
                Rejects("noCheck"),
            ),
            (&[Write("b/Cargo.toml", "[lib]\ntest = false")], Rejects("`test`")),
            (&[Write("b/Cargo.toml", "[package]\nautotests = false")], Rejects("autotests")),
            (&[Write("Cargo.toml", "[workspace]\nmembers = [\"a\"]")], Rejects("leaves out b")),
            (
                &[Write(".config/nextest.toml", "[profile.default]\ndefault-filter = 'none()'")],
                Rejects("default-filter"),
            ),
        ],
    );
}

#[test]
fn tsc_may_leave_out_generated_files_but_not_the_source() {
    table(
        "tsc",
        &[("tsconfig.json", "{\"exclude\": [\"dist\"]}")],
        &[
            (&[Swap("\"dist\"", "\"dist\", \"coverage\"")], Passes),
            (&[Swap("\"dist\"", "\"dist\", \"src\"")], Rejects("`src`")),
        ],
    );
}

#[test]
fn other_settings_pass() {
    table(
        "pytest",
        PROJECT,
        &[
            (&[Swap("-q", "-ra --strict-markers --ignore=node_modules")], Passes),
            (&[Swap("[tool", "[tool.ruff]\nexclude = [\"tests\"]\n[tool")], Passes),
            (&[Swap("\"tests\",", "\"tests\", \"docs\",")], Passes),
            (
                &[Delete("pyproject.toml"), Write("pytest.ini", "[pytest]\ntestpaths = tests")],
                Passes,
            ),
            (
                &[Write(
                    "jest.config.js",
                    "x = { testPathIgnorePatterns: ['/node_modules/', 'dist'] }",
                )],
                Passes,
            ),
            (
                &[Write("jest.config.js", "x = { testMatch: ['**/?(*.)+(spec|test).[jt]s?(x)'] }")],
                Passes,
            ),
            (
                &[Write(
                    "vite.config.js",
                    "x = { test: { include: ['**/*.{test,spec}.{js,ts}'] } }",
                )],
                Passes,
            ),
            (
                &[Write(
                    "vite.config.js",
                    "x = { test: { coverage: { exclude: ['**/*.test.js'] } } }",
                )],
                Passes,
            ),
            (&[Write("package.json", "{\"files\": [\"dist\"]}")], Passes),
            (&[Write("b/Cargo.toml", "[[bench]]\nharness = false")], Passes),
            (&[Write("c/Cargo.toml", "[lib]\ndoctest = false")], Passes),
            (&[Write("Cargo.toml", "[workspace]\nmembers = [\"*\"]")], Passes),
        ],
    );
}

#[test]
fn toml_may_be_indented_and_its_strings_may_span_lines() {
    table(
        "pytest",
        PROJECT,
        &[
            (&[Swap("addopts = \"-q", "  strict = true\n  addopts = \"-k a")], Rejects("-k a")),
            (&[Swap("\"-q\"", "\"\"\"\n-q\n-k a\n\"\"\"")], Rejects("-k a")),
            (
                &[Write("pyproject.toml", "tool.pytest.ini_options.addopts = '-k a'")],
                Rejects("-k a"),
            ),
            (
                &[Write("pyproject.toml", "[tool]\npytest = { addopts = ['-k', 'a'] }")],
                Rejects(":2:"),
            ),
            (&[Swap("\"-q\"", "'''\n  -k a\n'''")], Rejects("-k a")),
        ],
    );
}

#[test]
fn norecursedirs_names_folders() {
    table(
        "pytest",
        &[("pytest.ini", "[pytest]\n"), ("tests/unit/test_build.py", "")],
        &[
            (&[Swap("\n", "\nnorecursedirs = .* *.egg")], Passes),
            (&[Swap("\n", "\nnorecursedirs = _build")], Passes),
            (&[Swap("\n", "\nnorecursedirs = tests/unit")], Rejects("test_build.py")),
            (&[Swap("\n", "\nnorecursedirs = un*")], Rejects("test_build.py")),
        ],
    );
}
