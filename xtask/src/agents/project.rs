//! The git repository in which a trial takes place.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::model::Model;
use super::run::{Run, Running};
use crate::workspace::output;

pub struct Project {
    /// Holds the project, its HOME and its PATH.
    pub outside: PathBuf,
    pub root: PathBuf,
}

impl Project {
    pub fn new(outside: PathBuf) -> Result<Self> {
        let project = Self { root: outside.join("project"), outside };
        project.write("../home/.config/ralph/config.toml", "[limits]\npause = '0s'\n")?;
        project.git(&["init", "--quiet", "--initial-branch=main"])?;
        Ok(project)
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, text: &str) -> Result<()> {
        let path = self.path(path);
        fs::create_dir_all(path.parent().context("a file has a folder")?)?;
        Ok(fs::write(path, text)?)
    }

    pub fn read(&self, path: &str) -> Result<String> {
        fs::read_to_string(self.path(path)).with_context(|| format!("cannot read {path}"))
    }

    /// Writes files, and commits all that there is.
    pub fn commit(&self, files: &[(&str, &str)]) -> Result<()> {
        files.iter().try_for_each(|(path, text)| self.write(path, text))?;
        self.git(&["add", "--all"])?;
        self.git(&["commit", "--quiet", "--message", "Set up"]).map(drop)
    }

    pub fn git(&self, arguments: &[&str]) -> Result<String> {
        Ok(output(Command::new("git").args(arguments).current_dir(&self.root))?.trim_end().into())
    }

    pub fn script(&self, steps: &[Value]) -> Result<Model> {
        Model::start(&self.outside, steps)
    }

    pub fn start(&self, arguments: &[&str]) -> Result<Running> {
        Running::start(Command::new("ralph").args(arguments).current_dir(&self.root), &self.outside)
    }

    /// Runs `ralph`, which must exit with `code` and leave no process behind.
    pub fn ralph(&self, arguments: &[&str], code: i32) -> Result<Run> {
        self.start(arguments)?.exits(code)
    }

    /// Checks that `branch` ends in one commit for each story of its plan, and that all pass.
    pub fn ensure_delivered(&self, branch: &str, stories: usize) -> Result<()> {
        let plan: Value = self.git(&["show", &format!("{branch}:prd.json")])?.parse()?;
        let planned = plan["userStories"].as_array().context("the plan has no stories")?;
        ensure!(planned.len() == stories, "the plan has {} stories", planned.len());
        ensure!(planned.iter().all(|story| story["passes"] == true), "a story does not pass");
        let subject = |story: &Value| {
            let [id, title] = ["id", "title"].map(|key| story[key].as_str().unwrap_or_default());
            format!("feat: {id} - {title}")
        };
        let log = self.git(&["log", "--reverse", "--format=%s", &format!("main..{branch}")])?;
        ensure!(log.lines().eq(planned.iter().map(subject)), "{branch} has these commits:\n{log}");
        let status = self.git(&["status", "--porcelain"])?;
        ensure!(status.is_empty(), "this is not committed:\n{status}");
        Ok(())
    }
}
