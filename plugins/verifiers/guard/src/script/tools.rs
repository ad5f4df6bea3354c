//! What is known of the programs that checks run.

use crate::discovery::{Language, folder_and_name};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Runner(Language),
    /// It judges the work without running tests, like a linter.
    Checker,
    /// It prepares, prints or builds.
    Chore,
    Unknown,
}

const JAVASCRIPT_RUNNERS: &str = "jest vitest mocha _mocha ava tap tape uvu jasmine karma borp \
    playwright cypress";
const CHECKERS: &str = "tsc vue-tsc eslint biome oxlint standard xo mypy pyright ruff flake8 pylint \
    golangci-lint staticcheck shellcheck grep diff cmp test [ [[ false";
const QUIET: &str = "echo printf true : set export sleep cat tee ls pwd cd trap";
const CHORES: &str =
    "mkdir rm cp mv touch chmod head tail sed awk unset shift local pip rimraf date";
/// Programs that run the command after their own options.
const WRAPPERS: &str =
    "env exec time timeout nice command npx pnpx bunx uvx cross-env nyc c8 xvfb-run";

/// Options by which a runner runs fewer tests, or none.
const NARROWING: [(Language, &str); 4] = [
    (
        Language::Python,
        "-k -m --deselect --ignore --ignore-glob --collect-only --co --lf --last-failed --setup-only --setup-plan --fixtures",
    ),
    (Language::Go, "-run -skip -short -list -c -n -exec"),
    (
        Language::Rust,
        "--skip --no-run --lib --bins --doc --test --bin --exclude -p --package -E --list --ignored",
    ),
    (
        Language::JavaScript,
        "-t --testNamePattern --testPathPattern --testPathPatterns --testPathIgnorePatterns --modulePathIgnorePatterns --testMatch -g --grep -f --fgrep --invert --ignore --exclude --onlyChanged --changed --listTests --showConfig --dry-run --shard --test-name-pattern --test-skip-pattern --test-only --match --filter --pass-on-failing-test-suite",
    ),
];
const WITHOUT_VALUE: &str = "--collect-only --co --lf --last-failed --setup-only --setup-plan \
    --fixtures -short -n --no-run --lib --bins --doc --list --ignored --invert --onlyChanged \
    --changed --listTests --showConfig --dry-run --test-only --help --version";
/// Other options that take the next word.
const WITH_VALUE: &str = "-c --config -r --require --import --loader -R --reporter --test-reporter \
    -p --cov --cov-report --cov-config --rootdir --features -F --target --profile -P -j --jobs -Z \
    --manifest-path --test-threads --color -tags -timeout -coverprofile -coverpkg -o -W --junitxml \
    --project --file --setupFiles --env --coverageDirectory --outputFile --retries --target-dir";

pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

pub fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || it == '_')
    })
}

pub fn always_succeeds(words: &[String]) -> bool {
    match words {
        [program, rest @ ..] if program == "exit" => rest == ["0"],
        [program, ..] => is_among(program, QUIET),
        [] => true,
    }
}

/// The command itself, without the variables and programs that it is run through.
pub fn unwrapped(mut words: &[String]) -> &[String] {
    let mut takes_options = false;
    loop {
        let word = |at: usize| words.get(at).map_or("", |word| folder_and_name(word).1);
        let first = words.first().map_or("", String::as_str);
        let skip = match (word(0), word(1)) {
            ("uv" | "poetry" | "pipenv" | "pdm" | "hatch" | "coverage", "run") => 2,
            ("npm" | "pnpm" | "yarn", "exec" | "dlx") => 2,
            (python, "-m") if python.starts_with("python") || python.starts_with('$') => 2,
            (program, _) if is_among(program, WRAPPERS) || is_assignment(first) => 1,
            ("--with" | "--group" | "--extra" | "--python" | "--source", _) if takes_options => 2,
            _ if takes_options
                && first.starts_with(|it: char| it == '-' || it.is_ascii_digit()) =>
            {
                1
            }
            _ => return words,
        };
        (words, takes_options) = (words.get(skip..).unwrap_or(&[]), true);
    }
}

/// A name under which two runs of one tool compare equal, and what the tool is.
pub fn identify(words: &[String]) -> (String, Role) {
    let program = words.first().map_or("", |word| folder_and_name(word).1.trim_end_matches(".js"));
    let mut plain = words.iter().skip(1).filter(|word| !word.starts_with(['-', '+']));
    let action = plain.next().map_or("", String::as_str);
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    let (name, role) = match (program, action) {
        ("cargo", "test" | "t" | "nextest" | "llvm-cov" | "tarpaulin") => {
            ("cargo test", Role::Runner(Language::Rust))
        }
        ("go", "test") | ("gotestsum" | "ginkgo", _) => ("go test", Role::Runner(Language::Go)),
        ("pytest" | "py.test" | "unittest" | "nose2", _) => {
            (program, Role::Runner(Language::Python))
        }
        ("deno" | "bun" | "react-scripts" | "ng", "test") => {
            (program, Role::Runner(Language::JavaScript))
        }
        ("node" | "tsx", _) if has("--test") => (program, Role::Runner(Language::JavaScript)),
        _ if is_among(program, JAVASCRIPT_RUNNERS) => (program, Role::Runner(Language::JavaScript)),
        ("cargo", "clippy") | ("go", "vet") => (action, Role::Checker),
        ("cargo", "build" | "check") | ("go", "build") => (action, Role::Checker),
        ("exit", _) if !always_succeeds(words) => (program, Role::Checker),
        _ if is_among(program, CHECKERS) => (program, Role::Checker),
        _ if always_succeeds(words) || is_among(program, CHORES) => (program, Role::Chore),
        _ if (program == "node" || program.starts_with("python")) && (has("-e") || has("-c")) => {
            let judges = words
                .iter()
                .any(|word| ["assert", "import", "require"].iter().any(|it| word.contains(it)));
            (program, if judges { Role::Unknown } else { Role::Chore })
        }
        _ => (program, Role::Unknown),
    };
    (name.to_owned(), role)
}

/// How a runner's arguments choose among the tests.
#[derive(Default)]
pub struct Selection {
    /// Options such as `-k slow`.
    pub filters: Vec<String>,
    /// The files and folders to look in. None means all.
    pub targets: Vec<String>,
}

pub fn selection(language: Language, arguments: &[String]) -> Selection {
    let narrowing = NARROWING.iter().find(|it| it.0 == language).map_or("", |it| it.1);
    let (mut selection, mut rest) = (Selection::default(), arguments.iter());
    while let Some(word) = rest.next() {
        let (option, value) =
            word.split_once('=').map_or((word.as_str(), None), |it| (it.0, Some(it.1)));
        if is_among(option, narrowing) || matches!(option, "--help" | "--version") {
            let value = value.or_else(|| {
                (!is_among(option, WITHOUT_VALUE)).then(|| rest.next())?.map(String::as_str)
            });
            selection.filters.push(format!("{option} {}", value.unwrap_or("")).trim_end().into());
        } else if value.is_none() && (is_among(option, WITH_VALUE) || word.ends_with('>')) {
            rest.next();
        } else if word.starts_with(|it: char| "-+$<>{".contains(it) || it.is_ascii_digit())
            || is_among(word, "test t nextest run llvm-cov tarpaulin discover")
                && language != Language::JavaScript
        {
            continue;
        } else if language == Language::Rust || word.contains("::") {
            selection.filters.push(word.clone());
        } else if word.contains(['/', '*'])
            || word.contains("test")
            || word.contains("spec")
            || word == "."
        {
            selection.targets.push(word.clone());
        }
    }
    selection
}
