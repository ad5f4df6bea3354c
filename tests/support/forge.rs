//! A forge for the built-in `gitea` plugin: a `curl` that answers from files.

use std::fs;

use serde_json::{Value, json};

use super::Project;

/// A reply is a file in `$OUTSIDE/api`, named after its path. Comments that are posted are added to
/// their list, and any other write replaces the file `written`.
const CURL: &str = r#"while [ $# -gt 0 ]; do case $1 in --request) method=$2;; --url) url=$2;; esac; shift; done
cd "$OUTSIDE/api"; path=${url#*/api/v1/}; name=$(echo "${path%%\?*}" | sed 's|repos/o/r/||; s|/|-|g')
[ -e status ] && printf 'HTTP/1.1 %s X\r\n\r\n{}' "$(cat status)" && exit
case $method-$name in
  POST-*comments) { printf ',{"id": %s, "user": {"login": "me"}, ' $$; cut -c2-; } >> "$name"; reply={}
    [ -e crash ] && rm crash && exit 7;;
  GET-*comments) reply="[$(cat "$name" 2>/dev/null | sed '1s/^,//')]";;
  GET-*) reply=$(cat "$name" 2>/dev/null || echo '[]');;
  *) cat > written; reply=$(cat pulls-1);;
esac
printf 'HTTP/1.1 200 OK\r\n\r\n%s' "$reply""#;

pub const PULL_REQUEST: &str = "https://gitea.example/o/r/pulls/1";

impl Project {
    /// An origin on a Gitea, which is pushed to in `$OUTSIDE/remote.git`. `lead` may write there.
    pub fn on_forge(&self) -> &Self {
        self.git(&["init", "--quiet", "--bare", "--initial-branch=main", "../remote.git"]);
        self.git(&["remote", "add", "origin", "https://gitea.example/o/r.git"]);
        self.git(&["remote", "set-url", "--push", "origin", "../remote.git"]);
        self.git(&["push", "--quiet", "origin", "main"]);
        fs::create_dir(self.outside.join("api")).unwrap();
        self.reply("user", json!({"login": "me"}));
        self.reply("collaborators-lead-permission", json!({"permission": "write"}));
        self.reply("pulls-1", json!({"html_url": PULL_REQUEST})).program("curl", CURL)
    }

    pub fn reply(&self, name: &str, value: Value) -> &Self {
        fs::write(self.outside.join("api").join(name), value.to_string()).unwrap();
        self
    }

    /// The body of the newest request that opened or changed a pull request.
    pub fn written(&self) -> Value {
        serde_json::from_str(&self.noted("api/written")).unwrap()
    }

    pub fn add_comment(&self, number: u32, login: &str, body: &str) -> &Self {
        let name = format!("api/issues-{number}-comments");
        let earlier = self.noted(&name);
        let comment = json!({"id": earlier.len(), "user": {"login": login}, "body": body});
        fs::write(self.outside.join(name), format!("{earlier},{comment}\n")).unwrap();
        self
    }

    /// What ralph has posted on an issue or a pull request.
    pub fn posted(&self, number: u32) -> Vec<String> {
        let listed = self.noted(&format!("api/issues-{number}-comments"));
        let all: Vec<Value> =
            serde_json::from_str(&format!("[{}]", listed.trim_start_matches(','))).unwrap();
        let own = all.iter().filter(|comment| comment["user"]["login"] == "me");
        own.map(|comment| comment["body"].as_str().unwrap().into()).collect()
    }

    pub fn pushed_tip(&self) -> String {
        self.git(&["--git-dir=../remote.git", "rev-parse", "ralph/work"])
    }
}
