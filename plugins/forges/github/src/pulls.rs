//! Opening and updating a pull request with `gh pr`, which knows the user's choice of repository.

use ralph_forge_common::{Api, text};
use ralph_plugin_sdk::remote::{Proposal, PullRequest, Result, Trouble};
use ralph_plugin_sdk::{Command, Level, log};
use serde_json::{Value, json};

use crate::GitHub;
use crate::repository::Repository;

/// What gh says when the server or the way to it has failed.
const OUTAGES: [&str; 6] =
    ["HTTP 5", "error connecting", "dial tcp", "timeout", "connection reset", "EOF"];

impl GitHub {
    /// What gh prints, if it succeeds.
    pub fn output(&self, args: impl IntoIterator<Item = impl Into<String>>) -> Result<String> {
        let command = Command::new("gh").args(args);
        let name = command.args[..2].join(" ");
        let output = self.gh(command)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = output.stderr.trim();
        let cause = format!("`gh {name}` {}: {said}", output.status);
        Err(if said.contains("known GitHub host") {
            Trouble::Failed(String::from(
                "no remote is on a host that gh knows. If it is GitHub, run `gh auth login`; if \
                not, set `forge` under [finish] in ralph.toml",
            ))
        } else if Repository::lacks_login(&output) || said.contains("HTTP 401") {
            Trouble::Unauthorized(Repository::LOG_IN.into())
        } else if said.contains("rate limit") || said.contains("HTTP 429") {
            Trouble::RateLimited(None)
        } else if OUTAGES.iter().any(|words| said.contains(words)) {
            Trouble::Transient(cause)
        } else {
            Trouble::Failed(cause)
        })
    }

    /// The owner of origin, if that is a fork.
    fn fork_owner(&self) -> Option<&str> {
        self.context
            .upstream
            .as_ref()
            .and(self.context.origin.as_ref())
            .map(|origin| origin.owner())
    }

    pub fn find_pull(&self, branch: &str) -> Result<Option<PullRequest>> {
        let fields = "url,body,isDraft,isCrossRepository,headRepositoryOwner";
        let query = ["pr", "list", "--head", branch, "--state", "open", "--limit", "1000"];
        let listed = self.output(query.into_iter().chain(["--json", fields]))?;
        // Another person's fork may have a branch of the same name.
        let is_ours = |pull: &Value| match self.fork_owner() {
            Some(owner) => text(&pull["headRepositoryOwner"]["login"]).eq_ignore_ascii_case(owner),
            None => pull["isCrossRepository"] != true,
        };
        let ours = serde_json::from_str::<Vec<Value>>(&listed)?.into_iter().find(is_ours);
        Ok(ours.map(|pull| {
            PullRequest::new(text(&pull["url"]), text(&pull["body"]), pull["isDraft"] == true)
        }))
    }

    /// The arguments of gh that open it.
    pub fn creation(&self, proposal: &Proposal) -> Vec<String> {
        let Proposal { branch, base, title, body_file, draft, .. } = proposal;
        let head = self.fork_owner().map_or(branch.clone(), |owner| format!("{owner}:{branch}"));
        let args = ["pr", "create", "--head", &head, "--base", base, "--title", title];
        let args =
            args.into_iter().chain(["--body-file", body_file]).chain(draft.then_some("--draft"));
        args.map(Into::into).collect()
    }

    pub fn open_pull(&self, proposal: &Proposal) -> Result<PullRequest> {
        match self.output(self.creation(proposal)) {
            Err(Trouble::Failed(said))
                if proposal.draft && said.contains("Draft pull requests are not") =>
            {
                self.open_pull(&Proposal { draft: false, ..proposal.clone() })
            }
            printed => {
                let printed = printed?;
                let url = printed.lines().last().unwrap_or_default();
                Ok(PullRequest::new(url, &proposal.body, proposal.draft))
            }
        }
    }

    pub fn update_pull(&self, existing: &PullRequest, proposal: &Proposal) -> Result<()> {
        let url = existing.url.as_str();
        if let Err(trouble) = self.output(["pr", "edit", url, "--body-file", &proposal.body_file]) {
            // Older releases of gh ask for fields that GitHub has withdrawn. Its REST API needs none.
            let (repository, number) = self.pull(url)?;
            let path = repository.path(format_args!("pulls/{number}"));
            repository
                .write("PATCH", &path, &json!({ "body": proposal.body }))
                .map_err(|_| trouble)?;
        }
        if existing.draft != proposal.draft {
            let args = ["pr", "ready", url].into_iter().chain(proposal.draft.then_some("--undo"));
            // Not every repository has drafts, and the description is up to date all the same.
            if let Err(Trouble::Failed(said) | Trouble::Transient(said)) = self.output(args) {
                log(Level::Warn, &said);
            }
        }
        Ok(())
    }
}
