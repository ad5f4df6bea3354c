//! `ralph plugin build`: from a crate to the file that `ralph plugin add` takes.

use std::env::consts::DLL_EXTENSION;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::toolchain::{self, COMPONENT_TARGET};
use crate::error::{Context, Error, Exit, Result};
use crate::files;
use crate::plugin::Plugin;
use crate::process::{self, Flow, Source, Spec, Stop};

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Component,
    Native,
}

/// Builds the crate that holds `inside`, and returns the file that it wrote in the crate's root.
pub fn build(inside: &Path, form: Form) -> Result<PathBuf> {
    let package = Package::find(inside)?;
    let (target, extension) = match form {
        Form::Component => (Some(COMPONENT_TARGET), "wasm"),
        Form::Native => (None, DLL_EXTENSION),
    };
    toolchain::require(&package.root, package.rust_version.as_deref(), target)?;
    let built = package.compile(target, extension)?;
    let bytes = fs::read(&built).context(|| format!("cannot read {}", built.display()))?;
    let name = name_of(&package, &bytes, form)?;
    let path = package.root.join(name).with_extension(extension);
    files::write_atomically(&path, &bytes)?;
    Ok(path)
}

/// Loads what was built, so that a crate which is no plugin fails here and not when it is added.
fn name_of(package: &Package, bytes: &[u8], form: Form) -> Result<String> {
    let label = package.root.file_name().unwrap_or_default().to_string_lossy();
    let plugin = match form {
        Form::Component => Plugin::component(&label, &files::sha256(bytes), bytes),
        Form::Native => Plugin::library(&label, bytes),
    };
    plugin.map(|plugin| plugin.manifest().name.clone()).map_err(|error| {
        Error::new(error.message).exit(Exit::Incomplete).hint(
            "the crate must call `export_adapter!` or `export_verifier!` once, \
            on a type whose `manifest` is valid",
        )
    })
}

struct Package {
    root: PathBuf,
    rust_version: Option<String>,
}

/// A line of cargo's `--message-format=json` about something that it built.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

impl Package {
    fn find(inside: &Path) -> Result<Self> {
        let to_start = "to start one, run `ralph plugin new adapter|verifier NAME`";
        let inside =
            inside.canonicalize().context(|| format!("cannot enter {}", inside.display()))?;
        let Some(root) = inside.ancestors().find(|folder| folder.join("Cargo.toml").is_file())
        else {
            return Err(Error::new(format!("{} is not in a plugin's crate", inside.display()))
                .hint("run this in the folder that has the plugin's Cargo.toml")
                .hint(to_start));
        };
        let path = root.join("Cargo.toml");
        let cannot_read = || format!("cannot read {}", path.display());
        let manifest = fs::read_to_string(&path).context(cannot_read)?;
        let manifest: toml::Table = manifest.parse().context(cannot_read)?;
        let value = |table: &str, key: &str| manifest.get(table)?.get(key);
        let types = value("lib", "crate-type").and_then(toml::Value::as_array);
        if !types.is_some_and(|types| types.contains(&"cdylib".into())) {
            return Err(Error::new(format!("{} is not a plugin's crate", path.display()))
                .hint("a plugin has `crate-type = [\"cdylib\"]` under `[lib]`")
                .hint(to_start));
        }
        let rust_version = value("package", "rust-version").and_then(toml::Value::as_str);
        Ok(Self { root: root.into(), rust_version: rust_version.map(Into::into) })
    }

    /// Shows cargo's messages as they come, and returns the library that it made.
    fn compile(&self, target: Option<&str>, extension: &str) -> Result<PathBuf> {
        let color = if console::colors_enabled_stderr() { "always" } else { "never" };
        let cargo = Spec::new("cargo", &self.root)
            .args(["build", "--release", "--lib", "--message-format=json-render-diagnostics"])
            .args(["--color", color])
            .args(target.into_iter().flat_map(|target| ["--target", target]));
        let (mut messages, mut said) = (Vec::new(), Vec::new());
        let ending = process::stream(&cargo, &Stop::default(), &mut |source, bytes| {
            match source {
                Source::Stdout => messages.extend_from_slice(bytes),
                Source::Stderr | Source::Followed => {
                    said.extend_from_slice(bytes);
                    let _ = std::io::stderr().write_all(bytes);
                }
            }
            Flow::Continue
        });
        let ending = ending.context(|| "cannot start `cargo`")?;
        if !ending.success() {
            let hint = match String::from_utf8_lossy(&said).contains("linker `cc` not found") {
                true => "install a C compiler, such as gcc or clang: Rust links with it",
                false => "mend what cargo reports above, then build again",
            };
            let error = Error::new(format!("the plugin did not build: cargo {ending}"));
            return Err(error.hint(hint).exit(Exit::Incomplete));
        }
        let lines = messages.split(|&byte| byte == b'\n');
        lines
            .filter_map(|line| serde_json::from_slice::<Artifact>(line).ok())
            .filter(|artifact| artifact.manifest_path.parent() == Some(&self.root))
            .flat_map(|artifact| artifact.filenames)
            .rfind(|file| file.extension().is_some_and(|it| it == extension))
            .ok_or_else(|| {
                Error::new(format!("cargo made no .{extension} file")).hint(
                    "see whether `build.target` in cargo's configuration chooses another kind",
                )
            })
    }
}
