//! `ralph init`.

use std::path::Path;

use super::flags::{either, parse_setting};
use crate::config::{self, Config, Overrides};
use crate::error::{Exit, Result};
use crate::git::Checkout;
use crate::plugin::Plugins;
use crate::plugin::contract::Access;
use crate::setup::{self, Ask, Choices, Given};
use crate::text::{shell_word, shown_path};
use crate::ui::say;
use crate::{files, input, plan, prompts};

#[derive(clap::Args)]
pub struct Args {
    /// The agent that does the work: an adapter's name, or a name under [agents]
    #[arg(long)]
    agent: Option<String>,
    /// The agent's program, for an adapter that asks for one
    #[arg(long, value_name = "PROGRAM")]
    binary: Option<String>,
    /// For the custom agent: a shell command that reads the prompt from $PROMPT_FILE
    #[arg(long, value_name = "TEMPLATE")]
    command: Option<String>,
    /// Any other setting of the adapter. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting)]
    set: Vec<(String, String)>,
    /// The model. With "default" the agent chooses
    #[arg(long)]
    model: Option<String>,
    /// The loop's name, which its launcher and its prompt are named after
    #[arg(long)]
    name: Option<String>,
    /// Push and open a pull request when a run ends
    #[arg(long, conflicts_with = "no_pr")]
    pr: bool,
    /// Keep all commits local
    #[arg(long)]
    no_pr: bool,
    /// A shell command that must pass, in place of the current checks. May be repeated
    #[arg(long = "check", value_name = "COMMAND")]
    checks: Vec<String>,
    /// Have a second, read-only agent review each claim
    #[arg(long, conflicts_with = "no_oracle")]
    oracle: bool,
    /// Rely on the checks alone
    #[arg(long)]
    no_oracle: bool,
    /// Have runs work in a worktree, and leave the checkout alone [default for a new project]
    #[arg(long, conflicts_with = "no_worktree")]
    worktree: bool,
    /// Have runs work in the checkout
    #[arg(long)]
    no_worktree: bool,
    /// Confine agents, checks and hooks to the workspace [default for a new project, where it works]
    #[arg(long, conflicts_with = "no_sandbox")]
    sandbox: bool,
    /// Run them with all your rights
    #[arg(long)]
    no_sandbox: bool,
    /// Also install skills with which the agent can drive ralph
    #[arg(long)]
    skills: bool,
    /// Ask nothing and take the suggested answers, as happens without a terminal
    #[arg(long, short)]
    yes: bool,
}

impl Args {
    fn given(self) -> Given {
        let named = [("binary", self.binary), ("command", self.command)];
        let named = named.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        Given {
            agent: self.agent,
            settings: named.chain(self.set).collect(),
            model: self.model,
            name: self.name,
            pull_request: either(self.pr, self.no_pr),
            checks: self.checks,
            oracle: either(self.oracle, self.no_oracle),
            worktree: either(self.worktree, self.no_worktree),
            sandbox: either(self.sandbox, self.no_sandbox),
        }
    }
}

pub fn run(args: Args) -> Result<Exit> {
    let root = config::project_root()?;
    let current = Config::load(&root, &Overrides::default())?;
    let plugins = Plugins::open(&current.plugins)?;
    let ask = if args.yes || !say::interactive() { Ask::Nobody } else { Ask::Person };
    let wants_skills = args.skills;
    let choices = Choices::resolve(&current, &plugins, args.given(), ask)?;

    // Everything is validated before the first file is written.
    let file = setup::with_choices(&current, &choices)?;
    let config = Config::preview(&root, &input::decode(&file, config::FILE_NAME)?)?;
    let worker = config.agents(&plugins)?.remove(0);
    config.verifiers(&plugins)?;
    let skills = if wants_skills { setup::skills::files(&worker.plugin)? } else { Vec::new() };

    files::write_atomically(&root.join(config::FILE_NAME), &file)?;
    say::note(&format!("Wrote {}", shown_path(&root.join(config::FILE_NAME))));
    if setup::ignore_own_folders(&root)? {
        say::note(&format!("Added ralph's folders to {}", shown_path(&root.join(".gitignore"))));
    }
    write_once(&crate::paths::prompt_path(&root, &choices.name), prompts::STORY_INSTRUCTIONS)?;
    let launcher = setup::write_launcher(&root, &choices.name, &choices.run_arguments())?;
    say::note(&format!("Wrote {}", shown_path(&launcher)));
    for (path, text) in skills {
        let path = root.join(path);
        if files::read_optional(&path)?.is_some_and(|old| setup::skills::is_outdated(&path, &old)) {
            files::remove(&path)?;
        }
        write_once(&path, text)?;
    }

    let not_ready = [Checkout::open(&root).err(), worker.ensure_usable(&root, Access::Full).err()];
    not_ready.iter().flatten().for_each(say::setback);
    say::note(&format!("Agent: {}", worker.name));
    say_what_comes_next(&config, &launcher);
    Ok(Exit::Done)
}

/// Once it is there, the file is the user's to edit.
fn write_once(path: &Path, text: &str) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        say::note(&format!("Kept {}", shown_path(path)));
    } else {
        files::write_atomically(path, text.as_bytes())?;
        say::note(&format!("Wrote {}", shown_path(path)));
    }
    Ok(())
}

fn say_what_comes_next(config: &Config, launcher: &Path) {
    match config.configured_checks()[..] {
        [] => {
            say::warning("no check is set, so until ralph detects one no command verifies a claim");
            say::hint("add one with `ralph init --check COMMAND`");
        }
        ref checks => say::note(&format!("Checks: {}", checks.join("; "))),
    }
    if config.workspace.worktree {
        say::note(
            "Runs work in a worktree, on a branch of their own, so you can keep working here.",
        );
    } else {
        say::hint(
            "runs take over this checkout; with `ralph init --worktree` you can keep working",
        );
    }
    if config.wants_sandbox() {
        say::note("Agents and checks run in a sandbox, where they can write only the project.");
    }
    say::note("\nNext:");
    if plan::find(&config.root, config.prd.as_deref()).is_err() {
        say::note("  ralph plan \"what to build\"");
    }
    say::note(&format!("  {} [max_iterations]", shell_word(&shown_path(launcher))));
}
