//! Material from files and folders.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Document, MAX_TOTAL_BYTES, Notice, html};
use crate::error::{Context, Error, Result};
use crate::input;
use crate::text::some_of;

const MAX_FOLDER_FILES: usize = 10_000;
/// The files of a folder that are read.
const EXTENSIONS: [&str; 9] = ["md", "markdown", "mdx", "rst", "adoc", "org", "txt", "html", "htm"];

/// The file or folder that an input names. A mistyped name counts too, or it would become text.
pub fn named_path(given: &str) -> Option<&Path> {
    let ends_like_folder = given.ends_with('/') && !given.contains(char::is_whitespace);
    let path = Path::new(given);
    input::named_file(given).or((ends_like_folder || path.is_dir()).then_some(path))
}

pub fn read(path: &Path, notify: &mut dyn FnMut(Notice)) -> Result<Vec<Document>> {
    if path.is_dir() { read_folder(path, notify) } else { Ok(vec![read_file(path)?]) }
}

fn read_file(path: &Path) -> Result<Document> {
    let origin = path.display().to_string();
    let mut text = input::read_text(path)?;
    if has_extension(path, &["html", "htm"]) {
        text =
            html::to_markdown(&text).map_err(|error| Error::new(format!("{origin}: {error}")))?;
    }
    Ok(Document { origin, text })
}

fn read_folder(folder: &Path, notify: &mut dyn FnMut(Notice)) -> Result<Vec<Document>> {
    let (paths, others): (Vec<_>, Vec<_>) =
        files_below(folder)?.into_iter().partition(|path| has_extension(path, &EXTENSIONS));
    if paths.is_empty() {
        let endings = EXTENSIONS.join(", .");
        return Err(Error::new(format!("{} holds no documents", folder.display()))
            .hint(format!("ralph looks for .{endings}; give any other file by its name")));
    }
    if !others.is_empty() {
        let names: Vec<_> = others.iter().map(|path| path.to_string_lossy()).collect();
        notify(Notice::Skipped(format!("not documents, so not read: {}", some_of(&names))));
    }
    let mut documents = Vec::new();
    let mut bytes = 0;
    for path in paths {
        match read_file(&path) {
            Ok(document) => {
                bytes += document.text.len();
                documents.push(document);
            }
            Err(error) => notify(Notice::Skipped(error.to_string())),
        }
        if bytes > MAX_TOTAL_BYTES {
            return Err(too_large(folder, &format!("{} MiB of text", MAX_TOTAL_BYTES >> 20)));
        }
    }
    Ok(documents)
}

/// In order of their paths, without hidden files and installed packages. Links are not followed,
/// since one could lead out of the folder or back into it.
fn files_below(top: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        let cannot_read = || format!("cannot read {}", folder.display());
        for entry in fs::read_dir(&folder).context(cannot_read)? {
            let entry = entry.context(cannot_read)?;
            let name = entry.file_name();
            if name.as_encoded_bytes().starts_with(b".") || name == "node_modules" {
                continue;
            }
            let kind = entry.file_type().context(cannot_read)?;
            if kind.is_dir() {
                folders.push(entry.path());
            } else if kind.is_file() {
                files.push(entry.path());
            }
            if files.len() > MAX_FOLDER_FILES {
                return Err(too_large(top, &format!("{MAX_FOLDER_FILES} files")));
            }
        }
    }
    files.sort();
    Ok(files)
}

fn too_large(folder: &Path, limit: &str) -> Error {
    Error::new(format!("{} holds more than the limit of {limit}", folder.display()))
        .hint("give only the folders or files that describe the feature")
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let found = path.extension().unwrap_or_default();
    extensions.iter().any(|extension| found.eq_ignore_ascii_case(extension))
}
