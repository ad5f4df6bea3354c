//! Helpers and settings that only tests use, and that lie outside the tests' own folders. A new
//! test that fails without one of them says nothing about the product.

use ralph_verifier_common::collections::Set;
use ralph_verifier_common::discovery::folder_and_name;
use ralph_verifier_common::paths;
use ralph_verifier_common::words::is_among;
use serde_json::Value;

const HELPERS: &str = "testutil testutils testhelper testhelpers testsupport testsetup setuptests";
/// How their names begin.
const SETTINGS: &str = "pytest.ini jest. vitest. .mocharc playwright.config. phpunit.xml \
    requirements-dev requirements-test dev-requirements test-requirements";
const MANIFESTS: &str = "go.mod go.sum Cargo.toml Cargo.lock pom.xml build.gradle build.gradle.kts";

pub fn is_helper(path: &str) -> bool {
    let mut names = folder_and_name(path).0.split('/').chain([paths::stem(path)]);
    names.any(|name| is_among(&name.to_lowercase().replace(['-', '_'], ""), HELPERS))
}

pub fn is_setting(path: &str) -> bool {
    SETTINGS.split_whitespace().any(|start| folder_and_name(path).1.starts_with(start))
}

/// Whether a build fetches the dependencies that this file names.
pub fn is_manifest(path: &str) -> bool {
    is_among(folder_and_name(path).1, MANIFESTS)
}

/// Whether a manifest has only gained lines, and none for a part of the project itself.
pub fn only_adds_dependencies(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|text| text.lines().map(dependency_on).collect::<Set<_>>());
    let is_own_part = |line: &&str| {
        ["path", "members", "[[bin", "<module>"].iter().any(|word| line.contains(word))
    };
    !old.is_empty() && old.is_subset(&new) && !new.difference(&old).any(is_own_part)
}

/// Go moves a lone `require` into a block when it gets a second.
fn dependency_on(line: &str) -> &str {
    line.trim().trim_start_matches("require ")
}

/// Whether it configures the product's build, and perhaps its tests too.
pub fn may_hold_settings(path: &str) -> bool {
    folder_and_name(path).1.starts_with("vite.config.")
}

/// Whether a test runner's settings may be one section of this file.
pub fn is_shared(path: &str) -> bool {
    is_among(folder_and_name(path).1, "pyproject.toml setup.cfg tox.ini package.json")
}

/// Such a file without that section.
pub fn without_test_section(text: &str) -> String {
    if let Ok(Value::Object(mut package)) = serde_json::from_str(text) {
        package.retain(|key, _| !is_among(key, "jest mocha ava"));
        return Value::Object(package).to_string();
    }
    let mut is_pytests = false;
    let is_kept = |line: &&str| {
        if line.starts_with('[') {
            is_pytests = line.contains("pytest");
        }
        !is_pytests && !line.trim().is_empty()
    };
    text.lines().filter(is_kept).collect::<Vec<_>>().join("\n")
}
