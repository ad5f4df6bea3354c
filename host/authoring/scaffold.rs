//! `ralph plugin new`: a crate that needs neither a checkout of ralph nor a published SDK.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::vendored;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::plugin::{Kind, NAME_RULE, is_name};
use crate::text::one_line;

/// Makes the folder `name`, whole or not at all.
pub fn scaffold(kind: Kind, name: &str) -> Result<()> {
    check_name(name)?;
    let is_empty_folder = || fs::read_dir(name).is_ok_and(|mut entries| entries.next().is_none());
    if fs::symlink_metadata(name).is_ok_and(|found| !found.is_dir() || !is_empty_folder()) {
        return Err(Error::new(format!("`{name}` already exists here"))
            .hint("choose another name, or move that out of the way"));
    }
    let cannot_create = || format!("cannot create the folder `{name}`");
    let partial = tempfile::Builder::new()
        .prefix(files::PARTIAL_PREFIX)
        .permissions(Permissions::from_mode(0o777))
        .tempdir_in(".")
        .context(cannot_create)?;
    let write = |folder: &Path, path: &str, text: String| {
        files::write_atomically(&folder.join(path), text.as_bytes())
    };
    for (path, text) in own_files(kind, name) {
        write(partial.path(), path, text)?;
    }
    for (path, text) in vendored::files() {
        write(&partial.path().join("sdk"), &path, text)?;
    }
    fs::rename(partial.path(), name).context(cannot_create)
}

fn check_name(name: &str) -> Result<()> {
    if is_name(name) {
        return Ok(());
    }
    let error = Error::new(format!("a plugin cannot be called `{}`", one_line(name, 80)))
        .hint(format!("a name is {NAME_RULE}"));
    let last = name.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let words = last.split([' ', '_', '.', '-']).filter(|word| !word.is_empty());
    let mended = words.collect::<Vec<_>>().join("-").to_lowercase();
    Err(if is_name(&mended) { error.hint(format!("did you mean `{mended}`?")) } else { error })
}

fn own_files(kind: Kind, name: &str) -> [(&'static str, String); 4] {
    let (source, description, usage) = match kind {
        Kind::Adapter => (
            include_str!("templates/adapter.rs"),
            format!("Runs {name} with the prompt on standard input"),
            format!("agent = \"{name}\""),
        ),
        Kind::Verifier => (
            include_str!("templates/verifier.rs"),
            "Rejects a change that adds a TODO".to_owned(),
            format!("[[verify]]\nplugin = \"{name}\""),
        ),
        Kind::PlanFormat => (
            include_str!("templates/plan-format.rs"),
            "Runs the lines of a todo.txt".to_owned(),
            "prd = \"todo.txt\"".to_owned(),
        ),
    };
    let features = if kind == Kind::PlanFormat { r#", features = ["contract-1.1"]"# } else { "" };
    let fill = |template: &str| {
        template
            .replace("__FEATURES__", features)
            .replace("__NAME__", name)
            .replace("__KIND__", &kind.to_string())
            .replace("__DESCRIPTION__", &description)
            .replace("__USAGE__", &usage)
            .replace("__RUST_VERSION__", vendored::RUST_VERSION)
    };
    [
        (".gitignore", fill("/target\n/__NAME__.wasm\n/__NAME__.so\n/__NAME__.dylib\n")),
        ("Cargo.toml", fill(include_str!("templates/manifest.toml"))),
        ("README.md", fill(include_str!("templates/README.md"))),
        ("src/lib.rs", fill(source)),
    ]
}
