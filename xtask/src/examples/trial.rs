//! A folder with its own PATH and its own plugins, in which one example is tried.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::CACHE;
use crate::workspace::{link_tools, output};

/// PATH offers only what is named, so that no agent of the developer's can be found.
const BASICS: &str = "basename bash cat chmod cp cut dirname env git grep mkdir rm sed sh uname";
pub const RUST: &str = "cargo cargo-clippy cargo-fmt cc ld rustc rustdoc rustfmt";

const GIT_CONFIG: &str = "[user]\nname = Test\nemail = test@example.com\n\
    [init]\ndefaultBranch = main\n[safe]\ndirectory = *\n";

pub struct Trial {
    pub name: String,
    /// Kept afterwards, until the example is next tried.
    pub folder: PathBuf,
}

impl Trial {
    pub fn new(name: &str, ralph: &Path) -> Result<Self> {
        let trial = Self { name: name.into(), folder: Path::new(CACHE).join("trials").join(name) };
        if trial.folder.exists() {
            fs::remove_dir_all(&trial.folder)?;
        }
        fs::create_dir_all(trial.folder.join("bin"))?;
        trial.write("gitconfig", GIT_CONFIG)?;
        trial.link("ralph", ralph)?;
        trial.allow(BASICS)?;
        Ok(trial)
    }

    pub fn allow(&self, tools: &str) -> Result<()> {
        link_tools(tools, &self.folder.join("bin"))
    }

    pub fn allow_python(&self) -> Result<()> {
        // A version manager's shim would not work on the trial's PATH.
        let mut python = Command::new("python3");
        let python = output(python.args(["-c", "import sys; print(sys.executable)"]))?;
        self.link("python3", Path::new(python.trim()))
    }

    /// The plugin that was built in the folder `name` asks for no more than ralph 1.0 has.
    pub fn ensure_first_contract(&self, name: &str) -> Result<()> {
        let bytes = fs::read(self.folder.join(name).join(name).with_extension("wasm"))?;
        let text = String::from_utf8_lossy(&bytes);
        let versions = text.split("ralph:plugin/").skip(1).filter_map(|rest| {
            rest.trim_start_matches(|c: char| c.is_ascii_lowercase()).strip_prefix('@')?.get(..5)
        });
        let versions = BTreeSet::from_iter(versions);
        ensure!(versions == BTreeSet::from(["1.0.0"]), "{name} is built against {versions:?}");
        Ok(())
    }

    pub fn link(&self, name: &str, program: &Path) -> Result<()> {
        Ok(symlink(program, self.folder.join("bin").join(name))?)
    }

    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().context("a file has a folder")?)?;
        Ok(fs::write(path, text)?)
    }

    pub fn read(&self, path: &str) -> Result<String> {
        fs::read_to_string(self.folder.join(path)).with_context(|| format!("cannot read {path}"))
    }

    /// What keeps ralph and git away from the developer's own settings.
    pub fn environment(&self) -> [(&'static str, PathBuf); 5] {
        [
            ("PATH", "bin"),
            ("XDG_CACHE_HOME", "cache"),
            ("XDG_CONFIG_HOME", "config"),
            ("XDG_DATA_HOME", "data"),
            ("GIT_CONFIG_GLOBAL", "gitconfig"),
        ]
        .map(|(name, path)| (name, self.folder.join(path)))
    }

    /// Runs a script that must succeed, and returns all that it printed.
    pub fn shell(&self, script: &str, folder: &Path) -> Result<String> {
        let cache = Path::new(CACHE);
        let ran = Command::new("/bin/sh")
            .args(["-ec", &format!("exec 2>&1\n{script}")])
            .current_dir(folder)
            .envs(self.environment())
            .env("CARGO_TARGET_DIR", cache.join("target"))
            .env("PIP_CACHE_DIR", cache.join("pip"))
            .env("npm_config_cache", cache.join("npm"))
            .env("NO_COLOR", "1")
            .env("CARGO_TERM_COLOR", "never")
            .stdin(Stdio::null())
            .output()?;
        let printed = String::from_utf8_lossy(&ran.stdout).into_owned();
        ensure!(ran.status.success(), "{script}\nfailed ({}):\n{printed}", ran.status);
        Ok(printed)
    }

    /// Makes `project/` a repository with one open story, and commits all that is in it.
    pub fn start_project(&self, config: &str, story: &str) -> Result<PathBuf> {
        let story = json!({ "id": "US-001", "title": story, "priority": 1, "passes": false });
        self.write("project/prd.json", &json!({ "userStories": [story] }).to_string())?;
        self.write("project/ralph.toml", &format!("{config}\n[limits]\npause = \"0s\"\n"))?;
        let project = self.folder.join("project");
        self.shell("git init --quiet && git add --all && git commit --quiet -m Start", &project)?;
        Ok(project)
    }

    /// A file of the project's newest commit.
    pub fn committed(&self, path: &str) -> Result<String> {
        let mut git = Command::new(self.folder.join("bin/git"));
        git.current_dir(self.folder.join("project")).envs(self.environment());
        output(git.args(["show", &format!("HEAD:{path}")]))
    }
}

/// The events of one type in the output of `ralph run --json`.
pub fn events(printed: &str, kind: &str) -> Vec<Value> {
    let events = printed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    events.filter(|event| event["type"] == kind).collect()
}
