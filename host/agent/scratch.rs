//! The private temporary folder of one turn.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::error::{Context, Error, Result};
use crate::plugin::contract::ScratchFile;

const PREFIX: &str = "ralph-turn-";
/// How much of a collected file its adapter gets.
const MAX_COLLECTED_BYTES: u64 = 1 << 20;

pub struct Places {
    pub root: PathBuf,
    pub prompt_file: PathBuf,
    /// The adapter's own folder, in which no name is taken.
    pub files: PathBuf,
}

impl Places {
    /// For a command that is only looked at.
    pub fn example() -> Self {
        Self::under(std::env::temp_dir().join(format!("{PREFIX}XXXXXX")))
    }

    fn under(root: PathBuf) -> Self {
        Self { prompt_file: root.join("prompt.md"), files: root.join("files"), root }
    }
}

/// Removed when it is dropped.
pub struct Scratch {
    pub places: Places,
    _folder: TempDir,
}

impl Scratch {
    pub fn new(prompt: &str) -> Result<Self> {
        let create = || {
            let private = Permissions::from_mode(0o700);
            let folder = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir()?;
            let places = Places::under(folder.path().into());
            fs::create_dir(&places.files)?;
            fs::write(&places.prompt_file, prompt)?;
            std::io::Result::Ok(Self { places, _folder: folder })
        };
        create().context(|| "cannot write the prompt to a temporary folder").map_err(with_hint)
    }

    pub fn write(&self, files: &[ScratchFile]) -> Result<()> {
        files.iter().try_for_each(|file| {
            let path = self.places.files.join(&file.name);
            let written = fs::write(&path, &file.contents);
            written.context(|| format!("cannot write {}", path.display())).map_err(with_hint)
        })
    }

    /// Those of the named files that exist.
    pub fn collect(&self, names: &[String]) -> Vec<ScratchFile> {
        let read = |name: &String| {
            // Opening a named pipe would never end, and a link may lead to what is hidden.
            let path = Some(self.places.files.join(name));
            let path = path.filter(|path| path.is_file() && !path.is_symlink())?;
            let mut bytes = Vec::new();
            File::open(path).ok()?.take(MAX_COLLECTED_BYTES).read_to_end(&mut bytes).ok()?;
            Some(ScratchFile {
                name: name.clone(),
                contents: String::from_utf8_lossy(&bytes).into(),
            })
        };
        names.iter().filter_map(read).collect()
    }
}

fn with_hint(error: Error) -> Error {
    let folder = std::env::temp_dir();
    error.hint(format!("make room in {}, or set TMPDIR to another folder", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_files_are_collected_and_nothing_outlasts_the_turn() {
        let scratch = Scratch::new("the prompt").unwrap();
        let Places { root, prompt_file, files } = Places::under(scratch.places.root.clone());
        let given = ScratchFile { name: "prompt.md".into(), contents: "the adapter's".into() };
        scratch.write(std::slice::from_ref(&given)).unwrap();
        fs::create_dir(files.join("folder")).unwrap();

        assert_eq!(fs::read_to_string(prompt_file).unwrap(), "the prompt");
        assert_eq!(fs::metadata(&root).unwrap().permissions().mode() & 0o777, 0o700);
        assert_eq!(scratch.collect(&["folder", "absent", "prompt.md"].map(Into::into)), [given]);
        drop(scratch);
        assert!(!root.exists());
    }
}
