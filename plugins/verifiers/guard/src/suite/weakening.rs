//! Judges one test against what it was.

use super::Files;
use super::pairing::Placed;
use crate::collections::Set;
use crate::findings::Findings;
use crate::source::{Body, Mark, first_lost};

/// The mark that makes a test run less than it did.
pub fn added_mark<'a>(old: &[Mark], new: &'a [Mark]) -> Option<&'a Mark> {
    if old.iter().any(|mark| mark.is_certain) {
        return None;
    }
    let unknown = new.iter().find(|mark| old.iter().all(|earlier| earlier.text != mark.text));
    new.iter().find(|mark| mark.is_certain).or(unknown.filter(|_| new.len() > old.len()))
}

pub fn judge(old: Placed, new: Placed, files: &Files, findings: &mut Findings) {
    let (before, after, name) = (&old.test.body, &new.test.body, &new.test.name);
    if let Some(mark) = added_mark(&old.test.marks, &new.test.marks) {
        let message = format!("test `{name}` is now skipped or allowed to fail by `{}`", mark.text);
        return findings.reject(new.path, mark.line, message);
    }
    if let Some(mark) =
        new.test.marks.iter().find(|mark| old.test.marks.iter().all(|old| old.text != mark.text))
    {
        findings.warn(new.path, mark.line, format!("test `{name}` now depends on `{}`", mark.text));
    }
    let has_lost_value = first_lost(&old.test.literals, &new.test.literals).is_some();
    if old.test.digest == new.test.digest && !has_lost_value {
        return;
    }
    let has_fewer = after.assertions.len() < before.assertions.len();
    let kept: Set<u64> = after.assertions.iter().map(|assertion| assertion.digest).collect();
    let lost = || before.assertions.iter().filter(|assertion| !kept.contains(&assertion.digest));
    if has_fewer
        && after.disabled.len() > before.disabled.len()
        && let Some((line, cause)) = after.disabled.last()
    {
        findings.reject(new.path, *line, format!("an assertion of test `{name}` now {cause}"));
    } else if has_fewer
        && let Some(line) =
            lost().take(20).find_map(|assertion| commented_out(old, assertion.line, new, files))
    {
        findings.reject(new.path, line, format!("an assertion of test `{name}` was commented out"));
    } else if is_emptied(before, after, files) {
        findings.reject(
            new.path,
            new.test.line,
            format!("test `{name}` was emptied: it no longer asserts anything"),
        );
    } else if has_fewer {
        let (was, is) = (before.assertions.len(), after.assertions.len());
        findings.warn(
            new.path,
            new.test.line,
            format!("the assertions of test `{name}` went from {was} to {is}"),
        );
    } else if lost().next().is_some() || has_lost_value {
        let had: Set<u64> = before.assertions.iter().map(|assertion| assertion.digest).collect();
        let changed = after.assertions.iter().find(|assertion| !had.contains(&assertion.digest));
        let line = changed.map_or(new.test.line, |assertion| assertion.line);
        findings.warn(
            new.path,
            line,
            format!("an expected value or an input of test `{name}` changed"),
        );
    }
}

/// A body that could fail and now cannot, unless it has handed the judging to something else.
pub fn is_emptied(before: &Body, after: &Body, files: &Files) -> bool {
    let judges = |name: &String| files.asserting.contains(name.as_str());
    if !after.assertions.is_empty() || after.calls.iter().any(judges) {
        return false;
    }
    let may_judge =
        |name: &String| !before.calls.contains(name) && !files.idle.contains(name.as_str());
    if before.assertions.is_empty() && !before.calls.iter().any(judges) {
        after.calls.is_empty() && !before.calls.is_empty()
    } else {
        !after.statement_calls.iter().any(may_judge)
    }
}

/// Where the old line `line` now stands as a comment.
fn commented_out(old: Placed, line: u32, new: Placed, files: &Files) -> Option<u32> {
    let (before, after) = (&files.get(old.path)?.old.text, &files.get(new.path)?.new.text);
    let wanted = before.line(line)?;
    let found = after.comment_with(wanted, new.test.line)?;
    before.comment_with(wanted, old.test.line).is_none().then_some(found)
}
