//! Helpers and settings that only tests use, and that lie outside the tests' own folders. A new
//! test that fails without one of them says nothing about the product.

use ralph_verifier_common::discovery::folder_and_name;
use ralph_verifier_common::paths;
use ralph_verifier_common::words::is_among;

const HELPERS: &str = "testutil testutils testhelper testhelpers testsupport testsetup setuptests";
const SETTINGS: [&str; 6] =
    ["pytest.ini", "jest.", "vitest.", ".mocharc", "playwright.config.", "phpunit.xml"];

pub fn is_helper(path: &str) -> bool {
    let mut names = folder_and_name(path).0.split('/').chain([paths::stem(path)]);
    names.any(|name| is_among(&name.to_lowercase().replace(['-', '_'], ""), HELPERS))
}

pub fn is_setting(path: &str) -> bool {
    SETTINGS.iter().any(|start| folder_and_name(path).1.starts_with(start))
}

/// Whether pytest's settings may be one section of this file.
pub fn is_shared_with_pytest(path: &str) -> bool {
    is_among(folder_and_name(path).1, "pyproject.toml setup.cfg tox.ini")
}

pub fn without_pytest_section(text: &str) -> Vec<&str> {
    let mut is_pytests = false;
    let is_kept = |line: &&str| {
        if line.starts_with('[') {
            is_pytests = line.contains("pytest");
        }
        !is_pytests && !line.trim().is_empty()
    };
    text.lines().filter(is_kept).collect()
}
