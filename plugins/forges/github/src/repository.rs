//! One repository, through `gh api`.

use std::fmt;

use ralph_forge_common::{Api, Writers, encode, end_of, items, line, text};
use ralph_plugin_sdk::remote::{Discussion, FailedJob, Post, Result, Review, ReviewState, Trouble};
use ralph_plugin_sdk::verifier::Output;
use ralph_plugin_sdk::{Command, ExitStatus};
use serde_json::{Value, json};

use crate::GitHub;

/// Only GraphQL tells whether a thread is resolved. Its newest comments hold ralph's last answer.
const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 50, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved path line
        first: comments(first: 1) { nodes { id: fullDatabaseId } }
        comments(last: 100) { nodes {
          node_id: id body state viewerDidAuthor author_association: authorAssociation
          user: author { login type: __typename } } } } } } } }";

/// Without this flag, newer releases of gh withhold a log that has colours. Older ones lack it.
const ALLOW_ESCAPES: &str = "--allow-escape-sequences";

pub struct Repository<'a> {
    github: &'a GitHub,
    pub host: String,
    pub project: String,
    writers: Writers,
}

impl Api for Repository<'_> {
    const LOG_IN: &'static str = "log in with `gh auth login`";
    const PAGE_SIZE: &'static str = "per_page=100";

    fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Output> {
        let args = ["api", "--include", "--hostname", &self.host, "--method", method, path];
        let command = Command::new("gh").args(args);
        if let Some(body) = body {
            return self.github.gh(command.args(["--input", "-"]).stdin(body.to_string()));
        }
        let output = self.github.gh(command.clone())?;
        if output.stderr.contains(ALLOW_ESCAPES) {
            return self.github.gh(command.args([ALLOW_ESCAPES]));
        }
        Ok(output)
    }

    fn lacks_login(output: &Output) -> bool {
        output.status == ExitStatus::Code(4)
    }
}

impl<'a> Repository<'a> {
    pub fn new(github: &'a GitHub, host: &str, project: &str) -> Self {
        Self { github, host: host.into(), project: project.into(), writers: Writers::default() }
    }

    pub fn path(&self, below: fmt::Arguments) -> String {
        format!("repos/{}/{below}", self.project)
    }

    /// From an issue, a comment or a review.
    pub fn post(&self, written: &Value) -> Result<Post> {
        let mut author = text(&written["user"]["login"]);
        // GraphQL names an app without the `[bot]` that its login has.
        if written["user"]["type"] == "Bot" && !author.ends_with("[bot]") {
            author += "[bot]";
        }
        // The owner is the only sure association: a member or a collaborator may only read.
        let is_known =
            written["author_association"] == "OWNER" || written["viewerDidAuthor"] == true;
        let trusted = is_known
            || self.writers.include(&author, || {
                let path = self.path(format_args!("collaborators/{}/permission", encode(&author)));
                let may_write = matches!(
                    self.get_optional(&path)?["permission"].as_str(),
                    Some("admin" | "write")
                );
                Ok(may_write || self.is_logged_in_as(&author)?)
            })?;
        Ok(Post { id: text(&written["node_id"]), author, trusted, text: text(&written["body"]) })
    }

    /// GraphQL, unlike REST, also answers for the token of a workflow or an app.
    fn is_logged_in_as(&self, login: &str) -> Result<bool> {
        let viewer =
            text(&self.graphql("query { viewer { login } }", json!({}))?["viewer"]["login"]);
        Ok(viewer == login)
    }

    fn graphql(&self, query: &str, variables: Value) -> Result<Value> {
        let mut reply =
            self.write("POST", "graphql", &json!({ "query": query, "variables": variables }))?;
        match items(&reply["errors"]).first() {
            Some(error) if text(&error["type"]).starts_with("RATE_LIMIT") => {
                Err(Trouble::RateLimited(None))
            }
            Some(error) => Err(Trouble::Failed(text(&error["message"]))),
            None => Ok(reply["data"].take()),
        }
    }

    pub fn review(&self, number: u64) -> Result<Review> {
        let pull = self.get(&self.path(format_args!("pulls/{number}")))?;
        let state = match pull["state"].as_str() {
            _ if pull["merged"] == true => ReviewState::Merged,
            Some("closed") => ReviewState::Closed,
            _ => ReviewState::Open,
        };
        let head = text(&pull["head"]["sha"]);
        let mut discussions = self.threads(number)?;
        let mut reviews = self.list(&self.path(format_args!("pulls/{number}/reviews")))?;
        reviews.retain(|review| {
            matches!(review["state"].as_str(), Some("CHANGES_REQUESTED" | "COMMENTED"))
        });
        for comment in
            reviews.iter().chain(&self.list(&self.path(format_args!("issues/{number}/comments")))?)
        {
            let posts = vec![self.post(comment)?];
            discussions.push(Discussion { id: String::new(), posts, path: None, line: None });
        }
        let failed_jobs = self.failed_jobs(&head)?;
        Ok(Review {
            state,
            head,
            base: text(&pull["base"]["ref"]),
            discussions,
            failed_jobs,
            extras: Vec::new(),
        })
    }

    fn threads(&self, number: u64) -> Result<Vec<Discussion>> {
        let (owner, name) = self.project.split_once('/').unwrap_or_default();
        let mut discussions = Vec::new();
        let mut after = Value::Null;
        loop {
            let variables =
                json!({ "owner": owner, "name": name, "number": number, "after": after });
            let reply = self.graphql(THREADS, variables)?;
            let page = &reply["repository"]["pullRequest"]["reviewThreads"];
            for thread in items(&page["nodes"]).iter().filter(|thread| thread["isResolved"] != true)
            {
                // The user is shown the review that they are still writing.
                let comments = items(&thread["comments"]["nodes"]).iter();
                let comments = comments.filter(|comment| comment["state"] != "PENDING");
                discussions.push(Discussion {
                    id: text(&thread["first"]["nodes"][0]["id"]),
                    posts: comments.map(|comment| self.post(comment)).collect::<Result<_>>()?,
                    path: thread["path"].as_str().map(Into::into),
                    line: line(&thread["line"]),
                });
            }
            if page["pageInfo"]["hasNextPage"] != true {
                return Ok(discussions);
            }
            after = page["pageInfo"]["endCursor"].clone();
        }
    }

    fn failed_jobs(&self, commit: &str) -> Result<Vec<FailedJob>> {
        let mut jobs = Vec::new();
        for run in
            self.list_at(&self.path(format_args!("commits/{commit}/check-runs")), "/check_runs")?
        {
            if !matches!(run["conclusion"].as_str(), Some("failure" | "timed_out")) {
                continue;
            }
            // Only a run of GitHub Actions is also a job, with a log.
            let path = self.path(format_args!("actions/jobs/{}/logs", run["id"]));
            let log =
                if run["app"]["slug"] == "github-actions" { self.get_text(&path)? } else { None };
            let told = ["title", "summary", "text"].map(|key| text(&run["output"][key])).join("\n");
            let log = end_of(up_to_last_error(&log.unwrap_or(told)));
            jobs.push(FailedJob { name: text(&run["name"]), url: text(&run["html_url"]), log });
        }
        for status in
            self.list_at(&self.path(format_args!("commits/{commit}/status")), "/statuses")?
        {
            if matches!(status["state"].as_str(), Some("failure" | "error")) {
                let [name, url, log] =
                    ["context", "target_url", "description"].map(|key| text(&status[key]));
                jobs.push(FailedJob { name, url, log });
            }
        }
        Ok(jobs)
    }
}

/// After a step has failed, the others clean up at length.
fn up_to_last_error(log: &str) -> &str {
    let end_of_line = |at: usize| log[at..].find('\n').map(|length| at + length);
    &log[..log.rfind("##[error]").and_then(end_of_line).unwrap_or(log.len())]
}
