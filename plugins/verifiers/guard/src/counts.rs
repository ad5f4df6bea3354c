//! A check that ran tests must still run some.

use ralph_plugin_sdk::verifier::{Claim, Finding};

use crate::findings::Findings;
use crate::output::CACHED;

/// `may_report_differently` if the runner or its settings changed: then silence proves nothing.
pub fn judge(claim: &Claim, may_report_differently: bool, findings: &mut Findings) {
    for result in &claim.results {
        let label = &result.label;
        let before = claim
            .baseline
            .iter()
            .find(|earlier| earlier.label == *label)
            .and_then(|earlier| earlier.tests_run);
        let Some(before @ 1..) = before else { continue };
        let is_cached = result.summary.contains(CACHED);
        let (list, now) = match result.tests_run {
            None | Some(0) if is_cached => {
                (&mut findings.warnings, format!("reports none: {CACHED}"))
            }
            Some(0) => (&mut findings.rejections, "runs none".into()),
            None if may_report_differently => (&mut findings.warnings, "reports none".into()),
            None => (&mut findings.rejections, "reports none".into()),
            Some(now) if now < before => (&mut findings.warnings, format!("runs {now}")),
            Some(_) => continue,
        };
        let tests = if before == 1 { "test" } else { "tests" };
        list.push(Finding::new(format!("`{label}` ran {before} {tests} before and now {now}")));
    }
}
