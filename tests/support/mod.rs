//! A project in a temporary folder, with its own HOME and PATH, for the built `ralph` to work in.

pub mod forge;
pub mod loops;
pub mod site;
pub mod terminal;
pub mod unruly;
pub mod workers;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// All that a test's PATH offers, so that no agent on the developer's machine can be found.
const TOOLS: &str = "awk basename bash cat chmod cp cut date dd dirname env false git grep head kill \
    ln ls make mkdir mktemp mv nohup printf rm sed seq setsid sh sleep sort tail tee test touch tr \
    true uname wc yes";

/// `edit SCRIPT FILE...` is `sed -i`, whose flags differ between GNU and BSD.
const EDIT: &str = r#"script=$1; shift
for file; do sed "$script" "$file" > "$TMPDIR/edit-$$" && cat "$TMPDIR/edit-$$" > "$file" || exit; done
rm -f "$TMPDIR/edit-$$""#;

pub struct Project {
    _temporary: tempfile::TempDir,
    /// Holds the project, its HOME and its PATH. Scripts know it as `$OUTSIDE`.
    pub outside: PathBuf,
    /// Where commands run.
    pub root: PathBuf,
}

impl Project {
    /// A repository on `main` with one commit. Its path has a space in it.
    pub fn new() -> Self {
        let project = Self::without_commits();
        project.write("README.md", "A project.\n").commit("start");
        project
    }

    pub fn without_commits() -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let outside = temporary.path().canonicalize().unwrap();
        let project = Self { root: outside.join("the project"), outside, _temporary: temporary };
        for folder in ["the project", "home", "bin", "tmp"] {
            fs::create_dir(project.outside.join(folder)).unwrap();
        }
        TOOLS.split_whitespace().for_each(|tool| _ = project.allow(tool));
        project.program("edit", EDIT);
        let identity = "[user]\nname = Test\nemail = test@example.com\n";
        fs::write(project.outside.join("home/.gitconfig"), identity).unwrap();
        project.git(&["init", "--quiet", "--initial-branch=main"]);
        project
    }

    /// Puts one of this machine's tools on the project's PATH. False if there is none.
    pub fn allow(&self, tool: &str) -> bool {
        let path = std::env::var_os("PATH").unwrap();
        let found = std::env::split_paths(&path).map(|at| at.join(tool)).find(|at| at.is_file());
        let link = self.outside.join("bin").join(tool);
        found.inspect(|found| _ = std::os::unix::fs::symlink(found, link)).is_some()
    }

    /// Puts a shell script on the project's PATH.
    pub fn program(&self, name: &str, script: &str) -> &Self {
        self.executable(&self.outside.join("bin").join(name), script)
    }

    pub fn executable(&self, path: &Path, script: &str) -> &Self {
        // Written by a child: a file open for writing here could leak into another test's fork,
        // and could not be run until that closed it.
        let _ = fs::remove_file(path);
        let source = self.outside.join("tmp/script");
        fs::write(&source, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        assert!(Command::new("cp").arg(&source).arg(path).status().unwrap().success());
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// Writes `ralph.toml` for a custom agent that runs `script` with the prompt's path as `$1`.
    /// `rest` follows the `[limits]` table's first key, so it may add limits or begin new tables.
    pub fn agent(&self, script: &str, rest: &str) -> &Self {
        let config = "agent = \"scripted\"\n\n[agents.scripted]\nadapter = \"custom\"\n\
            command = 'scripted \"$PROMPT_FILE\"'\n\n[limits]\npause = \"0s\"\n";
        self.program("scripted", script).write("ralph.toml", format!("{config}{rest}"))
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// A file that a script wrote under `$OUTSIDE`, or nothing.
    pub fn noted(&self, name: &str) -> String {
        fs::read_to_string(self.outside.join(name)).unwrap_or_default()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    pub fn commit(&self, message: &str) -> &Self {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
        self
    }

    pub fn git(&self, args: &[&str]) -> String {
        let output = self.command(self.outside.join("bin/git")).args(args).output().unwrap();
        Ran::from(output).exits(0).stdout.trim_end().to_owned()
    }

    /// Any program, in the project, with a cleared environment.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).stdin(Stdio::null()).env_clear();
        command.env("PATH", self.outside.join("bin")).env("HOME", self.outside.join("home"));
        command.env("TMPDIR", self.outside.join("tmp")).env("OUTSIDE", &self.outside);
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("LANG", "C.UTF-8").env("TZ", "UTC");
        // Shared, so that each component is compiled once for all the tests.
        command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command
    }

    pub fn ralph_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_ralph"));
        command.args(args);
        command
    }

    pub fn ralph(&self, args: &[&str]) -> Ran {
        self.ralph_command(args).output().unwrap().into()
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(all.contains(text), "expected {text:?} in:\n{all}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(!all.contains(text), "did not expect {text:?} in:\n{all}");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The `--json` events of one type.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["type"] == kind).collect()
    }
}

/// Waits for another process to get somewhere. The deadline only keeps a failure from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut reached: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !reached() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
