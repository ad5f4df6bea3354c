//! Gitea's pull requests.

use ralph_forge_common::{Address, Api, end_of, items, line, text};
use ralph_plugin_sdk::remote::{
    Discussion, FailedJob, Post, Proposal, PullRequest, Result, Review, ReviewState,
};
use ralph_plugin_sdk::{Forge, Tracker};
use serde_json::{Value, json};

use crate::{Gitea, split_path};

/// By default, a pull request is a draft if its title begins with one of these.
const DRAFT_PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];

fn without_draft_prefix(title: &str) -> Option<&str> {
    DRAFT_PREFIXES.into_iter().find_map(|prefix| title.strip_prefix(prefix)).map(str::trim_start)
}

fn titled(title: &str, draft: bool) -> String {
    let plain = without_draft_prefix(title).unwrap_or(title);
    if draft { format!("WIP: {plain}") } else { plain.into() }
}

fn pull_request(pull: &Value) -> PullRequest {
    let draft = without_draft_prefix(&text(&pull["title"])).is_some();
    PullRequest::new(text(&pull["html_url"]), text(&pull["body"]), draft)
}

fn number(url: &str) -> Result<u64> {
    Ok(Address::parse(url, "/pulls/")?.number)
}

impl Gitea {
    fn pulls(&self) -> Result<String> {
        Ok(format!("repos/{}/pulls", self.project()?))
    }

    fn head(&self, branch: &str) -> String {
        let fork = self.context.upstream.as_ref().and(self.context.origin.as_ref());
        fork.map_or(branch.into(), |fork| format!("{}:{branch}", fork.owner()))
    }

    /// Of the job of Gitea Actions whose page is at `url`. Only the owner may look it up.
    fn job_log(&self, commit: &str, url: &str) -> Result<Option<String>> {
        let Some((run_url, _)) = url.rsplit_once("/jobs/") else { return Ok(None) };
        let actions = format!("repos/{}/actions", self.project()?);
        let id_at = |listed: &[Value], url: &str| {
            listed.iter().find(|one| text(&one["html_url"]).ends_with(url))?["id"].as_u64()
        };
        let runs = self.get_optional(&format!("{actions}/runs?head_sha={commit}&limit=50"))?;
        let Some(run) = id_at(items(&runs["workflow_runs"]), run_url) else { return Ok(None) };
        let jobs =
            self.get_optional(&format!("{actions}/runs/{run}/jobs?status=failure&limit=50"))?;
        let Some(job) = id_at(items(&jobs["jobs"]), url) else { return Ok(None) };
        self.get_text(&format!("{actions}/jobs/{job}/logs"))
    }

    /// Each review's own words, and the unresolved conversations on lines.
    fn reviews(&self, pull: &str) -> Result<Vec<Discussion>> {
        let mut discussions = Vec::new();
        let mut comments = Vec::new();
        for review in self.list(&format!("{pull}/reviews"))? {
            if review["state"] == "PENDING" || review["dismissed"] == true {
                continue;
            }
            if review["state"] != "APPROVED" {
                discussions.push(on_the_whole(self.post("review", &review)?));
            }
            if review["comments_count"] != 0 {
                comments.extend_from_slice(items(
                    &self.get(&format!("{pull}/reviews/{}/comments", review["id"]))?,
                ));
            }
        }
        // The comments on one line are one conversation, whichever reviews they belong to.
        let place = |comment: &Value| {
            (
                text(&comment["path"]),
                line(&comment["position"]),
                line(&comment["original_position"]),
            )
        };
        comments.sort_by_key(|comment| (place(comment), comment["id"].as_u64()));
        for conversation in comments.chunk_by(|one, other| place(one) == place(other)) {
            if !conversation[0]["resolver"].is_null() {
                continue;
            }
            let (path, line, _) = place(&conversation[0]);
            let posts = conversation
                .iter()
                .map(|comment| self.post("comment", comment))
                .collect::<Result<_>>()?;
            discussions.push(Discussion { id: String::new(), posts, path: Some(path), line });
        }
        Ok(discussions)
    }
}

fn on_the_whole(post: Post) -> Discussion {
    Discussion { id: String::new(), posts: vec![post], path: None, line: None }
}

impl Forge for Gitea {
    fn find(&self, branch: &str) -> Result<Option<PullRequest>> {
        let origin =
            split_path(&self.context.origin.as_ref().unwrap_or(self.context.target()?).path).1;
        let is_ours = |pull: &&Value| {
            pull["head"]["ref"] == branch
                && text(&pull["head"]["repo"]["full_name"]).eq_ignore_ascii_case(origin)
        };
        Ok(self
            .list(&format!("{}?state=open", self.pulls()?))?
            .iter()
            .find(is_ours)
            .map(pull_request))
    }

    fn open(&self, proposal: &Proposal) -> Result<PullRequest> {
        let pull = json!({
            "head": self.head(&proposal.branch),
            "base": proposal.base,
            "title": titled(&proposal.title, proposal.draft),
            "body": proposal.body,
        });
        Ok(pull_request(&self.write("POST", &self.pulls()?, &pull)?))
    }

    fn update(&self, existing: &PullRequest, proposal: &Proposal) -> Result<()> {
        let path = format!("{}/{}", self.pulls()?, number(&existing.url)?);
        let mut change = json!({ "body": proposal.body });
        if existing.draft != proposal.draft {
            change["title"] = titled(&text(&self.get(&path)?["title"]), proposal.draft).into();
        }
        self.write("PATCH", &path, &change).map(drop)
    }

    fn by_hand(&self, proposal: &Proposal) -> String {
        let server = self.server().unwrap_or_default();
        let project = self.project().unwrap_or_default();
        format!("{server}/{project}/compare/{}...{}", proposal.base, self.head(&proposal.branch))
    }

    fn feedback(&self, url: &str) -> Result<Review> {
        let number = number(url)?;
        let path = format!("{}/{number}", self.pulls()?);
        let pull = self.get(&path)?;
        let head = text(&pull["head"]["sha"]);
        let mut discussions = self.reviews(&path)?;
        discussions.extend(self.comments(self.project()?, number)?.into_iter().map(on_the_whole));

        let statuses = format!("repos/{}/commits/{head}/status", self.project()?);
        let mut failed_jobs = Vec::new();
        for status in self.list_at(&statuses, "/statuses")? {
            if matches!(status["status"].as_str(), Some("failure" | "error")) {
                let [name, url, told] =
                    ["context", "target_url", "description"].map(|key| text(&status[key]));
                let log = end_of(&self.job_log(&head, &url)?.unwrap_or(told));
                failed_jobs.push(FailedJob { name, url, log });
            }
        }
        let state = match pull["state"].as_str() {
            _ if pull["merged"] == true => ReviewState::Merged,
            Some("closed") => ReviewState::Closed,
            _ => ReviewState::Open,
        };
        Ok(Review {
            state,
            head,
            base: text(&pull["base"]["ref"]),
            discussions,
            failed_jobs,
            extras: Vec::new(),
        })
    }

    /// The API cannot add to a conversation on a line, so every answer is on the whole.
    fn reply(&self, url: &str, _: &str, text: &str) -> Result<()> {
        self.comment(&number(url)?.to_string(), text)
    }
}
