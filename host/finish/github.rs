//! The pull request, by way of the user's `gh`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::delivery::shell_line;
use super::perform;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::journal::RunFolder;
use crate::process::{Spec, Stop, find_program};
use crate::ui::report::Report;
use crate::ui::say;

const TIMEOUT: Duration = Duration::from_mins(2);
/// GitHub refuses a body of more than 65,536 characters.
const BODY_BYTES: usize = 60_000;
/// What stands between these lines is ralph's to rewrite.
const BEGIN: &str = "<!-- ralph: what follows is rewritten by each run -->";
const END: &str = "<!-- ralph: end -->";

pub struct PullRequest<'a> {
    pub directory: &'a Path,
    pub branch: String,
    pub base: String,
    pub is_draft: bool,
    pub report: &'a Report,
    pub body_file: PathBuf,
    pub stop: &'a Stop,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct Existing {
    url: String,
    body: String,
    is_draft: bool,
    is_cross_repository: bool,
}

/// Writes the body where it outlasts ralph, for a command that the user has to run later.
pub fn body_file(run: &RunFolder, report: &Report) -> Result<PathBuf> {
    let path = run.path.join("pull-request.md");
    files::write_atomically(&path, body(report, "").as_bytes())?;
    Ok(path)
}

impl PullRequest<'_> {
    /// Opens the pull request or updates the open one, and returns its address.
    pub fn publish(&self) -> Result<String> {
        let by_hand = |error: Error| {
            let command = shell_line("gh", &self.creation());
            error.hint(format!(
                "the branch is pushed; unless it has a pull request, open one with:\n  {command}"
            ))
        };
        if find_program("gh", self.directory).is_none() {
            let error = Error::new("no pull request was opened: `gh` is not on PATH");
            return Err(by_hand(
                error.hint("install the GitHub CLI, and log in with `gh auth login`"),
            ));
        }
        if let Some(existing) = self.existing().map_err(by_hand)? {
            self.update(&existing)?;
            say::note(&format!("Updated the pull request: {}", existing.url));
            return Ok(existing.url);
        }
        let printed = self.gh(&self.creation()).map_err(by_hand)?;
        let address = printed.lines().last().unwrap_or_default();
        let kind = if self.is_draft { "a draft pull request" } else { "a pull request" };
        say::note(&format!("Opened {kind}: {address}"));
        Ok(address.to_owned())
    }

    /// The arguments of `gh` that open it.
    pub fn creation(&self) -> Vec<String> {
        let (title, body_file) = (&self.report.title, &*self.body_file.to_string_lossy());
        let args = [
            "pr",
            "create",
            "--head",
            &self.branch,
            "--base",
            &self.base,
            "--title",
            title,
            "--body-file",
            body_file,
        ];
        args.into_iter().chain(self.is_draft.then_some("--draft")).map(str::to_owned).collect()
    }

    fn existing(&self) -> Result<Option<Existing>> {
        let fields = "url,body,isDraft,isCrossRepository";
        let args = ["pr", "list", "--head", &self.branch, "--state", "open", "--json", fields];
        let listed = self.gh(&args.map(str::to_owned))?;
        let listed: Vec<Existing> =
            serde_json::from_str(&listed).context(|| "cannot read what `gh pr list` printed")?;
        // A fork may have a branch of the same name.
        Ok(listed.into_iter().find(|existing| !existing.is_cross_repository))
    }

    /// The title stays, and so does whatever people wrote around ralph's part of the body.
    fn update(&self, existing: &Existing) -> Result<()> {
        files::write_atomically(&self.body_file, body(self.report, &existing.body).as_bytes())?;
        let body_file = &*self.body_file.to_string_lossy();
        let attempt = |args: &[&str]| {
            let args: Vec<String> = args.iter().map(|&arg| arg.to_owned()).collect();
            let hint = format!("try it again with:\n  {}", shell_line("gh", &args));
            self.gh(&args).map(drop).map_err(|error| error.hint(hint))
        };
        attempt(&["pr", "edit", &existing.url, "--body-file", body_file]).or_else(|error| {
            // Older releases of gh ask for fields that GitHub has withdrawn. Its REST API needs none.
            let Some((host, path)) = api_address(&existing.url) else { return Err(error) };
            let field = format!("body=@{body_file}");
            attempt(&["api", "--hostname", host, "--method", "PATCH", &path, "--field", &field])
                .map_err(|_| error)
        })?;
        let readied = match (existing.is_draft, self.is_draft) {
            (true, false) => attempt(&["pr", "ready", &existing.url]),
            (false, true) => attempt(&["pr", "ready", &existing.url, "--undo"]),
            _ => Ok(()),
        };
        let _ = readied.inspect_err(say::setback);
        Ok(())
    }

    fn gh(&self, args: &[String]) -> Result<String> {
        let mut spec = Spec::new("gh", self.directory).args(args).env("GH_PROMPT_DISABLED", "1");
        // With either of these gh would colour its JSON.
        spec.env.extend(["CLICOLOR_FORCE", "GH_FORCE_TTY"].map(|name| (name.into(), None)));
        perform(&format!("`gh {}`", args[..2].join(" ")), spec, TIMEOUT, self.stop)
    }
}

/// The host and the API path of the pull request at `https://HOST/OWNER/NAME/pull/NUMBER`.
fn api_address(url: &str) -> Option<(&str, String)> {
    let (host, path) = url.split_once("://")?.1.split_once('/')?;
    let (repository, number) = path.rsplit_once("/pull/")?;
    Some((host, format!("repos/{repository}/pulls/{number}")))
}

fn body(report: &Report, existing: &str) -> String {
    let (before, after) = around_own_part(existing);
    let room = BODY_BYTES.saturating_sub(before.len() + after.len());
    let own = format!("{BEGIN}\n\n{}\n\n{END}", report.pull_request_body(room));
    let parts = [before, &own, after].into_iter().filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("\n\n") + "\n"
}

/// The outermost pair of markers counts, so that one quoted within the report does no harm.
fn around_own_part(body: &str) -> (&str, &str) {
    let around =
        body.split_once(BEGIN).and_then(|(before, rest)| Some((before, rest.rsplit_once(END)?.1)));
    let (before, after) = around.unwrap_or((body, ""));
    (before.trim(), after.trim())
}
