//! Lists the components in `plugins/dist` for the host to embed.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};

fn main() -> Result<()> {
    let folder = |name| env::var_os(name).map(PathBuf::from).context("cargo sets this variable");
    let dist = folder("CARGO_MANIFEST_DIR")?.join("plugins/dist");
    // Absolute, so that a target directory shared by two checkouts notices the change of checkout.
    println!("cargo::rerun-if-changed={}", dist.display());

    let mut list = String::from("&[\n");
    for (group, kind) in [("adapters", "Adapter"), ("verifiers", "Verifier")] {
        let entries = fs::read_dir(dist.join(group)).into_iter().flatten();
        let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "wasm"));
        paths.sort();
        for path in paths {
            let name = path.file_stem().unwrap_or_default();
            let fields = format!("name: {name:?}, kind: Kind::{kind}");
            writeln!(list, "BuiltIn {{ {fields}, bytes: include_bytes!({path:?}) }},")?;
        }
    }
    Ok(fs::write(folder("OUT_DIR")?.join("built_ins.rs"), list + "]\n")?)
}
