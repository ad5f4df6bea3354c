//! A Python project's tests, run in the project's own environment.

use std::fs;
use std::path::{Path, PathBuf};

use super::read;

const SETTINGS: [&str; 5] =
    ["pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"];

pub fn checks(root: &Path) -> Vec<String> {
    let has = |name: &str| root.join(name).exists();
    let settings: String = SETTINGS.iter().filter_map(|name| read(root, name)).collect();
    let configured = has("pytest.ini")
        || ["[tool.pytest", "[tool:pytest]", "[pytest]"].iter().any(|name| settings.contains(name));
    let wants_pytest = configured || has("conftest.py") || settings.contains("pytest");
    let places = [(".", 0), ("tests", 2), ("test", 2), ("src", 2)];
    let found =
        places.iter().find_map(|&(name, depth)| Some((name, a_test(&root.join(name), depth)?)));
    let arguments = match found {
        _ if has("manage.py") && !wants_pytest => "manage.py test".into(),
        // A runner that finds no test fails, and would reject every story.
        None if !configured => return Vec::new(),
        Some((folder, test)) if !wants_pytest && is_for_unittest(&test) => {
            let reachable = folder == "." || root.join(folder).join("__init__.py").exists();
            let start = if reachable { String::new() } else { format!(" -s {folder}") };
            format!("-m unittest discover{start}")
        }
        _ => "-m pytest".into(),
    };
    let environments = [
        ("uv.lock", "uv run python"),
        ("poetry.lock", "poetry run python"),
        ("Pipfile.lock", "pipenv run python"),
        (".venv/bin/python", ".venv/bin/python"),
        ("venv/bin/python", "venv/bin/python"),
    ];
    let python = environments.iter().find(|(sign, _)| has(sign)).map_or("python3", |found| found.1);
    vec![format!("{python} {arguments}")]
}

/// The first test file, by name, at most `depth` folders down.
fn a_test(folder: &Path, depth: usize) -> Option<PathBuf> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder).ok()?.flatten().map(|at| at.path()).collect();
    paths.sort();
    let is_test = |path: &&PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        (name.starts_with("test_") && name.ends_with(".py")) || name.ends_with("_test.py")
    };
    let deeper = || paths.iter().find_map(|path| a_test(path, depth.checked_sub(1)?));
    paths.iter().find(is_test).cloned().or_else(deeper)
}

/// unittest only discovers files whose names begin with "test".
fn is_for_unittest(test: &Path) -> bool {
    let name = test.file_name().unwrap_or_default().to_string_lossy();
    let source = test.parent().and_then(|folder| read(folder, &name)).unwrap_or_default();
    name.starts_with("test") && source.contains("TestCase") && !source.contains("pytest")
}
