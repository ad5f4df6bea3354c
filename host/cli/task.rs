//! `ralph loop` and `ralph ulw`.

use std::io::IsTerminal;
use std::path::Path;

use super::flags::{LoopFlags, StartFlags};
use crate::config::{Overrides, project_root};
use crate::engine::{self, Launch};
use crate::error::{Error, Exit, Result};
use crate::input;
use crate::journal::event::{Job, Strategy};

#[derive(clap::Args)]
pub struct Args {
    /// What to do: text, a file or @file. With - or nothing, standard input
    task: Vec<String>,
    /// Whether the agent remembers its earlier iterations
    #[arg(long, default_value = "continue")]
    strategy: Strategy,
    /// Commit all uncommitted changes once the task is verified
    #[arg(long)]
    commit: bool,
    /// Let the task remove or weaken tests
    #[arg(long)]
    allow_test_changes: bool,
    #[command(flatten)]
    flags: LoopFlags,
    #[command(flatten)]
    start: StartFlags,
}

/// `is_ultra` adds the Oracle, and lifts the cap on iterations.
pub fn run(args: Args, is_ultra: bool) -> Result<Exit> {
    let (root, json) = (project_root()?, args.flags.agent.json);
    let Args { strategy, commit, allow_test_changes, .. } = args;
    let task = text_of(&args.task, "task")?;
    let job = Job::Task { task, strategy, commit, capped: !is_ultra, allow_test_changes };
    let flags = args.flags.over(Overrides { oracle: is_ultra, ..Overrides::default() });
    let launch = Launch { resume: args.start.reset.then_some(false), ..Launch::new(&root, job, flags, json) };
    if args.start.dry_run { engine::preview(launch) } else { engine::run(&root, json, || Ok(launch)) }
}

/// The `what` that the user gave as words, as a file, as `@file` or on standard input.
pub fn text_of(words: &[String], what: &str) -> Result<String> {
    let given = words.join(" ");
    let is_word = !given.contains(char::is_whitespace);
    let is_document = [".md", ".txt", ".markdown"].iter().any(|it| given.to_lowercase().ends_with(it));
    let text = match given.strip_prefix('@').filter(|path| is_word || Path::new(path).is_file()) {
        Some(path) => input::read_text(path.as_ref())?,
        None if given == "-" || (words.is_empty() && !std::io::stdin().is_terminal()) => {
            input::read_text("/dev/stdin".as_ref())?
        }
        // A mistyped file name must not become the text itself.
        None if Path::new(&given).is_file() || (is_word && is_document) => input::read_text(given.as_ref())?,
        None => given,
    };
    if text.trim().is_empty() {
        return Err(Error::new(format!("the {what} is empty"))
            .hint("give it as text, as a file, or on standard input"));
    }
    Ok(text.trim().to_owned())
}
