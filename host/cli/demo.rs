//! `ralph demo`: the real loop on a sample project, with a script in the place of an agent.

use std::path::Path;

use crate::config::Overrides;
use crate::error::{Context, Exit, Result};
use crate::git::Checkout;
use crate::record::WorkSpec;
use crate::runner::Launch;
use crate::text::shell_word;
use crate::ui::say;
use crate::{files, plan};

const PROJECT: [(&str, &str); 6] = [
    ("ralph.toml", include_str!("demo/ralph.toml")),
    ("prd.json", include_str!("demo/prd.json")),
    ("agent.sh", include_str!("demo/agent.sh")),
    ("check.sh", include_str!("demo/check.sh")),
    ("words.sh", "shout() { echo \"$1\" | tr a-z A-Z; }\n"),
    ("tests/cases.txt", "shout|hello|HELLO\nshout|a b|A B\n"),
];

#[derive(clap::Args)]
pub struct Args {
    /// Print each event as one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Args { json }: Args) -> Result<Exit> {
    let folder = tempfile::Builder::new().prefix("ralph-demo-").tempdir();
    let root = folder
        .and_then(|folder| folder.keep().canonicalize())
        .context(|| "cannot make a temporary folder")?;
    leave_out_the_users_settings(&root);
    for (name, contents) in PROJECT {
        files::write_atomically(&root.join(name), contents.as_bytes())?;
    }
    let git = Checkout::create(&root)?;
    git.run(["config", "user.name", "ralph demo"])?;
    git.run(["config", "user.email", "demo@localhost"])?;
    git.run(["add", "--all"])?;
    git.run(["commit", "--quiet", "--message", "Start the sample project"])?;
    say::note(
        "The agent here is a script, not a model. The loop, the plugins, git and the checks are real.\n",
    );
    let job = WorkSpec::Stories { plan: plan::FILE_NAME.into(), story: None };
    let exit =
        super::running::run(&root, json, || Ok(Launch::new(&root, job, Overrides::default())))?;
    let root = shell_word(&root.to_string_lossy());
    say::note(&format!("\nTo look around: cd {root}, then `git log` or `ralph report`."));
    Ok(exit)
}

/// The user's hooks, signing key, plugins or `notify` have no place in a sample.
fn leave_out_the_users_settings(root: &Path) {
    let nowhere = root.join(".git/none");
    for name in ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
        // SAFETY: no other thread has been started yet.
        unsafe { std::env::set_var(name, &nowhere) };
    }
}
