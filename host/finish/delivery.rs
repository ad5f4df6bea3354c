//! Whether a run has anything to push, pushing it, and its pull request.

use super::description::{self, Part};
use super::issues::closing_lines;
use super::origin::{self, ORIGIN};
use super::remote::Remote;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::files::sha256;
use crate::git::Checkout;
use crate::journal::{RunFolder, Store};
use crate::plugin::contract::remote::{Proposal, PullRequest};
use crate::process::CancelToken;
use crate::record::{CommitId, Event, Outcome, RunEnding, RunInfo, State, Status, WorkSpec};
use crate::text::{one_line, shell_word, some_of};
use crate::ui::report::Report;
use crate::ui::say;

/// Pushes and opens or updates the pull request, if they are due. Returns its address.
pub fn deliver(
    config: &Config,
    checkout: &Checkout,
    run: &RunFolder,
    info: &RunInfo,
    ending: &RunEnding,
    cancel: &CancelToken,
) -> Result<Option<String>> {
    let commits =
        matches!(info.job, WorkSpec::Stories { .. } | WorkSpec::Task { commit: true, .. });
    use Outcome::{AgentUnusable, Blocked, Complete, Limit};
    if !commits || !matches!(ending.outcome, Complete | Blocked | Limit | AgentUnusable) {
        return Ok(None);
    }
    let Some(commit) = newest_trusted_commit(checkout, run)? else {
        say::note("Nothing is pushed: this run verified no work.");
        return Ok(None);
    };
    let forge = Remote::forge(config, checkout, cancel)?;
    let default_branch = origin::default_branch(checkout, cancel);
    let base = base_branch(config, checkout, &default_branch);
    let own_branch =
        info.head.branch.clone().filter(|branch| ![&base, &default_branch].contains(&branch));
    let below = own_branch.as_ref().map(|branch| checkout.stacked_on(branch, &base)).transpose()?;
    // A pull request can only be for a branch that the remote has.
    let is_pushed = |below: &String| {
        checkout.resolve(&format!("refs/remotes/origin/{below}")).is_ok_and(|tip| tip.is_some())
    };
    let base = below.flatten().filter(is_pushed).unwrap_or(base);

    let report = Report::of(checkout, run)?;
    let closes = closing_lines(checkout, info, ending);
    let part = match &info.job {
        WorkSpec::Task { task, .. } => {
            Part::named(&format!("task {}", &sha256(task.as_bytes())[..8]))
        }
        _ => Part::plan(),
    };
    let body_from = |text: &str| {
        part.put_in(text, |room| {
            closes.clone() + &report.pull_request_body(room.saturating_sub(closes.len()))
        })
    };
    let mut proposal = Proposal {
        branch: own_branch.clone().unwrap_or_else(|| format!("ralph/run-{}", run.number)),
        base,
        title: report.title.clone(),
        body: String::new(),
        body_file: run.path.join("pull-request.md").to_string_lossy().into(),
        draft: ending.outcome != Complete
            || ending.items.iter().any(|item| item.state == Status::Open),
        extras: Vec::new(),
    };
    proposal.set_body(body_from(&description::template(&forge, checkout, &commit)?))?;

    // By id, since the branch may have the agent's own unverified commits on top.
    let refspec = format!("{commit}:refs/heads/{}", proposal.branch);
    let push_by_hand = |error: Error| {
        let push = format!("git push {ORIGIN} {}", shell_word(&refspec));
        let open = forge.by_hand(&proposal);
        error.hint(format!("then push and open the pull request with:\n  {push}\n  {open}"))
    };
    let Some(branch) = own_branch else {
        let place = match &info.head.branch {
            None => "a detached HEAD".into(),
            Some(branch) if *branch == proposal.base => format!("{branch}, the base branch"),
            Some(branch) => format!("{branch}, {ORIGIN}'s default branch"),
        };
        let error = Error::new(format!("nothing is pushed: the work is on {place}"))
            .hint("choose a branch for it; the commands below make one on the remote");
        return Err(push_by_hand(error));
    };
    let tip = checkout.branch_tip(&branch)?;
    if !tip.clone().map_or(Ok(false), |tip| checkout.is_ancestor(&commit, &tip))? {
        return Err(Error::new(format!(
            "nothing is pushed: {branch} no longer holds the verified commit {commit}"
        )));
    }
    push(checkout, &branch, &refspec, cancel).map_err(push_by_hand)?;
    let newer = checkout.commits_between(Some(&commit), tip.as_ref())?;
    if !newer.is_empty() {
        let subjects: Vec<_> = newer.iter().map(|(_, subject)| one_line(subject, 100)).collect();
        say::warning(&format!(
            "these commits are not verified, so they are not pushed: {}",
            some_of(&subjects)
        ));
    }

    let open_by_hand = |error: Error, proposal: &Proposal| {
        let open = forge.by_hand(proposal);
        error.hint(format!(
            "the branch is pushed; unless it has a pull request, open one with:\n  {open}"
        ))
    };
    let existing = forge.find(&branch).map_err(|failure| open_by_hand(failure.error, &proposal))?;
    let Some(existing) = existing else {
        let opened = forge.propose(&proposal, None);
        let PullRequest { url, draft, .. } =
            opened.map_err(|failure| open_by_hand(failure.error, &proposal))?;
        let url = one_line(&url, 500);
        say::note(&format!(
            "Opened {}: {url}",
            if draft { "a draft pull request" } else { "a pull request" }
        ));
        return Ok(Some(url));
    };
    // A task that follows a plan says nothing about whether the plan is finished.
    if matches!(info.job, WorkSpec::Task { .. }) && Part::plan().is_in(&existing.body) {
        proposal.draft |= existing.draft;
    }
    proposal.set_body(body_from(&existing.body))?;
    forge.propose(&proposal, Some(&existing)).map_err(|failure| {
        failure
            .error
            .hint(format!("the branch is pushed; the new description is in {}", proposal.body_file))
    })?;
    say::note(&format!("Updated the pull request: {}", existing.url));
    Ok(Some(existing.url))
}

fn base_branch(config: &Config, checkout: &Checkout, default_branch: &str) -> String {
    let chosen = config.finish.base.clone();
    chosen.or_else(|| origin::upstream_branch(checkout)).unwrap_or_else(|| default_branch.into())
}

fn push(checkout: &Checkout, branch: &str, refspec: &str, cancel: &CancelToken) -> Result<()> {
    if checkout.run(["remote", "get-url", ORIGIN]).is_err() {
        return Err(Error::new(format!("nothing is pushed: there is no remote named {ORIGIN}"))
            .hint(format!("add it with `git remote add {ORIGIN} URL`")));
    }
    say::note(&format!("Pushing {branch} to {ORIGIN}"));
    origin::push(checkout, refspec, cancel)
        .map_err(|error| error.hint("fix what git reports; ralph never forces a push"))?;
    // A push by id sets no upstream, and a later plain `git push` needs one.
    if checkout.run(["config", &format!("branch.{branch}.remote")]).is_err() {
        let _ = checkout.run(["branch", &format!("--set-upstream-to={ORIGIN}/{branch}"), branch]);
    }
    Ok(())
}

/// The newest commit that checks passed or a person vouched for, if any passed at all. If this run
/// finished no story, the plan's earlier runs are searched.
pub fn newest_trusted_commit(git: &Checkout, run: &RunFolder) -> Result<Option<CommitId>> {
    let own = trusted_in(git, run)?;
    let State { info: Some(info), listed, .. } = run.state()? else { return Ok(own) };
    let has_done_stories = matches!(info.job, WorkSpec::Stories { .. })
        && listed.iter().any(|listed| listed.state == Status::Done);
    if own.is_some() || !has_done_stories {
        return Ok(own);
    }
    let is_same_work = |earlier: &RunFolder| {
        let first = earlier.first_info().filter(|_| earlier.number < run.number);
        first.is_some_and(|first| first.job == info.job && first.head.branch == info.head.branch)
    };
    let earlier = Store::of(git).runs().into_iter().rev().filter(is_same_work);
    earlier.filter_map(|run| trusted_in(git, &run).transpose()).next().transpose()
}

fn trusted_in(git: &Checkout, run: &RunFolder) -> Result<Option<CommitId>> {
    let mut newest: Option<CommitId> = None;
    run.each_record(|record| match record.event {
        Event::Done { commit: Some(commit), verified: true, .. } => newest = Some(commit),
        // A person vouches for their story, and not for a rebase or a merge before it.
        Event::Done { commit: Some(commit), by_person: true, .. }
            if newest.as_ref().is_some_and(|newest| git.only_adds_commits(newest, &commit)) =>
        {
            newest = Some(commit);
        }
        Event::Reverted { commit: Some(commit), verified: true, .. }
        | Event::BranchVerified { commit } => newest = Some(commit),
        _ => {}
    })?;
    Ok(newest)
}
