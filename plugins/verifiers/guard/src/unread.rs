//! Test files in the languages that the guard cannot parse. It compares only their lines.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::{ChangeKind, Revision};

use crate::collections::Set;
use crate::findings::Findings;
use crate::project::Project;
use crate::source::code::digest;
use crate::words::some_of;
use crate::{discovery, paths};

const SKIPS: [&str; 8] =
    ["@Disabled", "@Ignore", "[Ignore", "Skip =", "markTestSkipped", "skip ", "xit ", "DISABLED_"];

pub fn judge(project: &mut Project, findings: &mut Findings) -> Result<()> {
    let changes = project.changes.iter().filter(|change| paths::has_test_name(&change.path));
    let is_unreadable = |path: &str| discovery::language(path).is_none();
    if !changes
        .clone()
        .any(|change| change.kind != ChangeKind::Added && is_unreadable(&change.path))
    {
        return Ok(());
    }
    let mut current = Set::default();
    for change in changes.clone() {
        let text = project.text(&change.path, Revision::Current)?.unwrap_or_default();
        current.extend(lines(&text).map(|(_, line)| digest(line)));
    }
    for change in changes.filter(|change| is_unreadable(&change.path)) {
        let path = &change.path;
        let old = project.text(path, Revision::Base)?.unwrap_or_default();
        let lost: Vec<_> =
            lines(&old).filter(|(_, line)| !current.contains(&digest(line))).collect();
        match change.kind {
            ChangeKind::Added => {}
            // It was moved if most of its lines are in another test file now.
            ChangeKind::Deleted if lost.len() * 2 < lines(&old).count() => {}
            ChangeKind::Deleted => findings.reject(path, 1, "this test file was deleted".into()),
            ChangeKind::Modified => {
                findings.unread.push(path.clone());
                let new = project.text(path, Revision::Current)?.unwrap_or_default();
                if let Some((line, _)) = lost.first() {
                    findings.warn(path, *line, "lines of a test were changed or removed".into());
                }
                if skips(&new).count() > skips(&old).count() {
                    let line = skips(&new).last().unwrap_or(1);
                    findings.warn(path, line, "a test seems to be skipped now".into());
                }
            }
        }
    }
    Ok(())
}

pub fn summary(unread: &[String]) -> String {
    let named = some_of(unread);
    format!("Not read: the guard cannot tell whether the tests in {named} were weakened.")
}

/// The lines that hold more than brackets, trimmed and numbered.
fn lines(text: &str) -> impl Iterator<Item = (u32, &str)> {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| line.contains(char::is_alphanumeric))
}

fn skips(text: &str) -> impl Iterator<Item = u32> {
    let is_skip = |line: &str| {
        SKIPS.iter().any(|mark| {
            if mark.ends_with(' ') { line.starts_with(mark) } else { line.contains(mark) }
        })
    };
    lines(text).filter(move |(_, line)| is_skip(line)).map(|(number, _)| number)
}
