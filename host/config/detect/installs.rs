//! How a project's dependencies are installed in a new checkout, told from its files alone.

use std::fs;
use std::path::{Path, PathBuf};

use super::node;

/// One package manager's work in one folder.
pub struct Install {
    /// From the top of the checkout.
    pub folder: PathBuf,
    pub command: &'static str,
    /// The names of the files that say what to install.
    pub inputs: &'static [&'static str],
    /// Where it goes, in `folder`.
    pub output: &'static str,
}

impl Install {
    /// Each package of a workspace has a manifest of its own, at any depth.
    pub fn reads(&self, path: &Path) -> bool {
        path.starts_with(&self.folder) && self.inputs.iter().any(|name| path.ends_with(name))
    }
}

const NODE_INPUTS: &[&str] = &[
    "package.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "pnpm-workspace.yaml",
    "yarn.lock",
    "bun.lock",
    "bun.lockb",
];
const PYTHON_INPUTS: &[&str] = &["pyproject.toml", "uv.lock", "poetry.lock"];
/// Those that only a `setup` command reads.
const OTHER_INPUTS: &[&str] = &[
    "Gemfile",
    "Gemfile.lock",
    "Pipfile",
    "Pipfile.lock",
    "composer.json",
    "composer.lock",
    "environment.yml",
    "mix.exs",
    "mix.lock",
    "setup.cfg",
    "setup.py",
];
pub const NODE_MODULES: &str = "node_modules";
/// How far below the project's folder a part such as `apps/web` is looked for.
const MAX_DEPTH: usize = 2;

/// Whether a change to this file may need another install. Cargo and Go install as they build.
pub fn names_dependencies(file: &Path) -> bool {
    let is_requirements = file.to_string_lossy().contains("requirements")
        && file.extension().is_some_and(|end| end == "txt");
    let mut names = [NODE_INPUTS, PYTHON_INPUTS, OTHER_INPUTS].into_iter().flatten();
    is_requirements || names.any(|name| file.ends_with(name))
}

/// For the `worktree`'s project at `prefix`. A folder below it matters if the `users` checkout has
/// an install there, or if a story has made it.
pub fn detect_installs(worktree: &Path, users: &Path, prefix: &Path) -> Vec<Install> {
    let mut installs = Vec::new();
    for folder in project_folders(worktree, prefix) {
        let is_installed = |output: &str| users.join(&folder).join(output).exists();
        let is_above = prefix.starts_with(&folder);
        let here = worktree.join(&folder);
        let is_member = installs.iter().any(|known: &Install| {
            known.output == NODE_MODULES && folder.starts_with(&known.folder)
        });
        let node = node_command(&here, is_installed(NODE_MODULES) && !is_member);
        let found = [
            node.map(|command| (command, NODE_INPUTS, NODE_MODULES)),
            python_command(&here).map(|command| (command, PYTHON_INPUTS, ".venv")),
        ];
        for (command, inputs, output) in found.into_iter().flatten() {
            let is_new = !inputs.iter().any(|name| users.join(&folder).join(name).exists());
            if is_above || is_installed(output) || is_new {
                installs.push(Install { folder: folder.clone(), command, inputs, output });
            }
        }
    }
    installs
}

/// The folders from the top of the checkout down to the project's, and those just below it.
pub fn project_folders(top: &Path, prefix: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = prefix.ancestors().map(Path::to_owned).collect();
    folders.reverse();
    let mut level = vec![prefix.to_owned()];
    for _ in 0..MAX_DEPTH {
        level = level.iter().flat_map(|folder| subfolders(top, folder)).collect();
        level.sort();
        folders.extend(level.clone());
    }
    folders
}

fn subfolders(top: &Path, folder: &Path) -> Vec<PathBuf> {
    let is_source = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        entry.file_type().is_ok_and(|kind| kind.is_dir())
            && !name.as_encoded_bytes().starts_with(b".")
            && name != NODE_MODULES
            && !entry.path().join("pyvenv.cfg").exists()
    };
    let entries = fs::read_dir(top.join(folder)).into_iter().flatten().flatten();
    entries.filter(is_source).map(|entry| folder.join(entry.file_name())).collect()
}

/// None of these changes a lock file or makes one.
fn node_command(folder: &Path, is_wanted_without_lock: bool) -> Option<&'static str> {
    let has = |name: &str| folder.join(name).is_file();
    let is_workspace = has("pnpm-workspace.yaml");
    if !has("package.json") && !is_workspace {
        return None;
    }
    let unlocked = |command| (is_wanted_without_lock || is_workspace).then_some(command);
    match if is_workspace { "pnpm" } else { node::manager(folder) } {
        "pnpm" if has("pnpm-lock.yaml") => {
            Some("CI=true pnpm install --frozen-lockfile --prefer-offline")
        }
        "pnpm" => unlocked("CI=true pnpm install --no-lockfile --prefer-offline"),
        "yarn" if has("yarn.lock") && has(".yarnrc.yml") => Some("yarn install --immutable"),
        "yarn" if has("yarn.lock") => Some("yarn install --frozen-lockfile"),
        "yarn" => unlocked("yarn install --no-lockfile"),
        "bun" if has("bun.lock") || has("bun.lockb") => Some("bun install --frozen-lockfile"),
        "bun" => unlocked("bun install --no-save"),
        _ if has("package-lock.json") => Some("npm ci --prefer-offline --no-audit --no-fund"),
        _ => unlocked("npm install --no-package-lock --prefer-offline --no-audit --no-fund"),
    }
}

/// Both leave alone the extras that a copy of the user's environment has.
fn python_command(folder: &Path) -> Option<&'static str> {
    let commands = [
        // `uv sync --locked` would install nothing from a stale lock file.
        ("uv.lock", "uv sync --frozen --inexact && uv lock --locked"),
        (
            "poetry.lock",
            "POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true \
            poetry install --no-interaction",
        ),
    ];
    commands.into_iter().find(|(lock, _)| folder.join(lock).is_file()).map(|(_, command)| command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_manager_installs_where_its_lock_file_is() {
        let cases: [(&str, &str, &[&str]); 9] = [
            ("package.json", "", &[]),
            ("package.json node_modules/x", "", &[": npm install"]),
            ("package.json package-lock.json", "", &[": npm ci"]),
            ("package.json yarn.lock .yarnrc.yml", "", &[": yarn install --immutable"]),
            ("package.json bun.lock uv.lock", "", &[": bun install", ": uv sync"]),
            ("poetry.lock", "", &["poetry install"]),
            (
                "package.json pnpm-lock.yaml a/package.json a/node_modules/x",
                "a",
                &[": CI=true pnpm install --frozen"],
            ),
            ("web/package.json web/yarn.lock web/node_modules/x", "", &["web: yarn install"]),
            ("example/package.json example/yarn.lock", "", &[]),
        ];
        for (files, prefix, expected) in cases {
            let top = tempfile::tempdir().unwrap();
            for name in files.split(' ') {
                crate::files::write_atomically(&top.path().join(name), b"{}").unwrap();
            }
            let found = detect_installs(top.path(), top.path(), prefix.as_ref());
            assert_eq!(found.len(), expected.len(), "{files}");
            for (install, expected) in found.iter().zip(expected) {
                let found = format!("{}: {}", install.folder.display(), install.command);
                assert!(found.contains(expected), "{files}: {found}");
            }
        }
    }
}
