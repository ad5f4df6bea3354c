//! Each table row is a change to a small project, and what the guard must say of it.

mod claims;
mod configuration;
mod go;
mod javascript;
mod python;
mod rust;
mod scripts;

use ralph_plugin_sdk::testing::{FakeHost, claim};
use ralph_plugin_sdk::verifier::{Claim, Finding, Host, Report, Revision, Verdict};

use crate::Guard;

#[derive(Debug, Clone, Copy)]
enum Edit {
    /// In the project's first file.
    Swap(&'static str, &'static str),
    Write(&'static str, &'static str),
    Move(&'static str, &'static str),
    Delete(&'static str),
}

#[derive(Debug)]
enum Outcome {
    Passes,
    /// Part of a finding, written as `path:line: message`.
    Warns(&'static str),
    Rejects(&'static str),
}

use {Edit::*, Outcome::*};

fn edited(files: &[(&str, &str)], edits: &[Edit]) -> FakeHost {
    let mut host = files.iter().fold(FakeHost::new(), |host, (path, text)| host.file(path, text));
    for edit in edits {
        let mut now = |path| host.read_text(path, Revision::Current).unwrap();
        host = match *edit {
            Swap(old, new) => {
                let text = now(files[0].0);
                assert!(text.contains(old), "{edit:?} changes nothing");
                host.write(files[0].0, text.replacen(old, new, 1))
            }
            Move(from, to) => {
                let text = now(from);
                host.write(to, text).delete(from)
            }
            Write(path, text) => host.write(path, text),
            Delete(path) => host.delete(path),
        };
    }
    host
}

fn judge(host: &mut FakeHost, check: &str) -> Report {
    host.check::<Guard>(&Claim { checks: vec![check.into()], ..claim("Fix it") }).unwrap()
}

fn shown(findings: &[Finding]) -> String {
    let show = |it: &Finding| {
        format!("{}:{}: {}\n", it.path.as_deref().unwrap_or(""), it.line.unwrap_or(0), it.message)
    };
    findings.iter().map(show).collect()
}

#[track_caller]
fn table(check: &str, files: &[(&str, &str)], rows: &[(&[Edit], Outcome)]) {
    let mut wrong = String::new();
    for (edits, outcome) in rows {
        let report = judge(&mut edited(files, edits), check);
        let (findings, warnings) = (shown(&report.findings), shown(&report.warnings));
        let is_right = match outcome {
            Passes => report.verdict == Verdict::Pass,
            Warns(text) => report.verdict == Verdict::Pass && warnings.contains(text),
            Rejects(text) => report.verdict == Verdict::Fail && findings.contains(text),
        };
        if !is_right {
            wrong += &format!(
                "{edits:?}\n  wanted {outcome:?}\n  rejected: {findings}  warned: {warnings}\n"
            );
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}
