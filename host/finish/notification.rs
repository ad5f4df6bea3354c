//! The user's `notify` command. What it is told reaches it as environment, never as script.

use std::time::Duration;

use super::perform;
use crate::config::Config;
use crate::process::{CancelToken, Spec};
use crate::text::one_line;
use crate::ui::say;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Tells a person that the run needs them.
pub fn notify(config: &Config, outcome: &str, reason: &str) {
    notify_with(config, outcome, reason, &[], &CancelToken::default());
}

pub fn notify_with(
    config: &Config,
    outcome: &str,
    reason: &str,
    more: &[(&str, String)],
    cancel: &CancelToken,
) {
    let Some(script) = &config.finish.notify else { return };
    let spec = Spec::shell(script, &config.root)
        .env("RALPH_OUTCOME", outcome)
        .env("RALPH_REASON", one_line(reason, 1000))
        .env("RALPH_PROJECT", &config.root);
    let spec = more.iter().fold(spec, |spec, (name, value)| spec.env(name, value));
    let _ = perform("the `notify` command", spec, TIMEOUT, cancel).inspect_err(say::setback);
}
