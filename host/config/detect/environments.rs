//! The ways in which a command in a worktree could reach the code of the user's checkout.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::installs::{NODE_MODULES, project_folders};

/// Names the active virtual environment.
pub const ACTIVE_VENV: &str = "VIRTUAL_ENV";
pub const ACTIVE_CONDA: &str = "CONDA_PREFIX";
/// Names the environment that uv installs a project into, from the project's folder or absolutely.
pub const UV_VENV: &str = "UV_PROJECT_ENVIRONMENT";
pub const IMPORT_PATH: &str = "PYTHONPATH";
/// Two checkouts that build into one folder take each other's results for their own.
pub const SHARED_BUILD_FOLDER: &str = "CARGO_TARGET_DIR";

const PYTHON_MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

/// Python imports this at startup, if it is on its path.
pub const STARTUP_MODULE: &str = "sitecustomize.py";

/// A `STARTUP_MODULE` that moves editable installs from the first folder of a pair to the second.
pub fn startup_module(folders: &[(PathBuf, PathBuf)]) -> String {
    let pairs = folders.iter().map(|(from, to)| [from.to_string_lossy(), to.to_string_lossy()]);
    let list = serde_json::json!(pairs.collect::<Vec<_>>());
    include_str!("sitecustomize.py").replacen("= []", &format!("= {list}"), 1)
}

/// Whether a variable says where programs or code are found.
pub fn is_search_variable(name: &str) -> bool {
    let others = [ACTIVE_VENV, UV_VENV, "BUNDLE_GEMFILE", "PERL5LIB", "RUBYLIB"];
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

/// For each package in a Python environment, the files that show when it was installed.
pub fn installed_files(environment: &Path) -> Vec<PathBuf> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let versions = entries(environment.join("lib"));
    let packages = versions.flat_map(|version| entries(version.path().join("site-packages")));
    let files = |package: PathBuf| [package.join("RECORD"), package.join("__init__.py"), package];
    packages.flat_map(|package| files(package.path())).filter(|file| file.is_file()).collect()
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

pub fn is_python_manifest(file: &Path) -> bool {
    PYTHON_MANIFESTS.iter().any(|name| file.ends_with(name))
}

pub fn is_python_project(folder: &Path) -> bool {
    PYTHON_MANIFESTS.iter().any(|name| folder.join(name).exists())
}

/// The folders of a checkout that could be installed as Python packages, from its top.
fn python_projects(top: &Path, prefix: &Path) -> Vec<PathBuf> {
    let mut folders = project_folders(top, prefix);
    folders.retain(|folder| is_python_project(&top.join(folder)));
    folders
}

/// The folders of links to the source that setuptools makes for a strict editable install.
pub fn link_trees(top: &Path, prefix: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for build in python_projects(top, prefix).iter().map(|folder| folder.join("build")) {
        let entries = fs::read_dir(top.join(&build)).into_iter().flatten().flatten();
        let names = entries.map(|entry| entry.file_name());
        let names = names.filter(|name| name.as_encoded_bytes().starts_with(b"__editable__."));
        found.extend(names.map(|name| build.join(name)));
    }
    found
}

/// The one folder that a link tree mirrors. There is none if packages are renamed or gathered.
pub fn mirrored_folder(tree: &Path) -> Option<PathBuf> {
    let mut sources = BTreeSet::new();
    let mut pending = vec![PathBuf::new()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(tree.join(&folder)).ok()?.flatten() {
            let inner = folder.join(entry.file_name());
            if let Ok(target) = fs::read_link(entry.path()) {
                let source = target.ancestors().nth(inner.iter().count());
                sources.insert(source.filter(|_| target.ends_with(&inner))?.to_owned());
            } else if entry.path().is_dir() {
                pending.push(inner);
            }
        }
    }
    sources.pop_first().filter(|_| sources.is_empty())
}

/// The module that a line of Python's output says it cannot import, as a path with no extension.
pub fn missing_module(line: &str) -> Option<PathBuf> {
    let mut quoted = line.split('\'').skip(1).step_by(2);
    let module = if line.contains("No module named '") {
        quoted.next()?.to_owned()
    } else if line.contains("cannot import name '") {
        let name = quoted.next()?;
        format!("{}.{name}", quoted.next()?)
    } else {
        return None;
    };
    Some(module.split('.').collect())
}

/// Whether Python would import the file or folder at `path` as `module`.
pub fn is_module(path: &Path, module: &Path) -> bool {
    let is_code = path.extension().is_some_and(|kind| kind == "py" || kind == "so");
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (is_code || path.join("__init__.py").exists())
        && path.with_file_name(name.split('.').next().unwrap_or_default()).ends_with(module)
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
