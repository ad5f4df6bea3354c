//! The plugins that this user has approved, in their data folder.
//!
//! A file is kept under its digest, and `index.json` says which files are approved. The index is
//! replaced whole, after the file is in place, so a reader needs no lock and a crash does no harm.

use std::fs::{self, File};
use std::path::PathBuf;

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use super::contract::{Kind, Manifest};
use crate::error::{Context, Error, Result};
use crate::files;

const FORMAT_VERSION: u64 = 1;
const INDEX: &str = "index.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Approved {
    pub sha256: String,
    pub kind: Kind,
    pub native: bool,
    /// The path or URL that it came from, without any password.
    pub source: String,
    /// By `plugin add`: it answers to its name in every project that does not pin another.
    pub added: bool,
    /// By `plugin sync`: kept for the projects that pin it, when another is added under its name.
    pub synced: bool,
    pub manifest: Manifest,
}

impl Approved {
    fn file_name(&self) -> String {
        let extension = if self.native { std::env::consts::DLL_EXTENSION } else { "wasm" };
        format!("{}.{extension}", self.sha256)
    }
}

#[derive(Serialize, Deserialize)]
struct Index {
    version: u64,
    plugins: Vec<Approved>,
}

pub struct Store {
    /// `None` for a user with no home.
    folder: Option<PathBuf>,
    /// Oldest first.
    pub plugins: Vec<Approved>,
}

impl Store {
    pub fn read() -> Result<Self> {
        let data = etcetera::choose_base_strategy().ok().map(|base| base.data_dir());
        // A relative folder would be inside the project, which must not approve its own plugins.
        let folder = data.filter(|data| data.is_absolute()).map(|data| data.join("ralph/plugins"));
        let Some(path) = folder.as_ref().map(|at| at.join(INDEX)).filter(|path| path.exists())
        else {
            return Ok(Self { folder, plugins: Vec::new() });
        };
        let damaged = |error: serde_json::Error| {
            Error::new(format!("{} is damaged: {error}", path.display()))
                .hint("delete that file, then add your plugins again")
        };
        let bytes = fs::read(&path).context(|| format!("cannot read {}", path.display()))?;
        let index: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
        if index["version"].as_u64().is_some_and(|version| version > FORMAT_VERSION) {
            let message = format!("{} was written by a newer ralph", path.display());
            return Err(Error::new(message).hint("upgrade ralph"));
        }
        let Index { plugins, .. } = serde_json::from_value(index).map_err(damaged)?;
        Ok(Self { folder, plugins })
    }

    /// Changes the store under a lock, then deletes every file that is not approved.
    pub fn update<T>(change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let folder = Self::read()?.folder()?;
        files::create_private_folder(&folder)
            .map_err(|error| error.hint("set XDG_DATA_HOME to a folder that you can write to"))?;
        let lock = File::open(&folder).and_then(|file| file.lock().map(|()| file));
        let _lock = lock.context(|| format!("cannot lock {}", folder.display()))?;

        let mut store = Self::read()?;
        let result = change(&mut store)?;
        store.plugins.retain(|plugin| plugin.added || plugin.synced);
        let wanted: Vec<String> = store.plugins.iter().map(Approved::file_name).collect();
        let index = Index { version: FORMAT_VERSION, plugins: store.plugins };
        let text = serde_json::to_string_pretty(&index).context(|| "cannot encode the index")?;
        files::write_atomically(&folder.join(INDEX), (text + "\n").as_bytes())?;

        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_plugin = name.split_once('.').is_some_and(|(digest, _)| is_sha256(digest));
            if (is_plugin && !wanted.contains(&name)) || name.starts_with(files::PARTIAL_PREFIX) {
                // One that stays is harmless, and the next change tries again.
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(result)
    }

    fn folder(&self) -> Result<PathBuf> {
        self.folder.clone().ok_or_else(|| {
            Error::new("there is no folder to keep plugins in").hint("set HOME to an absolute path")
        })
    }

    fn path(&self, plugin: &Approved) -> Result<PathBuf> {
        Ok(self.folder()?.join(plugin.file_name()))
    }

    /// Approves `plugin`, whose file holds `bytes`. Only within `update`.
    pub(super) fn insert(&mut self, mut plugin: Approved, bytes: &[u8]) -> Result<()> {
        files::write_atomically(&self.path(&plugin)?, bytes)?;
        if let Some(before) = self.by_digest(&plugin.sha256) {
            plugin.added |= before.added;
            plugin.synced |= before.synced;
        }
        self.plugins.retain(|other| other.sha256 != plugin.sha256);
        for other in &mut self.plugins {
            other.added &= !(plugin.added && other.manifest.name == plugin.manifest.name);
        }
        self.plugins.push(plugin);
        Ok(())
    }

    /// The one that answers to `name` where no pin says otherwise.
    pub fn added(&self, name: &str) -> Option<&Approved> {
        self.builds(name).find(|plugin| plugin.added)
    }

    /// Newest first.
    pub fn builds(&self, name: &str) -> impl Iterator<Item = &Approved> {
        self.plugins.iter().rev().filter(move |plugin| plugin.manifest.name == name)
    }

    pub fn by_digest(&self, sha256: &str) -> Option<&Approved> {
        self.plugins.iter().find(|plugin| plugin.sha256 == sha256)
    }

    /// The plugin's file, if it is still what was approved.
    pub fn bytes(&self, plugin: &Approved) -> Result<Vec<u8>> {
        let path = self.path(plugin)?;
        let what = match files::read_optional(&path)? {
            Some(bytes) if files::sha256(&bytes) == plugin.sha256 => return Ok(bytes),
            Some(_) => "has changed since it was approved: its sha256 differs",
            None => "is missing",
        };
        let message = format!("plugin `{}` {what} ({})", plugin.manifest.name, path.display());
        let command = if plugin.added { "add" } else { "sync" };
        Err(Error::new(message).hint(format!("install it again with `ralph plugin {command}`")))
    }
}

pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
