//! Stubs and lint suppressions that a change adds to the source.

use ralph_plugin_sdk::verifier::Finding;
use ralph_verifier_common::collections::Map;
use ralph_verifier_common::output::excerpt::clip;

use crate::change::Source;

const MAX_FINDINGS: usize = 20;
const STUBS: [&str; 5] = [
    "raise NotImplementedError",
    "new NotImplementedException",
    "todo!(",
    "unimplemented!(",
    "TODO(\"",
];
const SUPPRESSIONS: [&str; 15] = [
    "# noqa",
    "ruff: noqa",
    "# type: ignore",
    "# pyright: ignore",
    "pylint: disable",
    "@ts-ignore",
    "@ts-nocheck",
    "@ts-expect-error",
    "eslint-disable",
    "biome-ignore",
    "[allow(",
    "//nolint",
    "@SuppressWarnings",
    "rubocop:disable",
    "#pragma warning disable",
];

/// A line that only moved, even to another file, is not new.
pub fn find(sources: &[Source]) -> Vec<Finding> {
    let mut known = Map::<&str, usize>::default();
    let old_lines = sources.iter().flat_map(|source| source.old.lines());
    for line in old_lines.filter(|line| kind(line).is_some()) {
        *known.entry(line.trim()).or_default() += 1;
    }
    let mut findings = Vec::new();
    for source in sources {
        for (number, line) in (1..).zip(source.new.lines().map(str::trim)) {
            let Some(kind) = kind(line) else { continue };
            match known.get_mut(line) {
                Some(count @ 1..) => *count -= 1,
                _ => {
                    let message = format!("a new {kind}: {}", clip(line, 120));
                    findings.push(Finding::new(message).path(&source.path).line(number));
                }
            }
        }
    }
    findings.truncate(MAX_FINDINGS);
    findings
}

fn kind(line: &str) -> Option<&'static str> {
    let has = |marks: &[&str]| marks.iter().any(|mark| line.contains(mark));
    let gives_up =
        has(&["throw ", "panic", "raise "]) && line.to_lowercase().contains("not implemented");
    if has(&STUBS) || gives_up || has_todo_comment(line) {
        Some("stub")
    } else {
        has(&SUPPRESSIONS).then_some("lint suppression")
    }
}

/// `Status.TODO` is no comment.
fn has_todo_comment(line: &str) -> bool {
    ["TODO", "FIXME"].iter().filter_map(|word| line.split_once(word)).any(|(before, after)| {
        before.trim_end().ends_with(['#', '/', '*']) && !after.starts_with(['_', 'S'])
    })
}
