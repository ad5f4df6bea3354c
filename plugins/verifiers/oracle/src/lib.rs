//! Has a second agent, the Oracle, judge the work against its criteria.

mod answer;
mod citations;
mod criteria;
mod diff;
mod judgement;
mod prompt;

use ralph_plugin_sdk::verifier::{Claim, Finding, Host, Question, Report, Revision};
use ralph_plugin_sdk::{
    DetailedSetting, Error, HostError, Level, Manifest, Result, Setting, SettingKind, Verifier,
    export_verifier, feature, log,
};

use crate::citations::Workspace;

/// One conversation serves the whole run.
const THREAD: &str = "review";
const ASKS: usize = 3;
const MAX_RUBRIC_BYTES: usize = 32 << 10;

pub struct Oracle;

#[derive(serde::Deserialize)]
pub struct Settings {
    rubric: Option<String>,
    #[serde(default)]
    access: Access,
}

#[derive(Clone, Copy, Default, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Access {
    #[default]
    Read,
    Run,
}

impl Verifier for Oracle {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let description = "Has a second agent judge the work against its criteria";
        let rubric = "A file of the project with standards that the work must also meet";
        let access = "\"read\", or \"run\" to let it start the product and try it";
        Manifest::new("oracle", env!("CARGO_PKG_VERSION"), description)
            .feature(feature::ORACLE)
            .setting(Setting::optional("rubric", SettingKind::Text, rubric))
            .detailed_setting(DetailedSetting::choice("access", ["read", "run"], access))
    }

    fn check(host: &mut dyn Host, claim: &Claim, settings: Settings) -> Result<Report> {
        let rubric = settings.rubric.as_ref().map(|path| read_rubric(host, path)).transpose()?;
        let briefing = prompt::briefing(settings.access, rubric.as_deref());
        let changes = host.changes()?;
        let edited = changes.iter().find(|change| Some(&change.path) == settings.rubric.as_ref());
        let warning = edited.map(|rubric| {
            Finding::new("the work changes the rubric for later stories").path(&rubric.path)
        });
        let diff = diff::within_budget(host, &changes)?;
        let mut workspace = Workspace::new(&diff);
        let mut fault: Option<String> = None;
        for _ in 0..ASKS {
            // Whole each time, since the conversation may be a new one.
            let review = prompt::review(claim, &changes, &diff, fault.as_deref());
            let question = Question::new(&briefing, review).thread(THREAD);
            let unusable = match host.ask(&question) {
                Ok(answer) => {
                    let mut absent = |evidence: &str| workspace.absent_file(host, evidence);
                    match judgement::judge(&answer.text, claim, &mut absent) {
                        Ok(report) => return Ok(report.warnings(warning)),
                        Err(fault) => fault,
                    }
                }
                Err(HostError::Failed(cause)) => format!("it did not arrive: {cause}"),
                Err(error) => return Err(error.into()),
            };
            log(Level::Warn, &format!("the Oracle's answer is unusable: {unusable}"));
            fault = Some(unusable);
        }
        Err(Error::new(format!(
            "the Oracle gave no usable answer in {ASKS} asks; as for the last, {}",
            fault.unwrap_or_default()
        )))
    }
}

/// From the base, so that the worker cannot rewrite the standards that it is held to.
fn read_rubric(host: &mut dyn Host, path: &str) -> Result<String> {
    let rubric = host.read_text(path, Revision::Base).map_err(|cause| {
        Error::new(format!(
            "cannot read the rubric {path} as it was before the work ({}); commit it, or correct \
            `rubric` in ralph.toml",
            Error::from(cause)
        ))
    })?;
    if rubric.len() > MAX_RUBRIC_BYTES {
        let limit = MAX_RUBRIC_BYTES >> 10;
        return Err(Error::new(format!("the rubric {path} is over {limit} KiB; shorten it")));
    }
    Ok(rubric)
}

export_verifier!(Oracle);

#[cfg(test)]
mod tests;
