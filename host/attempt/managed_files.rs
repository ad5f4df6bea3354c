//! Reading and writing the managed files in a checkout, where an agent may have left anything.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::paths::Contents;
use crate::{files, input, secrets};

/// Anything but a readable file of a sane size is no file.
pub fn read(path: &Path) -> Contents {
    path.is_file().then(|| input::read_bytes(path).ok()).flatten()
}

pub fn write(path: &Path, contents: &Contents) -> Result<()> {
    if read(path) == *contents {
        return Ok(());
    }
    if contents.is_none() || !path.is_file() {
        files::remove(path)?;
    }
    contents.as_ref().map_or(Ok(()), |bytes| files::write_atomically(path, bytes))
}

/// Removes a link that an agent put at a managed path, or ralph would overwrite its target. The
/// user's own links are not among them, since keys are resolved.
pub fn remove_links<'a>(top: &Path, keys: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    for key in keys {
        let own_folder =
            key.parent().filter(|folder| folder.ends_with(".ralph")).map(|folder| top.join(folder));
        let not_a_folder = own_folder.filter(|folder| folder.is_symlink() || folder.is_file());
        let link = Some(top.join(key)).filter(|path| path.is_symlink());
        if let Some(obstacle) = not_a_folder.or(link) {
            files::remove(&obstacle)?;
        }
    }
    Ok(())
}

/// Where a copy of a managed file goes below `folder`.
pub fn copy_path(folder: &Path, key: &Path) -> PathBuf {
    folder.join(key.strip_prefix("/").unwrap_or(key))
}

/// That copy. ralph 1.0 kept each under its bare name.
pub fn find_copy(folder: &Path, key: &Path) -> PathBuf {
    let path = copy_path(folder, key);
    let has_folders = path.parent().is_some_and(Path::exists);
    if has_folders { path } else { folder.join(key.file_name().unwrap_or_default()) }
}

/// `found` without the secrets that it has gained, since these files are committed.
pub fn masked(shown: &Contents, found: &Contents) -> Contents {
    let count =
        |file: &Contents| secrets::variables_in(file.as_deref().unwrap_or_default()).count();
    if count(found) <= count(shown) {
        return found.clone();
    }
    found.as_ref().map(|bytes| secrets::mask(&String::from_utf8_lossy(bytes)).as_bytes().to_vec())
}
