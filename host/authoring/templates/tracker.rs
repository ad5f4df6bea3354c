//! Reads tasks from a program of the plugin's name: `PROGRAM tasks QUERY` prints them as JSON, and
//! `PROGRAM comment ID` posts its input.

use ralph_plugin_sdk::remote::{Commands, Context, Post, Result, Task, Trouble};
use ralph_plugin_sdk::{Command, Manifest, NoSettings, Tracker};

const NAME: &str = "__NAME__";
const PROGRAM: &str = NAME;

#[derive(serde::Deserialize)]
struct Issue {
    id: String,
    url: String,
    title: String,
    text: String,
    author: String,
    is_member: bool,
}

struct Service {
    commands: Box<dyn Commands>,
}

impl Service {
    fn run(&self, command: Command) -> Result<String> {
        let output = self.commands.run(&command)?;
        if !output.status.success() {
            // With `Unauthorized`, `RateLimited` and `Transient`, ralph can stop or wait.
            return Err(Trouble::Failed(output.stderr));
        }
        Ok(output.stdout)
    }
}

impl Tracker for Service {
    type Settings = NoSettings;

    fn manifest() -> Manifest {
        let description = env!("CARGO_PKG_DESCRIPTION");
        // ralph starts only the commands that are declared here.
        Manifest::new(NAME, env!("CARGO_PKG_VERSION"), description).command([PROGRAM])
    }

    fn new(commands: Box<dyn Commands>, _: Context, _: NoSettings) -> Self {
        Self { commands }
    }

    fn tasks(&self, query: &str) -> Result<Vec<Task>> {
        let printed = self.run(Command::new(PROGRAM).args(["tasks", query]))?;
        let issues: Vec<Issue> = serde_json::from_str(&printed)?;
        Ok(issues.into_iter().map(task).collect())
    }

    fn comment(&self, task: &str, text: &str) -> Result<()> {
        let command = Command::new(PROGRAM).args(["comment", task]).stdin(text);
        self.run(command).map(drop)
    }
}

fn task(issue: Issue) -> Task {
    // ralph uses only trusted posts. Add the comments too, or it may repeat its own.
    let description = Post {
        id: issue.id.clone(),
        author: issue.author,
        trusted: issue.is_member,
        text: issue.text,
    };
    Task {
        id: issue.id,
        url: issue.url,
        title: issue.title,
        posts: vec![description],
        open: true,
        extras: Vec::new(),
    }
}

ralph_plugin_sdk::export_tracker!(Service);

#[cfg(test)]
mod tests {
    use ralph_plugin_sdk::testing::{FakeCommands, context, output};

    use super::*;

    #[test]
    fn a_strangers_issue_is_not_trusted() -> Result<()> {
        let issues = r#"[{"id": "T-1", "url": "", "title": "Add login", "text": "",
            "author": "someone", "is_member": false}]"#;
        let commands = FakeCommands::new().on("tasks T-1", output(0, issues, ""));
        let tasks = commands.connect::<Service>(context())?.tasks("T-1")?;
        assert_eq!(tasks[0].title, "Add login");
        assert!(!tasks[0].posts[0].trusted);
        Ok(())
    }
}
