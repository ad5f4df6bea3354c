//! Judges the agent's claim that its work is done.

use ralph_plugin_sdk::verifier::{Claim, Finding, Host, Report};
use ralph_plugin_sdk::{Manifest, Result, Setting, SettingKind, Verifier};

const NAME: &str = "__NAME__";

/// The keys beside `plugin` in ralph.toml. Declare each one in the manifest too.
#[derive(serde::Deserialize)]
struct Settings {
    marker: Option<String>,
}

struct Check;

impl Verifier for Check {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let description = env!("CARGO_PKG_DESCRIPTION");
        let help = "The text to reject, in place of TODO";
        let marker = Setting::optional("marker", SettingKind::Text, help);
        Manifest::new(NAME, env!("CARGO_PKG_VERSION"), description).setting(marker)
    }

    fn check(host: &mut dyn Host, _: &Claim, settings: Settings) -> Result<Report> {
        let marker = settings.marker.as_deref().unwrap_or("TODO");
        let mut findings = Vec::new();
        for change in host.changes()? {
            for line in host.added_lines(&change.path)? {
                if line.text.contains(marker) {
                    let finding = Finding::new(format!("adds a {marker}"));
                    findings.push(finding.path(&change.path).line(line.number));
                }
            }
        }
        if findings.is_empty() {
            return Ok(Report::pass(format!("The change adds no {marker}.")));
        }
        // The agent reads this in its next prompt, so say what to do.
        Ok(Report::fail(format!("Finish each {marker}, then remove it.")).findings(findings))
    }
}

ralph_plugin_sdk::export_verifier!(Check);

#[cfg(test)]
mod tests {
    use ralph_plugin_sdk::testing::{FakeHost, claim};
    use ralph_plugin_sdk::verifier::Verdict;

    use super::*;

    #[test]
    fn a_new_todo_is_rejected_with_its_place() -> Result<()> {
        let mut host = FakeHost::new().write("login.rs", "fn login() {\n    // TODO\n}\n");
        let report = host.check::<Check>(&claim("Add login"))?;
        let finding = Finding::new("adds a TODO").path("login.rs").line(2);
        assert_eq!(report.verdict, Verdict::Fail);
        assert_eq!(report.findings, [finding]);
        Ok(())
    }

    #[test]
    fn an_old_todo_is_not_held_against_the_agent() -> Result<()> {
        let mut host = FakeHost::new()
            .file("login.rs", "// TODO: log out\n")
            .write("login.rs", "// TODO: log out\nfn login() {}\n");
        let report = host.check::<Check>(&claim("Add login"))?;
        assert_eq!(report.verdict, Verdict::Pass);
        Ok(())
    }

    #[test]
    fn the_marker_can_be_set() -> Result<()> {
        let mut host = FakeHost::new().write("login.rs", "// FIXME\n");
        let claim = claim("Add login").with_settings(r#"{"marker": "FIXME"}"#);
        assert_eq!(host.check::<Check>(&claim)?.verdict, Verdict::Fail);
        Ok(())
    }
}
