//! The host's modules depend on one another in one direction only.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up. A module may use only those of earlier lines.
const LAYERS: [&str; 17] = [
    "text",
    "error record secrets",
    "core files input prompts debug_log http",
    "paths process",
    "sandbox",
    "git plugin material",
    "journal agent authoring",
    "config",
    "plan",
    "work toolset",
    "verify story_actions",
    "attempt",
    "worker",
    "runner ui",
    "finish setup",
    "cli",
    "main",
];

/// What the loop's decisions, and the types that they are made of, must do without.
const IMPURE: [&str; 11] = [
    "std::fs",
    "std::io",
    "std::env",
    "std::process",
    "std::thread",
    "std::net",
    "Mutex",
    "RwLock",
    "::now()",
    "shown_path",
    "tracing",
];

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => {
            Vec::from_iter(path.extension().is_some_and(|end| end == "rs").then(|| path.to_owned()))
        }
    }
}

/// Each file of the host, with the name of its module and its code.
fn host() -> Vec<(String, PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("host");
    let describe = |path: PathBuf| {
        let inside = path.strip_prefix(&root).unwrap();
        let module = Path::new(inside.iter().next().unwrap()).file_stem().unwrap();
        (module.to_str().unwrap().to_owned(), inside.to_owned(), fs::read_to_string(&path).unwrap())
    };
    let is_built = |path: &PathBuf| {
        !path.starts_with(root.join("authoring/sdk"))
            && !path.starts_with(root.join("authoring/templates"))
    };
    sources(&root).into_iter().filter(is_built).map(describe).collect()
}

/// The modules that `code` names after `crate::`, alone or in braces.
fn used(code: &str) -> Vec<&str> {
    let is_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
        match rest.strip_prefix('{') {
            Some(list) => names.extend(list.split('}').next().unwrap().split(',').map(str::trim)),
            None => names.extend(rest.split(|letter| !is_name(letter)).next()),
        }
    }
    names
}

#[test]
fn a_module_uses_only_those_below_it() {
    let layer = |module: &str| {
        let found = LAYERS.iter().position(|line| line.split(' ').any(|name| name == module));
        found.unwrap_or_else(|| panic!("`{module}` has no place in LAYERS"))
    };
    let mut wrong = Vec::new();
    for (module, path, code) in host() {
        let upwards =
            used(&code).into_iter().filter(|used| *used != module && layer(used) >= layer(&module));
        wrong.extend(upwards.map(|used| format!("{} uses {used}", path.display())));
    }
    assert_eq!(wrong, [""; 0]);
    assert_eq!(used("use crate::{a, b};\ncrate::c::d()"), ["a", "b", "c"]);
}

#[test]
fn the_core_has_no_io_clock_environment_or_lock() {
    let pure: Vec<_> =
        host().into_iter().filter(|(module, ..)| module == "core" || module == "record").collect();
    assert!(pure.len() > 10);
    for (_, path, code) in pure {
        assert_eq!(IMPURE.iter().find(|word| code.contains(**word)), None, "{}", path.display());
        let allowed = ["core", "record", "error", "text"];
        assert_eq!(
            used(&code).iter().find(|name| !allowed.contains(name)),
            None,
            "{}",
            path.display()
        );
    }
}
