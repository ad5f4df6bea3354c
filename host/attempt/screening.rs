//! What should not be in a commit: dependencies, very large files, private keys and secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::error::Result;
use crate::git::{BlobReader, Change, Checkout, Entry, EntryKind};
use crate::record::{Grade, TreeId, Verdict};
use crate::secrets;
use crate::text::some_of;

const MAX_FILE_BYTES: u64 = 50_000_000;
const DEPENDENCY_FOLDERS: [&str; 3] = ["node_modules", "bower_components", "site-packages"];
/// The folder that holds one of these is a virtual environment.
const ENVIRONMENT_MARKS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];

/// The header alone is also in programs that read keys.
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?s-u)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.{0,200}?[A-Za-z0-9+/]{60}";
    Regex::new(pattern).expect("the pattern is valid")
});

/// What a commit would add.
#[derive(Default)]
pub struct Screening {
    /// The paths of each kind that an agent may insist on.
    doubts: BTreeMap<&'static str, BTreeSet<String>>,
    /// Files, each with the variable whose value it holds.
    secrets: Vec<String>,
}

#[derive(Default)]
struct Contents {
    is_large: bool,
    has_key: bool,
    secrets: BTreeSet<&'static str>,
}

impl Screening {
    /// What `parent` has already is not held against `tree`.
    pub fn of(git: &Checkout, parent: &TreeId, tree: &TreeId) -> Result<Self> {
        let changes = git.changes(parent, tree)?;
        let mut screening = Self::default();
        let folders = new_dependency_folders(git, parent, &changes)?;
        for folder in &folders {
            screening.doubt("installed dependencies", folder);
        }
        let mut gone = git.found_ignored();
        gone.retain(|path| !git.top.join(path).exists());
        for change in changes.iter().filter(|change| change.old.is_none()) {
            if gone.iter().any(|path| path.file_name() == change.path.file_name()) {
                screening.doubt("a file that git ignored in another folder", &change.path);
            }
        }
        let mut blobs = git.blob_reader()?;
        for change in &changes {
            let in_name = secrets::variables_in(change.path.as_os_str().as_encoded_bytes());
            let in_name = in_name.filter(|_| change.old.is_none());
            screening.secrets.extend(in_name.map(|name| format!("the name of a file (${name})")));
            let new = Contents::of(&mut blobs, &change.new)?;
            if !new.is_large && !new.has_key && new.secrets.is_empty() {
                continue;
            }
            let old = Contents::of(&mut blobs, &change.old)?;
            let added = new.secrets.difference(&old.secrets);
            screening.secrets.extend(added.map(|name| format!("{} (${name})", change.name())));
            if new.is_large && !old.is_large {
                screening.doubt("a file of over 50 MB", &change.path);
            }
            if new.has_key && !old.has_key {
                screening.doubt("a private key", &change.path);
            }
        }
        Ok(screening)
    }

    fn doubt(&mut self, kind: &'static str, path: &Path) {
        self.doubts.entry(kind).or_default().insert(path.display().to_string());
    }

    /// Why this can never be committed.
    pub fn refusal(&self) -> Option<String> {
        (!self.secrets.is_empty()).then(|| {
            format!(
                "the value of a secret from the environment is in {}, and is never committed. \
                Read it from the environment, or have git ignore the file",
                some_of(&self.secrets)
            )
        })
    }

    pub fn doubts(&self) -> Option<String> {
        let describe = |(kind, paths): (_, &BTreeSet<String>)| {
            format!("{kind} ({})", some_of(&Vec::from_iter(paths)))
        };
        let described: Vec<String> = self.doubts.iter().map(describe).collect();
        (!described.is_empty()).then(|| described.join(", "))
    }

    /// `answered` are the challenges that the agent has had, and has claimed again in spite of.
    pub fn verdict(&self, answered: &[String]) -> Option<Verdict> {
        let kinds = self.doubts.keys().map(|kind| (*kind).to_owned());
        let challenges: Vec<String> = kinds.filter(|kind| !answered.contains(kind)).collect();
        let doubts = self.doubts().filter(|_| !challenges.is_empty()).map(|doubts| {
            format!(
                "the commit would hold {doubts}. Remove that, or have git ignore it. If it belongs \
                in the repository, as a test fixture may, say why and claim again"
            )
        });
        let reasons: Vec<String> = self.refusal().into_iter().chain(doubts).collect();
        (!reasons.is_empty()).then(|| Verdict { challenges, ..rejection(reasons.join("\n")) })
    }
}

/// A rejection by ralph itself, which no configuration switches off.
pub fn rejection(summary: String) -> Verdict {
    Verdict {
        plugin: "ralph".into(),
        label: "what the commit holds".into(),
        verdict: Grade::Fail,
        summary,
        findings: Vec::new(),
        warnings: Vec::new(),
        assessments: Vec::new(),
        tests_run: None,
        seconds: 0.0,
        evidence: None,
        challenges: Vec::new(),
        extras: BTreeMap::new(),
    }
}

impl Contents {
    fn of(blobs: &mut BlobReader, entry: &Option<Entry>) -> Result<Self> {
        let mut contents = Self::default();
        if let Some(entry) = entry.as_ref().filter(|entry| entry.kind() != EntryKind::Submodule) {
            let size = blobs.scan(&entry.id, |part| {
                contents.has_key |= PRIVATE_KEY.is_match(part);
                contents.secrets.extend(secrets::variables_in(part));
            })?;
            contents.is_large = size > MAX_FILE_BYTES;
        }
        Ok(contents)
    }
}

/// A project that commits such a folder may go on adding to it.
fn new_dependency_folders<'a>(
    git: &Checkout,
    parent: &TreeId,
    changes: &'a [Change],
) -> Result<BTreeSet<&'a Path>> {
    let folder_of = |path: &'a Path| {
        let is_named = |names: &[&str]| names.iter().any(|name| path.ends_with(name));
        if is_named(&ENVIRONMENT_MARKS) {
            path.parent()
        } else {
            is_named(&DEPENDENCY_FOLDERS).then_some(path)
        }
    };
    let added = changes.iter().filter(|change| change.old.is_none());
    let mut folders: BTreeSet<&Path> =
        added.filter_map(|change| change.path.ancestors().filter_map(folder_of).last()).collect();
    if !folders.is_empty() {
        let known = git.entries(parent)?;
        folders.retain(|folder| !known.contains_key(*folder));
    }
    Ok(folders)
}
