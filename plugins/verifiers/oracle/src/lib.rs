//! Has a second agent, the Oracle, judge the work against its criteria.

mod answer;
mod citations;
mod criteria;
mod diff;
mod judgement;
mod prompt;

use ralph_plugin_sdk::verifier::{Claim, Host, Question, Report};
use ralph_plugin_sdk::{
    Error, HostError, Level, Manifest, NoSettings, Result, Verifier, export_verifier, feature, log,
};

use crate::citations::Workspace;

/// One conversation serves the whole run.
const THREAD: &str = "review";
const ASKS: usize = 3;

pub struct Oracle;

impl Verifier for Oracle {
    type Settings = NoSettings;

    fn manifest() -> Manifest {
        let description = "Has a second, read-only agent judge the work against its criteria";
        Manifest::new("oracle", env!("CARGO_PKG_VERSION"), description).feature(feature::ORACLE)
    }

    fn check(host: &mut dyn Host, claim: &Claim, _: NoSettings) -> Result<Report> {
        let changes = host.changes()?;
        let diff = diff::within_budget(host, &changes)?;
        let mut workspace = Workspace::new(&diff);
        let mut fault: Option<String> = None;
        for _ in 0..ASKS {
            // Whole each time, since the conversation may be a new one.
            let review = prompt::review(claim, &changes, &diff, fault.as_deref());
            let question = Question::new(prompt::BRIEFING, review).thread(THREAD);
            let unusable = match host.ask(&question) {
                Ok(answer) => {
                    let mut absent = |evidence: &str| workspace.absent_file(host, evidence);
                    match judgement::judge(&answer.text, claim, &mut absent) {
                        Ok(report) => return Ok(report),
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

export_verifier!(Oracle);

#[cfg(test)]
mod tests;
