//! Lists the files that the host embeds: the components in `plugins/dist`, and the SDK's sources.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

fn main() -> Result<()> {
    let folder = |name| env::var_os(name).map(PathBuf::from).context("cargo sets this variable");
    let root = folder("CARGO_MANIFEST_DIR")?;
    let out = folder("OUT_DIR")?;
    fs::write(out.join("built_ins.rs"), built_ins(&root.join("plugins/dist"))?)?;
    fs::write(out.join("sdk_sources.rs"), texts(&root.join("host/authoring/sdk/src"))?)?;
    fs::write(out.join("contracts.rs"), texts(&root.join("wit"))?)?;
    Ok(())
}

fn built_ins(dist: &Path) -> Result<String> {
    let mut list = String::from("&[\n");
    for path in files_below(dist)? {
        if path.extension().is_some_and(|extension| extension == "wasm") {
            let name = path.file_stem().unwrap_or_default();
            let group = path.parent().and_then(Path::file_name).unwrap_or_default();
            let fields = format!("name: {name:?}, kind: Kind::{}", kind(&group.to_string_lossy()));
            writeln!(list, "BuiltIn {{ {fields}, bytes: include_bytes!({path:?}) }},")?;
        }
    }
    Ok(list + "]\n")
}

/// `PlanFormat`, from `plan-formats`.
fn kind(group: &str) -> String {
    let words = group.trim_end_matches('s').split('-');
    words.map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// Each file's path within `folder`, and its text.
fn texts(folder: &Path) -> Result<String> {
    let mut list = String::from("&[\n");
    for path in files_below(folder)? {
        if path.extension().is_some_and(|extension| extension == "rs" || extension == "wit") {
            writeln!(list, "({:?}, include_str!({path:?})),", path.strip_prefix(folder)?)?;
        }
    }
    Ok(list + "]\n")
}

fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    // Absolute, so that a target directory shared by two checkouts notices the change of checkout.
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(files_below(&path)?);
        } else {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
