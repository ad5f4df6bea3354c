//! Append-only files of versioned JSON lines, which a crash can tear only at the end.

use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, ErrorKind, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::record::VERSION;

pub struct Appender {
    file: File,
    path: PathBuf,
    length: u64,
}

impl Appender {
    /// Waits for any other writer to finish, then drops a last line that was never completed.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> std::io::Result<Self> {
            let file =
                OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
            file.lock()?;
            let found = file.metadata()?.len();
            let mut length = found;
            let mut last = [0];
            while length > 0 && file.read_at(&mut last, length - 1)? == 1 && last != *b"\n" {
                length -= 1;
            }
            if length < found {
                file.set_len(length)?;
            }
            Ok(Self { file, path: path.to_owned(), length })
        };
        open().context(|| format!("cannot open {}", path.display()))
    }

    pub fn append(&mut self, value: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(value).context(|| "cannot encode an event")?;
        line.push(b'\n');
        let written = self.file.write_all(&line);
        match written {
            Ok(()) => self.length += line.len() as u64,
            Err(_) => _ = self.file.set_len(self.length),
        }
        written.context(|| format!("cannot write {}", self.path.display()))
    }

    /// Returns once the lines would survive a power cut.
    pub fn sync(&self) -> Result<()> {
        self.file.sync_data().context(|| format!("cannot write {}", self.path.display()))
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn clear(&mut self) -> Result<()> {
        self.length = 0;
        self.file.set_len(0).context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Reads the whole lines that were added since it last looked.
pub struct Follower {
    path: PathBuf,
    pub position: u64,
}

impl Follower {
    pub fn new(path: PathBuf, position: u64) -> Self {
        Self { path, position }
    }

    /// Hands over each new value, with the position after it.
    pub fn read<T: DeserializeOwned>(&mut self, mut take: impl FnMut(T, u64)) -> Result<()> {
        let doing = || format!("cannot read {}", self.path.display());
        let mut file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            opened => opened.context(doing)?,
        };
        if file.metadata().context(doing)?.len() < self.position {
            self.position = 0;
        }
        file.seek(SeekFrom::Start(self.position)).context(doing)?;
        let (mut reader, mut line) = (BufReader::new(file), Vec::new());
        while reader.read_until(b'\n', &mut line).context(doing)? > 0 && line.ends_with(b"\n") {
            let start = self.position;
            self.position += line.len() as u64;
            take(decode(&line, &self.path, start)?, self.position);
            line.clear();
        }
        Ok(())
    }
}

fn decode<T: DeserializeOwned>(line: &[u8], path: &Path, position: u64) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    match serde_json::from_slice(line) {
        Ok(Versioned { version }) if version > VERSION => Err(Error::new(format!(
            "{} has format version {version}, and this ralph reads up to {VERSION}",
            path.display()
        ))
        .hint("upgrade ralph")),
        _ => serde_json::from_slice(line).map_err(|error| {
            Error::new(format!("{} is damaged at byte {position}: {error}", path.display())).hint(
                "move that file away to start afresh; commits and saved work are not affected",
            )
        }),
    }
}
