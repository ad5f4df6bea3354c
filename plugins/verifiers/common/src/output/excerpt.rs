//! Chooses the part of a command's output that says what went wrong.

use std::borrow::Cow;

const MAX_LINE_LENGTH: usize = 500;
const LINES_BEFORE: usize = 2;
const LINES_AFTER: usize = 12;
/// Room for the note that stands for a gap.
const GAP: usize = 32;

/// At most about `limit` bytes, from both ends.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(limit * 2 / 3)];
    format!("{head} … {}", &text[text.ceil_char_boundary(text.len() - limit / 3)..]).into()
}

/// The last lines that fit.
pub fn tail(lines: &[String], budget: usize) -> String {
    let lines = shown(lines, |line| !line.trim().is_empty(), budget / 2);
    lines[lines.len() - fitting(lines.iter().rev(), budget)..].join("\n")
}

/// The closing lines, and the first failures with their surroundings.
pub fn failure(lines: &[String], budget: usize) -> String {
    let mut relevant = shown(lines, |line| !is_progress(line), MAX_LINE_LENGTH);
    if relevant.iter().all(|line| line.trim().is_empty()) {
        return tail(lines, budget);
    }
    relevant.dedup_by(|one, other| one.trim().is_empty() && other.trim().is_empty());
    if fitting(relevant.iter(), budget) == relevant.len() {
        return relevant.join("\n");
    }

    let count = relevant.len();
    let closing = count - fitting(relevant.iter().rev(), budget / 4)..count;
    let failures = (0..count).filter(|&index| is_failure(&relevant[index]));
    let around = |index: usize| {
        (index..count.min(index + 1 + LINES_AFTER)).chain(index.saturating_sub(LINES_BEFORE)..index)
    };
    let mut kept = vec![false; count];
    let mut spent = GAP;
    for index in closing.chain(failures.flat_map(around)).chain((0..count).rev()) {
        if !kept[index] {
            let joins = kept[index.saturating_sub(1)] || kept.get(index + 1) == Some(&true);
            spent += relevant[index].len() + 1 + if joins { 0 } else { GAP };
            if spent > budget {
                break;
            }
            kept[index] = true;
        }
    }

    let mut parts = Vec::new();
    let mut start = 0;
    for run in kept.chunk_by(|one, other| one == other) {
        parts.push(if run[0] {
            relevant[start..start + run.len()].join("\n")
        } else {
            format!("[{} lines left out]", run.len())
        });
        start += run.len();
    }
    parts.join("\n")
}

fn shown(lines: &[String], keep: impl Fn(&str) -> bool, longest: usize) -> Vec<Cow<'_, str>> {
    lines.iter().filter(|line| keep(line)).map(|line| clip(line, longest)).collect()
}

fn fitting<'a>(lines: impl Iterator<Item = &'a Cow<'a, str>>, budget: usize) -> usize {
    let mut spent = 0;
    let fits = |line: &&Cow<str>| {
        spent += line.len() + 1;
        spent <= budget
    };
    lines.take_while(fits).count()
}

/// Passing tests and build steps. Their order varies from run to run, so leaving them out also
/// lets the loop recognise a failure that it has seen before.
fn is_progress(line: &str) -> bool {
    const STARTS: [&str; 12] = [
        "Compiling ",
        "Downloading ",
        "Downloaded ",
        "Finished `",
        "Blocking waiting",
        "=== RUN",
        "--- PASS",
        "PASS ",
        "ok  \t",
        "✓ ",
        "✔ ",
        "√ ",
    ];
    let line = line.trim();
    STARTS.iter().any(|start| line.starts_with(start))
        || line
            .strip_prefix("ok ")
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        || line.ends_with(" ... ok")
        || (line.contains(" PASSED ") && line.ends_with("%]"))
}

fn is_failure(line: &str) -> bool {
    const STARTS: [&str; 9] = ["error", "E  ", "not ok", "● ", "✕", "✖", "×", "panic:", "---- "];
    const PARTS: [&str; 9] = [
        "FAIL",
        "ERROR",
        "Error:",
        "error:",
        " error ",
        "panicked at",
        "Traceback",
        " failing",
        "Assertion",
    ];
    STARTS.iter().any(|start| line.trim_start().starts_with(start))
        || PARTS.iter().any(|part| line.contains(part))
}
