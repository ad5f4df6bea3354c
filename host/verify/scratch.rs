//! A private folder for what a verifier's commands write. It lasts for one check.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use tempfile::TempDir;

use crate::plugin::contract::HostError;

#[derive(Default)]
pub struct Scratch(Option<TempDir>);

impl Scratch {
    /// `None` until its path has been asked for.
    pub fn folder(&self) -> Option<PathBuf> {
        self.0.as_ref().map(|folder| folder.path().into())
    }

    pub fn path(&mut self) -> Result<PathBuf, HostError> {
        let folder = match self.0.take() {
            Some(folder) => folder,
            None => tempfile::Builder::new().prefix("ralph-check-").tempdir().map_err(failed)?,
        };
        self.0.insert(folder).path().canonicalize().map_err(failed)
    }

    pub fn read(&mut self, name: &str, offset: u64, length: u32) -> Result<Vec<u8>, HostError> {
        let folder = self.path()?;
        let denied =
            || HostError::Denied(format!("`{name}` is no plain file of the scratch folder"));
        if name.starts_with('/') || name.split('/').any(|part| part == "..") {
            return Err(denied());
        }
        let found = folder.join(name).canonicalize();
        let path = found
            .map_err(|_| HostError::NotFound(format!("the scratch folder has no `{name}`")))?;
        if !path.starts_with(&folder) || !path.is_file() {
            return Err(denied());
        }
        let mut file = File::open(path).map_err(failed)?;
        file.seek(SeekFrom::Start(offset)).map_err(failed)?;
        let mut bytes = Vec::new();
        file.take(length.into()).read_to_end(&mut bytes).map_err(failed)?;
        Ok(bytes)
    }
}

fn failed(error: io::Error) -> HostError {
    HostError::Failed(format!("cannot use the scratch folder: {error}"))
}
