//! Where a project lies in its checkout, and the names of the files that ralph manages there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::error::Result;
use crate::input;

/// What ralph writes into a project, and git should ignore.
pub const OWN_FOLDERS: [&str; 3] = [".ralph/", ".ralph-archive/", ".ralph-last-branch"];

/// A file's bytes, or no file.
pub type Contents = Option<Vec<u8>>;

/// By key: the path from the top of the checkout, or an absolute path outside it.
pub type Files = BTreeMap<PathBuf, Contents>;

/// Bytes that are serialised as base64.
#[derive(Clone)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        BASE64_STANDARD.decode(text).map(Self).map_err(de::Error::custom)
    }
}

/// For `#[serde(with)]`.
pub mod files_as_base64 {
    use super::{BTreeMap, Bytes, Deserialize, Deserializer, Files, PathBuf, Serializer};

    pub fn serialize<S: Serializer>(files: &Files, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(files.iter().map(|(key, file)| (key, file.clone().map(Bytes))))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Files, D::Error> {
        let files = BTreeMap::<PathBuf, Option<Bytes>>::deserialize(deserializer)?;
        Ok(files.into_iter().map(|(key, file)| (key, file.map(|bytes| bytes.0))).collect())
    }
}

/// The loop's standing instructions: plain text that replaces the built-in ones.
pub fn prompt_path(root: &Path, name: &str) -> PathBuf {
    root.join(format!(".ralph/{name}-prompt.md"))
}

#[derive(Clone)]
pub struct ProjectPaths {
    pub top: PathBuf,
    /// The project's folder, relative to `top`.
    pub prefix: PathBuf,
}

impl ProjectPaths {
    pub fn root(&self) -> PathBuf {
        self.top.join(&self.prefix)
    }

    /// The key in `Files` of a path from the project's folder. Links are followed, since git
    /// would see a change in their target.
    pub fn key(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.root().join(path);
        let to_be_made = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let path = path.canonicalize().ok().or_else(to_be_made).unwrap_or(path);
        path.strip_prefix(&self.top).unwrap_or(&path).to_owned()
    }

    /// A key as an agent in the project's folder would write it.
    pub fn name(&self, key: &Path) -> String {
        let climb = || self.prefix.iter().map(|_| "..").collect::<PathBuf>().join(key);
        let name = key.strip_prefix(&self.prefix).map_or_else(|_| climb(), Path::to_owned);
        name.display().to_string()
    }

    pub fn read(&self, key: &Path) -> Result<Contents> {
        let path = self.top.join(key);
        path.exists().then(|| input::read_bytes(&path)).transpose()
    }
}
