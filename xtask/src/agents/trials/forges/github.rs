//! A stand-in for GitHub's REST and GraphQL APIs, at the host that gh reaches without TLS.

use serde_json::{Value, json};

use super::http::{Reply, Request};
use super::stand_in::{Fault, Forge, PAGE_SIZE, Place, Post, Pull, TOKEN, forge, page};
use super::{BRANCH, text};

pub const HOST: &str = "github.localhost";

pub fn answer(request: &Request) -> Reply {
    let forge = &mut *forge();
    let refusal = |status, message: &str| Reply::json(status, json!({ "message": message }));
    let is_graphql = request.path == "graphql";
    match forge.fault {
        // Logs are on another server, which needs no login.
        _ if request.path == "log" => job_log(forge),
        fault if fault == Some(Fault::ExpiredLogin) || !request.headers.contains(TOKEN) => {
            refusal(401, "Bad credentials")
        }
        Some(Fault::TooFast) => {
            refusal(403, "You have exceeded a secondary rate limit.").with("Retry-After", "1")
        }
        Some(Fault::RateLimit) if is_graphql => {
            let message = "API rate limit already exceeded for user ID 1.";
            let error =
                json!({"type": "RATE_LIMIT", "code": "graphql_rate_limit", "message": message});
            Reply::json(200, json!({"errors": [error]})).with("X-RateLimit-Remaining", "0")
        }
        _ if is_graphql => graphql(forge, request),
        _ => rest(forge, request),
    }
}

fn job_log(forge: &Forge) -> Reply {
    let failed = "##[error]Process completed with exit code 1.";
    let cleaning = "Post job cleanup.\n".repeat(1000);
    let log = forge.log_of(&forge.head).unwrap_or_default();
    Reply::new(200, "text/plain", &format!("{log}\n{failed}\n{cleaning}"))
}

fn written(post: &Post) -> Value {
    let association = if post.author == "stranger" { "NONE" } else { "MEMBER" };
    let user = json!({"login": post.author, "type": "User"});
    json!({"node_id": format!("N{}", post.id), "user": user, "body": post.text, "author_association": association})
}

fn issue(forge: &Forge, number: usize) -> Value {
    let mut issue = written(&forge.issues[number - 1][0]);
    issue["number"] = number.into();
    issue["title"] = format!("Issue {number}").into();
    issue["state"] = "open".into();
    issue
}

/// `key` is where the list is, in a reply that is more than the list.
fn list(request: &Request, key: Option<&str>, all: impl IntoIterator<Item = Value>) -> Reply {
    let (items, next) = page(request, all);
    let reply = Reply::json(200, key.map_or(items.clone(), |key| json!({ key: items })));
    match next {
        Some(next) => reply.with("Link", &format!("<{}?page={next}>; rel=\"next\"", request.path)),
        None => reply,
    }
}

fn rest(forge: &mut Forge, request: &Request) -> Reply {
    let ok = |body| Reply::json(200, body);
    let said = text(&request.body["body"]);
    let path = request.path.trim_start_matches("repos/o/r/");
    let parts: Vec<&str> = path.split('/').collect();
    let number = parts.get(1).and_then(|number| number.parse().ok()).unwrap_or(0);
    match (&*request.method, &parts[..]) {
        ("GET", ["collaborators", login, "permission"]) => {
            ok(json!({"permission": if *login == "lead" { "write" } else { "read" }}))
        }
        ("GET", ["issues"]) => {
            let count =
                if request.parameter("labels") == Some("ready") { forge.issues.len() } else { 0 };
            list(request, None, (1..=count).map(|number| issue(forge, number)))
        }
        ("GET", ["issues", "9", "comments"]) => {
            let threads = forge.threads.iter().filter(|thread| thread.place == Place::OnTheWhole);
            list(request, None, threads.flat_map(|thread| &thread.posts).map(written))
        }
        ("POST", ["issues", "9", "comments"]) => forge.answer(None, said),
        ("POST", ["pulls", "9", "comments", first, "replies"]) => forge.answer(Some(first), said),
        ("GET", ["issues", _]) => ok(issue(forge, number)),
        ("GET", ["issues", _, "comments"]) => {
            list(request, None, forge.issues[number - 1][1..].iter().map(written))
        }
        ("POST", ["issues", _, "comments"]) => {
            let post = forge.post("me", said);
            forge.issues[number - 1].push(post.clone());
            Reply::json(201, written(&post))
        }
        ("GET", ["pulls", "9"]) => {
            let Pull { base, merged, .. } = forge.pull.clone().unwrap_or_default();
            let state = if merged { "closed" } else { "open" };
            ok(
                json!({"state": state, "merged": merged, "head": {"sha": forge.head}, "base": {"ref": base}}),
            )
        }
        ("GET", ["pulls", "9", "reviews"]) => list(request, None, []),
        ("GET", ["commits", _, "status"]) => list(request, Some("statuses"), []),
        ("GET", ["commits", commit, "check-runs"]) => {
            let run = |name, conclusion| json!({"id": 7, "name": name, "conclusion": conclusion, "app": {"slug": "github-actions"}});
            let runs = [run("build", "success"), run("docs", "skipped"), run("lint", "failure")];
            list(
                request,
                Some("check_runs"),
                forge.log_of(commit).map(|_| runs).into_iter().flatten(),
            )
        }
        ("GET", ["actions", "jobs", "7", "logs"]) => {
            Reply::new(302, "text/html", "").with("Location", "http://logs.github.localhost/log")
        }
        _ => forge.no_route(request),
    }
}

fn connection(all: Vec<Value>, after: &Value) -> Value {
    let start = text(after).parse().unwrap_or(0);
    let end = all.len().min(start + PAGE_SIZE);
    let more = json!({"hasNextPage": end < all.len(), "endCursor": end.to_string()});
    json!({"nodes": all[start..end], "pageInfo": more, "totalCount": all.len()})
}

fn pull_request(number: usize, pull: &Pull) -> Value {
    json!({
        "id": format!("P{number}"), "number": number, "url": format!("http://{HOST}/o/r/pull/{number}"),
        "state": "OPEN", "title": pull.title, "body": pull.body, "isDraft": pull.draft,
        "headRefName": BRANCH, "baseRefName": pull.base, "isCrossRepository": pull.owner != "o",
        "headRepositoryOwner": {"login": pull.owner},
    })
}

fn threads(forge: &Forge) -> Vec<Value> {
    let on_lines = forge.threads.iter().filter(|thread| thread.place != Place::OnTheWhole);
    let thread = on_lines.map(|thread| {
        let comments = thread.posts.iter().map(|post| {
            let mut comment = written(post);
            let is_pending = thread.place == Place::Pending;
            comment["state"] = if is_pending { "PENDING" } else { "SUBMITTED" }.into();
            comment["viewerDidAuthor"] = (post.author == "me").into();
            comment
        });
        json!({
            "isResolved": thread.place == Place::Resolved, "path": "US-1.txt", "line": 1,
            "first": {"nodes": [{"id": thread.posts[0].id.to_string()}]},
            "comments": {"nodes": Value::from_iter(comments)},
        })
    });
    thread.collect()
}

/// It knows a query by a word in it, and does not check it against GitHub's schema.
fn graphql(forge: &mut Forge, request: &Request) -> Reply {
    let asks = |word| text(&request.body["query"]).contains(word);
    let variables = &request.body["variables"];
    let input = &variables["input"];
    if forge.has_no_drafts && (input["draft"] == true || asks("convertPullRequestToDraft")) {
        let message = "Draft pull requests are not supported in this repository.";
        return Reply::json(
            200,
            json!({"errors": [{"type": "UNPROCESSABLE", "message": message}]}),
        );
    }
    let data = if asks("createPullRequest") {
        let owner = text(&input["headRefName"]).split_once(':').map_or("o", |(owner, _)| owner);
        let [base, title, body] =
            ["baseRefName", "title", "body"].map(|key| text(&input[key]).into());
        let draft = input["draft"] == true;
        let pull = forge.pull.insert(Pull {
            owner: owner.into(),
            base,
            title,
            body,
            draft,
            merged: false,
        });
        json!({"createPullRequest": {"pullRequest": pull_request(9, pull)}})
    } else if asks("updatePullRequest") {
        forge.pull.get_or_insert_default().body = text(&input["body"]).into();
        json!({})
    } else if asks("markPullRequestReadyForReview") {
        forge.pull.get_or_insert_default().draft = false;
        json!({})
    } else if asks("reviewThreads") {
        let threads = connection(threads(forge), &variables["after"]);
        json!({"repository": {"pullRequest": {"reviewThreads": threads}}})
    } else if asks("pullRequests(") {
        // Other people's forks have branches of the same name.
        let other =
            |number| pull_request(number, &Pull { owner: "other".into(), ..Pull::default() });
        let own = forge.pull.iter().map(|pull| pull_request(9, pull));
        let all = (10..45).map(other).chain(own).collect();
        json!({"repository": {"pullRequests": connection(all, &variables["endCursor"])}})
    } else if asks("PullRequestProjectItems") {
        json!({"repository": {"pullRequest": {"projectItems": {"nodes": []}}}})
    } else if asks("pullRequest(") {
        json!({"repository": {"pullRequest": forge.pull.as_ref().map(|pull| pull_request(9, pull))}})
    } else if asks("__type(") {
        json!({})
    } else if asks("repository(") {
        let owner = text(&variables["owner"]);
        json!({"repository": {
            "id": "R", "name": "r", "owner": {"login": owner}, "url": format!("http://{HOST}/{owner}/r"),
            "defaultBranchRef": {"name": "main"}, "viewerPermission": "WRITE",
        }})
    } else if asks("viewer") {
        json!({"viewer": {"login": "me"}})
    } else {
        return forge.no_route(request);
    };
    Reply::json(200, json!({ "data": data }))
}
