//! GitHub, through the user's `gh`.

mod pulls;
mod repository;

use ralph_forge_common::{Address, Api, Query, encode, issue_id, run, shell_line, text};
use ralph_plugin_sdk::remote::{
    Commands, Context, Proposal, PullRequest, Result, Review, Task, Trouble,
};
use ralph_plugin_sdk::verifier::Output;
use ralph_plugin_sdk::{Command, Forge, Manifest, NoSettings, Tracker, export_forge};
use serde_json::{Value, json};

use self::repository::Repository;

/// With either of these, gh would colour its JSON.
const COLOURING: [&str; 2] = ["CLICOLOR_FORCE", "GH_FORCE_TTY"];

struct GitHub {
    commands: Box<dyn Commands>,
    context: Context,
}

impl GitHub {
    fn gh(&self, command: Command) -> Result<Output> {
        let command = COLOURING.into_iter().fold(command, Command::env_remove);
        let install = "install the GitHub CLI, and log in with `gh auth login`";
        run(&*self.commands, &command.env("GH_PROMPT_DISABLED", "1"), install)
    }

    /// The one that gh itself chooses among the remotes, which may be behind an SSH alias.
    fn own_repository(&self) -> Result<Repository<'_>> {
        let view: Value = serde_json::from_str(&self.output(["repo", "view", "--json", "url"])?)?;
        let url = text(&view["url"]);
        let (host, project) =
            url.split_once("://").and_then(|(_, rest)| rest.split_once('/')).unwrap_or_default();
        Ok(Repository::new(self, host, project))
    }

    fn pull(&self, url: &str) -> Result<(Repository<'_>, u64)> {
        let Address { host, project, number } = Address::parse(url, "/pull/")?;
        Ok((Repository::new(self, &host, &project), number))
    }
}

impl Tracker for GitHub {
    type Settings = NoSettings;

    fn manifest() -> Manifest {
        let description = "Reads issues and opens pull requests on GitHub, through gh";
        let manifest = Manifest::new("github", env!("CARGO_PKG_VERSION"), description)
            .command(["gh", "api"])
            .command(["gh", "repo", "view"])
            .env("GH_PROMPT_DISABLED")
            .hosts(&["github", "ghe"])
            .templates(&[
                ".github/pull_request_template.md",
                "pull_request_template.md",
                "docs/pull_request_template.md",
            ]);
        let manifest = COLOURING.into_iter().fold(manifest, Manifest::env);
        let actions = ["list", "create", "edit", "ready"].into_iter();
        actions.fold(manifest, |manifest, action| manifest.command(["gh", "pr", action]))
    }

    fn new(commands: Box<dyn Commands>, context: Context, _: NoSettings) -> Self {
        Self { commands, context }
    }

    fn tasks(&self, query: &str) -> Result<Vec<Task>> {
        let own = self.own_repository()?;
        let (project, issues) = match Query::parse(query, &own.host)? {
            Query::Issue(project, number) => {
                let project = project.unwrap_or(own.project.clone());
                let issue = own.get(&format!("repos/{project}/issues/{number}"))?;
                (project, vec![issue])
            }
            Query::Label(label) => {
                let query = format!("labels={}&state=open&direction=asc", encode(label));
                (own.project.clone(), own.list(&own.path(format_args!("issues?{query}")))?)
            }
        };
        // To this API, every pull request is an issue too.
        let issues = issues.iter().filter(|issue| issue["pull_request"].is_null());
        let task = |issue: &Value| {
            let comments =
                own.list(&format!("repos/{project}/issues/{}/comments", issue["number"]))?;
            Ok(Task {
                id: issue_id(&project, &own.project, &issue["number"]),
                url: text(&issue["html_url"]),
                title: text(&issue["title"]),
                posts: [issue]
                    .into_iter()
                    .chain(&comments)
                    .map(|post| own.post(post))
                    .collect::<Result<_>>()?,
                open: issue["state"] == "open",
                extras: Vec::new(),
            })
        };
        issues.map(task).collect()
    }

    fn comment(&self, task: &str, text: &str) -> Result<()> {
        let own = self.own_repository()?;
        let (project, number) = Query::issue(task, &own.host, &own.project)?;
        let path = format!("repos/{project}/issues/{number}/comments");
        own.write("POST", &path, &json!({ "body": text })).map(drop)
    }
}

impl Forge for GitHub {
    fn find(&self, branch: &str) -> Result<Option<PullRequest>> {
        self.find_pull(branch)
    }

    fn open(&self, proposal: &Proposal) -> Result<PullRequest> {
        self.open_pull(proposal)
    }

    fn update(&self, existing: &PullRequest, proposal: &Proposal) -> Result<()> {
        self.update_pull(existing, proposal)
    }

    fn by_hand(&self, proposal: &Proposal) -> String {
        format!("gh {}", shell_line(&self.creation(proposal)))
    }

    fn feedback(&self, url: &str) -> Result<Review> {
        let (repository, number) = self.pull(url)?;
        repository.review(number)
    }

    /// A thread's id is that of its first comment. Any other discussion has none.
    fn reply(&self, url: &str, discussion: &str, text: &str) -> Result<()> {
        let (repository, number) = self.pull(url)?;
        let path = match discussion {
            "" => repository.path(format_args!("issues/{number}/comments")),
            first => repository.path(format_args!("pulls/{number}/comments/{first}/replies")),
        };
        match repository.write("POST", &path, &json!({ "body": text })) {
            Err(Trouble::Failed(said)) if said.contains("one pending review") => Err(
                Trouble::Transient("no answer can be posted until you submit your review".into()),
            ),
            posted => posted.map(drop),
        }
    }
}

export_forge!(GitHub);
