//! GitLab, through the user's `glab`.

mod merge_requests;

use ralph_forge_common::{Api, Query, Writers, encode, issue_id, run, text};
use ralph_plugin_sdk::remote::{Commands, Context, Post, Result, Task};
use ralph_plugin_sdk::verifier::Output;
use ralph_plugin_sdk::{Command, Manifest, NoSettings, Tracker, export_forge};
use serde_json::{Value, json};

/// The access level of a Developer, the lowest role that may push.
const DEVELOPER: u64 = 30;

struct GitLab {
    commands: Box<dyn Commands>,
    context: Context,
    writers: Writers,
}

impl Api for GitLab {
    const LOG_IN: &str = "log in with `glab auth login`";
    const PAGE_SIZE: &str = "per_page=100";

    fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Output> {
        // glab refuses a port here, and takes it from its own configuration.
        let host = self.context.target()?.host.split(':').next().unwrap_or_default();
        let args = ["api", "--include", "--hostname", host, "--method", method, path];
        let mut command = Command::new("glab").args(args).env("GLAB_CHECK_UPDATE", "false");
        if let Some(body) = body {
            let input = ["--header", "Content-Type: application/json", "--input", "-"];
            command = command.args(input).stdin(body.to_string());
        }
        run(&*self.commands, &command, "install the GitLab CLI, and log in with `glab auth login`")
    }

    /// It renews an OAuth login before it asks, which may be refused.
    fn lacks_login(output: &Output) -> bool {
        ["Unauthenticated", "invalid_grant"].iter().any(|word| output.stderr.contains(word))
    }
}

fn project(path: &str) -> String {
    format!("projects/{}", encode(path))
}

/// GitLab obeys a line such as `/merge` in any text. With a space in front, it is only text.
fn without_quick_actions(text: &str) -> String {
    format!("\n{text}").replace('\r', "").replace("\n/", "\n /")[1..].into()
}

impl GitLab {
    /// From an issue or a note, whose words are under `key`.
    fn post(&self, written: &Value, key: &str) -> Result<Post> {
        let author = text(&written["author"]["username"]);
        let trusted = self.writers.include(&author, || {
            let members = format!("{}/members/all", project(&self.context.target()?.path));
            let member = self.get_optional(&format!("{members}/{}", written["author"]["id"]))?;
            Ok(member["access_level"].as_u64() >= Some(DEVELOPER)
                || self.get("user")?["username"] == author)
        })?;
        // What was imported from another forge may stand in the name of whoever imported it.
        let trusted = trusted && written["imported"] != true;
        Ok(Post { id: written["id"].to_string(), author, trusted, text: text(&written[key]) })
    }

    /// Without those that GitLab writes itself, such as "added 1 commit".
    fn notes(&self, notes: &[Value]) -> Result<Vec<Post>> {
        let written = notes.iter().filter(|note| note["system"] != true);
        written.map(|note| self.post(note, "body")).collect()
    }
}

impl Tracker for GitLab {
    type Settings = NoSettings;

    fn manifest() -> Manifest {
        let description = "Reads issues and opens merge requests on GitLab, through glab";
        Manifest::new("gitlab", env!("CARGO_PKG_VERSION"), description)
            .command(["glab", "api"])
            .env("GLAB_CHECK_UPDATE")
            .hosts(&["gitlab"])
            .templates(&[".gitlab/merge_request_templates/default.md"])
    }

    fn new(commands: Box<dyn Commands>, context: Context, _: NoSettings) -> Self {
        Self { commands, context, writers: Writers::default() }
    }

    fn tasks(&self, query: &str) -> Result<Vec<Task>> {
        let own = self.context.target()?;
        let (path, issues) = match Query::parse(query, &own.host)? {
            Query::Issue(path, number) => {
                let path = path.unwrap_or(own.path.clone());
                let issue = self.get(&format!("{}/issues/{number}", project(&path)))?;
                (path, vec![issue])
            }
            Query::Label(label) => {
                let query = format!("labels={}&state=opened&sort=asc", encode(label));
                (own.path.clone(), self.list(&format!("{}/issues?{query}", project(&own.path)))?)
            }
        };
        let task = |issue: &Value| {
            let notes =
                self.list(&format!("{}/issues/{}/notes?sort=asc", project(&path), issue["iid"]))?;
            Ok(Task {
                id: issue_id(&path, &own.path, &issue["iid"]),
                url: text(&issue["web_url"]),
                title: text(&issue["title"]),
                posts: [vec![self.post(issue, "description")?], self.notes(&notes)?].concat(),
                open: issue["state"] == "opened",
                extras: Vec::new(),
            })
        };
        issues.iter().map(task).collect()
    }

    fn comment(&self, task: &str, text: &str) -> Result<()> {
        let own = self.context.target()?;
        let (path, number) = Query::issue(task, &own.host, &own.path)?;
        let body = json!({ "body": without_quick_actions(text) });
        self.write("POST", &format!("{}/issues/{number}/notes", project(&path)), &body).map(drop)
    }
}

export_forge!(GitLab);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_is_a_quick_action() {
        assert_eq!(without_quick_actions("/merge\na/b\r\n\r/close"), " /merge\na/b\n /close");
    }
}
