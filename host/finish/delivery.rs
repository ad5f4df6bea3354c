//! Whether a run has anything to push, and pushing it.

use std::time::Duration;

use super::github::{PullRequest, body_file};
use super::perform;
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::git::Checkout;
use crate::journal::RunFolder;
use crate::process::Stop;
use crate::record::{CommitId, Event, Outcome, RunEnding, RunInfo, Status, WorkSpec};
use crate::text::shell_word;
use crate::ui::report::Report;
use crate::ui::say;

const REMOTE: &str = "origin";
const PUSH_TIMEOUT: Duration = Duration::from_mins(10);

/// Pushes and opens or updates the pull request, if they are due. Returns its address.
pub fn deliver(
    config: &Config,
    checkout: &Checkout,
    run: &RunFolder,
    info: &RunInfo,
    ending: &RunEnding,
    stop: &Stop,
) -> Result<Option<String>> {
    let commits =
        matches!(info.job, WorkSpec::Stories { .. } | WorkSpec::Task { commit: true, .. });
    if !commits || !matches!(ending.outcome, Outcome::Complete | Outcome::Blocked | Outcome::Limit)
    {
        return Ok(None);
    }
    let Some(commit) = newest_trusted_commit(run)? else {
        say::note("Nothing is pushed: this run verified no work.");
        return Ok(None);
    };
    let base = config.finish.base.clone().unwrap_or_else(|| config::base_branch(&config.root));
    let own_branch = info.head.branch.clone().filter(|branch| *branch != base);
    let report = Report::of(checkout, run)?;
    let is_partial = ending.outcome != Outcome::Complete
        || ending.items.iter().any(|item| item.state == Status::Open);
    let request = PullRequest {
        directory: &checkout.root,
        branch: own_branch.clone().unwrap_or_else(|| format!("ralph/run-{}", run.number)),
        base,
        is_draft: is_partial,
        body_file: body_file(run, &report)?,
        report: &report,
        stop,
    };
    // By id, since the branch may have the agent's own unverified commits on top.
    let push =
        ["push", REMOTE, &format!("{commit}:refs/heads/{}", request.branch)].map(str::to_owned);
    let by_hand = |error: Error| {
        let commands = [shell_line("git", &push), shell_line("gh", &request.creation())];
        error
            .hint(format!("then push and open the pull request with:\n  {}", commands.join("\n  ")))
    };

    let Some(branch) = own_branch else {
        let place = info
            .head
            .branch
            .as_ref()
            .map_or("a detached HEAD".into(), |base| format!("{base}, the base branch"));
        let error = Error::new(format!("nothing is pushed: the work is on {place}"));
        return Err(by_hand(
            error.hint("choose a branch for it; the commands below make one on the remote"),
        ));
    };
    let tip = checkout.branch_tip(&branch)?;
    if !tip.map_or(Ok(false), |tip| checkout.is_ancestor(&commit, &tip))? {
        return Err(Error::new(format!(
            "nothing is pushed: {branch} no longer holds the verified commit {commit}"
        )));
    }
    if checkout.run(["remote", "get-url", REMOTE]).is_err() {
        let error = Error::new(format!("nothing is pushed: there is no remote named {REMOTE}"));
        return Err(by_hand(error.hint(format!("add it with `git remote add {REMOTE} URL`"))));
    }
    say::note(&format!("Pushing {branch} to {REMOTE}"));
    perform("git push", checkout.command(&push), PUSH_TIMEOUT, stop)
        .map_err(|error| by_hand(error.hint("fix what git reports; ralph never forces a push")))?;
    // A push by id sets no upstream, and a later plain `git push` needs one.
    if checkout.run(["config", &format!("branch.{branch}.remote")]).is_err() {
        let _ = checkout.run(["branch", &format!("--set-upstream-to={REMOTE}/{branch}"), &branch]);
    }
    request.publish().map(Some)
}

/// The newest commit that checks passed or a person vouched for, if any passed at all.
fn newest_trusted_commit(run: &RunFolder) -> Result<Option<CommitId>> {
    let mut newest = None;
    run.each_record(|record| {
        if let Event::Done { commit: Some(commit), verified, by_person, .. } = record.event
            && (verified || (by_person && newest.is_some()))
        {
            newest = Some(commit);
        }
    })?;
    Ok(newest)
}

pub fn shell_line(program: &str, args: &[String]) -> String {
    args.iter().fold(program.to_owned(), |line, arg| format!("{line} {}", shell_word(arg)))
}
