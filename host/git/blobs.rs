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

    /// Shows `look` an object of any size, in parts that overlap. Returns its size.
    pub fn scan(&mut self, id: &str, mut look: impl FnMut(&[u8])) -> Result<u64> {
        const PART_BYTES: u64 = 1 << 20;
        const OVERLAP_BYTES: usize = 1 << 16;
        let mut scan = || {
            let Some(size) = self.request(id)? else { return Ok(0) };
            let mut object = self.0.output.by_ref().take(size);
            let mut part = Vec::new();
            while object.by_ref().take(PART_BYTES).read_to_end(&mut part)? > 0 {
                look(&part);
                part.drain(..part.len().saturating_sub(OVERLAP_BYTES));
            }
            self.0.output.read_exact(&mut [0]).map(|()| size)
        };
        scan().context(|| "git cat-file failed")
    }

    /// The object's size. Its contents and a newline follow in the output.
    fn request(&mut self, name: &str) -> io::Result<Option<u64>> {
        self.0.input.write_all(format!("{name}\n").as_bytes())?;
        let mut header = String::new();
        if self.0.output.read_line(&mut header)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(header.trim_end().parse().ok())
    }

    fn ask(&mut self, name: &str, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let Some(size) = self.request(name)? else { return Ok(None) };
        let output = &mut self.0.output;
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
