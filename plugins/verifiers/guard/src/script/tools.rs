//! What is known of the programs that checks run.

use crate::discovery::{Language, folder_and_name};
use crate::words::is_among;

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

pub fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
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
                && first.starts_with(|letter: char| letter == '-' || letter.is_ascii_digit()) =>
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
                .any(|word| ["assert", "import", "require"].iter().any(|sign| word.contains(sign)));
            (program, if judges { Role::Unknown } else { Role::Chore })
        }
        _ => (program, Role::Unknown),
    };
    (name.to_owned(), role)
}
