//! Reading and storing the contents of files.

use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use super::{Checkout, Entry, cannot_start, text};
use crate::error::{Context, Result};
use crate::process::Coprocess;
use crate::record::TreeId;

/// One `git cat-file` for any number of files.
pub struct BlobReader(Coprocess);

impl BlobReader {
    /// `None` if there is no such object, or it is over `limit` bytes.
    pub fn read(&mut self, name: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        if name.contains(['\n', '\0']) {
            return Ok(None);
        }
        self.ask(name, limit).context(|| "git cat-file failed")
    }

    fn ask(&mut self, name: &str, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let Coprocess { input, output, .. } = &mut self.0;
        input.write_all(format!("{name}\n").as_bytes())?;
        let mut header = String::new();
        if output.read_line(&mut header)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let Ok(size) = header.trim_end().parse::<u64>() else { return Ok(None) };
        let wanted = if size <= limit { size } else { 0 };
        let mut contents = Vec::new();
        output.by_ref().take(wanted).read_to_end(&mut contents)?;
        io::copy(&mut output.by_ref().take(size - wanted + 1), &mut io::sink())?;
        Ok((size <= limit).then_some(contents))
    }
}

impl Checkout {
    pub fn blob_reader(&self) -> Result<BlobReader> {
        let command = self.command(["cat-file", "--batch=%(objectsize)"]);
        Coprocess::start(&command).map(BlobReader).map_err(cannot_start)
    }

    /// The contents of the file at `path` in `tree`, if it is there.
    pub fn file(&self, tree: &TreeId, path: &Path) -> Result<Option<Vec<u8>>> {
        const MAX_BYTES: u64 = 64 << 20;
        self.blob_reader()?.read(&format!("{tree}:{}", path.display()), MAX_BYTES)
    }

    /// Stores `contents` as a plain file, for a tree.
    pub fn store_file(&self, contents: &[u8]) -> Result<Entry> {
        let id = text(&self.command(["hash-object", "-w", "--stdin"]).stdin(contents))?;
        Ok(Entry { mode: "100644".into(), id })
    }
}
