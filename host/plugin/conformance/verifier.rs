//! What every verifier should do, tried on small projects that exist only in memory.

use serde_json::Value;

use super::{Check, Checked, Remark, Subject, expect, require};
use crate::plugin::contract::{
    Answer, Change, ChangeKind, Claim, Command, ExitStatus, HostError, Level, Output, Question,
    Report, Revision, Tree, Verdict,
};
use crate::plugin::log::Log;
use crate::plugin::services::{Granted, Services};

pub const CHECKS: &[Check] = &[
    ("judges an ordinary change, the same way each time", judges_a_change),
    ("copes with no change at all", |subject| subject.judge(&mut Project::of(&[])).map(drop)),
    ("copes with binary, deleted and oddly named files", |subject| {
        subject.judge(&mut Project::of(ODD)).map(drop)
    }),
    ("does not pass a claim that it could not examine", never_passes_blind),
];

/// A path, with its contents at base and now.
type File = (&'static str, Option<&'static [u8]>, Option<&'static [u8]>);

const ORDINARY: &[File] = &[
    ("README.md", Some(b"# Sample\n"), Some(b"# Sample\nIt greets.\n")),
    ("src/greet.txt", None, Some(b"Hello.\n")),
];

const ODD: &[File] = &[
    ("empty", None, Some(b"")),
    ("gone.txt", Some(b"Goodbye.\n"), None),
    ("logo.png", None, Some(b"\x89PNG\0\xff\xfe")),
    ("日本語 and spaces.txt", Some(b"a\r\n"), Some(b"++ b\r\n")),
];

impl Subject<'_> {
    /// The inner error is the verifier's own: it reached no verdict, and said why.
    fn judge(&self, project: &mut Project) -> Result<Result<Report, String>, Remark> {
        let claim = Claim {
            story: Some("US-001".into()),
            task: "Add a greeting".into(),
            criteria: vec!["The README mentions it".into()],
            message: "<promise>DONE</promise>".into(),
            iteration: 1,
            checks: vec!["make test".into()],
            results: Vec::new(),
            baseline: Vec::new(),
            allow_test_changes: false,
            settings: Value::from(self.settings.clone()).to_string(),
            extras: Vec::new(),
        };
        let log = Log::default();
        let mut granted = Granted::new(self.plugin, &claim.settings, project, log.clone());
        granted.checks = &claim.checks;
        let judged = self.plugin.instance(log)?.check(&claim, &mut granted)?;
        granted.denied.map_or(Ok(()), |why| Err(Remark::Fault(why)))?;
        judged.iter().try_for_each(well_formed)?;
        Ok(judged)
    }
}

fn well_formed(report: &Report) -> Checked {
    let rejects = matches!(report.verdict, Verdict::Fail | Verdict::Partial);
    let is_silent = report.summary.trim().is_empty() && report.findings.is_empty();
    require(!(rejects && is_silent), "it rejected the claim and gave the agent no reason")?;
    let mut findings = report.findings.iter().chain(&report.warnings);
    require(
        findings.all(|finding| finding.line != Some(0)),
        "a finding is at line 0, but lines count from 1",
    )
}

fn judges_a_change(subject: &Subject) -> Checked {
    let mut project = Project::of(ORDINARY);
    match subject.judge(&mut project)? {
        Ok(first) => {
            let second = subject.judge(&mut Project::of(ORDINARY))?;
            expect(
                second.is_ok_and(|report| report.verdict == first.verdict),
                "its second verdict differed",
            )
        }
        Err(_) if project.pretended => {
            Err(Remark::Skipped("it needs a real answer from a command or the Oracle".into()))
        }
        Err(why) => Err(subject.refused(&why)),
    }
}

fn never_passes_blind(subject: &Subject) -> Checked {
    let mut project = Project { is_broken: true, ..Project::of(ORDINARY) };
    let passed = subject.judge(&mut project)?.is_ok_and(|report| report.verdict == Verdict::Pass);
    require(!(passed && project.was_asked), "all that it asked of ralph failed, and it passed")
}

#[derive(Default)]
struct Project {
    files: &'static [File],
    /// Every service fails.
    is_broken: bool,
    was_asked: bool,
    /// An answer was made up for a command or for the Oracle.
    pretended: bool,
}

impl Project {
    fn of(files: &'static [File]) -> Self {
        Self { files, ..Self::default() }
    }

    fn serve(&mut self) -> Result<&'static [File], HostError> {
        self.was_asked = true;
        if self.is_broken {
            Err(HostError::Failed("the disk failed".into()))
        } else {
            Ok(self.files)
        }
    }

    fn pretend<T>(&mut self, answer: T) -> Result<T, HostError> {
        self.pretended = true;
        self.serve().map(|_| answer)
    }
}

fn contents(&(_, base, current): &File, revision: Revision) -> Option<&'static [u8]> {
    if revision == Revision::Base { base } else { current }
}

fn diff_of(&(path, base, current): &File) -> String {
    let name =
        |side, bytes: Option<_>| bytes.map_or("/dev/null".into(), |_| format!("{side}/{path}"));
    let from = name("a", base);
    let to = name("b", current);
    let text = |bytes: Option<&'static [u8]>| str::from_utf8(bytes.unwrap_or_default());
    let body = match (text(base), text(current)) {
        (Ok(""), Ok("")) => "new file mode 100644\n".into(),
        (Ok(old), Ok(new)) => {
            let span =
                |text: &str| format!("{},{}", u8::from(!text.is_empty()), text.lines().count());
            let marked = |sign, text: &str| -> String {
                text.split_inclusive('\n').flat_map(|line| [sign, line]).collect()
            };
            let lines = marked("-", old) + &marked("+", new);
            format!("--- {from}\n+++ {to}\n@@ -{} +{} @@\n{lines}", span(old), span(new))
        }
        _ => format!("Binary files {from} and {to} differ\n"),
    };
    format!("diff --git a/{path} b/{path}\n{body}")
}

fn silent_success() -> Output {
    Output {
        status: ExitStatus::Code(0),
        stdout: String::new(),
        stderr: String::new(),
        truncated: false,
    }
}

impl Services for Project {
    fn files(&mut self, directory: &str, revision: Revision) -> Result<Vec<String>, HostError> {
        let there = self.serve()?.iter().filter(|file| contents(file, revision).is_some());
        let below = there.filter(|file| std::path::Path::new(file.0).starts_with(directory));
        Ok(below.map(|file| file.0.to_owned()).collect())
    }

    fn read(&mut self, path: &str, revision: Revision) -> Result<Vec<u8>, HostError> {
        let file = self.serve()?.iter().find(|file| file.0 == path);
        let found = file.and_then(|file| contents(file, revision));
        found.map(Vec::from).ok_or_else(|| HostError::NotFound(path.into()))
    }

    fn changes(&mut self) -> Result<Vec<Change>, HostError> {
        let change = |&(path, base, current): &File| {
            let kind = match (base, current) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Change { path: path.into(), kind }
        };
        Ok(self.serve()?.iter().map(change).collect())
    }

    fn diff(&mut self, paths: &[String]) -> Result<String, HostError> {
        let is_wanted = |file: &&File| paths.is_empty() || paths.iter().any(|path| path == file.0);
        Ok(self.serve()?.iter().filter(is_wanted).map(diff_of).collect())
    }

    fn run(&mut self, _: &Command, _: Option<u32>) -> Result<Output, HostError> {
        self.pretend(silent_success())
    }

    fn scratch_path(&mut self) -> Result<String, HostError> {
        self.serve().map(|_| "/scratch".into())
    }

    fn scratch_read(&mut self, name: &str, _: u64, _: u32) -> Result<Vec<u8>, HostError> {
        self.pretend(())?;
        Err(HostError::NotFound(name.into()))
    }

    fn trial_run(&mut self, _: &Tree, _: &Command, _: Option<u32>) -> Result<Output, HostError> {
        self.pretend(silent_success())
    }

    fn trial_check(&mut self, _: &Tree, _: &str, _: Option<u32>) -> Result<Output, HostError> {
        self.pretend(silent_success())
    }

    fn ask(&mut self, _: &Question) -> Result<Answer, HostError> {
        self.pretend(Answer { text: "I cannot tell.".into(), turn: 1, extras: Vec::new() })
    }

    fn log(&mut self, _: Level, _: &str) {}
}
