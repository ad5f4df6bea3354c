//! The morning after, at a terminal, with only the commands that ralph itself suggests. It is the
//! journey of docs/morning.md.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::agents::model::{claim, say, shell};
use crate::agents::project::Project;
use crate::agents::vendors::Vendor;

/// A person at a terminal, and what the last command printed there.
struct Person<'a> {
    project: &'a Project,
    screen: String,
}

impl Person<'_> {
    /// If the command offers to write a plan, the person agrees.
    fn types(&mut self, line: &str, code: i32) -> Result<&mut Self> {
        let mut terminal = Command::new("/usr/bin/script")
            .args(["--quiet", "--return", "--command"])
            .args([&format!("/bin/stty cols 240 rows 50; {line}"), "/dev/null"])
            .envs([("TERM", "xterm"), ("NO_COLOR", "1")])
            .current_dir(&self.project.root)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut keyboard = terminal.stdin.take().context("the terminal has no keyboard")?;
        let mut output = terminal.stdout.take().context("the terminal has no screen")?;
        let mut printed = Vec::new();
        let mut buffer = [0; 4096];
        let mut has_agreed = false;
        while let length @ 1.. = output.read(&mut buffer)? {
            printed.extend(&buffer[..length]);
            self.screen = String::from_utf8_lossy(&printed).into_owned();
            if !has_agreed && self.screen.contains("Write this plan?") {
                has_agreed = true;
                keyboard.write_all(b"\r")?;
            }
        }
        let status = terminal.wait()?;
        let earlier = self.project.read("../transcript.txt").unwrap_or_default();
        self.project
            .write("../transcript.txt", &format!("{earlier}$ {line}\n{}\n", self.screen))?;
        ensure!(status.code() == Some(code), "`{line}` ended with {status}:\n{}", self.screen);
        Ok(self)
    }

    /// The command on the screen that begins like this.
    fn suggested(&self, beginning: &str) -> Result<String> {
        let found = self.screen.split('`').find(|part| part.starts_with(beginning));
        Ok(found.with_context(|| format!("`{beginning}` is not in:\n{}", self.screen))?.into())
    }

    fn follows(&mut self, beginning: &str, code: i32) -> Result<&mut Self> {
        self.types(&self.suggested(beginning)?, code)
    }

    fn sees(&mut self, text: &str) -> Result<&mut Self> {
        ensure!(self.screen.contains(text), "{text:?} is not in:\n{}", self.screen);
        Ok(self)
    }
}

/// The command that writes a module which exports `value`, and a test that expects `expected`.
fn module(name: &str, value: &str, expected: &str) -> String {
    format!(
        "echo \"export default '{value}';\" > {name}.mjs; cat > {name}.test.mjs <<'END'
import test from 'node:test';
import assert from 'node:assert';
import text from './{name}.mjs';
test('{name}', () => assert.strictEqual(text, '{expected}'));
END"
    )
}

fn script() -> Vec<Value> {
    let story = |id: &str, title: &str, kind: &str, criterion: &str| json!({"id": id, "title": title, "kind": kind, "acceptanceCriteria": [criterion]});
    let plan = json!({"project": "Greeter", "branchName": "ralph/greetings", "userStories": [
        story("US-001", "Greet", "feature", "greet.mjs exports a greeting"),
        story("US-002", "Say goodbye", "feature", "bye.mjs exports Goodbye"),
        story("US-003", "Describe the modules", "docs", "README.md names both modules"),
    ]});
    vec![
        say(&plan.to_string()),
        shell(&module("greet", "Hello", "Hello")),
        say("I chose English. Should it be translated?\n\n<promise>DONE</promise>"),
        shell(&module("bye", "Godbye", "Goodbye")),
        claim(),
        say("I cannot see why the test fails.\n\n<promise>BLOCKED</promise>"),
        shell("echo 'It has greet and bye.' > README.md"),
        claim(),
        // The redo, the story that was reverted, and the conflict with main.
        shell(&module("cheer", "Hooray", "Hooray")),
        claim(),
        shell("echo 'Import greet.mjs or bye.mjs.' > README.md"),
        claim(),
        shell("echo 'Greeter, MIT licence. Import greet.mjs or bye.mjs.' > README.md"),
        claim(),
    ]
}

pub fn from_a_plan_to_a_pushed_branch(project: &Project, vendors: &[Vendor]) -> Result<()> {
    let config = vendors[0].as_worker() + "[[verify]]\nrun = 'node --test'\n";
    let first_test = "import test from 'node:test';\ntest('starts', () => {});\n";
    project.commit(&[
        ("ralph.toml", &config),
        ("README.md", "Greeter.\n"),
        ("start.test.mjs", first_test),
    ])?;
    project.git(&["clone", "--quiet", "--bare", ".", "../remote.git"])?;
    project.git(&["remote", "add", "origin", "../remote.git"])?;
    let model = project.script(&script())?;
    let person = &mut Person { project, screen: String::new() };

    person.types("ralph plan 'Greet people, and say goodbye'", 0)?.sees("Next: ralph run")?;
    person.types("ralph run", 3)?.sees("not proved")?;
    person.follows("ralph report", 0)?.sees("Should it be translated?")?.sees("Godbye")?;

    person.follows("ralph diff US-002", 0)?.sees("+export default 'Godbye';")?;
    let verify = person.suggested("ralph story done US-002")?;
    person.follows("git cherry-pick", 0)?.types(&verify, 1)?;
    project.write("bye.mjs", "export default 'Goodbye';\n")?;
    person.types(&verify, 0)?.sees("US-002 proved")?.follows("ralph report", 0)?;

    let redo = person.suggested("ralph story redo US-001")?;
    person.types(&redo.replace("what is wrong", "Cheer too"), 0)?.follows("ralph run", 0)?;
    person.follows("ralph report", 0)?.follows("ralph story revert US-003", 0)?;
    ensure!(project.read("README.md")? == "Greeter.\n", "the revert left the story's change");
    let resume = person.suggested("ralph resume")?;
    let hint = person.suggested("ralph hint --story US-003")?;
    person.types(&hint.replace("...", "Name the files"), 0)?.types(&resume, 0)?;

    project.git(&["switch", "--quiet", "main"])?;
    project.commit(&[("README.md", "Greeter, MIT licence.\n")])?;
    project.git(&["push", "--quiet", "origin", "main"])?;
    project.git(&["switch", "--quiet", "ralph/greetings"])?;
    person.follows("ralph report", 0)?.follows("ralph catch-up", 0)?.sees("Rebased")?;
    person.follows("ralph run --pr", 0)?;

    let requests = model.requests()?;
    let told = [(1, "Greet people, and say goodbye"), (8, "Cheer too"), (10, "Name the files")];
    for (request, words) in told {
        ensure!(requests[request].contains(words), "request {request} lacks {words:?}");
    }
    let pushed =
        |arguments: &[&str]| project.git(&[&["--git-dir=../remote.git"], arguments].concat());
    let log = pushed(&["log", "--reverse", "--format=%s", "main..ralph/greetings"])?;
    let stories: Vec<_> = log.lines().filter_map(|subject| subject.split(" - ").next()).collect();
    let expected =
        "feat: US-001, feat: US-003, feat: US-002, feat: US-001, revert: US-003, feat: US-003";
    ensure!(stories.join(", ") == expected, "the pushed branch has:\n{log}");
    let readme = pushed(&["show", "ralph/greetings:README.md"])?;
    ensure!(readme == "Greeter, MIT licence. Import greet.mjs or bye.mjs.", "it has {readme:?}");
    Ok(())
}
