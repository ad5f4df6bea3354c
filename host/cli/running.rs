//! What the commands that start the loop share: its frontend, and what follows its end.

use std::path::Path;

use crate::config::Config;
use crate::error::{ErrorKind, Exit, Result};
use crate::process::CancelToken;
use crate::record::{Choice, Outcome, Record, State};
use crate::runner::{self, Finished, Frontend, Launch};
use crate::ui::{Live, ask, say};
use crate::{finish, setup};

/// `choose` says what is to be run, once no other run can start.
pub fn run(root: &Path, json: bool, choose: impl FnOnce() -> Result<Launch>) -> Result<Exit> {
    run_on(root, None, json, choose)
}

/// The same, in worktrees and on `given_branch` if there is one.
pub fn run_on(
    root: &Path,
    given_branch: Option<&str>,
    json: bool,
    choose: impl FnOnce() -> Result<Launch>,
) -> Result<Exit> {
    let Finished { ending, config, checkout, info, run, lock: _lock } =
        runner::run(root, given_branch, frontend(json), setup::is_own_change, choose)?;
    let is_due = matches!(ending.outcome, Outcome::Complete | Outcome::Blocked | Outcome::Limit);
    let is_asked = run.is_some() || info.flags.pull_request == Some(true);
    let mut exit = Exit::from_code(ending.exit_code);
    if config.finish.pull_request
        && is_due
        && is_asked
        && let Err(error) = super::reverify::if_rewritten(&checkout, &info, json)
    {
        say::setback(&error);
        if error.kind == ErrorKind::Failed && exit == Exit::Done {
            exit = Exit::Incomplete;
        }
    }
    match run {
        Some(run) => finish::conclude(&config, &checkout, &run),
        None if info.flags.pull_request == Some(true) => {
            finish::deliver_late(&config, &checkout, &info.job)
        }
        None => {}
    }
    Ok(exit)
}

pub fn preview(launch: Launch, json: bool) -> Result<Exit> {
    match runner::preview(launch, say::warning)? {
        None => say::note("There is nothing to do."),
        Some(preview) if json => say::json(&preview),
        Some(preview) => say::data(&format!(
            "Command:\n  {}\n\nVerifiers:\n  {}\n\nPrompt:\n{}",
            preview.command,
            preview.verifiers.join("\n  "),
            preview.prompt
        )),
    }
    Ok(Exit::Done)
}

pub fn frontend(json: bool) -> Box<dyn Frontend> {
    Box::new(Terminal((!json).then(Live::default)))
}

/// Without a live view, it prints JSON.
struct Terminal(Option<Live>);

impl Terminal {
    fn clear_status(&mut self) {
        self.0.iter_mut().for_each(Live::clear_status);
    }
}

impl Frontend for Terminal {
    fn show(&mut self, record: &Record) {
        match &mut self.0 {
            Some(live) => live.show(record),
            None => say::json(record),
        }
        super::detach::on_event(&record.event);
    }

    fn tick(&mut self, state: &State) {
        self.0.iter_mut().for_each(|live| live.tick(state));
    }

    fn note(&mut self, text: &str) {
        say::note(text);
    }

    fn warn(&mut self, text: &str) {
        say::warning(text);
    }

    fn can_ask(&self) -> bool {
        say::interactive()
    }

    fn wants_to_resume(&mut self, unfinished: &State) -> bool {
        self.0.is_none() || !say::interactive() || ask::whether_to_resume(unfinished)
    }

    fn ask_when_stuck(
        &mut self,
        config: &Config,
        what: &str,
        reason: &str,
        cancel: &CancelToken,
    ) -> Choice {
        self.clear_status();
        finish::notify(config, "stuck", &format!("{what}: {reason}"));
        ask::when_stuck(what, cancel)
    }

    fn ask_questions(&mut self, questions: &[String], cancel: &CancelToken) -> Vec<Option<String>> {
        self.clear_status();
        ask::planners_questions(questions, cancel)
    }
}
