//! Runs a shell command, and accepts the claim if it exits with 0.

mod attempt;
mod known;

use ralph_plugin_sdk::verifier::{Claim, Finding, Host, Report, Verdict};
use ralph_plugin_sdk::{
    Error, ExitStatus, Manifest, Result, Setting, SettingKind, Verifier, export_verifier, feature,
};
use ralph_verifier_common::output::known::KnownFailures;
use ralph_verifier_common::words::some_of;

use self::attempt::Attempt;

const MAX_RETRIES: i64 = 10;

pub struct Check;

#[derive(serde::Deserialize)]
pub struct Settings {
    run: String,
    #[serde(default)]
    retries: i64,
    #[serde(default)]
    known_failures: bool,
}

impl Verifier for Check {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let description = "Runs a shell command, which must exit with 0";
        let retries = "How often to run it again before a failure counts";
        let known_failures = "Tests that failed before the work do not reject it";
        Manifest::new("command", env!("CARGO_PKG_VERSION"), description)
            .feature(feature::BASELINE)
            .command(["sh", "-c"])
            .setting(Setting::required("run", SettingKind::Text, "The command, run by `sh -c`"))
            .setting(Setting::optional("retries", SettingKind::Integer, retries))
            .setting(Setting::optional("known_failures", SettingKind::Boolean, known_failures))
    }

    fn check(host: &mut dyn Host, claim: &Claim, settings: Settings) -> Result<Report> {
        if settings.run.trim().is_empty() {
            return Err(Error::new("`run` is empty, so it would pass whatever the work is"));
        }
        if !(0..=MAX_RETRIES).contains(&settings.retries) {
            return Err(Error::new(format!("`retries` must be from 0 to {MAX_RETRIES}")));
        }
        if settings.known_failures && known::may_stop_halfway(&settings.run) {
            return Err(Error::new(
                "`known_failures` needs one command: a known failure would keep those after it \
                from running. Give each its own [[verify]]",
            ));
        }
        if let Some(option) = known::bail_option(&settings.run).filter(|_| settings.known_failures)
        {
            return Err(Error::new(format!(
                "`known_failures` needs every test to run: take {option} out of the command"
            )));
        }
        let (first, mut report) = run_once(host, claim, &settings)?;
        // A command that hangs would only use up its time again.
        if report.verdict != Verdict::Fail || first.status() == ExitStatus::TimedOut {
            return Ok(report);
        }
        for _ in 0..settings.retries {
            let (retry, retried) = run_once(host, claim, &settings)?;
            report = retried;
            if report.verdict != Verdict::Fail {
                return Ok(with_flaky(report, &first, &retry));
            }
        }
        Ok(report)
    }
}

fn run_once<'a>(
    host: &mut dyn Host,
    claim: &Claim,
    settings: &'a Settings,
) -> Result<(Attempt<'a>, Report)> {
    let attempt = Attempt::run(host, &settings.run)?;
    let report = if settings.known_failures && !attempt.status().success() {
        known::judge(host, claim, &attempt)?
    } else {
        attempt.report()
    };
    Ok((attempt, report))
}

fn with_flaky(mut report: Report, failed: &Attempt, passed: &Attempt) -> Report {
    let still_failing = passed.failed_tests();
    let mut names = failed.failed_tests();
    names.retain(|name| !still_failing.contains(name));
    if names.is_empty() {
        names.push(failed.name());
    }
    report.summary = format!("{}\n{}", report.summary, KnownFailures::flaky_line(&names));
    let warning = format!("flaky: {} failed, and passed when run again", some_of(&names));
    report.warnings([Finding::new(warning)])
}

export_verifier!(Check);

#[cfg(test)]
mod tests;
