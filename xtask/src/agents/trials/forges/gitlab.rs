//! A stand-in for GitLab's REST API.

use serde_json::{Value, json};

use super::http::{Reply, Request};
use super::stand_in::{Fault, Forge, Place, Post, Pull, TOKEN, Thread, forge, page};
use super::text;

pub const HOST: &str = "gitlab.localhost";

/// Users and projects each have their place here as an id.
const NAMES: [&str; 6] = ["o", "me", "lead", "reader", "stranger", "other"];

fn id_of(name: &str) -> Option<usize> {
    NAMES.iter().position(|known| *known == name)
}

pub fn answer(request: &Request) -> Reply {
    let forge = &mut *forge();
    let limited = || Reply::new(429, "text/plain", "Retry later\n");
    match forge.fault {
        Some(Fault::ExpiredLogin) => {
            let why = "Token is expired. You can either do re-authorization or token refresh.";
            Reply::json(401, json!({"error": "invalid_token", "error_description": why}))
        }
        _ if !request.headers.contains(TOKEN) => {
            Reply::json(401, json!({"message": "401 Unauthorized"}))
        }
        Some(Fault::RateLimit) => limited(),
        Some(Fault::TooFast) => limited().with("Retry-After", "1"),
        _ => route(forge, request),
    }
}

fn note(post: &Post) -> Value {
    let author = json!({"id": id_of(post.author), "username": post.author});
    json!({"id": post.id, "author": author, "body": post.text, "system": false})
}

fn issue(forge: &Forge, number: usize) -> Value {
    let post = note(&forge.issues[number - 1][0]);
    json!({
        "id": post["id"], "iid": number, "title": format!("Issue {number}"), "state": "opened",
        "author": post["author"], "description": post["body"],
    })
}

fn discussion(thread: &Thread) -> Value {
    let notes = thread.posts.iter().map(|post| {
        let mut note = note(post);
        if thread.place != Place::OnTheWhole {
            note["position"] = json!({"new_path": "US-1.txt", "new_line": 1});
            note["resolved"] = (thread.place == Place::Resolved).into();
        }
        note
    });
    json!({"id": thread.posts[0].id.to_string(), "notes": Value::from_iter(notes)})
}

fn merge_request(forge: &Forge, pull: &Pull) -> Value {
    let pipeline = forge.failure.as_ref().map(
        |(commit, _)| json!({"id": 5, "project_id": id_of("o"), "sha": commit, "status": "failed"}),
    );
    json!({
        "web_url": format!("http://{HOST}/o/r/-/merge_requests/9"), "title": pull.title,
        "description": pull.body, "draft": pull.draft, "sha": forge.head, "target_branch": pull.base,
        "state": if pull.merged { "merged" } else { "opened" },
        "source_project_id": id_of(&pull.owner), "head_pipeline": pipeline,
    })
}

fn list(request: &Request, all: impl IntoIterator<Item = Value>) -> Reply {
    let (items, next) = page(request, all);
    Reply::json(200, items)
        .with("X-Next-Page", &next.map(|next| next.to_string()).unwrap_or_default())
}

/// Opens the merge request or changes it.
fn write_pull(forge: &mut Forge, fields: &Value) -> Reply {
    let mut pull = forge.pull.take().unwrap_or_default();
    for (key, field) in [
        ("target_branch", &mut pull.base),
        ("title", &mut pull.title),
        ("description", &mut pull.body),
    ] {
        fields[key].as_str().inspect(|value| *field = value.to_string());
    }
    pull.draft = pull.title.starts_with("Draft:");
    let reply = Reply::json(200, merge_request(forge, &pull));
    forge.pull = Some(pull);
    reply
}

fn route(forge: &mut Forge, request: &Request) -> Reply {
    let ok = |body| Reply::json(200, body);
    let said = text(&request.body["body"]);
    if said.lines().any(|line| line.starts_with('/')) {
        forge.unknown.push(format!("a quick action in: {said}"));
    }
    let parts: Vec<&str> = request.path.trim_start_matches("api/v4/").split('/').collect();
    let (owner, parts) = match parts[..] {
        ["user"] => return ok(json!({"id": id_of("me"), "username": "me"})),
        ["projects", "o%2Fr" | "0", ref below @ ..] => ("o", below),
        ["projects", "me%2Fr", ref below @ ..] => ("me", below),
        _ => return forge.no_route(request),
    };
    let number = parts.get(1).and_then(|number| number.parse().ok()).unwrap_or(0);
    match (&*request.method, parts) {
        ("GET", []) => ok(json!({"id": id_of(owner)})),
        ("POST", ["merge_requests"]) if request.body["target_project_id"] == json!(id_of("o")) => {
            forge.pull = Some(Pull { owner: owner.into(), ..Pull::default() });
            write_pull(forge, &request.body)
        }
        _ if owner != "o" => forge.no_route(request),
        ("GET", ["members", "all", id]) => match id.parse().ok().map(|id: usize| NAMES[id]) {
            Some("lead") => ok(json!({"access_level": 30})),
            Some("reader") => ok(json!({"access_level": 20})),
            _ => Reply::json(404, json!({"message": "404 Not found"})),
        },
        ("GET", ["issues"]) => {
            let count =
                if request.parameter("labels") == Some("ready") { forge.issues.len() } else { 0 };
            list(request, (1..=count).map(|number| issue(forge, number)))
        }
        ("GET", ["issues", _]) => ok(issue(forge, number)),
        ("GET", ["issues", _, "notes"]) => {
            list(request, forge.issues[number - 1][1..].iter().map(note))
        }
        ("POST", ["issues", _, "notes"]) => {
            let post = forge.post("me", said);
            forge.issues[number - 1].push(post.clone());
            Reply::json(201, note(&post))
        }
        ("GET", ["merge_requests"]) => {
            // Other people's forks have branches of the same name.
            let others = vec![Pull { owner: "other".into(), ..Pull::default() }; 2];
            list(request, others.iter().chain(&forge.pull).map(|pull| merge_request(forge, pull)))
        }
        ("GET", ["merge_requests", "9"]) => {
            ok(merge_request(forge, &forge.pull.clone().unwrap_or_default()))
        }
        ("PUT", ["merge_requests", "9"]) => write_pull(forge, &request.body),
        ("GET", ["merge_requests", "9", "discussions"]) => {
            let shown = forge.threads.iter().filter(|thread| thread.place != Place::Pending);
            list(request, shown.map(discussion))
        }
        ("POST", ["merge_requests", "9", "discussions", id, "notes"]) => {
            forge.answer(Some(id), said)
        }
        ("GET", ["repository", "commits", _]) => ok(json!({"parent_ids": []})),
        ("GET", ["pipelines", "5", "jobs"]) if request.parameter("scope") == Some("failed") => {
            let job = |name, may_fail| json!({"id": 7, "name": name, "allow_failure": may_fail});
            list(request, [job("build", true), job("docs", true), job("lint", false)])
        }
        ("GET", ["jobs", "7", "trace"]) => {
            Reply::new(200, "text/plain", forge.log_of(&forge.head).unwrap_or_default())
        }
        _ => forge.no_route(request),
    }
}
