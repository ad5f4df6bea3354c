//! A real Gitea on loopback, and its people.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{offer, text, wait_until};
use crate::agents::install;
use crate::agents::project::Project;
use crate::workspace::output;

/// curl takes every name under `localhost` for loopback, and ralph knows the forge by its first part.
pub const SERVER: &str = "http://gitea.localhost:3000";
const CURL: &str = "/usr/bin/curl";
const PASSWORD: &str = "dummy-password";

/// Every list has pages of two.
const SETTINGS: &str = "[server]
HTTP_ADDR = 127.0.0.1
ROOT_URL = http://gitea.localhost:3000/
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 2
";

/// Starts the server, which ends with the sandbox. Returns the token of `me`, who runs ralph.
#[allow(clippy::zombie_processes)]
pub fn start(project: &Project) -> Result<String> {
    let folder = project.outside.join("gitea");
    project.write("../gitea/custom/conf/app.ini", SETTINGS)?;
    let gitea = |arguments: &str| {
        let mut gitea = Command::new(install::forge_tool("gitea"));
        gitea.args(arguments.split(' ')).current_dir(&folder);
        gitea.env("GITEA_WORK_DIR", &folder).env("HOME", &folder).env("USER", "gitea");
        gitea
    };
    output(&mut gitea("migrate"))?;
    output(&mut gitea(&format!(
        "admin user create --admin --username admin --password {PASSWORD} \
        --email admin@example.com --must-change-password=false"
    )))?;
    let log = File::create(folder.join("printed"))?;
    gitea("web").stdout(log.try_clone()?).stderr(log).spawn()?;
    wait_until("Gitea to start", || Ok(get("version").is_ok()))?;

    for name in ["me", "lead", "reader", "stranger"] {
        let email = format!("{name}@example.com");
        let user = json!({"username": name, "password": PASSWORD, "email": email, "must_change_password": false});
        post("admin", "admin/users", user)?;
    }
    offer(project, "curl", Path::new(CURL))?;
    let logins = format!("{}\n", address("me", ""));
    fs::write(project.outside.join("home/.git-credentials"), logins)?;
    project.git(&["config", "credential.helper", "store"])?;
    let scopes = ["write:repository", "write:issue", "read:user", "read:organization"];
    let token = post("me", "users/me/tokens", json!({"name": "ralph", "scopes": scopes}))?;
    Ok(token["sha1"].as_str().context("Gitea gave no token")?.into())
}

/// For git, with someone's login in it.
pub fn address(user: &str, path: &str) -> String {
    format!("{}/{path}", SERVER.replace("://", &format!("://{user}:{PASSWORD}@")))
}

fn send(curl: &mut Command, path: &str, body: &Value) -> Result<Value> {
    curl.args(["--silent", "--fail-with-body", &format!("{SERVER}/api/{path}")]);
    if !body.is_null() {
        curl.args(["--header", "Content-Type: application/json", "--data", &body.to_string()]);
    }
    let ran = curl.output()?;
    let reply = String::from_utf8_lossy(&ran.stdout);
    ensure!(ran.status.success(), "Gitea refused {path}: {reply}");
    Ok(reply.parse().unwrap_or_default())
}

pub fn call(user: &str, method: &str, path: &str, body: Value) -> Result<Value> {
    let mut curl = Command::new(CURL);
    curl.args(["--user", &format!("{user}:{PASSWORD}"), "--request", method]);
    send(&mut curl, &format!("v1/{path}"), &body)
}

pub fn get(path: &str) -> Result<Value> {
    call("admin", "GET", path, Value::Null)
}

pub fn post(user: &str, path: &str, body: Value) -> Result<Value> {
    call(user, "POST", path, body)
}

/// What `me` has written on an issue or a pull request.
pub fn own_comments(issue: &str) -> Result<Vec<String>> {
    let comments = get(&format!("{issue}/comments"))?;
    let all = comments.as_array().context("there is no list of comments")?.iter();
    let own = all.filter(|comment| comment["user"]["login"] == "me");
    Ok(own.map(|comment| text(&comment["body"]).into()).collect())
}

/// Plays a runner of Gitea Actions, which takes the next job and fails it with this log.
pub fn fail_next_job(repository: &str, log: &[&str]) -> Result<()> {
    let path = format!("{repository}/actions/runners/registration-token");
    let token = post("admin", &path, Value::Null)?["token"].take();
    let service = "actions/runner.v1.RunnerService";
    let introduction = json!({"name": "runner", "token": token, "labels": ["linux"]});
    let registered = send(&mut Command::new(CURL), &format!("{service}/Register"), &introduction)?;
    let as_runner = |method: &str, body: Value| {
        let mut curl = Command::new(CURL);
        for key in ["uuid", "token"] {
            curl.args([
                "--header",
                &format!("x-runner-{key}: {}", text(&registered["runner"][key])),
            ]);
        }
        send(&mut curl, &format!("{service}/{method}"), &body)
    };
    let mut id = Value::Null;
    wait_until("a job", || {
        id = as_runner("FetchTask", json!({}))?["task"]["id"].take();
        Ok(!id.is_null())
    })?;
    let time = "2026-01-01T00:00:00Z";
    let rows = Value::from_iter(log.iter().map(|line| json!({"time": time, "content": line})));
    as_runner("UpdateLog", json!({"taskId": id, "rows": rows, "noMore": true}))?;
    let state = json!({"id": id, "result": "RESULT_FAILURE", "stoppedAt": time});
    as_runner("UpdateTask", json!({ "state": state })).map(drop)
}
