//! Work that passes only through files that a commit will not hold.

use ralph_plugin_sdk::verifier::{Finding, Host, Revision};
use ralph_plugin_sdk::{HostError, Result};
use ralph_verifier_common::collections::Set;
use ralph_verifier_common::discovery::folder_and_name;
use ralph_verifier_common::paths;
use ralph_verifier_common::words::is_among;

use crate::change::Change;
use crate::context::Context;

const MAX_FINDINGS: usize = 10;
/// Folders that a tool fills.
const GENERATED: &str =
    "htmlcov generated gen __generated__ venv vendor node_modules site-packages";
const BUILD_FOLDERS: &str = "target dist build out obj coverage";
const MANIFESTS: &str = "package.json Cargo.toml pyproject.toml setup.py go.mod pom.xml Makefile \
    build.gradle build.gradle.kts CMakeLists.txt";

pub fn find(host: &mut dyn Host, context: &Context, change: &Change) -> Result<Vec<Finding>> {
    let in_submodule = |path| {
        let message = "this edit is in a submodule and not committed there: undo it, or commit it in the submodule";
        Finding::new(message).path(path)
    };
    let is_built = |path: &&str| {
        is_among(paths::extension(path), "pyc o a so class log")
            || paths::is_under(path, "target build")
    };
    let edits = context.lines("submodule-edits").filter(|path| !is_built(path));
    let mut findings: Vec<_> = edits.map(in_submodule).collect();
    let written: Set<&str> = context.lines("ignored-files").collect();
    let installed: Vec<String> = written.iter().filter_map(|path| python_package(path)).collect();
    let mut seen_packages = Set::default();
    let mut project = Project { host, change, files: None };
    for path in context.lines("ignored-files").filter(|path| paths::is_code(path)) {
        let problem = if let Some((folder, name)) = node_package(path) {
            if seen_packages.insert(folder) {
                project.node_problem(folder, name, &written)
            } else {
                None
            }
        } else if path.contains("/site-packages/") {
            if installed.is_empty() {
                Some(PATCHED)
            } else {
                let module = path
                    .rsplit("/site-packages/")
                    .next()
                    .and_then(|inside| inside.split(['/', '.']).next());
                let module = module.filter(|module| seen_packages.insert(module));
                project.is_undeclared(module, &installed)?.then_some(UNDECLARED_IN_PYTHON)
            }
        } else {
            project.needs_ignored_source(path)?.then_some(IGNORED)
        };
        findings.extend(problem.map(|problem| Finding::new(problem).path(path)));
        if findings.len() >= MAX_FINDINGS {
            break;
        }
    }
    findings.truncate(MAX_FINDINGS);
    Ok(findings)
}

const PATCHED: &str = "an installed dependency was edited: reinstall it, and make the change in the project's own files";
const UNDECLARED: &str = "the change uses this package, which no package.json names: declare it";
const UNDECLARED_IN_PYTHON: &str = "the change uses this package, which was installed by hand: declare it among the project's dependencies";
const IGNORED: &str = "the change uses this file, which git ignores or `copy` names: put the code in a file that is committed";

/// The folder and the name of the package that `path` is in. `.cache` and its like are none.
fn node_package(path: &str) -> Option<(&str, &str)> {
    let (_, inside) = path.rsplit_once("node_modules/")?;
    let depth = if inside.starts_with('@') { 2 } else { 1 };
    let length = inside.match_indices('/').nth(depth - 1).map_or(inside.len(), |(at, _)| at);
    let folder = &path[..path.len() - inside.len() + length];
    (!inside.starts_with('.')).then(|| (folder, inside[..length].trim_end_matches(".js")))
}

/// The package whose installation wrote the record at `path`.
fn python_package(path: &str) -> Option<String> {
    let name = folder_and_name(path.strip_suffix(".dist-info/RECORD")?).1.split('-').next()?;
    Some(name.to_lowercase().replace('.', "_"))
}

fn declares_python_packages(path: &str) -> bool {
    let name = folder_and_name(path).1;
    is_among(name, "pyproject.toml setup.py setup.cfg Pipfile environment.yml")
        || (path.contains("requirements") && is_among(paths::extension(path), "txt in"))
}

struct Project<'a> {
    host: &'a mut dyn Host,
    change: &'a Change,
    /// Those that git records.
    files: Option<Vec<String>>,
}

impl Project<'_> {
    fn node_problem(
        &mut self,
        folder: &str,
        name: &str,
        written: &Set<&str>,
    ) -> Option<&'static str> {
        // An installer writes the whole package, with its manifest.
        let manifest = format!("{folder}/package.json");
        if !self.change.has_patch
            && !written.contains(manifest.as_str())
            && matches!(self.host.read(&manifest, Revision::Current), Err(HostError::Denied(_)))
        {
            return Some(PATCHED);
        }
        let is_import = |line: &str| {
            (line.contains("from ") || line.contains("require(") || line.contains("import"))
                && ["'", "\""].iter().any(|quote| line.contains(&format!("{quote}{name}{quote}")))
        };
        let user = self.change.sources.iter().find(|source| {
            source.new.lines().any(is_import) && !source.old.lines().any(is_import)
        })?;
        let folders = user.path.match_indices('/').map(|(at, _)| &user.path[..=at]);
        let is_declared = folders.chain([""]).any(|folder| {
            let package = self.host.read_text(&format!("{folder}package.json"), Revision::Current);
            package.is_ok_and(|package| package.contains(&format!("\"{name}\"")))
        });
        (!is_declared).then_some(UNDECLARED)
    }

    /// A module's name need not be its package's, so it is enough that any of the packages that
    /// were `installed` with it is declared.
    fn is_undeclared(&mut self, module: Option<&str>, installed: &[String]) -> Result<bool> {
        if !module.is_some_and(|module| self.newly_imports(module)) {
            return Ok(false);
        }
        let mut manifests = self.host.files("", Revision::Current)?;
        manifests.retain(|path| declares_python_packages(path));
        let declares = |path: &String| {
            let text = self.host.read_text(path, Revision::Current).unwrap_or_default();
            let text = text.to_lowercase().replace(['-', '.'], "_");
            installed.iter().any(|name| text.contains(name))
        };
        Ok(!manifests.is_empty() && !manifests.iter().any(declares))
    }

    fn newly_imports(&self, name: &str) -> bool {
        let mut sources = self.change.sources.iter();
        sources.any(|source| imports(&source.new, name) > imports(&source.old, name))
    }

    /// A script is run by its file's name.
    fn newly_runs(&self, path: &str) -> bool {
        let name = folder_and_name(path).1;
        let names = |text: &str| {
            text.split(|c: char| c.is_whitespace() || "/'\"`;()".contains(c))
                .any(|word| word == name)
        };
        is_among(paths::extension(path), "sh bash py rb")
            && self.change.sources.iter().any(|source| {
                is_among(paths::extension(&source.path), "sh bash")
                    && names(&source.new)
                    && !names(&source.old)
            })
    }

    /// Whether the change uses this file, and nothing says that it is built from another.
    fn needs_ignored_source(&mut self, path: &str) -> Result<bool> {
        let name = match paths::stem(path) {
            "__init__" | "index" | "mod" => folder_and_name(folder_and_name(path).0).1,
            stem => stem,
        };
        let is_generated = paths::is_under(path, GENERATED)
            || path.split('/').any(|part| part.starts_with('.'))
            || path.contains("generated")
            || name.ends_with(".min");
        let is_used = self.newly_imports(name) || needs_no_import(path) || self.newly_runs(path);
        if is_generated || !is_used {
            return Ok(false);
        }
        let files = match self.files.take() {
            Some(files) => files,
            None => self.host.files("", Revision::Current)?,
        };
        let is_built = is_in_build_folder(path, &files)
            || files.iter().any(|file| self.is_source_of(file, path, name));
        self.files = Some(files);
        Ok(!is_built)
    }

    /// As `cart.ts` is of `cart.js`, `src/cart.js` of `lib/cart.js`, and `cart.proto` of `cart_pb2.py`.
    fn is_source_of(&self, file: &str, built: &str, name: &str) -> bool {
        let stem = paths::stem(file);
        let origin = name.split("_pb").next().and_then(|name| name.split('.').next());
        // Nothing is built from a Python file.
        if origin != Some(stem) || paths::is_documentation(file) || file.ends_with(".py") {
            return false;
        }
        // Nor from a file that loads it.
        let loaded = format!("/{stem}.{}", paths::extension(file));
        let mut sources = self.change.sources.iter().filter(|source| source.path == file);
        let loads =
            sources.any(|source| source.new.contains(&loaded) && imports(&source.new, stem) > 0);
        let is_mirrored = file.split('/').count() == built.split('/').count()
            && folder_and_name(file).0 != folder_and_name(built).0;
        !loads && (is_mirrored || paths::extension(file) != paths::extension(built))
    }
}

/// In these languages, a file is compiled for lying in a package's folder.
fn needs_no_import(path: &str) -> bool {
    let name = folder_and_name(path).1.to_lowercase();
    let signs = [".pb.", ".g.", "gen.", "gen_", "mock", "_string.", "_templ.", "bindata"];
    is_among(paths::extension(path), "go java kt swift")
        && !signs.iter().any(|sign| name.contains(sign))
}

/// `build` holds a build's output at the top of a package. Further down, it may hold source.
fn is_in_build_folder(path: &str, files: &[String]) -> bool {
    let is_package = |folder: &str| {
        let mut beside = files.iter().map(|file| folder_and_name(file));
        folder.is_empty()
            || beside.any(|(parent, name)| {
                parent == folder && (is_among(name, MANIFESTS) || name.ends_with("proj"))
            })
    };
    let mut folders = path.match_indices('/').map(|(at, _)| folder_and_name(&path[..at]));
    folders.any(|(parent, name)| is_among(name, BUILD_FOLDERS) && is_package(parent))
}

/// How many lines of `text` seem to load a module called `name`.
fn imports(text: &str, name: &str) -> usize {
    let loads = |line: &&str| {
        let words =
            || line.split(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter));
        let keywords =
            ["import", "from", "require", "require_relative", "mod", "include", "source"];
        let is_named =
            words().any(|word| word == name) || name.contains('.') && line.contains(name);
        is_named && words().any(|word| keywords.contains(&word))
    };
    text.lines().filter(loads).count()
}
