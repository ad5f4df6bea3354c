//! Issues, pull requests and `ralph follow`: on a real Gitea, and through the real `gh` and `glab`.

pub mod gitea;
mod gitea_server;
mod github;
mod gitlab;
mod http;
mod stand_in;
pub mod tools;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::agents::project::Project;

const BRANCH: &str = "ralph/work";

/// Keeps its prompts, and plans with `../plan.json`. The story `ASK` is blocked.
const AGENT: &str = r#"outside=$(dirname "$0")
cat "$1" >> "$outside/prompts"
[ "$RALPH_ROLE" = planner ] && exec cat "$outside/plan.json"
[ "$RALPH_STORY" = ASK ] && printf 'Which colour?\n/close\n<promise>BLOCKED</promise>\n' && exit
for file in $(git grep -l '^<<<<<<< '); do echo both > "$file"; done
echo "$RALPH_STORY" > "$RALPH_STORY.txt"
echo '<promise>DONE</promise>'"#;

/// Commits a project whose agent is a script, and whose plan will have these stories and issues.
fn with_scripted_agent(project: &Project, stories: &[(&str, &str)]) -> Result<()> {
    project.write("../agent", AGENT)?;
    project.write("../plan.json", &plan(stories).to_string())?;
    let config = format!(
        "agent = 'own'\n[agents.own]\nadapter = 'custom'\ncommand = 'sh {}/agent \"$PROMPT_FILE\"'\n\
        [[verify]]\nrun = 'test -f README.md'\n[finish]\nask_on_issues = true\n",
        project.outside.display()
    );
    project.commit(&[("ralph.toml", &config), ("README.md", "# Notes\n")])
}

fn plan(stories: &[(&str, &str)]) -> Value {
    let story = |(id, issue): &(&str, &str)| {
        let criteria = [format!("{id}.txt exists"), "Typecheck passes".into()];
        json!({"id": id, "title": format!("Write {id}"), "acceptanceCriteria": criteria, "sourceIssue": issue})
    };
    json!({"branchName": BRANCH, "userStories": Value::from_iter(stories.iter().map(story))})
}

/// Puts `program` on PATH, behind a script that keeps each command line in `../commands`.
fn offer(project: &Project, name: &str, program: &Path) -> Result<()> {
    let log = project.outside.join("commands");
    let script =
        format!("#!/bin/sh\necho \"$*\" >> {}\nexec {} \"$@\"\n", log.display(), program.display());
    let path = project.outside.join("bin").join(name);
    fs::write(&path, script)?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}

/// Someone who is logged in to a forge by these variables.
struct User<'a> {
    project: &'a Project,
    env: Vec<(&'a str, &'a str)>,
}

struct Started {
    child: Child,
    log: PathBuf,
}

impl User<'_> {
    fn start(&self, arguments: &str) -> Result<Started> {
        let folder = self.project.outside.join("printed");
        fs::create_dir_all(&folder)?;
        let log = folder.join(fs::read_dir(&folder)?.count().to_string());
        let file = File::create(&log)?;
        let mut ralph = Command::new("ralph");
        ralph.args(arguments.split(' ')).envs(self.env.clone()).current_dir(&self.project.root);
        Ok(Started { child: ralph.stdout(file.try_clone()?).stderr(file).spawn()?, log })
    }

    fn ralph(&self, arguments: &str, code: i32, says: &[&str]) -> Result<()> {
        self.start(arguments)?.exits(code, says)
    }

    /// Checks that `token` is in no log, journal, prompt or command line.
    fn ensure_kept_secret(&self, token: &str) -> Result<()> {
        let mut grep = Command::new("grep");
        grep.args(["-rlF", "--exclude-dir=.config", "--", token]).arg(&self.project.outside);
        let found = grep.output()?;
        let files = String::from_utf8_lossy(&found.stdout);
        ensure!(found.status.code() == Some(1), "the token is in:\n{files}");
        Ok(())
    }
}

impl Started {
    fn printed(&self) -> Result<String> {
        Ok(fs::read_to_string(&self.log)?)
    }

    fn wait_for(&mut self, words: &str) -> Result<()> {
        wait_until(words, || {
            let has_ended = self.child.try_wait()?.is_some();
            let printed = self.printed()?;
            ensure!(!has_ended, "ralph ended while it should say `{words}` and go on:\n{printed}");
            Ok(printed.contains(words))
        })
    }

    fn exits(mut self, code: i32, says: &[&str]) -> Result<()> {
        let status = self.child.wait()?;
        let printed = self.printed()?;
        ensure!(status.code() == Some(code), "ralph should exit with {code}: {status}\n{printed}");
        ensure_holds(&printed, says, &[])
    }
}

fn wait_until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !holds()? {
        ensure!(began.elapsed() < Duration::from_mins(2), "waited in vain for: {what}");
        thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

fn ensure_holds(text: &str, wanted: &[&str], unwanted: &[&str]) -> Result<()> {
    for words in wanted {
        ensure!(text.contains(words), "`{words}` should be in:\n{text}");
    }
    for words in unwanted {
        ensure!(!text.contains(words), "`{words}` should not be in:\n{text}");
    }
    Ok(())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
