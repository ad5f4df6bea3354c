//! Carrying work to a repository on another machine and back. Most work is a tree that no ref
//! names, so it travels as a pack, which is a bundle without its list of refs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Checkout, answer, cannot_start, command, text};
use crate::error::{Error, ErrorKind, Result};
use crate::files;
use crate::process::{self, CancelToken, Flow, Source, Spec};
use crate::record::CommitId;

/// What a copy of a checkout must have in common with it, beside objects.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    object_format: String,
    /// The commits at which a shallow clone's history ends, one a line.
    shallow: Option<String>,
    prefix: PathBuf,
    left_out: Vec<PathBuf>,
}

/// Who made a pack.
#[derive(Clone, Copy)]
pub enum Sender {
    Coordinator,
    Worker,
}

impl Checkout {
    pub fn layout(&self) -> Result<Layout> {
        let shallow = files::read_optional(&self.common_directory.join("shallow"))?;
        Ok(Layout {
            object_format: self.run(["rev-parse", "--show-object-format"])?,
            shallow: shallow.map(|list| String::from_utf8_lossy(&list).into_owned()),
            prefix: self.prefix.clone(),
            left_out: self.left_out.clone(),
        })
    }

    /// Makes an empty repository at `top`. It has no remote, and no hook of this machine's.
    pub fn create_copy(top: &Path, layout: &Layout) -> Result<Self> {
        let root = top.join(&layout.prefix);
        files::create_private_folder(&root)?;
        let format = format!("--object-format={}", layout.object_format);
        text(&command(top).args(["init", "--quiet", "--template=", &format]))?;
        let settings = [
            ("user.name", "ralph"),
            ("user.email", "ralph@localhost"),
            // No ref keeps what the coordinator has sent, so an agent's `git gc` would remove it.
            ("extensions.preciousObjects", "true"),
        ];
        for (key, value) in settings {
            text(&command(top).args(["config", key, value]))?;
        }
        if let Some(shallow) = &layout.shallow {
            files::write_atomically(&top.join(".git/shallow"), shallow.as_bytes())?;
        }
        Ok(Self::open(&root)?.leaving_out(layout.left_out.clone()))
    }

    pub fn check_out_detached(&self, commit: &CommitId) -> Result<()> {
        self.run(["checkout", "--quiet", "--detach", commit.as_str(), "--"]).map(drop)
    }

    /// Names what `commit` uses to keep files outside git's own objects, if anything.
    pub fn content_kept_elsewhere(&self, commit: &CommitId) -> Result<Option<&'static str>> {
        let has = |pattern, file| {
            let grep =
                ["grep", "--quiet", "--extended-regexp", pattern, commit.as_str(), "--", file];
            answer(&self.command(grep)).map(|found| found.is_some())
        };
        Ok(if has(r"^\[submodule", ":(top).gitmodules")? {
            Some("submodules")
        } else if has("^[^#]*[[:space:]]filter=", ":(top,glob)**/.gitattributes")? {
            Some("files that go through a git filter such as LFS")
        } else {
            None
        })
    }

    /// Hands `send` a pack, part by part, of all that `wanted` lead to and `known` do not.
    pub fn pack(
        &self,
        wanted: &[String],
        known: &[String],
        cancel: &CancelToken,
        send: &dyn Fn(&[u8]) -> Result<()>,
    ) -> Result<()> {
        // Git leaves out a known commit's files only if that commit is a parent of a wanted one.
        let known = known.iter().map(|id| format!("^{id}\n^{id}^{{tree}}\n"));
        let list: String = wanted.iter().map(|id| format!("{id}\n")).chain(known).collect();
        let options = "pack-objects --quiet --revs --stdout --delta-base-offset";
        let pack = self.command(options.split(' ')).stdin(list);
        let mut sent = Ok(());
        let mut errors = String::new();
        let ending = process::stream(&pack, cancel, &mut |source, bytes| {
            match source {
                Source::Stdout if sent.is_ok() => sent = send(bytes),
                Source::Stdout => {}
                _ => errors += &String::from_utf8_lossy(bytes),
            }
            if sent.is_ok() { Flow::Continue } else { Flow::Abandon }
        });
        sent?;
        match ending.map_err(cannot_start)? {
            ending if ending.success() => Ok(()),
            ending => Err(Error::new(format!("git pack-objects {ending}: {}", errors.trim()))
                .with_kind(ErrorKind::Git)),
        }
    }

    /// Fails for a pack that is cut. A worker's objects must also be well formed and complete, which
    /// cannot be asked of a project's old history.
    pub fn unpack(&self, pack: &Path, sender: Sender) -> Result<()> {
        let git = self.command(match sender {
            Sender::Coordinator => &["index-pack", "--stdin"][..],
            Sender::Worker => &["unpack-objects", "-q", "--strict"],
        });
        // By way of a shell, since a pack may be too large to hold in memory.
        let shell = Spec::shell("exec git \"$@\" < \"$0\"", &self.top).args([pack]).args(&git.args);
        let unpacked =
            process::output(&Spec { env: git.env.clone(), ..shell }).map_err(cannot_start)?;
        if unpacked.ending.success() { Ok(()) } else { Err(super::failure(&git, &unpacked)) }
    }

    pub fn ensure_present(&self, ids: &[String]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let found =
            text(&self.command(["cat-file", "--batch-check"]).stdin(ids.join("\n") + "\n"))?;
        let missing = found.lines().find(|line| line.ends_with(" missing"));
        missing.map_or(Ok(()), |line| Err(Error::new(line).with_kind(ErrorKind::Git)))
    }

    /// The refs under which a run has saved work, by their names within that run's.
    pub fn saved_refs(&self, run: u32) -> Result<BTreeMap<String, CommitId>> {
        let format = "--format=%(refname:lstrip=3) %(objectname)";
        let listed = self.run(["for-each-ref", format, &format!("refs/ralph/{run}/")])?;
        let refs = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(refs.map(|(name, id)| (name.to_owned(), CommitId::new(id))).collect())
    }

    /// One of another repository's `saved_refs`. A ref that is here already stays as it is.
    pub fn add_saved_ref(&self, run: u32, name: &str, commit: &CommitId) -> Result<()> {
        let reference = format!("refs/ralph/{run}/{name}");
        if self.resolve(&reference)?.is_none() {
            self.run(["update-ref", &reference, commit.as_str(), ""])?;
        }
        Ok(())
    }
}
