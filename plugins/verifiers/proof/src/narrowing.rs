//! The arguments that make a check run only some test files.

use ralph_plugin_sdk::verifier::{Host, Revision};
use ralph_verifier_common::discovery::{self, Language, folder_and_name};
use ralph_verifier_common::paths;

const MAX_FILES: usize = 50;

/// `None` unless the command is one runner with no files of its own, and all `files` are tests: a
/// helper or a fixture may bear on any test.
pub fn arguments(host: &mut dyn Host, command: &str, files: &[String]) -> Option<Vec<String>> {
    if files.is_empty() || files.len() > MAX_FILES {
        return None;
    }
    let are_tests_in = |language| {
        files
            .iter()
            .all(|path| discovery::language(path) == Some(language) && paths::has_test_name(path))
    };
    let as_paths = || files.iter().map(|path| format!("./{path}"));
    let words = runner_words(command)?;
    match words[..] {
        [.., "pytest"] if are_tests_in(Language::Python) => Some(as_paths().collect()),
        _ if is_javascript_runner(&words) && are_tests_in(Language::JavaScript) => {
            Some(files.to_vec())
        }
        [manager @ ("npm" | "pnpm" | "yarn"), "test"] if are_tests_in(Language::JavaScript) => {
            let package = host.read_text("package.json", Revision::Current).ok()?;
            let package: serde_json::Value = serde_json::from_str(&package).ok()?;
            let script = runner_words(package["scripts"]["test"].as_str()?)?;
            let separator = (manager == "npm").then(|| "--".to_owned());
            is_javascript_runner(&script)
                .then(|| separator.into_iter().chain(files.to_vec()).collect())
        }
        ["cargo", "test"] if !command.contains(" --") => {
            let target = |path: &String| {
                let is_target =
                    folder_and_name(path).0 == "tests" && paths::extension(path) == "rs";
                is_target.then(|| format!("--test={}", paths::stem(path)))
            };
            files.iter().map(target).collect()
        }
        _ => None,
    }
}

/// The words of one plain command, without its variables and options.
fn runner_words(command: &str) -> Option<Vec<&str>> {
    let is_plain = !command.contains(['&', '|', ';', '<', '>', '#', '\n', '(', '`']);
    let words =
        command.split_whitespace().filter(|word| !word.starts_with('-') && !word.contains('='));
    is_plain.then(|| words.map(|word| folder_and_name(word).1).collect())
}

fn is_javascript_runner(words: &[&str]) -> bool {
    matches!(words, [.., "jest" | "vitest"] | [.., "vitest", "run"])
}
