//! The push, the pull request and the notification.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::forge::PULL_REQUEST;
use crate::support::loops::{CHECK, assert_holds, story};
use crate::support::site::Site;
use crate::support::{Project, Ran};

fn with_remote(script: &str) -> Project {
    let project = Project::looping(2, script);
    project.git(&["init", "--quiet", "--bare", "../remote.git"]);
    project.git(&["remote", "add", "origin", "../remote.git"]);
    project.git(&["push", "--quiet", "origin", "main"]);
    project
}

fn pushed(project: &Project) -> String {
    project.git(&["ls-remote", "origin", "ralph/work"]).split('\t').next().unwrap().to_owned()
}

#[test]
fn what_cannot_be_done_is_printed_as_commands_and_changes_no_exit_code() {
    let project = with_remote("work; claim");
    project
        .ralph(&["run", "--pr"])
        .exits(0)
        .says("`gh` is not on PATH")
        .says("gh pr create --head ralph/work --base main");
    assert_eq!(pushed(&project), project.git(&["rev-parse", "HEAD"]));

    Project::looping(1, "work; claim")
        .ralph(&["run", "--pr"])
        .exits(0)
        .says("no remote")
        .says("git push origin");

    let project = with_remote("work; claim");
    project.executable(
        &project.outside.join("remote.git/hooks/pre-receive"),
        "echo protected; exit 1",
    );
    project
        .ralph(&["run", "--pr", "--max-iterations", "1"])
        .exits(1)
        .says("protected")
        .says("--draft");
}

#[test]
fn a_finished_plan_can_be_delivered_after_a_review() {
    let project = with_remote("work; claim");
    project.ralph(&["run"]).exits(0);
    project.ralph(&["run", "--pr"]).exits(0).says("gh pr create --head ralph/work");
    assert_eq!(pushed(&project), project.git(&["rev-parse", "HEAD"]));
    project.ralph(&["loop", "Write task.txt"]).exits(0);
    project.ralph(&["run", "--pr"]).exits(0).says("the last run here was not of this plan");
}

#[test]
fn nothing_is_pushed_unasked_or_unverified() {
    for (script, flag) in
        [("work; claim", "--no-pr"), ("touch broken; git add -A; git commit -qm x; claim", "--pr")]
    {
        let project = with_remote(script);
        project.ralph(&["run", flag, "--max-iterations", "2"]);
        assert_eq!(pushed(&project), "");
    }
}

#[test]
fn notify_hears_how_the_run_ended() {
    let project = Project::looping(2, "");
    let notify = r#"[finish]
        notify = 'echo "$RALPH_OUTCOME $RALPH_EXIT_CODE $RALPH_DONE $RALPH_LEFT" >> "$OUTSIDE/heard"; exit 1'"#;
    project.script("work; claim", &format!("{CHECK}{notify}"));
    project.ralph(&["run", "--max-iterations", "1"]).exits(1);
    project.ralph(&["resume"]).exits(0);
    assert_eq!(project.noted("heard"), "limit 1 1 1\ncomplete 0 2 0\n");
}

/// Answers as much of GitHub's GraphQL API as `gh` needs for one pull request, which it keeps.
fn github(pull_request: Arc<Mutex<Value>>) -> Site {
    Site::serve(move |_, body| {
        let request: Value = serde_json::from_str(body).unwrap_or_default();
        let (query, input) =
            (request["query"].as_str().unwrap_or_default(), &request["variables"]["input"]);
        let mut pull = pull_request.lock().unwrap();
        let data = if query.contains("createPullRequest") {
            *pull = json!({
                "id": "P", "number": 1, "url": "http://github.localhost/o/r/pull/1", "state": "OPEN",
                "title": input["title"], "body": input["body"], "isDraft": input["draft"],
                "headRefName": input["headRefName"], "baseRefName": input["baseRefName"],
            });
            json!({"createPullRequest": {"pullRequest": *pull}})
        } else if query.contains("updatePullRequest") {
            pull["body"] = input["body"].clone();
            json!({})
        } else if query.contains("markPullRequestReadyForReview") {
            pull["isDraft"] = json!(false);
            json!({})
        } else if query.contains("pullRequests(") {
            let nodes = Vec::from_iter(pull.is_object().then_some(&*pull));
            json!({"repository": {"pullRequests": {"nodes": nodes}}})
        } else if query.contains("query PullRequestProjectItems") {
            json!({"repository": {"pullRequest": {"projectItems": {"nodes": []}}}})
        } else if query.contains("pullRequest(") {
            json!({"repository": {"pullRequest": *pull}})
        } else if query.contains("__type") {
            json!({})
        } else {
            let branch = json!({"name": "main"});
            json!({"repository": {"id": "R", "name": "r", "owner": {"login": "o"}, "defaultBranchRef": branch, "viewerPermission": "WRITE"}})
        };
        (200, "Content-Type: application/json\r\n".into(), json!({"data": data}).to_string().into())
    })
}

#[test]
#[ignore = "needs the GitHub CLI; .ci/run installs it"]
fn the_real_gh_opens_a_draft_and_then_updates_it() {
    let (project, mut stories) = (with_remote("work; claim"), [story(1), story(2)]);
    assert!(project.allow("gh"));
    stories[0]["title"] = json!("$(touch ran) <b>x</b> [a](b) @someone");
    project.plan(stories).git(&["remote", "add", "github", "http://github.localhost/o/r"]);
    let pull = Arc::new(Mutex::new(Value::Null));
    let site = github(pull.clone());
    let ralph = |args: &[&str], token: &str| {
        let mut command = project.ralph_command(args);
        command.env("GH_NO_UPDATE_NOTIFIER", "1");
        if !token.is_empty() {
            command.env("GH_HOST", "github.localhost").env("GH_TOKEN", token);
        }
        Ran::from(
            command
                .env("HTTP_PROXY", &site.address)
                .env("HTTPS_PROXY", &site.address)
                .output()
                .unwrap(),
        )
    };
    ralph(&["run", "--pr", "--max-iterations", "1"], "dummy")
        .exits(1)
        .says("Opened a draft pull request");
    let opened = pull.lock().unwrap().clone();
    assert_eq!((&opened["isDraft"], &opened["headRefName"]), (&json!(true), &json!("ralph/work")));
    let body = opened["body"].as_str().unwrap();
    assert_holds(body, &["US-1.txt exists", "! cat broken", "US-2"]);
    assert!(!body.contains("<b>") && !body.contains("[a](b)") && !project.exists("ran"), "{body}");

    pull.lock().unwrap()["body"] = json!(format!("A reviewer's note.\n\n{body}"));
    ralph(&["resume"], "dummy").exits(0).says("Updated the pull request");
    let updated = pull.lock().unwrap().clone();
    assert_holds(updated["body"].as_str().unwrap(), &["A reviewer's note.", "US-2.txt exists"]);
    assert!(!updated["body"].as_str().unwrap().contains(body), "the description is the old one");
    assert_eq!(
        (&updated["isDraft"], pushed(&project)),
        (&json!(false), project.git(&["rev-parse", "HEAD"]))
    );

    project.ralph(&["story", "reopen", "US-2"]).exits(0);
    project.rescript("echo again > US-2.txt; claim");
    ralph(&["run", "--pr"], "").exits(0).says("gh auth login").says("gh pr create");
}

#[test]
fn the_base_is_origins_default_branch_which_is_never_pushed_to() {
    let project = with_remote("work; claim");
    project.git(&["push", "--quiet", "origin", "main:develop"]);
    project.git(&["--git-dir=../remote.git", "symbolic-ref", "HEAD", "refs/heads/develop"]);
    project.ralph(&["run", "--pr"]).exits(0).says("--head ralph/work --base develop");

    project.git(&["switch", "--quiet", "--create", "develop"]);
    project.script("work; claim", &format!("{CHECK}[finish]\nbase = 'main'\n")).commit("configure");
    let before = project.git(&["ls-remote", "origin"]);
    project
        .ralph(&["loop", "Write task.txt", "--commit", "--pr"])
        .exits(0)
        .says("nothing is pushed");
    assert_eq!(project.git(&["ls-remote", "origin"]), before);
}

#[test]
fn verified_stories_are_pushed_when_the_credit_runs_out() {
    let script =
        "[ $RALPH_STORY = US-2 ] && error='Credit balance is too low' && return; work; claim";
    let project = Project::talking(2, script, "");
    project.on_forge().ralph(&["run", "--pr"]).exits(4).says("Opened");
    assert_eq!(project.pushed_tip(), project.git(&["rev-parse", "HEAD"]));
}

#[test]
fn a_task_adds_to_the_description_of_a_plan() {
    let project = Project::looping(1, "work; claim");
    project.on_forge().ralph(&["run", "--pr"]).exits(0);
    let body = format!("A note.\n\n{}", project.written()["body"].as_str().unwrap());
    let head = json!({"ref": "ralph/work", "repo": {"full_name": "o/r"}});
    project.reply("pulls", json!([{"html_url": PULL_REQUEST, "head": head, "body": body}]));
    project.ralph(&["loop", "Write task.txt", "--commit", "--pr"]).exits(0).says("Updated");
    assert_holds(
        project.written()["body"].as_str().unwrap(),
        &["A note.", "Story 1", "Write task.txt"],
    );
}

#[test]
fn gh_is_told_of_a_fork_and_a_refused_draft_becomes_an_ordinary_pull_request() {
    let project = with_remote("work; claim");
    project.git(&["remote", "set-url", "origin", "git@github.example:me/r.git"]);
    project.git(&["remote", "set-url", "--push", "origin", "../remote.git"]);
    project.git(&["remote", "add", "upstream", "https://github.example/up/r"]);
    let gh = r#"case "$*" in
        *"pr list"*) echo '[{"url": "other", "headRepositoryOwner": {"login": "other"}}]';;
        *--draft) echo 'GraphQL: Draft pull requests are not supported in this repository.' >&2; exit 1;;
        *) echo "$@" > "$OUTSIDE/gh"; echo https://github.example/up/r/pull/1;; esac"#;
    let ran = project.program("gh", gh).ralph(&["run", "--pr", "--max-iterations", "1"]);
    ran.exits(1).says("Opened a pull request");
    assert_holds(&project.noted("gh"), &["pr create --head me:ralph/work"]);
}
