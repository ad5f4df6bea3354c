//! The scripts of a `package.json`, run by the project's own package manager.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{is_watch_flag, read, watches};
use crate::config::project::up_to_repository_top;
use crate::input;

const TYPE_SCRIPTS: &[&str] = &["typecheck", "type-check", "check-types", "check:types", "tsc"];
const TEST_SCRIPTS: &[&str] = &["test", "test:ci", "test:run", "test:unit"];
const WORKSPACE_TESTS: &str = "CI=true pnpm --recursive --if-present run test";

pub fn checks(root: &Path) -> Vec<String> {
    let is_workspace = root.join("pnpm-workspace.yaml").is_file();
    let Some(package) = package(root).or(is_workspace.then_some(Value::Null)) else {
        return Vec::new();
    };
    let manager = manager(root);
    let first = |names: &[&str]| {
        let script = |name: &str| package["scripts"][name].as_str().filter(|text| judges(text));
        let mut scripts = names.iter().filter_map(|&name| Some((name, script(name)?)));
        let as_written = scripts.clone().find(|(_, script)| !watches(script));
        let as_written = as_written.map(|(name, script)| invocation(manager, name, script));
        as_written.or_else(|| scripts.find_map(|(_, script)| without_watching(script)))
    };
    let types = first(TYPE_SCRIPTS);
    let tests = first(TEST_SCRIPTS)
        .or_else(|| (is_workspace && members_have_tests(root, 2)).then(|| WORKSPACE_TESTS.into()))
        .or_else(|| playwright(root));
    let build = if types.is_none() && tests.is_none() { first(&["build"]) } else { None };
    [types, first(&["lint"]), build, tests].into_iter().flatten().collect()
}

/// Whether a package at most `depth` folders down has a test script.
fn members_have_tests(folder: &Path, depth: usize) -> bool {
    let has_tests = |member: &Path| {
        let package = package(member).unwrap_or_default();
        package["scripts"]["test"].as_str().is_some_and(|script| judges(script) && !watches(script))
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut members =
        entries.map(|entry| entry.path()).filter(|path| !path.ends_with("node_modules"));
    members
        .any(|member| has_tests(&member) || (depth > 1 && members_have_tests(&member, depth - 1)))
}

/// The HTML reporter would serve its page after a failure, and never end.
fn playwright(root: &Path) -> Option<String> {
    let has_config = |ending: &&str| root.join(format!("playwright.config.{ending}")).is_file();
    let command = "node_modules/.bin/playwright test --reporter=list";
    ["ts", "js", "mts", "mjs"].iter().any(has_config).then(|| command.into())
}

fn package(folder: &Path) -> Option<Value> {
    input::parse_json(&read(folder, "package.json")?, "package.json").ok()
}

/// In a monorepo only the top folder says which it is.
pub fn manager(root: &Path) -> &'static str {
    const LOCKS: [(&str, &str); 5] = [
        ("pnpm", "pnpm-lock.yaml"),
        ("yarn", "yarn.lock"),
        ("bun", "bun.lock"),
        ("bun", "bun.lockb"),
        ("npm", "package-lock.json"),
    ];
    let used_in = |folder: &Path| {
        let package = package(folder).unwrap_or_default();
        let declared = package["packageManager"].as_str().and_then(|text| text.split('@').next());
        let declared = LOCKS.iter().find(|(name, _)| Some(*name) == declared);
        declared.or_else(|| LOCKS.iter().find(|(_, lock)| folder.join(lock).exists())).copied()
    };
    up_to_repository_top(root).find_map(used_in).map_or("npm", |(name, _)| name)
}

/// False for a placeholder, whose result is always the same, and for a script that edits the work.
fn judges(script: &str) -> bool {
    let does_something = |step: &str| {
        let program = step.split_whitespace().next();
        program.is_some_and(|program| !["echo", "exit", "true", "false", ":"].contains(&program))
    };
    script.split(['&', '|', ';']).any(does_something)
        && !script.split_whitespace().any(|word| word == "--fix" || word == "--write")
}

fn invocation(manager: &str, name: &str, script: &str) -> String {
    // `bun test` is bun's own runner, not the script.
    let run = if name == "test" && manager != "bun" { "" } else { " run" };
    let command = format!("{manager}{run} {name}");
    let words: Vec<&str> = script.split_whitespace().collect();
    let has = |word: &str| words.contains(&word);
    let separator = if manager == "npm" { " --" } else { "" };
    // These watch without being asked to.
    if (has("vitest") && !has("run") && !has("--run")) || has("react-scripts") || has("craco") {
        format!("CI=true {command}")
    } else if has("ng") && has("test") && !script.contains("watch") {
        format!("{command}{separator} --watch=false")
    } else if has("karma") && !has("--single-run") {
        format!("{command}{separator} --single-run")
    } else {
        command
    }
}

/// The script's own command less its watch flag, where it is plain enough to be sure of.
fn without_watching(script: &str) -> Option<String> {
    let words: Vec<&str> = script.split_whitespace().collect();
    let kept: Vec<&str> =
        words.iter().copied().filter(|word| !is_watch_flag(word, &words)).collect();
    let command = kept.join(" ");
    let plain = !script.contains(['&', '|', ';', '"', '\'', '\n']) && !kept.is_empty();
    (plain && !watches(&command))
        .then(|| format!("CI=true PATH=\"$PWD/node_modules/.bin:$PATH\" {command}"))
}
