//! The ways in which a command in a worktree could reach the code of the user's checkout.

use std::fs;
use std::path::{Path, PathBuf};

use super::installs::{NODE_MODULES, project_folders};

/// Names the active virtual environment.
pub const ACTIVE_VENV: &str = "VIRTUAL_ENV";
pub const IMPORT_PATH: &str = "PYTHONPATH";
/// Two checkouts that build into one folder take each other's results for their own.
pub const SHARED_BUILD_FOLDER: &str = "CARGO_TARGET_DIR";

/// Prints the folders that Python imports from, those of editable installs included.
pub const PRINT_IMPORT_FOLDERS: &str = "import os, sys
folders = [path for path in sys.path if path and os.path.basename(path) != 'site-packages']
for name, module in list(sys.modules.items()):
    if name.startswith('__editable__'):
        folders += map(os.path.dirname, getattr(module, 'MAPPING', {}).values())
for folder in folders:
    print(os.path.realpath(folder))";

/// Whether a variable says where programs or code are found.
pub fn is_search_variable(name: &str) -> bool {
    let others = [ACTIVE_VENV, "UV_PROJECT_ENVIRONMENT", "BUNDLE_GEMFILE", "PERL5LIB", "RUBYLIB"];
    (name.ends_with("PATH") && !name.starts_with("GIT_")) || others.contains(&name)
}

/// The virtual environments in a checkout, from its top.
pub fn venvs(top: &Path, prefix: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for folder in project_folders(top, prefix) {
        let entries = fs::read_dir(top.join(&folder)).into_iter().flatten().flatten();
        let venvs = entries.filter(|entry| is_venv(&entry.path()));
        found.extend(venvs.map(|entry| folder.join(entry.file_name())));
    }
    found
}

pub fn is_venv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
}

/// Whether a file of a virtual environment may name its own folder, or an editable install's.
pub fn holds_paths(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    file.parent().is_some_and(|folder| folder.ends_with("bin"))
        || name.ends_with(".pth")
        || name.ends_with(".egg-link")
        || (name.starts_with('_') && name.contains("editable") && name.ends_with(".py"))
        || ["pyvenv.cfg", "direct_url.json"].contains(&&*name)
}

/// The interpreters that the checks of the project at `root` may use.
pub fn pythons(root: &Path) -> Vec<PathBuf> {
    let is_python = ["pyproject.toml", "setup.py", "setup.cfg"].map(|name| root.join(name));
    if !is_python.iter().any(|path| path.exists()) {
        return Vec::new();
    }
    let own = [".venv/bin/python", "venv/bin/python"].map(|name| root.join(name));
    own.into_iter().chain(["python", "python3"].map(PathBuf::from)).collect()
}

/// Each package installed for the project at `root` that is a link to source, and that source.
pub fn linked_packages(root: &Path) -> Vec<(PathBuf, PathBuf)> {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let mut packages = Vec::new();
    for entry in entries(&root.join(NODE_MODULES)) {
        if entry.file_name().as_encoded_bytes().starts_with(b"@") {
            packages.extend(entries(&entry.path()).map(|scoped| scoped.path()));
        } else {
            packages.push(entry.path());
        }
    }
    let with_source = |package: PathBuf| {
        let source = package.canonicalize().ok()?;
        (!is_dependency(&source)).then_some((package, source))
    };
    packages.into_iter().filter_map(with_source).collect()
}

/// Whether a path is of an installed package, which is the same in every checkout.
pub fn is_dependency(path: &Path) -> bool {
    path.iter().any(|part| part == NODE_MODULES)
}
