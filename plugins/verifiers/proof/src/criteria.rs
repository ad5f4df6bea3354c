//! Criteria that call for a kind of check which the project does not run.

use ralph_plugin_sdk::verifier::{Claim, Host, Revision};
use ralph_verifier_common::collections::Set;
use ralph_verifier_common::words::is_among;

const COMPILERS: &str = "cargo go mvn mvnw gradle gradlew dotnet javac gcc clang cmake swift tsc";
const MAX_SCRIPTS: usize = 100;

/// What a criterion may ask for, and the words of a command that does it.
struct Topic {
    phrases: &'static [&'static str],
    tools: &'static [&'static str],
}

const TOPICS: [Topic; 5] = [
    Topic {
        phrases: &["typecheck", "type check", "type-check", "no type errors"],
        tools: &[
            COMPILERS,
            "typecheck types mypy pyright basedpyright pyrefly ty flow phpstan psalm srb",
        ],
    },
    Topic {
        phrases: &["lint passes", "linter passes", "linting passes", "no lint"],
        tools: &[
            "lint eslint oxlint biome standard xo ruff flake8 pylint clippy vet staticcheck rubocop shellcheck",
        ],
    },
    Topic { phrases: &["build passes", "build succeeds"], tools: &[COMPILERS, "build make"] },
    Topic {
        phrases: &["tests pass"],
        tools: &["test tests spec check pytest unittest tox jest vitest mocha rspec phpunit ctest"],
    },
    Topic {
        phrases: &["in browser", "in the browser", "in a browser"],
        tools: &["playwright cypress puppeteer selenium wdio e2e"],
    },
];

pub fn unchecked(host: &mut dyn Host, claim: &Claim) -> Vec<String> {
    let topics = |criterion: &str| {
        let criterion = criterion.to_lowercase();
        TOPICS
            .iter()
            .filter(move |topic| topic.phrases.iter().any(|phrase| criterion.contains(phrase)))
    };
    if claim.criteria.iter().all(|criterion| topics(criterion).next().is_none()) {
        return Vec::new();
    }
    let mut run = words_run(host, claim);
    if claim.results.iter().any(|result| result.tests_run.is_some_and(|count| count > 0)) {
        run.insert("test".into());
    }
    let is_run = |topic: &Topic| {
        run.iter().any(|word| topic.tools.iter().any(|tools| is_among(word, tools)))
    };
    let unchecked = claim.criteria.iter().filter(|criterion| !topics(criterion).all(is_run));
    unchecked.map(|criterion| criterion.replace('\n', " ")).collect()
}

/// The words of the checks, and of the scripts that they name.
fn words_run(host: &mut dyn Host, claim: &Claim) -> Set<String> {
    let mut read = |path: &str| host.read_text(path, Revision::Current).ok();
    let package: serde_json::Value =
        read("package.json").and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let mut texts = claim.checks.clone();
    let mut followed = Set::default();
    let mut words = Set::default();
    while let Some(text) = texts.pop() {
        words.extend(text.split(|letter: char| !letter.is_alphanumeric()).map(str::to_lowercase));
        for word in text.split_whitespace() {
            let script = package["scripts"][word].as_str();
            let file = match word {
                "make" => Some("Makefile"),
                "just" => Some("justfile"),
                "tox" => Some("tox.ini"),
                _ => Some(word).filter(|word| word.ends_with(".sh") || word.starts_with("./")),
            };
            if (script.is_some() || file.is_some())
                && followed.len() < MAX_SCRIPTS
                && followed.insert(word.to_owned())
            {
                texts.extend(script.map(str::to_owned));
                texts.extend(file.and_then(&mut read));
            }
        }
    }
    words
}
