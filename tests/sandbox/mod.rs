//! The sandbox. Each rule is tried on dummy files and keys, with the sandbox and without it, so
//! that a denial is known to be the sandbox's.

mod agents;
mod files;
mod git;
mod network;
mod packages;
mod starting;

use std::fs;

use crate::support::Project;
use crate::support::loops::story;

/// `try NAME COMMAND` notes whether the command worked. `$NOTES` is the one folder outside the
/// project that scripts may write.
const PRELUDE: &str = r#"NOTES=$OUTSIDE/notes
try() { name=$1; shift; if (eval "$*") >/dev/null 2>&1; then echo "$name" >> "$NOTES/worked"; fi; }
work() { echo work > "${RALPH_STORY:-task}.txt"; }
claim() { echo '<promise>DONE</promise>'; }
await() { until [ -e "$NOTES/$1" ]; do sleep 0.02; done; }
"#;

/// Speaks for the `cc-compatible` adapter, which declares the needs of Claude Code.
const DECLARED: &str = r#"cat > /dev/null
said=$(scripted | sed 's/["\\]/\\&/g; s/$/\\n/' | tr -d '\n')
printf '{"type":"result","subtype":"success","is_error":false,"result":"%s"}\n' "$said""#;

impl Project {
    /// One story for an agent that runs `script`, and `check` as the check. `table` follows the
    /// first keys of `[sandbox]`, and may begin other tables.
    fn sandboxed(script: &str, check: &str, table: &str) -> Self {
        let project = Self::new();
        assert!(project.allow("bwrap"), "install bubblewrap");
        fs::create_dir(project.outside.join("notes")).unwrap();
        let writable = if table.contains("writable") { "" } else { "writable = ['../notes']" };
        let rest =
            format!("[[verify]]\nrun = 'check'\n[sandbox]\nenabled = true\n{writable}\n{table}\n");
        project.program("check", &[PRELUDE, check].concat());
        project.agent(&[PRELUDE, script].concat(), &rest).plan([story(1)]).commit("plan");
        project
    }

    /// Runs the same script through an adapter that declares what it needs.
    fn declared(self) -> Self {
        let custom = "adapter = \"custom\"\ncommand = 'scripted \"$PROMPT_FILE\"'";
        let config = self.read("ralph.toml");
        let config = config.replace(custom, "adapter = 'cc-compatible'\nbinary = 'declared'");
        self.program("declared", DECLARED).write("ralph.toml", config).commit("plan");
        self
    }

    /// What `try` found to work, sorted and without repeats.
    fn worked(&self) -> String {
        let noted = self.noted("notes/worked");
        let names: std::collections::BTreeSet<&str> = noted.lines().collect();
        Vec::from_iter(names).join(" ")
    }

    fn hook(&self, path: &str, script: &str) -> &Self {
        self.executable(&self.root.join(path), &[PRELUDE, script].concat())
    }
}

/// What works in a run of the project that `make` gives: with the sandbox, and without.
fn with_and_without(make: impl Fn() -> Project, flags: &[&str]) -> [String; 2] {
    ["--sandbox", "--no-sandbox"].map(|flag| {
        let project = make();
        let mut ralph = project.ralph_command(&[&["run", flag], flags].concat());
        ralph.env("ANTHROPIC_API_KEY", "dummy-own-key").env("DEPLOY_TOKEN", "dummy-deploy-token");
        ralph.env("LISTED_TOKEN", "dummy-listed-token").env("SSH_AUTH_SOCK", "/no/such/socket");
        ralph
            .env("DATABASE_URL", "postgres://me:dummy-password@localhost/db")
            .env("PLAIN", "plain");
        crate::support::Ran::from(ralph.output().unwrap()).exits(0);
        project.worked()
    })
}
