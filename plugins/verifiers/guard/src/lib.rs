//! Rejects a change that gets past the checks by weakening them.

mod config;
mod counts;
mod findings;
mod glob;
mod hidden;
mod pattern;
mod project;
mod protect;
mod script;
mod suite;
#[cfg(test)]
mod tests;
mod unread;

use ralph_plugin_sdk::verifier::{Claim, Host, Report};
use ralph_plugin_sdk::{Manifest, Result, Setting, SettingKind, Verifier, export_verifier};
use ralph_verifier_common::{collections, discovery, output, paths, source, words};

use self::findings::Findings;
use self::project::Project;
use self::script::Checks;

pub struct Guard;

#[derive(serde::Deserialize)]
pub struct Settings {
    #[serde(default)]
    protect: Vec<String>,
}

impl Verifier for Guard {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let description = "Rejects a change that gets past the checks by weakening them";
        let help = "Globs of paths that the agent may not add, change or delete";
        Manifest::new("guard", env!("CARGO_PKG_VERSION"), description).setting(Setting::optional(
            "protect",
            SettingKind::TextList,
            help,
        ))
    }

    fn check(host: &mut dyn Host, claim: &Claim, settings: Settings) -> Result<Report> {
        let changes = host.changes()?;
        let touched = protect::touched(&settings.protect, &changes)?;
        let Findings { mut rejections, mut warnings, unread } =
            examine(&mut Project::new(host, &changes), claim, &settings)?;
        if claim.allow_test_changes {
            warnings.splice(0..0, rejections.drain(..));
        }
        let mut reasons = Vec::new();
        if !touched.is_empty() {
            reasons.push("The change touches protected paths.");
        }
        if !rejections.is_empty() {
            reasons.push("The change weakens the tests or the checks. Restore them, and make the code pass them.");
            reasons.push(match claim.story {
                Some(_) => "If a story should remove tests, its author sets `\"allowTestChanges\": true` on it.",
                None => "If the task should remove tests, its author gives `ralph loop` the flag `--allow-test-changes`.",
            });
        }
        let report = match (reasons.is_empty(), claim.allow_test_changes) {
            (true, _) if !unread.is_empty() => Report::skip(unread::summary(&unread)),
            (true, true) => {
                Report::pass("Test changes are allowed, and no protected path was touched.")
            }
            (true, false) => Report::pass("No test or check was found weakened."),
            (false, _) => Report::fail(reasons.join(" ")),
        };
        Ok(report.findings(touched).findings(rejections).warnings(warnings))
    }
}

fn examine(project: &mut Project, claim: &Claim, settings: &Settings) -> Result<Findings> {
    let mut findings = Findings::default();
    let checks = Checks::follow(project, &claim.checks)?;
    suite::judge(project, &checks, &mut findings)?;
    unread::judge(project, &mut findings)?;
    checks.judge(project, &mut findings)?;
    config::judge(project, &checks, &mut findings)?;
    hidden::judge(project, &settings.protect, &mut findings)?;
    let may_report_differently = checks.have_new_runner() || config::is_edited(project, &checks);
    counts::judge(claim, may_report_differently, &mut findings);
    Ok(findings)
}

export_verifier!(Guard);
