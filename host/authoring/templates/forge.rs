//! Hands each call to a program of the plugin's name, as `PROGRAM CALL`, with the arguments as JSON
//! on its input. The program prints the answer as JSON, in the form of the contract's type.

use ralph_plugin_sdk::remote::{Commands, Context, Result, Task, Trouble};
use ralph_plugin_sdk::remote::{Proposal, PullRequest, Review};
use ralph_plugin_sdk::{Command, Forge, Manifest, NoSettings, Tracker};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const NAME: &str = "__NAME__";
const PROGRAM: &str = NAME;

struct Service {
    commands: Box<dyn Commands>,
}

impl Service {
    fn call<T: DeserializeOwned>(&self, name: &str, arguments: Value) -> Result<T> {
        let command = Command::new(PROGRAM).arg(name).stdin(arguments.to_string());
        let output = self.commands.run(&command)?;
        if !output.status.success() {
            // With `Unauthorized`, `RateLimited` and `Transient`, ralph can stop or wait.
            return Err(Trouble::Failed(output.stderr));
        }
        Ok(serde_json::from_str(&output.stdout)?)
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
        self.call("tasks", json!({ "query": query }))
    }

    fn comment(&self, task: &str, text: &str) -> Result<()> {
        self.call("comment", json!({ "task": task, "text": text }))
    }
}

impl Forge for Service {
    fn find(&self, branch: &str) -> Result<Option<PullRequest>> {
        self.call("find", json!({ "branch": branch }))
    }

    fn open(&self, proposal: &Proposal) -> Result<PullRequest> {
        self.call("open", json!(proposal))
    }

    fn update(&self, existing: &PullRequest, proposal: &Proposal) -> Result<()> {
        self.call("update", json!([existing.url, proposal]))
    }

    fn by_hand(&self, proposal: &Proposal) -> String {
        format!("a pull request from {}", proposal.branch)
    }

    fn feedback(&self, url: &str) -> Result<Review> {
        self.call("feedback", json!({ "url": url }))
    }

    fn reply(&self, url: &str, discussion: &str, text: &str) -> Result<()> {
        self.call("reply", json!([url, discussion, text]))
    }
}

ralph_plugin_sdk::export_forge!(Service);

#[cfg(test)]
mod tests {
    use ralph_plugin_sdk::testing::{FakeCommands, context, output, proposal};

    use super::*;

    #[test]
    fn a_pull_request_is_opened_from_the_branch() -> Result<()> {
        let opened = json!(PullRequest::new("https://example.com/1", "", false));
        let commands = FakeCommands::new().on("open", output(0, &opened.to_string(), ""));
        let forge: Service = commands.connect(context())?;
        assert_eq!(forge.open(&proposal("login"))?.url, "https://example.com/1");
        let input = commands.ran()[0].stdin.clone().unwrap_or_default();
        assert!(input.contains(r#""branch":"login""#));
        Ok(())
    }
}
