//! What each story changed, for the page: its files, and as much of the diff as a reader can use.

use serde::Serialize;

use crate::error::Result;
use crate::git::Checkout;
use crate::record::CommitId;
use crate::text::{one_line, printable};

const MAX_FILES: usize = 200;
/// A larger diff is not read at all.
const MAX_PATCH_BYTES: usize = 8 << 20;
const MAX_LINES_IN_A_FILE: usize = 1000;
const MAX_LINE_BYTES: usize = 500;
const MAX_BYTES_IN_A_STORY: usize = 200 << 10;
/// For the diffs of all stories together.
pub const MAX_BYTES_IN_A_PAGE: usize = 2 << 20;
/// What a line's markup adds to the page.
const LINE_OVERHEAD: usize = 24;

#[derive(Serialize)]
pub struct Changed {
    files: Vec<File>,
    /// How many more files there are.
    more: usize,
    /// The commit or ref that has all of it.
    source: String,
}

#[derive(Default, Serialize)]
struct File {
    path: String,
    /// "new", "deleted" or nothing.
    what: &'static str,
    added: usize,
    removed: usize,
    lines: Vec<DiffLine>,
    left_out: usize,
}

#[derive(Serialize)]
struct DiffLine {
    class: &'static str,
    text: String,
}

impl Changed {
    /// What `commit` changed. Its lines are taken from `room`, the bytes that the page has left.
    pub fn of(git: &Checkout, commit: &CommitId, source: &str, room: &mut usize) -> Result<Self> {
        let (before, after) = git.trees_around(commit)?;
        let changes = git.changes(&before, &after)?;
        let patch = git.at_top().patch(&before, &after, &[], MAX_PATCH_BYTES)?.unwrap_or_default();
        let mut sections = sections(&patch).into_iter();
        let mut own_room = MAX_BYTES_IN_A_STORY.min(*room);
        *room -= own_room;
        let mut files = Vec::new();
        for change in changes.iter().take(MAX_FILES) {
            let what = match (&change.old, &change.new) {
                (None, _) => "new",
                (_, None) => "deleted",
                _ => "",
            };
            let mut file = File { path: one_line(&change.name(), 300), what, ..File::default() };
            for line in sections.next().into_iter().flatten() {
                file.add(line, &mut own_room);
            }
            files.push(file);
        }
        *room += own_room;
        Ok(Self { more: changes.len() - files.len(), files, source: one_line(source, 300) })
    }
}

/// The lines of each file's diff, without its header.
fn sections(patch: &str) -> Vec<Vec<&str>> {
    let mut sections: Vec<Vec<&str>> = Vec::new();
    let mut header = "";
    let mut is_in_header = false;
    for line in patch.lines() {
        if line.starts_with("diff --git ") {
            // A file that became a link has two diffs under the same header.
            if std::mem::replace(&mut header, line) != line {
                sections.push(Vec::new());
            }
            is_in_header = true;
        }
        is_in_header &= !line.starts_with("@@") && !line.starts_with("Binary files ");
        if let Some(section) = sections.last_mut().filter(|_| !is_in_header) {
            section.push(line);
        }
    }
    sections
}

impl File {
    fn add(&mut self, line: &str, room: &mut usize) {
        let class = match line.bytes().next() {
            Some(b'+') => "added",
            Some(b'-') => "removed",
            Some(b' ') | None => "",
            _ => "hunk",
        };
        self.added += usize::from(class == "added");
        self.removed += usize::from(class == "removed");
        let shown = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
        let size = shown.len() + LINE_OVERHEAD;
        if self.left_out > 0 || self.lines.len() == MAX_LINES_IN_A_FILE || size > *room {
            self.left_out += 1;
            return;
        }
        *room -= size;
        let ellipsis = if shown.len() < line.len() { "…" } else { "" };
        self.lines.push(DiffLine { class, text: printable(shown) + ellipsis });
    }
}
