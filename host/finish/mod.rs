//! What happens when a run has ended: the push, the pull request and the notification. None of it
//! changes how the run ended, and what cannot be done is printed as commands.
//!
//! `follow` and `issues` are the other uses of a forge: its reviews and its issues become stories.

mod delivery;
mod description;
mod follow;
mod issues;
mod notification;
mod origin;
mod remote;

use std::time::Duration;

pub use self::delivery::newest_trusted_commit;
pub use self::follow::{Follower, Next};
pub use self::issues::Issues;
pub use self::notification::notify;
pub use self::remote::{Failure, Remote};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::git::Checkout;
use crate::journal::{RunFolder, Store};
use crate::process::{self, CancelToken, Spec};
use crate::record::{State, Status, WorkSpec, word};
use crate::text::without_middle;
use crate::ui::say;

pub fn conclude(config: &Config, checkout: &Checkout, run: &RunFolder) {
    if !config.finish.pull_request && !config.finish.ask_on_issues && config.finish.notify.is_none()
    {
        return;
    }
    let state = run.state().inspect_err(say::setback).unwrap_or_default();
    let (Some(info), Some(ending)) = (&state.info, &state.ending) else { return };
    let cancel = new_switch();
    let mut address = None;
    if config.finish.pull_request {
        let delivered = delivery::deliver(config, checkout, run, info, ending, &cancel);
        address = delivered.inspect_err(say::setback).ok().flatten();
    }
    if config.finish.ask_on_issues {
        let _ = issues::ask_on_issues(config, checkout, info, ending, &cancel)
            .inspect_err(say::setback);
    }
    let done = ending.items.iter().filter(|item| item.state == Status::Done).count();
    let more = [
        ("RALPH_RUN", run.number.to_string()),
        ("RALPH_EXIT_CODE", ending.exit_code.to_string()),
        ("RALPH_DONE", done.to_string()),
        ("RALPH_LEFT", (ending.items.len() - done).to_string()),
        ("RALPH_PULL_REQUEST", address.unwrap_or_default()),
    ];
    if !cancel.is_requested() {
        notification::notify_with(config, &word(ending.outcome), &ending.reason, &more, &cancel);
    }
}

/// For `--pr` with no work left: delivers the newest run, if that did this job on this branch.
pub fn deliver_late(config: &Config, checkout: &Checkout, job: &WorkSpec) {
    let deliver = || {
        if let Some(run) = Store::of(checkout).newest_run()
            && let State { info: Some(info), ending: Some(ending), .. } = run.state()?
            && info.job == *job
            && info.head.branch == checkout.tip()?.branch
        {
            return delivery::deliver(config, checkout, &run, &info, &ending, &new_switch());
        }
        Err(Error::new("nothing is pushed: the last run here was not of this plan")
            .hint("if it ran in a worktree, switch to another branch and add --worktree")
            .hint("ralph cannot say that the branch passes: run `ralph verify` before you push it"))
    };
    let _ = deliver().inspect_err(say::setback);
}

/// The run's own switch may be thrown already. This one answers the next Ctrl-C.
fn new_switch() -> CancelToken {
    let cancel = CancelToken::default();
    let switch = cancel.clone();
    let _ = process::on_signal(move |_| switch.kill());
    cancel
}

/// Runs a command that may hang on a network, and returns what it printed.
fn perform(name: &str, spec: Spec, timeout: Duration, cancel: &CancelToken) -> Result<String> {
    const OUTPUT_BYTES: usize = 8 << 20;
    let ran = process::capture(&spec.timeout(timeout), cancel, OUTPUT_BYTES)
        .map_err(|error| Error::new(format!("cannot run {name}: {error}")))?;
    if ran.ending.success() {
        return Ok(String::from_utf8_lossy(&ran.stdout).trim().to_owned());
    }
    let said =
        without_middle(&crate::secrets::mask(String::from_utf8_lossy(&ran.stderr).trim()), 2000);
    Err(Error::new(format!("{name} {}\n{said}", ran.ending).trim_end()))
}
