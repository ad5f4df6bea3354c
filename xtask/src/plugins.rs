//! Builds the committed components, so that the same sources give the same bytes anywhere.
//!
//! Beside each `NAME.wasm` goes `NAME.sources`: the digest of each file that the compiler read, and
//! the version of each package that it built. A plain test compares that list with the checkout.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::workspace::{cargo, output, root};

struct Plugin {
    name: String,
    manifest: PathBuf,
    /// Relative to the root.
    component: PathBuf,
}

pub fn run(arguments: &[String]) -> Result<()> {
    let (flags, names): (Vec<_>, Vec<_>) = arguments.iter().partition(|word| *word == "--check");
    let only_compares = !flags.is_empty();
    let root = root().canonicalize()?;
    let mut plugins = find(&root)?;
    if let Some(name) =
        names.iter().find(|name| !plugins.iter().any(|plugin| plugin.name == ***name))
    {
        bail!("no plugin is called `{name}`\nusage: cargo xtask plugins [NAME...] [--check]");
    }
    plugins.retain(|plugin| names.is_empty() || names.contains(&&plugin.name));

    let compiler_flags = compiler_flags(&root)?;
    let mut stale = Vec::new();
    for plugin in &plugins {
        let (bytes, sources) = build(plugin, &root, &compiler_flags)?;
        eprintln!("{}: {} KB", plugin.component.display(), bytes.len() / 1000);
        let component = root.join(&plugin.component);
        let files = [(component.with_extension("sources"), sources.into()), (component, bytes)];
        for (path, contents) in files {
            if fs::read(&path).is_ok_and(|committed| committed == contents) {
                continue;
            }
            if only_compares {
                stale.push(path.strip_prefix(&root)?.display().to_string());
            } else {
                fs::create_dir_all(path.parent().context("a file has a folder")?)?;
                fs::write(path, contents)?;
            }
        }
    }
    ensure!(stale.is_empty(), "run `cargo xtask plugins`: a build changes {}", stale.join(", "));
    Ok(())
}

/// Each folder of crates, and the folder that their components go to.
fn groups(root: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    let mut groups = vec![("tests/plugins".into(), "tests/plugins/dist".into())];
    for entry in fs::read_dir(root.join("plugins"))? {
        let group = entry?.file_name();
        groups.push((Path::new("plugins").join(&group), Path::new("plugins/dist").join(&group)));
    }
    Ok(groups)
}

fn find(root: &Path) -> Result<Vec<Plugin>> {
    let mut plugins = Vec::new();
    for (crates, dist) in groups(root)? {
        for entry in fs::read_dir(root.join(crates)).into_iter().flatten() {
            let entry = entry?;
            let manifest = entry.path().join("Cargo.toml");
            if fs::read_to_string(&manifest).is_ok_and(|text| text.contains("\"cdylib\"")) {
                let name = entry.file_name().to_string_lossy().into_owned();
                let component = dist.join(format!("{name}.wasm"));
                plugins.push(Plugin { name, manifest, component });
            }
        }
    }
    plugins.sort_by(|a, b| a.component.cmp(&b.component));
    Ok(plugins)
}

/// Panic messages hold the paths of sources, so each path of this machine gets a fixed stand-in.
fn compiler_flags(root: &Path) -> Result<String> {
    let rustc = |flag| output(Command::new("rustc").current_dir(root).arg(flag));
    let version = rustc("-vV")?;
    let commit = version.lines().find_map(|line| line.strip_prefix("commit-hash: "));
    let library = Path::new(rustc("--print=sysroot")?.trim()).join("lib/rustlib/src/rust");
    let mut stand_ins = vec![
        (root.to_owned(), "/ralph".to_owned()),
        (library, format!("/rustc/{}", commit.unwrap_or_default())),
    ];
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or(env::home_dir().map(|home| home.join(".cargo"))).context("no CARGO_HOME")?;
    // Building xtask has already unpacked a crate there, so the registry's folder exists.
    for registry in fs::read_dir(home.join("registry/src")).into_iter().flatten() {
        stand_ins.push((registry?.path(), "/registry".to_owned()));
    }
    let flag = |(from, to): &(PathBuf, _)| format!("--remap-path-prefix={}={to}", from.display());
    Ok(stand_ins.iter().map(flag).collect::<Vec<_>>().join("\x1f"))
}

/// The component, and the text of its `.sources` file.
fn build(plugin: &Plugin, root: &Path, compiler_flags: &str) -> Result<(Vec<u8>, String)> {
    // One crate at a time, or cargo would merge the features that they ask of their dependencies.
    let messages = output(
        cargo()
            .args(["rustc", "--lib", "--crate-type=cdylib", "--locked", "--profile=plugin"])
            .args(["--target=wasm32-wasip2", "--message-format=json-render-diagnostics"])
            .arg("--manifest-path")
            .arg(&plugin.manifest)
            .env("CARGO_ENCODED_RUSTFLAGS", compiler_flags)
            .env("CARGO_INCREMENTAL", "0")
            .stderr(Stdio::inherit()),
    )
    .context("the build failed; it needs `rustup target add wasm32-wasip2`")?;

    let mut files = BTreeSet::new();
    let mut packages = BTreeSet::new();
    let mut built = None;
    for line in messages.lines() {
        let message: Value = serde_json::from_str(line)?;
        let text = |pointer| message.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        if text("/reason") == "compiler-artifact" {
            files.insert(PathBuf::from(text("/manifest_path")));
            packages.insert(package(text("/package_id")));
            built = Some(PathBuf::from(text("/filenames/0")));
        }
    }
    let built = built.context("cargo built nothing")?;
    files.extend(prerequisites(&fs::read_to_string(built.with_extension("d"))?));

    let bytes = fs::read(&built)?;
    let mut lines = BTreeSet::from([file_line(&plugin.component, &bytes)]);
    for file in files {
        let file = file.canonicalize().with_context(|| format!("no {}", file.display()))?;
        let ours = |path: &&Path| {
            ["plugins", "sdk", "tests", "wit"].iter().any(|folder| path.starts_with(folder))
        };
        if let Some(relative) = file.strip_prefix(root).ok().filter(ours) {
            lines.insert(file_line(relative, &fs::read(&file)?));
        }
    }
    lines.extend(packages.iter().map(|package| format!("package {package}\n")));
    Ok((bytes, lines.into_iter().collect()))
}

fn file_line(path: &Path, contents: &[u8]) -> String {
    format!("file {} {:x}\n", path.display(), Sha256::digest(contents))
}

/// "name version", from `URL#name@version`, or from `URL/name#version`.
fn package(id: &str) -> String {
    let (url, fragment) = id.rsplit_once('#').unwrap_or_default();
    let folder = url.rsplit('/').next().unwrap_or_default();
    let (name, version) = fragment.split_once('@').unwrap_or((folder, fragment));
    format!("{name} {version}")
}

/// The files after the colon of a Makefile rule.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let list = rule.split_once(": ").unwrap_or_default().1.replace("\\ ", "\0");
    list.split_whitespace().map(|path| path.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_a_package_id_are_read() {
        assert_eq!(package("path+file:///a/sdk#ralph-plugin-sdk@1.0.0"), "ralph-plugin-sdk 1.0.0");
        assert_eq!(package("path+file:///a/unruly#1.0.0"), "unruly 1.0.0");
    }

    #[test]
    fn a_path_in_a_rule_may_have_spaces() {
        let expected = [Path::new("/my code/a.rs"), Path::new("/b.rs")];
        assert_eq!(prerequisites("/my\\ code/x.wasm: /my\\ code/a.rs /b.rs\n"), expected);
    }
}
