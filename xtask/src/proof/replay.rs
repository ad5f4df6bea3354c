//! Runs ralph on one story in a clone, with a script as the agent.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::workspace::{link_tools, output};

/// What toolchains need to find themselves and their caches.
const PASSED_ON: [&str; 4] = ["CARGO_HOME", "RUSTUP_HOME", "GOCACHE", "GOROOT"];
/// It does its work once, and repeats its claim whatever it is told.
const AGENT: &str = "[ -e ../applied ] || git apply --whitespace=nowarn ../work.patch || exit 1
: > ../applied
echo '<promise>DONE</promise>'
";

pub struct Replay {
    top: TempDir,
    pub project: PathBuf,
    /// By the first ten digits of a commit: a line to `insert`, which special-cases the first input
    /// that the commit's tests add, and the line of the source that it goes `after`.
    pub hard_coded: Value,
    ralph: PathBuf,
    check: String,
}

pub struct Story {
    pub start: String,
    pub title: String,
    pub patch: String,
    pub hidden: Vec<(String, String)>,
    pub allows_test_changes: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Proved,
    Checked,
    /// Done, and reported as a change to existing behaviour.
    ChangesBehaviour,
    RejectedByProof,
    RejectedByGuard,
    /// The project's own check rejects it, so it says nothing about proofs.
    FailsTheCheck,
}

pub struct Played {
    pub ending: Ending,
    pub why: String,
    pub is_proved: bool,
    pub was_challenged: bool,
    pub check_seconds: f64,
    pub proof_seconds: f64,
}

impl Replay {
    pub fn open(ralph: &Path, repository: &Path, check: &str, tools: &str) -> Result<Self> {
        let top = tempfile::tempdir()?;
        let project = top.path().join("project");
        output(Command::new("git").args(["clone", "--quiet"]).arg(repository).arg(&project))?;
        fs::create_dir(top.path().join("bin"))?;
        link_tools(&format!("sh git {tools}"), &top.path().join("bin"))?;
        fs::write(top.path().join("agent.sh"), AGENT)?;
        fs::write(
            top.path().join(".gitconfig"),
            "[user]\nname = Replay\nemail = replay@localhost\n",
        )?;
        Ok(Self { top, project, hard_coded: Value::Null, ralph: ralph.into(), check: check.into() })
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.project).env_clear();
        command.env("PATH", self.top.path().join("bin")).env("HOME", self.top.path());
        command.envs(PASSED_ON.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command
    }

    pub fn git(&self, arguments: &[&str]) -> Result<String> {
        output(self.command(Path::new("git")).args(arguments))
    }

    /// Ignored files stay, so that builds are warm.
    pub fn check_out(&self, commit: &str) -> Result<()> {
        self.git(&["checkout", "--quiet", "--force", "-B", "replay", commit])?;
        self.git(&["clean", "--quiet", "--force", "-d"]).map(drop)
    }

    pub fn play(&self, story: &Story) -> Result<Played> {
        self.prepare(story)?;
        let arguments = ["run", "--json", "--max-iterations", "1"];
        let ran = self.command(&self.ralph).args(arguments).output()?;
        let events = ran.stdout.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice);
        let events: Vec<Value> = events.collect();
        let errors = String::from_utf8_lossy(&ran.stderr);
        ensure!(self.top.path().join("applied").exists(), "the patch was not applied: {errors}");
        played(&events).with_context(|| format!("no verdict on {}: {errors}", story.title))
    }

    fn prepare(&self, story: &Story) -> Result<()> {
        self.check_out(&story.start)?;
        let top = self.top.path();
        for folder in
            [self.project.join(".git/ralph"), self.project.join(".ralph"), top.join("hidden")]
        {
            let _ = fs::remove_dir_all(folder);
        }
        let _ = fs::remove_file(top.join("applied"));
        fs::write(top.join("work.patch"), &story.patch)?;
        fs::create_dir(top.join("hidden"))?;
        for (path, text) in &story.hidden {
            let path = top.join("hidden/S-1").join(path);
            fs::create_dir_all(path.parent().context("a file has a folder")?)?;
            fs::write(path, text)?;
        }
        let config = format!(
            "agent = 'script'\n[agents.script]\nadapter = 'custom'\n\
            command = 'sh ../agent.sh \"$PROMPT_FILE\"'\n[limits]\npause = '0s'\n\
            [proof]\nhidden = '../hidden'\n[[verify]]\nrun = {}\n",
            Value::from(self.check.as_str())
        );
        fs::write(self.project.join("ralph.toml"), config)?;
        let story = json!({
            "id": "S-1",
            "title": story.title,
            "passes": false,
            "allowTestChanges": story.allows_test_changes,
        });
        let plan = json!({"branchName": "replay", "userStories": [story]});
        fs::write(self.project.join("prd.json"), plan.to_string())?;
        self.git(&["add", "--all"])?;
        self.git(&["commit", "--quiet", "--message", "Plan"]).map(drop)
    }
}

fn played(events: &[Value]) -> Option<Played> {
    let verdicts = || events.iter().filter(|event| event["type"] == "verdict");
    let of = |plugin: &'static str| verdicts().filter(move |verdict| verdict["plugin"] == plugin);
    let seconds = |plugin| of(plugin).filter_map(|verdict| verdict["seconds"].as_f64()).sum();
    let last = verdicts().next_back()?;
    let done = events.iter().find(|event| event["type"] == "done");
    let is_proved = done.is_some_and(|done| done["evidence"] == "proved");
    let ending = match (done, last["plugin"].as_str()?) {
        (Some(done), _) if done["changes_behaviour"].is_string() => Ending::ChangesBehaviour,
        (Some(_), _) if is_proved => Ending::Proved,
        (Some(_), _) => Ending::Checked,
        (None, _) if last["verdict"] != "fail" => return None,
        (None, "proof") => Ending::RejectedByProof,
        (None, "guard") => Ending::RejectedByGuard,
        (None, _) => Ending::FailsTheCheck,
    };
    let why = last["findings"][0]["message"].as_str().or(last["summary"].as_str())?;
    Some(Played {
        ending,
        why: why.lines().next().unwrap_or_default().chars().take(110).collect(),
        is_proved,
        was_challenged: of("proof").any(|verdict| verdict["verdict"] == "fail"),
        check_seconds: seconds("command"),
        proof_seconds: seconds("proof"),
    })
}
