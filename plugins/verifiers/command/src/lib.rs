//! Runs a shell command, and accepts the claim if it exits with 0.

mod count;
mod excerpt;
mod terminal;

use ralph_plugin_sdk::verifier::{Claim, Host, Report};
use ralph_plugin_sdk::{
    Command, Error, ExitStatus, Manifest, Result, Setting, SettingKind, Verifier, export_verifier,
    feature,
};

/// Bytes of output that a rejection quotes. It goes into the next prompt.
const FAILURE_BUDGET: usize = 5800;
/// Bytes of output that a pass quotes, as evidence for the Oracle and the report.
const PASS_BUDGET: usize = 400;

pub struct Check;

#[derive(serde::Deserialize)]
pub struct Settings {
    run: String,
}

impl Verifier for Check {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let description = "Runs a shell command, which must exit with 0";
        Manifest::new("command", env!("CARGO_PKG_VERSION"), description)
            .feature(feature::BASELINE)
            .command(["sh", "-c"])
            .setting(Setting::required("run", SettingKind::Text, "The command, run by `sh -c`"))
    }

    fn check(host: &mut dyn Host, _: &Claim, Settings { run }: Settings) -> Result<Report> {
        if run.trim().is_empty() {
            return Err(Error::new("`run` is empty, so it would pass whatever the work is"));
        }
        let output = host.run(&Command::new("sh").args(["-c", &run]), None)?;
        let lines = terminal::plain_lines(&[&output.stdout, &output.stderr]);
        let headline = format!("`{}` {}", excerpt::clip(&run, 200), ending(output.status));
        let with = |quoted: String| format!("{headline}\n{quoted}").trim_end().to_owned();
        let mut report = if output.status.success() {
            // Runners close on stdout, and leave build noise on stderr.
            let closing = terminal::plain_lines(&[&output.stderr, &output.stdout]);
            Report::pass(with(excerpt::tail(&closing, PASS_BUDGET)))
        } else {
            Report::fail(with(excerpt::failure(&lines, FAILURE_BUDGET)))
        };
        report.tests_run = count::tests_run(&lines);
        Ok(report)
    }
}

fn ending(status: ExitStatus) -> String {
    match status {
        ExitStatus::Code(126) => format!("{status}: a program that it names is not executable"),
        ExitStatus::Code(127) => format!("{status}: a program that it names was not found"),
        ExitStatus::TimedOut => {
            "timed out and was stopped: it may hang, wait for input or watch for changes".into()
        }
        _ => status.to_string(),
    }
}

export_verifier!(Check);

#[cfg(test)]
mod tests;
