//! A repository with a plan, a scripted agent, and a HOME and PATH of its own.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Bench, median};
use crate::workspace::{link_tools, output};

const TOOLS: &str = "cat cut date df git grep head ls rm sed sh sleep tr unshare wc which";

/// Speaks Claude Code's protocol, which both ralph and ralph-tui read. It records when it starts,
/// adds one file and claims. `$EXTRA` runs in between.
const AGENT: &str = r#"#!/bin/sh
[ "$1" = --version ] && echo 2.0.0 && exit
now=$(date +%s%N)
echo "$now" >> "$OUTSIDE/starts"
cat > "$OUTSIDE/prompt"
[ "$RALPH_ROLE" = oracle ] || echo "part=$now" > "work-$now.sh"
said='<promise>COMPLETE</promise>'
eval "$EXTRA"
echo "{\"type\":\"assistant\",\"message\":{\"id\":\"z\",\"content\":[{\"type\":\"text\",\"text\":\"$said\"}]}}"
echo "{\"type\":\"result\",\"subtype\":\"success\",\"is_error\":false,\"result\":\"$said\"}"
"#;

pub const CHECK: &str = "test -f prd.json";

pub struct Project {
    pub outside: PathBuf,
    pub root: PathBuf,
    /// Shell commands for the agent.
    pub extra: String,
    pub cache: PathBuf,
}

impl Project {
    pub fn new(bench: &Bench, stories: usize) -> Result<Self> {
        let outside = tempfile::tempdir_in(&bench.projects)?.keep();
        let root = outside.join("project");
        let bin = outside.join("bin");
        let project =
            Self { outside, root, extra: String::new(), cache: bench.cache.path().into() };
        project.write("../bin/agent", AGENT)?;
        fs::set_permissions(bin.join("agent"), fs::Permissions::from_mode(0o755))?;
        project.link("ralph", &bench.ralph)?;
        link_tools(TOOLS, &bin)?;
        project
            .write("../.gitconfig", "[user]\nname = B\nemail = b@example.com\n[gc]\nauto = 0\n")?;
        let story = |number: usize| {
            json!({
                "id": format!("US-{number:04}"),
                "title": format!("Add the part numbered {number}"),
                "description": format!("As a user, I want part {number}, so that I can use it with the others."),
                "acceptanceCriteria": [format!("Part {number} is listed"), "It has a test", "Typecheck passes"],
                "priority": number, "passes": false, "notes": "",
            })
        };
        let stories = Vec::from_iter((1..=stories).map(story));
        let plan = json!({"name": "bench", "branchName": "main", "userStories": stories});
        project.write("prd.json", &format!("{plan:#}\n"))?;
        let agent = "agent = 'a'\n[agents.a]\nadapter = 'cc-compatible'\nbinary = 'agent'";
        let peak = r#"notify = 'grep VmHWM /proc/$RALPH_PID/status > "$OUTSIDE/peak"'"#;
        let config = format!(
            "{agent}\n[limits]\npause = 0\n[finish]\n{peak}\n[[verify]]\nrun = '{CHECK}'\n"
        );
        project.write("ralph.toml", &config)?;
        project.shell("git init --quiet --initial-branch=main")?;
        project.commit()?;
        Ok(project)
    }

    pub fn link(&self, name: &str, program: &Path) -> Result<()> {
        Ok(symlink(program, self.outside.join("bin").join(name))?)
    }

    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().context("a file has a folder")?)?;
        Ok(fs::write(path, text)?)
    }

    pub fn edit_stories(&self, edit: impl Fn(usize, &mut Value)) -> Result<()> {
        let mut plan: Value = serde_json::from_slice(&fs::read(self.root.join("prd.json"))?)?;
        let stories = plan["userStories"].as_array_mut().context("no stories")?;
        (1..).zip(stories).for_each(|(number, story)| edit(number, story));
        self.write("prd.json", &format!("{plan:#}\n"))
    }

    pub fn set_check(&self, command: &str) -> Result<()> {
        let config = fs::read_to_string(self.root.join("ralph.toml"))?;
        self.write("ralph.toml", &config.replace(CHECK, command))
    }

    pub fn commit(&self) -> Result<()> {
        self.shell("git add --all && git commit --quiet --message Start").map(drop)
    }

    pub fn shell(&self, script: &str) -> Result<String> {
        let outside = &self.outside;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script]).current_dir(&self.root).stdin(Stdio::null()).env_clear();
        shell.env("PATH", outside.join("bin")).env("HOME", outside).env("OUTSIDE", outside);
        output(shell.env("XDG_CACHE_HOME", &self.cache).env("EXTRA", &self.extra))
    }

    /// It must end with all done, or at a limit.
    pub fn ralph(&self, arguments: &str) -> Result<String> {
        self.shell(&format!("sh -c 'RALPH_PID=$$ exec ralph {arguments}' || [ $? = 1 ]"))
    }

    /// The numbers in a file that a script wrote.
    pub fn noted(&self, name: &str) -> Result<Vec<f64>> {
        let text =
            fs::read_to_string(self.outside.join(name)).with_context(|| format!("no {name}"))?;
        Ok(text.split_whitespace().filter_map(|word| word.parse().ok()).collect())
    }

    /// The most memory that ralph's process held in its last run.
    pub fn peak_megabytes(&self) -> Result<f64> {
        Ok(self.noted("peak")?.first().context("no peak")? * 1024.0 / 1e6)
    }

    /// The median milliseconds from one start of the agent to the next, since this was last asked.
    pub fn period(&self, turns: usize) -> Result<f64> {
        let starts = self.noted("starts")?;
        fs::remove_file(self.outside.join("starts"))?;
        anyhow::ensure!(starts.len() == turns, "the agent ran {} times, not {turns}", starts.len());
        Ok(median(starts.windows(2).map(|pair| (pair[1] - pair[0]) / 1e6).collect()))
    }

    pub fn commits(&self) -> Result<usize> {
        Ok(self.shell("git rev-list --count HEAD")?.trim().parse()?)
    }
}
