//! GitLab's pull requests.

use ralph_forge_common::{Address, Api, encode, end_of, items, line, shell_line, text};
use ralph_plugin_sdk::Forge;
use ralph_plugin_sdk::remote::{
    Discussion, FailedJob, Proposal, PullRequest, Result, Review, ReviewState,
};
use serde_json::{Value, json};

use crate::{GitLab, project, without_quick_actions};

/// A merge request is a draft if its title begins with one of these.
const DRAFT_PREFIXES: [&str; 3] = ["Draft:", "[Draft]", "(Draft)"];

fn titled(title: &str, draft: bool) -> String {
    let rest = |prefix: &str| {
        let (start, rest) = title.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then(|| rest.trim_start())
    };
    let plain = DRAFT_PREFIXES.into_iter().find_map(rest).unwrap_or(title);
    if draft { format!("Draft: {plain}") } else { plain.into() }
}

fn pull_request(request: &Value) -> PullRequest {
    PullRequest::new(
        text(&request["web_url"]),
        text(&request["description"]),
        request["draft"] == true,
    )
}

impl GitLab {
    fn origin(&self) -> Result<String> {
        Ok(project(&self.context.origin.as_ref().unwrap_or(self.context.target()?).path))
    }

    fn target(&self) -> Result<String> {
        Ok(project(&self.context.target()?.path))
    }

    fn request_path(&self, url: &str) -> Result<String> {
        let number = Address::parse(url, "/merge_requests/")?.number;
        Ok(format!("{}/merge_requests/{number}", self.target()?))
    }

    fn failed_jobs(&self, pipeline: &Value) -> Result<Vec<FailedJob>> {
        // A fork's pipeline may run in either project.
        let project = format!("projects/{}", pipeline["project_id"]);
        let jobs =
            self.list(&format!("{project}/pipelines/{}/jobs?scope=failed", pipeline["id"]))?;
        let failed = |job: &Value| {
            let log = self.get_text(&format!("{project}/jobs/{}/trace", job["id"]))?;
            let log = end_of(&log.unwrap_or_default());
            Ok(FailedJob { name: text(&job["name"]), url: text(&job["web_url"]), log })
        };
        let mut jobs = jobs.iter().filter(|job| job["allow_failure"] != true).peekable();
        if jobs.peek().is_some() {
            return jobs.map(failed).collect();
        }
        // Its configuration is wrong, or a pipeline that it started has failed.
        let [url, log] = ["web_url", "yaml_errors"].map(|key| text(&pipeline[key]));
        Ok(vec![FailedJob { name: "pipeline".into(), url, log }])
    }
}

impl Forge for GitLab {
    fn find(&self, branch: &str) -> Result<Option<PullRequest>> {
        let origin = self.get(&self.origin()?)?;
        let query = format!("state=opened&source_branch={}", encode(branch));
        let requests = self.list(&format!("{}/merge_requests?{query}", self.target()?))?;
        Ok(requests
            .iter()
            .find(|request| request["source_project_id"] == origin["id"])
            .map(pull_request))
    }

    fn open(&self, proposal: &Proposal) -> Result<PullRequest> {
        let request = json!({
            "source_branch": proposal.branch,
            "target_branch": proposal.base,
            "target_project_id": self.get(&self.target()?)?["id"],
            "title": titled(&proposal.title, proposal.draft),
            "description": without_quick_actions(&proposal.body),
        });
        Ok(pull_request(&self.write(
            "POST",
            &format!("{}/merge_requests", self.origin()?),
            &request,
        )?))
    }

    fn update(&self, existing: &PullRequest, proposal: &Proposal) -> Result<()> {
        let path = self.request_path(&existing.url)?;
        let mut change = json!({ "description": without_quick_actions(&proposal.body) });
        if existing.draft != proposal.draft {
            change["title"] = titled(&text(&self.get(&path)?["title"]), proposal.draft).into();
        }
        self.write("PUT", &path, &change).map(drop)
    }

    fn by_hand(&self, proposal: &Proposal) -> String {
        let Proposal { branch, base, title, draft, .. } = proposal;
        let words = ["glab", "mr", "create", "--source-branch", branch, "--target-branch", base];
        let words = words.into_iter().chain(["--title", title]).chain(draft.then_some("--draft"));
        let line = shell_line(&words.map(Into::into).collect::<Vec<_>>());
        let file = shell_line(std::slice::from_ref(&proposal.body_file));
        format!("{line} --description \"$(sed 's|^/| /|' {file})\"")
    }

    fn feedback(&self, url: &str) -> Result<Review> {
        let path = self.request_path(url)?;
        let request = self.get(&path)?;
        let mut discussions = Vec::new();
        for discussion in self.list(&format!("{path}/discussions"))? {
            let first = &discussion["notes"][0];
            if first["resolved"] != true {
                discussions.push(Discussion {
                    id: text(&discussion["id"]),
                    posts: self.notes(items(&discussion["notes"]))?,
                    path: first["position"]["new_path"].as_str().map(Into::into),
                    line: line(&first["position"]["new_line"]),
                });
            }
        }
        // After a push, the pipeline is that of the commit before, until a new one starts. One that
        // runs on a trial merge has that merge's id, so it is matched by the merge's parents.
        let pipeline = &request["head_pipeline"];
        let is_current = pipeline["status"] == "failed"
            && (pipeline["sha"] == request["sha"] || {
                let commit = format!(
                    "projects/{}/repository/commits/{}",
                    pipeline["project_id"],
                    text(&pipeline["sha"])
                );
                items(&self.get_optional(&commit)?["parent_ids"]).contains(&request["sha"])
            });
        Ok(Review {
            state: match request["state"].as_str() {
                Some("merged") => ReviewState::Merged,
                Some("closed") => ReviewState::Closed,
                _ => ReviewState::Open,
            },
            head: text(&request["sha"]),
            base: text(&request["target_branch"]),
            discussions,
            failed_jobs: if is_current { self.failed_jobs(pipeline)? } else { Vec::new() },
            extras: Vec::new(),
        })
    }

    fn reply(&self, url: &str, discussion: &str, text: &str) -> Result<()> {
        let path = format!("{}/discussions/{}/notes", self.request_path(url)?, encode(discussion));
        self.write("POST", &path, &json!({ "body": without_quick_actions(text) })).map(drop)
    }
}
