//! The committed components are those that the checkout's sources give.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

fn root() -> PathBuf {
    std::env::var_os("CARGO_MANIFEST_DIR").expect("cargo runs the tests").into()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

/// What no longer matches the list that `cargo xtask plugins` wrote beside a component.
fn changed_since(sources: &str, root: &Path) -> Vec<String> {
    let locked = fs::read_to_string(root.join("Cargo.lock")).unwrap().replace("\r\n", "\n");
    let changed = |line: &str| {
        let (what, value) = line.rsplit_once(' ').unwrap();
        let (kind, name) = what.split_once(' ').unwrap();
        let same = match kind {
            "file" => fs::read(root.join(name))
                .is_ok_and(|bytes| format!("{:x}", Sha256::digest(bytes)) == value),
            _ => locked.contains(&format!("name = \"{name}\"\nversion = \"{value}\"\n")),
        };
        (!same).then(|| name.to_owned())
    };
    sources.lines().filter_map(changed).collect()
}

#[test]
fn every_component_is_built_from_the_present_sources() {
    let root = root();
    let mut faults = Vec::new();
    let mut groups = vec![(root.join("tests/plugins"), root.join("tests/plugins/dist"))];
    for crates in entries(&root.join("plugins")) {
        let dist = root.join("plugins/dist").join(crates.file_name().unwrap());
        groups.push((crates, dist));
    }
    for (crates, dist) in groups {
        let is_plugin = |folder: &PathBuf| {
            fs::read_to_string(folder.join("Cargo.toml"))
                .is_ok_and(|text| text.contains("\"cdylib\""))
        };
        let mut names: Vec<_> = entries(&crates).into_iter().filter(is_plugin).collect();
        names.extend(entries(&dist));
        let names: std::collections::BTreeSet<_> =
            names.iter().filter_map(|path| path.file_stem()).collect();
        for name in names {
            let list = dist.join(name).with_extension("sources");
            match fs::read_to_string(list).map(|sources| changed_since(&sources, &root)) {
                Ok(changed) if changed.is_empty() => {}
                Ok(changed) => {
                    faults.push(format!("{name:?} is older than {}", changed.join(", ")))
                }
                Err(_) => faults.push(format!("{name:?} was never built")),
            }
        }
    }
    assert!(faults.is_empty(), "run `cargo xtask plugins`:\n{}", faults.join("\n"));
}

#[test]
fn a_changed_file_or_package_is_noticed() {
    let sources =
        format!("file Cargo.toml {}\nfile gone.rs 0\npackage serde 0.0.1\n", "0".repeat(64));
    assert_eq!(changed_since(&sources, &root()), ["Cargo.toml", "gone.rs", "serde"]);
}
