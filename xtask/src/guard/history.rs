//! Shows a verifier two commits of a repository, straight from git's objects.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use ralph_plugin_sdk::HostError;
use ralph_plugin_sdk::verifier::{Answer, Change, ChangeKind, Host, Output, Question, Revision};

use crate::workspace::output;

pub struct History {
    path: PathBuf,
    reader: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    base: String,
    current: String,
    changes: Vec<Change>,
}

fn git(path: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(path).env("GIT_NO_LAZY_FETCH", "1");
    command
}

impl History {
    pub fn open(path: &Path) -> Result<Self> {
        let mut batch = git(path);
        batch.args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut reader = batch.spawn().context("cannot start git")?;
        let requests = reader.stdin.take().context("git has no input")?;
        let replies = BufReader::new(reader.stdout.take().context("git has no output")?);
        let (base, current, changes) = Default::default();
        Ok(Self { path: path.into(), reader, requests, replies, base, current, changes })
    }

    /// Ids and subjects, newest first.
    pub fn commits(&self, revision: &str, count: usize) -> Result<Vec<(String, String)>> {
        let options = ["log", "--first-parent", "--format=%H %s", &format!("-{count}")];
        let log = output(git(&self.path).args(options).args(["--end-of-options", revision]))?;
        Ok(log
            .lines()
            .filter_map(|it| it.split_once(' '))
            .map(|it| (it.0.into(), it.1.into()))
            .collect())
    }

    pub fn compare(&mut self, base: &str, current: &str) -> Result<()> {
        let options = ["diff-tree", "-r", "-z", "--no-renames", "--name-status", base, current];
        let listed = output(git(&self.path).args(options))?;
        let fields: Vec<&str> = listed.split('\0').collect();
        let change = |pair: &[&str]| {
            let kind = match pair[0] {
                "A" => ChangeKind::Added,
                "D" => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Change { path: pair[1].into(), kind }
        };
        self.changes = fields.chunks_exact(2).map(change).collect();
        (self.base, self.current) = (base.into(), current.into());
        Ok(())
    }

    fn commit(&self, revision: Revision) -> &str {
        match revision {
            Revision::Base => &self.base,
            Revision::Current => &self.current,
        }
    }

    fn blob(&mut self, name: &str) -> io::Result<Option<Vec<u8>>> {
        self.requests.write_all(format!("{}\n", name.replace('\n', " ")).as_bytes())?;
        let mut header = String::new();
        self.replies.read_line(&mut header)?;
        let Some(Ok(size)) = header.split_whitespace().last().map(str::parse::<usize>) else {
            return Ok(None);
        };
        let mut contents = vec![0; size + 1];
        self.replies.read_exact(&mut contents)?;
        contents.pop();
        Ok(header.contains(" blob ").then_some(contents))
    }
}

impl Drop for History {
    fn drop(&mut self) {
        let _ = self.reader.kill();
        let _ = self.reader.wait();
    }
}

fn failed(error: impl ToString) -> HostError {
    HostError::Failed(error.to_string())
}

impl Host for History {
    fn files(&mut self, directory: &str, revision: Revision) -> Result<Vec<String>, HostError> {
        let options = ["ls-tree", "-r", "-z", "--name-only", self.commit(revision), "--"];
        let folder = (!directory.is_empty()).then(|| format!("{directory}/"));
        let listed = output(git(&self.path).args(options).args(folder)).map_err(failed)?;
        Ok(listed.split_terminator('\0').map(str::to_owned).collect())
    }

    fn read(&mut self, path: &str, revision: Revision) -> Result<Vec<u8>, HostError> {
        let blob = self.blob(&format!("{}:{path}", self.commit(revision))).map_err(failed)?;
        blob.ok_or_else(|| HostError::NotFound(format!("there is no `{path}`")))
    }

    fn changes(&mut self) -> Result<Vec<Change>, HostError> {
        Ok(self.changes.clone())
    }

    fn diff(&mut self, paths: &[String]) -> Result<String, HostError> {
        let options = ["diff-tree", "-p", "--no-renames", &self.base, &self.current, "--"];
        output(git(&self.path).args(options).args(paths)).map_err(failed)
    }

    fn run(&mut self, _: &ralph_plugin_sdk::Command, _: Option<u32>) -> Result<Output, HostError> {
        Err(HostError::Denied("a replay runs nothing".into()))
    }

    fn ask(&mut self, _: &Question) -> Result<Answer, HostError> {
        Err(HostError::Denied("a replay has no Oracle".into()))
    }
}
