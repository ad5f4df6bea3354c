//! `progress.txt`: what agents leave for those that come after them. It need not be UTF-8.

use std::collections::HashSet;
use std::ops::Range;

use super::document::line_end;
use crate::text::{one_line, without_middle};

pub const FILE_NAME: &str = "progress.txt";

const PATTERNS: &[u8] = b"## Codebase Patterns";

pub struct Merged {
    pub log: Vec<u8>,
    /// Text that the agent removed was put back.
    pub restored: bool,
}

pub fn header() -> Vec<u8> {
    let now = jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M");
    format!("# Ralph Progress Log\nStarted: {now}\n---\n").into_bytes()
}

pub fn with_entry(log: &[u8], story: &str, body: &str) -> Vec<u8> {
    let heading = format!("## {} - {}", jiff::ZonedDateTime::now().date(), one_line(story, 200));
    let lines = ["", &heading].into_iter().chain(body.trim_end().lines()).chain(["---"]);
    let mut added = if log.is_empty() { header() } else { Vec::new() };
    added.extend(as_lines(log, lines.map(str::as_bytes)));
    [log, &added].concat()
}

/// The Codebase Patterns and the newest entries, in at most `budget` bytes.
pub fn excerpt(log: &[u8], budget: usize) -> String {
    let (patterns, entries): (Vec<_>, Vec<_>) =
        sections(log).into_iter().partition(|section| is_patterns(&log[section.clone()]));
    let text = |section: &Range<usize>| {
        let text =
            String::from_utf8_lossy(&log[section.clone()]).replace(['\r', '\0', '\u{feff}'], "");
        let is_header = |line: &&str| {
            section.start == 0
                && (line.starts_with("# ") || line.starts_with("Started:") || *line == "---")
        };
        text.lines().skip_while(is_header).collect::<Vec<_>>().join("\n").trim().to_owned()
    };
    let patterns = patterns.iter().map(text).collect::<Vec<_>>().join("\n\n");
    let entry_bytes: usize = entries.iter().map(|entry| entry.len()).sum();
    let patterns = cut_to(&patterns, budget - entry_bytes.min(budget / 2));
    let mut newest = Vec::new();
    let mut room = budget - patterns.len();
    for entry in entries.iter().rev().map(text).filter(|entry| !entry.is_empty()) {
        let Some(left) = room.checked_sub(entry.len() + 2) else {
            newest.extend(newest.is_empty().then(|| cut_to(&entry, room.saturating_sub(2))));
            break;
        };
        newest.push(entry);
        room = left;
    }
    let parts = [patterns].into_iter().chain(newest.into_iter().rev());
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn cut_to(text: &str, bytes: usize) -> String {
    // What `without_middle` adds to say how much it left out.
    const NOTE: usize = 40;
    match bytes.checked_sub(NOTE) {
        _ if text.len() <= bytes => text.to_owned(),
        Some(kept) => without_middle(text, kept),
        None => String::new(),
    }
}

/// `log` with what an agent added to `shown` to make `edited`. A small edit of earlier text
/// is kept if nobody else has written meanwhile; a wipe or a cut never is.
pub fn merge(log: &[u8], shown: &[u8], edited: Option<&[u8]>) -> Merged {
    let edited = edited.unwrap_or_default();
    if shown.starts_with(edited) {
        let restored = !shown[edited.len()..].trim_ascii().is_empty();
        return Merged { log: log.to_vec(), restored };
    }
    if let Some(added) = edited.strip_prefix(shown) {
        let gap = if log == shown || log.is_empty() || log.ends_with(b"\n") { "" } else { "\n" };
        return Merged { log: [log, gap.as_bytes(), added].concat(), restored: false };
    }
    let new: HashSet<_> = lines(edited).collect();
    let lost: Vec<&[u8]> = lines(shown).filter(|line| !new.contains(line)).collect();
    let lost_bytes: usize = lost.iter().map(|line| line.len()).sum();
    let is_small_edit = lost_bytes * 2 < shown.len()
        && edited.len() * 10 >= shown.len() * 9
        && !lost.iter().any(|line| line.starts_with(b"## "));
    if is_small_edit && log == shown {
        return Merged { log: edited.to_vec(), restored: false };
    }
    Merged { log: with_news(log, shown, edited), restored: lost_bytes > 0 || !is_small_edit }
}

/// `log` with the lines of `edited` that `shown` lacks, under their headings.
pub fn with_news(log: &[u8], shown: &[u8], edited: &[u8]) -> Vec<u8> {
    let old: HashSet<_> = lines(shown).collect();
    let mut log = log.to_vec();
    let mut patterns = Vec::new();
    for section in sections(edited).into_iter().map(|section| &edited[section]) {
        let heading = lines(section).next().filter(|line| line.starts_with(b"## "));
        let is_new =
            |line: &&[u8]| !line.is_empty() && !old.contains(line) && Some(*line) != heading;
        let news: Vec<&[u8]> = lines(section).filter(is_new).collect();
        if is_patterns(section) {
            patterns.extend(news);
        } else if heading.is_some_and(|heading| !old.contains(heading)) {
            append_lines(&mut log, [&b""[..]].into_iter().chain(lines(section.trim_ascii_end())));
        } else if !news.is_empty() {
            append_lines(&mut log, [&b""[..]].into_iter().chain(heading).chain(news));
        }
    }
    add_patterns(&mut log, patterns);
    log
}

fn add_patterns(log: &mut Vec<u8>, mut patterns: Vec<&[u8]>) {
    let all = sections(log);
    let existing = all.iter().find(|section| is_patterns(&log[(*section).clone()]));
    let known: HashSet<&[u8]> = existing.iter().flat_map(|at| lines(&log[(*at).clone()])).collect();
    patterns.retain(|line| !known.contains(line) && *line != b"---");
    if patterns.is_empty() {
        return;
    }
    let at = match existing {
        Some(section) => {
            let list = log[section.clone()].trim_ascii_end();
            let end =
                section.start + list.strip_suffix(b"---").unwrap_or(list).trim_ascii_end().len();
            memchr::memchr(b'\n', &log[end..]).map_or(log.len(), |length| end + length + 1)
        }
        None => {
            patterns.insert(0, PATTERNS);
            patterns.push(b"");
            all.iter()
                .find(|at| log[at.start..].starts_with(b"## "))
                .map_or(log.len(), |at| at.start)
        }
    };
    let rest = log.split_off(at);
    append_lines(log, patterns.into_iter());
    log.extend(rest);
}

/// The log, cut before each `## ` heading and after the rule that ends a list of patterns.
fn sections(log: &[u8]) -> Vec<Range<usize>> {
    let headings = memchr::memmem::find_iter(log, b"\n## ").map(|at| at + 1);
    let mut sections = Vec::new();
    let mut start = 0;
    for end in headings.chain([log.len()]) {
        let section = &log[start..end];
        let rule = is_patterns(section).then(|| memchr::memmem::find(section, b"\n---")).flatten();
        let line_after = |rule| memchr::memchr(b'\n', &section[rule + 1..]).map(|at| rule + at + 2);
        if let Some(length) = rule.and_then(line_after) {
            sections.push(start..start + length);
            start += length;
        }
        sections.push(start..end);
        start = end;
    }
    sections
}

fn is_patterns(section: &[u8]) -> bool {
    let section = section.strip_prefix("\u{feff}".as_bytes()).unwrap_or(section);
    section.get(..PATTERNS.len()).is_some_and(|start| start.eq_ignore_ascii_case(PATTERNS))
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end)
}

fn append_lines<'a>(log: &mut Vec<u8>, lines: impl Iterator<Item = &'a [u8]>) {
    log.extend(as_lines(log, lines));
}

/// What adds whole lines to `log`, ended as its own are.
fn as_lines<'a>(log: &[u8], lines: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let line_end = if line_end(log) == "\r\n" { "\r\n" } else { "\n" }.as_bytes();
    let unended = (!log.is_empty() && !log.ends_with(b"\n")).then_some(&b""[..]);
    unended.into_iter().chain(lines).flat_map(|line| [line, line_end].concat()).collect()
}
