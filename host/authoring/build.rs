//! `ralph plugin build`: from a plugin's folder to the file that `ralph plugin add` takes.

use std::env::consts::DLL_EXTENSION;
use std::path::{Path, PathBuf};

use super::{rust, script};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::files;
use crate::plugin::Plugin;
use crate::plugin::install::User;

pub const HOW_TO_START: &str = "to start one, run `ralph plugin new KIND NAME`";

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Component,
    Native,
}

impl Form {
    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Component => "wasm",
            Self::Native => DLL_EXTENSION,
        }
    }
}

pub fn is_plugin_folder(folder: &Path) -> bool {
    [script::FILE_NAME, rust::MANIFEST].iter().any(|name| folder.join(name).is_file())
}

/// The folder of the plugin that `inside` is in.
pub(super) fn find_root(inside: &Path) -> Result<PathBuf> {
    let inside = inside.canonicalize().context(|| format!("cannot enter {}", inside.display()))?;
    let root = inside.ancestors().find(|folder| is_plugin_folder(folder));
    root.map(Into::into).ok_or_else(|| {
        Error::new(format!("{} is not in a plugin's crate or folder", inside.display()))
            .hint(format!(
                "run this in the folder that has its Cargo.toml or {}",
                script::FILE_NAME
            ))
            .hint(HOW_TO_START)
    })
}

/// Builds the plugin that `inside` is in, and returns the file that it wrote in the plugin's folder.
pub fn build(inside: &Path, form: Form, user: &impl User) -> Result<PathBuf> {
    let root = find_root(inside)?;
    let is_script = root.join(script::FILE_NAME).is_file();
    let bytes = if is_script { script::build(&root, form)? } else { rust::build(&root, form)? };

    // Loaded now, so that what is no plugin fails here and not when it is added.
    let label = root.file_name().unwrap_or_default().to_string_lossy();
    let plugin = user.wait("Loading the plugin", || match form {
        Form::Component => Plugin::component(&label, &files::sha256(&bytes), &bytes),
        Form::Native => Plugin::library(&label, &bytes),
    });
    let plugin = plugin.map_err(|error| error.with_kind(ErrorKind::Failed))?;
    let path = root.join(&plugin.manifest().name).with_extension(form.extension());
    files::write_atomically(&path, &bytes)?;
    Ok(path)
}
