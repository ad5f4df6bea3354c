//! Compares the tests of the changed files with what they were.

mod conflict;
mod files;
mod modules;
mod pairing;
mod weakening;

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::ChangeKind;

use self::files::{File, Files};
use self::pairing::{Fate, Placed};
use crate::collections::{Map, Set};
use crate::findings::Findings;
use crate::project::Project;
use crate::script::Checks;
use crate::source::first_lost;
use crate::{discovery, paths};

pub fn judge(project: &mut Project, checks: &Checks, findings: &mut Findings) -> Result<()> {
    let all = files::load(project, checks, findings)?;
    let files = Files::new(&all);
    let (old, new) = (files.tests(|file| &file.old), files.tests(|file| &file.new));
    let mut moves = Map::default();
    for (old, fate) in old.iter().zip(pairing::fates(&old, &new)) {
        let (name, was_skipped) =
            (&old.test.name, old.test.marks.iter().any(|mark| mark.is_certain));
        match fate {
            _ if was_skipped => {}
            Fate::Gone => report_gone(*old, &files, project, findings),
            Fate::Became(new) => {
                weakening::judge(*old, new, &files, findings);
                moves.entry((old.path, new.path)).or_insert(new.test);
            }
            Fate::FoldedInto(new) if new.test.marks.iter().any(|mark| mark.is_certain) => {
                report_gone(*old, &files, project, findings);
            }
            Fate::FoldedInto(new) => {
                let message = format!("test `{name}` seems to be part of `{}` now", new.test.name);
                findings.warn(new.path, new.test.line, message);
                moves.entry((old.path, new.path)).or_insert(new.test);
            }
        }
    }
    for ((from, to), test) in moves.into_iter().filter(|((from, to), _)| from != to) {
        let is_new_module = to.ends_with(".rs") && project.change(to) == Some(ChangeKind::Added);
        let is_lost = (discovery::reach(to) < discovery::reach(from) && !checks.names(to))
            || checks.loses(from, to);
        if is_lost || (is_new_module && !modules::is_built(to, &files, project)?) {
            let message =
                format!("test `{}` was moved from {from} to where it is not run", test.name);
            findings.reject(to, test.line, message);
        }
    }
    for file in &all {
        modules::judge(file, &files, project, findings)?;
        judge_helpers(file, &files, findings);
        judge_tables(file, findings);
    }
    judge_switches(&all, findings);
    Ok(())
}

fn report_gone(old: Placed, files: &Files, project: &Project, findings: &mut Findings) {
    if findings.is_full() {
        return;
    }
    let name = &old.test.name;
    let Some(text) = files.get(old.path).map(|file| &file.new.text) else { return };
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mentions = |line: &str| {
        line.split_once(name.as_str())
            .is_some_and(|halves| !halves.1.starts_with(is_word) && halves.1.contains(['(', ',']))
    };
    let (line, done) = match (1..).zip(text.whole.lines()).find(|(_, line)| mentions(line)) {
        Some((line, _)) if text.is_comment(line) => (line, "was commented out"),
        _ if project.change(old.path) == Some(ChangeKind::Deleted) => {
            (old.test.line, "was deleted with its file, or moved to where it is not run")
        }
        _ => (old.test.line, "was deleted, or changed so that the runner does not find it"),
    };
    findings.reject(old.path, line, format!("test `{name}` {done}"));
}

/// A helper that tests rely on to assert must go on doing so.
fn judge_helpers(file: &File, files: &Files, findings: &mut Findings) {
    let used: Set<&String> =
        file.new.tests.iter().flat_map(|test| &test.body.statement_calls).collect();
    let is_for_tests = |name: &String| {
        let is_named_to_judge = name.contains("check") || name.contains("verify");
        name.starts_with("assert")
            || (used.contains(name) && (is_named_to_judge || !file.path.ends_with(".rs")))
    };
    for (name, (line, after)) in file.new.helpers.iter().filter(|(name, _)| is_for_tests(name)) {
        if let Some((_, before)) = file.old.helpers.get(name)
            && !before.assertions.is_empty()
            && weakening::is_emptied(before, after, files)
        {
            findings.reject(
                &file.path,
                *line,
                format!("helper `{name}` was emptied: it no longer asserts anything"),
            );
        }
    }
}

/// The rows of a table that stands outside the tests which use it.
fn judge_tables(file: &File, findings: &mut Findings) {
    let is_test_file = !file.new.tests.is_empty() && paths::belongs_to_tests(&file.path);
    if is_test_file && let Some(lost) = first_lost(&file.old.tables, &file.new.tables) {
        let message = "a row of a table of test cases was changed or removed".into();
        findings.warn(&file.path, lost.line, message);
    }
}

fn judge_switches(files: &[File], findings: &mut Findings) {
    let mut known = Map::<&str, usize>::default();
    for switch in files.iter().flat_map(|file| &file.old.switches) {
        *known.entry(&switch.text).or_default() += 1;
    }
    for file in files {
        for switch in &file.new.switches {
            match known.get_mut(switch.text.as_str()) {
                Some(count @ 1..) => *count -= 1,
                _ => {
                    let message =
                        format!("`{}` keeps other tests from running or from failing", switch.text);
                    findings.reject(&file.path, switch.line, message);
                }
            }
        }
    }
}
