//! A plugin that is a Rust crate.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::build::{Form, HOW_TO_START, find_root};
use super::toolchain::{self, COMPONENT_TARGET};
use super::{script, tool, vendored};
use crate::error::{Context, Error, Result};
use crate::process::{Spec, find_program};
use crate::{files, input};

pub const MANIFEST: &str = "Cargo.toml";

/// A line of cargo's `--message-format=json` about something that it built.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

pub fn build(root: &Path, form: Form) -> Result<Vec<u8>> {
    let manifest = read_manifest(root)?;
    let rust_version = field(&manifest, "package", "rust-version").and_then(toml::Value::as_str);
    let target = (form == Form::Component).then_some(COMPONENT_TARGET);
    toolchain::require(root, rust_version, target)?;
    let built = compile(root, target, form.extension())?;
    fs::read(&built).context(|| format!("cannot read {}", built.display()))
}

/// Replaces a crate's copy of the SDK with this ralph's, and returns where the old copy went.
/// `None` if the copy was up to date.
pub fn refresh_sdk(inside: &Path) -> Result<Option<PathBuf>> {
    let root = find_root(inside)?;
    if root.join(script::FILE_NAME).is_file() {
        return Err(Error::new("only a Rust plugin keeps a copy of the SDK")
            .hint("`ralph plugin build` writes this plugin's `sdk` folder anew each time"));
    }
    let manifest = read_manifest(&root)?;
    let dependency = field(&manifest, "dependencies", "ralph-plugin-sdk");
    let path = dependency.and_then(|dependency| dependency.get("path")?.as_str());
    let sdk = root.join("sdk");
    if path.map(|path| root.join(path)).as_ref() != Some(&sdk) {
        return Err(Error::new(format!("{} does not use a copy of the SDK", root.display()))
            .hint("under [dependencies], write `ralph-plugin-sdk = { path = \"sdk\" }`"));
    }
    let fresh = vendored::files();
    let is_current = |(path, text): &(String, String)| {
        fs::read(sdk.join(path)).is_ok_and(|bytes| bytes == text.as_bytes())
    };
    if fresh.iter().all(is_current) {
        return Ok(None);
    }
    // The author may have edited the copy, so it is kept, in a folder that git ignores.
    let target = root.join("target");
    let cannot_keep = || format!("cannot move {} into {}", sdk.display(), target.display());
    fs::create_dir_all(&target).context(cannot_keep)?;
    let old =
        tempfile::TempDir::with_prefix_in("old-", &target).context(cannot_keep)?.keep().join("sdk");
    if sdk.exists() {
        fs::rename(&sdk, &old).context(cannot_keep)?;
    }
    for (path, text) in fresh {
        files::write_atomically(&sdk.join(path), text.as_bytes())?;
    }
    Ok(Some(old))
}

fn field<'a>(manifest: &'a toml::Table, table: &str, key: &str) -> Option<&'a toml::Value> {
    manifest.get(table)?.get(key)
}

fn read_manifest(root: &Path) -> Result<toml::Table> {
    let path = root.join(MANIFEST);
    let manifest = input::read_text(&path)?.parse();
    let manifest: toml::Table = manifest.context(|| format!("cannot read {}", path.display()))?;
    let types = field(&manifest, "lib", "crate-type").and_then(toml::Value::as_array);
    if !types.is_some_and(|types| types.contains(&"cdylib".into())) {
        return Err(Error::new(format!("{} is not a plugin's crate", path.display()))
            .hint("a plugin has `crate-type = [\"cdylib\"]` under `[lib]`")
            .hint(HOW_TO_START));
    }
    Ok(manifest)
}

/// Returns the library that cargo made.
fn compile(root: &Path, target: Option<&str>, extension: &str) -> Result<PathBuf> {
    let color = if console::colors_enabled_stderr() { "always" } else { "never" };
    let cargo = Spec::new("cargo", root)
        .args(["build", "--release", "--lib", "--message-format=json-render-diagnostics"])
        .args(["--color", color])
        .args(target.into_iter().flat_map(|target| ["--target", target]));
    let mut messages = Vec::new();
    tool::run_with_output("cargo", &cargo, |bytes| messages.extend_from_slice(bytes)).map_err(
        |error| match find_program("cc", root) {
            Some(_) => error,
            None => error.hint("if it lacks a linker, install a C compiler, such as gcc or clang"),
        },
    )?;
    messages
        .split(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Artifact>(line).ok())
        .filter(|artifact| artifact.manifest_path.parent() == Some(root))
        .flat_map(|artifact| artifact.filenames)
        .rfind(|file| file.extension().is_some_and(|found| found == extension))
        .ok_or_else(|| {
            Error::new(format!("cargo made no .{extension} file"))
                .hint("see whether `build.target` in cargo's configuration chooses another kind")
        })
}
