//! Reads refs and objects through one long-lived `git cat-file`, which spares a process each time.

use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use super::trees::Entry;
use super::{Oid, Worktree, cannot_start};
use crate::error::{Context, Error, Result};
use crate::process::Coprocess;

const FOLDER_MODE: &str = "40000";

const MOST_KNOWN: usize = 32;
const KNOWN_BYTES: usize = 32 * 1024;

#[derive(Clone)]
pub struct Object {
    pub id: Oid,
    pub size: u64,
    /// Empty if the object is larger than was asked for.
    pub contents: Vec<u8>,
}

/// What a name in a tree stands for.
pub enum Node {
    Folder(Oid),
    File(Oid),
    Link(Oid),
    Submodule,
}

impl Worktree {
    /// The names in a tree, in git's order. A folder's ends in a slash, which is how git sorts it.
    pub(super) fn entries(&self, tree: &str) -> Result<Vec<(Vec<u8>, Entry)>> {
        let object = self.object(&format!("{tree}^{{tree}}"), u64::MAX)?;
        let object =
            object.ok_or_else(|| Error::new(format!("git no longer has the tree {tree}")))?;
        // Each entry is a mode, a space, a name, a zero and the id's bytes.
        let (mut rest, mut entries) = (&object.contents[..], Vec::new());
        while let Some(zero) = memchr::memchr(0, rest)
            && let Some(space) = memchr::memchr(b' ', &rest[..zero])
            && let Some((entry, later)) = rest.split_at_checked(zero + 1 + object.id.len() / 2)
        {
            let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
            let id = entry[zero + 1..]
                .iter()
                .flat_map(|byte| [digit(byte >> 4), digit(byte & 15)])
                .collect();
            let mode = String::from_utf8_lossy(&entry[..space]).into_owned();
            let slash = if mode == FOLDER_MODE { &b"/"[..] } else { b"" };
            entries.push(([&entry[space + 1..zero], slash].concat(), Entry { mode, id }));
            rest = later;
        }
        Ok(entries)
    }

    /// The entry of `tree` that is called `name`.
    pub fn node(&self, tree: &str, name: &[u8]) -> Result<Option<Node>> {
        Ok(self.named(tree, name)?.map(|Entry { mode, id }| match &*mode {
            FOLDER_MODE => Node::Folder(id),
            "120000" => Node::Link(id),
            "160000" => Node::Submodule,
            _ => Node::File(id),
        }))
    }

    fn named(&self, tree: &str, name: &[u8]) -> Result<Option<Entry>> {
        let is_it =
            |(found, _): &(Vec<u8>, Entry)| found.strip_suffix(b"/").unwrap_or(found) == name;
        Ok(self.entries(tree)?.into_iter().find(is_it).map(|(_, entry)| entry))
    }

    /// What is at `path` below `tree`.
    pub(super) fn entry(&self, tree: &str, path: &Path) -> Option<Entry> {
        let folder = match path.parent()?.display().to_string().as_str() {
            "" => tree.to_owned(),
            parent => self.resolve(&format!("{tree}:{parent}")).ok()??,
        };
        self.named(&folder, path.file_name()?.as_encoded_bytes()).ok()?
    }

    pub fn has(&self, tree: &str, path: &Path) -> bool {
        self.entry(tree, path).is_some()
    }

    /// The contents of the file at `path` in `revision`, if it is there and within `limit` bytes.
    pub fn file(&self, revision: &str, path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
        let object = self.object(&format!("{revision}:{}", path.display()), limit)?;
        Ok(object.filter(|object| object.size <= limit).map(|object| object.contents))
    }

    /// The id that a revision names, if it names one.
    pub fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        Ok(self.object(revision, 0)?.map(|object| object.id))
    }

    pub fn head_tree(&self) -> Result<Oid> {
        self.tree_of(self.resolve("HEAD")?.as_deref())
    }

    /// The tree of a commit. No commit has the empty tree.
    pub fn tree_of(&self, commit: Option<&str>) -> Result<Oid> {
        let tree = match commit {
            Some(commit) => self.resolve(&format!("{commit}^{{tree}}"))?,
            None => None,
        };
        tree.map_or_else(|| self.run(["mktree"]), Ok)
    }

    /// The object that a revision names, with its contents if they are within `limit` bytes.
    pub fn object(&self, revision: &str, limit: u64) -> Result<Option<Object>> {
        if revision.contains(['\n', '\0']) {
            return Ok(None);
        }
        let key = (revision.to_owned(), limit);
        if let Some(known) = self.known.lock().unwrap().get(&key) {
            return Ok(Some(known.clone()));
        }
        let mut slot = self.reader.lock().unwrap();
        let mut reader = match slot.take() {
            Some(reader) => reader,
            None => {
                Coprocess::start(&self.command(["cat-file", "--batch"])).map_err(cannot_start)?
            }
        };
        let object = ask(&mut reader, revision, limit).context(|| "git cat-file failed")?;
        *slot = Some(reader);
        // What is named by way of an id never changes, and one story asks for the same trees often.
        let starts_with_id = revision.split([':', '^']).next().is_some_and(is_id);
        if let Some(object) =
            object.as_ref().filter(|it| starts_with_id && it.contents.len() < KNOWN_BYTES)
        {
            let mut known = self.known.lock().unwrap();
            if known.len() >= MOST_KNOWN {
                known.clear();
            }
            known.insert(key, object.clone());
        }
        Ok(object)
    }
}

pub fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn ask(reader: &mut Coprocess, revision: &str, limit: u64) -> io::Result<Option<Object>> {
    reader.input.write_all(format!("{revision}\n").as_bytes())?;
    reader.input.flush()?;
    let mut header = String::new();
    if reader.output.read_line(&mut header)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut words = header.split_whitespace();
    let (Some(id), Some(Ok(size))) = (words.next(), words.next_back().map(str::parse::<u64>))
    else {
        return Ok(None);
    };
    let wanted = if size <= limit { size } else { 0 };
    let mut contents = Vec::new();
    reader.output.by_ref().take(wanted).read_to_end(&mut contents)?;
    io::copy(&mut reader.output.by_ref().take(size - wanted + 1), &mut io::sink())?;
    Ok(Some(Object { id: id.to_owned(), size, contents }))
}
