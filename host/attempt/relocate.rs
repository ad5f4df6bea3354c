//! Makes what points into the user's checkout point into a worktree: paths, copies and variables.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::config::environments;
use crate::error::{Context, Result};
use crate::files;

/// A larger file is a program, in which a path cannot be replaced by one of another length.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// Folders of the user's, each with the one that stands for it. The first that fits counts.
pub struct Relocation(pub Vec<(PathBuf, PathBuf)>);

impl Relocation {
    pub fn path(&self, path: &Path) -> Option<PathBuf> {
        let moved = |path: &Path| {
            let (from, to) = self.0.iter().find(|(from, _)| path.starts_with(from))?;
            Some(to.iter().chain(path.strip_prefix(from).ok()?).collect())
        };
        moved(path).or_else(|| moved(&path.is_absolute().then(|| path.canonicalize().ok())??))
    }

    /// ralph's own variables that name such a folder, as the worktree needs them.
    pub fn variables(&self) -> Vec<(String, OsString)> {
        let relocated = |(name, value): (OsString, OsString)| {
            let name =
                name.into_string().ok().filter(|name| environments::is_search_variable(name))?;
            let entry = |path: PathBuf| self.path(&path).filter(|new| new.exists()).unwrap_or(path);
            let new = env::join_paths(env::split_paths(&value).map(entry)).ok()?;
            (new != value).then_some((name, new))
        };
        env::vars_os().filter_map(relocated).collect()
    }

    /// Copies a file or a folder in place of `to`. A virtual environment then works where it is.
    pub fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        files::remove(to)?;
        let copied = fs::create_dir_all(to.parent().unwrap_or(to))
            .and_then(|()| self.copy_entry(from, to, false));
        copied.context(|| format!("cannot copy {} to {}", from.display(), to.display()))
    }

    fn copy_entry(&self, from: &Path, to: &Path, is_in_venv: bool) -> io::Result<()> {
        let metadata = from.symlink_metadata()?;
        if metadata.is_symlink() {
            return std::os::unix::fs::symlink(self.link_target(from)?, to);
        }
        if metadata.is_dir() {
            let is_in_venv = is_in_venv || environments::is_venv(from);
            fs::create_dir(to)?;
            for entry in fs::read_dir(from)? {
                let name = entry?.file_name();
                if name != "__pycache__" {
                    self.copy_entry(&from.join(&name), &to.join(&name), is_in_venv)?;
                }
            }
        } else if is_in_venv && environments::holds_paths(from) && metadata.len() < MAX_SCRIPT_BYTES
        {
            let contents = fs::read(from)?;
            fs::write(to, if contents.contains(&0) { contents } else { self.script(&contents) })?;
            fs::set_permissions(to, metadata.permissions())?;
        } else if metadata.is_file() {
            fs::copy(from, to)?;
        }
        Ok(())
    }

    /// A relative link that leaves the user's folders would lead nowhere from the worktree.
    fn link_target(&self, link: &Path) -> io::Result<PathBuf> {
        let target = fs::read_link(link)?;
        let whole = link.with_file_name("").join(&target);
        let folder = whole.parent().and_then(|folder| folder.canonicalize().ok());
        let whole = folder.zip(whole.file_name()).map(|(folder, name)| folder.join(name));
        Ok(match whole {
            Some(whole) if !self.0.iter().any(|(from, _)| whole.starts_with(from)) => whole,
            _ => self.path(&target).unwrap_or(target),
        })
    }

    /// A `#!` line cannot name a path with a space, so a shell then starts Python, as pip has it do.
    fn script(&self, contents: &[u8]) -> Vec<u8> {
        let end = contents.iter().position(|&byte| byte == b'\n').unwrap_or(contents.len());
        let (first, rest) = contents.split_at(end);
        let moved = self.text(first);
        match moved.strip_prefix(b"#!") {
            Some(python) if python.contains(&b' ') && !first.contains(&b' ') => {
                let start = [b"#!/bin/sh\n'''exec' \"", python, b"\" \"$0\" \"$@\"\n' '''"];
                [start.concat(), self.text(rest)].concat()
            }
            _ => self.text(contents),
        }
    }

    fn text(&self, mut rest: &[u8]) -> Vec<u8> {
        let mut text = Vec::new();
        while let Some(&byte) = rest.first() {
            let found = self.0.iter().find_map(|(from, to)| Some((after_folder(rest, from)?, to)));
            match found {
                Some((after, to)) => {
                    text.extend(to.as_os_str().as_bytes());
                    rest = after;
                }
                None => {
                    text.push(byte);
                    rest = &rest[1..];
                }
            }
        }
        text
    }
}

/// What follows `folder` at the start of `text`, unless that only begins a longer name.
pub fn after_folder<'a>(text: &'a [u8], folder: &Path) -> Option<&'a [u8]> {
    let rest = text.strip_prefix(folder.as_os_str().as_bytes())?;
    rest.first().is_none_or(|next| b"/'\"\r\n\t ;:)&|".contains(next)).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_folder_names_are_replaced_and_only_once() {
        let relocation = Relocation(vec![("/a/app".into(), "/a/app/.git/1".into())]);
        let text = relocation.text(b"#!/a/app/bin/python\n'/a/app' /a/app-two /a/app");
        assert_eq!(text, b"#!/a/app/.git/1/bin/python\n'/a/app/.git/1' /a/app-two /a/app/.git/1");
    }
}
