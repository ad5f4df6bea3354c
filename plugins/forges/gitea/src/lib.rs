//! Gitea and Forgejo, through `curl`.

mod pulls;

use ralph_forge_common::{Api, Query, Writers, encode, issue_id, items, run, text};
use ralph_plugin_sdk::remote::{Commands, Context, Post, Result, Task, Trouble};
use ralph_plugin_sdk::verifier::Output;
use ralph_plugin_sdk::{
    Command, ExitStatus, Manifest, Setting, SettingKind, Tracker, export_forge,
};
use serde_json::{Value, json};

/// The shell hands the token to curl as a file, so it is on no command line and never in this plugin.
const CURL: &str = r#"[ -n "$GITEA_TOKEN" ] || exec curl --netrc-optional "$@"
exec curl --header @/dev/fd/3 "$@" 3<<END
Authorization: token $GITEA_TOKEN
END"#;

#[derive(serde::Deserialize)]
struct Settings {
    url: Option<String>,
}

struct Gitea {
    commands: Box<dyn Commands>,
    context: Context,
    settings: Settings,
    writers: Writers,
}

/// Splits a path into the folder that the server is installed under, and `owner/name`.
fn split_path(path: &str) -> (&str, &str) {
    path.split_at(path.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at + 1))
}

impl Gitea {
    /// The address of the server's pages, with no slash at its end.
    fn server(&self) -> Result<String> {
        let target = self.context.target()?;
        let derived = format!("{}://{}/{}", target.scheme, target.host, split_path(&target.path).0);
        Ok(self.settings.url.as_ref().unwrap_or(&derived).trim_end_matches('/').into())
    }

    fn project(&self) -> Result<&str> {
        Ok(split_path(&self.context.target()?.path).1)
    }

    /// From an issue, a comment or a review. Each of those has its own numbers, so `kind` is needed.
    fn post(&self, kind: &str, written: &Value) -> Result<Post> {
        let author = text(&written["user"]["login"]);
        let counts = || Ok(self.may_write(&author)? || self.get("user")?["login"] == author);
        // What was migrated from another forge may stand in the name of whoever migrated it.
        let trusted = text(&written["original_author"]).is_empty()
            && self.writers.include(&author, counts)?;
        Ok(Post {
            id: format!("{kind}-{}", written["id"]),
            author,
            trusted,
            text: text(&written["body"]),
        })
    }

    /// False where that cannot be told.
    fn may_write(&self, login: &str) -> Result<bool> {
        let writes = |level: &Value| matches!(level.as_str(), Some("owner" | "admin" | "write"));
        let repository = format!("repos/{}", self.project()?);
        // Only an administrator may ask this, and a team's right to one unit does not show in it.
        let asked = format!("{repository}/collaborators/{}/permission", encode(login));
        let permission = self.get_optional(&asked)?["permission"].clone();
        if writes(&permission) {
            return Ok(true);
        }
        let listed = self.respond("GET", &format!("{repository}/teams"), None)?;
        let teams = match listed.status {
            200 => listed.json()?,
            // The repository is a person's.
            405 => Value::Null,
            _ => return Ok(false),
        };
        let pushes = |team: &&Value| writes(&team["units_map"]["repo.code"]);
        let (pushing, others): (Vec<_>, Vec<_>) = items(&teams).iter().partition(pushes);
        // Those who can be assigned are the writers, and the members of any team that can read.
        if permission.is_null() && others.is_empty() {
            let assignees = self.get_optional(&format!("{repository}/assignees"))?;
            return Ok(items(&assignees).iter().any(|user| user["login"] == login));
        }
        for team in pushing {
            let member = format!("teams/{}/members/{}", team["id"], encode(login));
            if self.get_optional(&member)?["login"] == login {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// This list has no pages.
    fn comments(&self, project: &str, number: impl std::fmt::Display) -> Result<Vec<Post>> {
        let comments = self.get(&format!("repos/{project}/issues/{number}/comments"))?;
        items(&comments).iter().map(|comment| self.post("comment", comment)).collect()
    }

    fn host(&self) -> Result<String> {
        Ok(self.server()?.split('/').nth(2).unwrap_or_default().into())
    }
}

impl Api for Gitea {
    const LOG_IN: &str = "set GITEA_TOKEN to a token that may write to repositories and issues, \
        and read users and organizations";
    const PAGE_SIZE: &str = "limit=50";

    fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Output> {
        let url = format!("{}/api/v1/{path}", self.server()?);
        let mut command = Command::shell(CURL)
            .args(["curl", "--silent", "--show-error", "--include", "--globoff"])
            .args(["--request", method, "--url", &url]);
        if let Some(body) = body {
            let input = ["--header", "Content-Type: application/json", "--data-binary", "@-"];
            command = command.args(input).stdin(body.to_string());
        }
        let output = run(&*self.commands, &command, "install a POSIX shell")?;
        if output.status == ExitStatus::Code(127) {
            return Err(Trouble::Failed("`curl` is not on PATH: install it".into()));
        }
        Ok(output)
    }
}

impl Tracker for Gitea {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let description = "Reads issues and opens pull requests on Gitea or Forgejo, through curl";
        let url = "The server's address, if origin's does not tell it";
        Manifest::new("gitea", env!("CARGO_PKG_VERSION"), description)
            .command(["sh", "-c", CURL])
            .setting(Setting::optional("url", SettingKind::Text, url))
            .hosts(&["gitea", "forgejo", "codeberg"])
            .templates(&[
                "pull_request_template.md",
                ".forgejo/pull_request_template.md",
                ".gitea/pull_request_template.md",
                ".github/pull_request_template.md",
            ])
    }

    fn new(commands: Box<dyn Commands>, context: Context, settings: Settings) -> Self {
        Self { commands, context, settings, writers: Writers::default() }
    }

    fn tasks(&self, query: &str) -> Result<Vec<Task>> {
        let own = self.project()?;
        let (project, issues) = match Query::parse(query, &self.host()?)? {
            Query::Issue(path, number) => {
                let project = path.as_deref().map_or(own, |path| split_path(path).1).to_owned();
                let issue = self.get(&format!("repos/{project}/issues/{number}"))?;
                (project, vec![issue])
            }
            Query::Label(label) => {
                let query = format!("labels={}&state=open&type=issues", encode(label));
                let mut issues = self.list(&format!("repos/{own}/issues?{query}"))?;
                // For a label that does not exist, the server lists every issue.
                issues.retain(|issue| {
                    items(&issue["labels"]).iter().any(|found| found["name"] == label)
                });
                issues.sort_by_key(|issue| issue["number"].as_u64());
                (own.to_owned(), issues)
            }
        };
        let task = |issue: &Value| {
            Ok(Task {
                id: issue_id(&project, own, &issue["number"]),
                url: text(&issue["html_url"]),
                title: text(&issue["title"]),
                posts: [
                    vec![self.post("issue", issue)?],
                    self.comments(&project, &issue["number"])?,
                ]
                .concat(),
                open: issue["state"] == "open",
                extras: Vec::new(),
            })
        };
        issues.iter().filter(|issue| issue["pull_request"].is_null()).map(task).collect()
    }

    fn comment(&self, task: &str, text: &str) -> Result<()> {
        let (project, number) = Query::issue(task, &self.host()?, self.project()?)?;
        let path = format!("repos/{project}/issues/{number}/comments");
        self.write("POST", &path, &json!({ "body": text })).map(drop)
    }
}

export_forge!(Gitea);
