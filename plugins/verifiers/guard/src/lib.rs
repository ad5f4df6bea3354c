//! Rejects a change that gets past the checks by weakening them.

mod protect;

use ralph_plugin_sdk::verifier::{Claim, Host, Report};
use ralph_plugin_sdk::{Manifest, Result, Setting, SettingKind, Verifier, export_verifier};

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

    fn check(host: &mut dyn Host, _: &Claim, settings: Settings) -> Result<Report> {
        let touched = protect::touched(&settings.protect, &host.changes()?)?;
        Ok(match touched.is_empty() {
            true => Report::pass("No protected path was touched."),
            false => Report::fail("The change touches protected paths.").findings(touched),
        })
    }
}

export_verifier!(Guard);
