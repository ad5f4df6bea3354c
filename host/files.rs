//! Reading and replacing files so that a crash leaves the old contents or the new.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::error::{Context, Result};

/// The start of the name of a file that `write_atomically` has not yet moved into place.
pub const PARTIAL_PREFIX: &str = ".ralph-partial-";

/// The file's bytes, or `None` if it does not exist.
pub fn read_optional(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).context(|| format!("cannot read {}", path.display())),
    }
}

/// Replaces a file whole, keeping its mode and writing through a link. Makes missing folders.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder)?;
        let partial = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        if let Ok(existing) = fs::metadata(&target) {
            partial.as_file().set_permissions(existing.permissions())?;
        }
        partial.as_file().write_all(bytes)?;
        partial.persist(&target)?;
        Ok(())
    };
    write().context(|| format!("cannot write {}", path.display()))
}

/// Makes the folders that `to` needs.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))
        .and_then(|()| fs::copy(from, to).map(drop))
        .context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

/// Removes a file or a folder with all it holds. One that is already gone is no error.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Err(_) => return Ok(()),
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
    };
    removed.context(|| format!("cannot remove {}", path.display()))
}

/// As `remove`, also where a tool has made its folders read-only, as Go does in its cache.
pub fn remove_forcibly(path: &Path) -> Result<()> {
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        if folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
            folders.extend(
                fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()),
            );
        }
    }
    remove(path)
}

pub fn is_empty_folder(path: &Path) -> bool {
    !path.is_symlink() && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}

/// Makes a folder, and any missing parent, that only the user can enter.
pub fn create_private_folder(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.context(|| format!("cannot create {}", path.display()))
}

/// Git has many words for a full disk, and at times none. So the disk itself is asked.
pub fn full_disk_hint(folder: &Path) -> Option<String> {
    // The write that failed has given back what it took.
    const NEXT_TO_NOTHING: u64 = 1 << 20;
    let disk = rustix::fs::statvfs(folder).ok().filter(|disk| disk.f_blocks > 0)?;
    let lacks_space = disk.f_bavail.saturating_mul(disk.f_frsize) < NEXT_TO_NOTHING;
    let lacks_inodes = disk.f_files > 0 && disk.f_favail == 0;
    (lacks_space || lacks_inodes)
        .then(|| format!("the disk of {} is full: make room", folder.display()))
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
