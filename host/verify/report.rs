//! From a plugin's report to the journal's verdict, masked and within bounds, and back.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::config::Verifier;
use crate::plugin::contract::{self, CheckResult, Report};
use crate::record::{Assessment, Evidence, Finding, Grade, Verdict};
use crate::secrets::mask;
use crate::text::without_middle;

const SUMMARY_BYTES: usize = 8000;
const TEXT_BYTES: usize = 2000;
const MAX_FINDINGS: usize = 200;
const MAX_EXTRAS: usize = 20;

pub fn verdict(report: Report, verifier: &Verifier, took: Duration) -> Verdict {
    let extras = report.extras.iter().take(MAX_EXTRAS);
    let mut extras: BTreeMap<_, _> =
        extras.map(|(name, value)| (text(name), text(value))).collect();
    let evidence = match extras.remove("evidence").as_deref() {
        _ if report.verdict != contract::Verdict::Pass => None,
        Some("proved") => Some(Evidence::Proved),
        _ => verifier.oracle.as_ref().map(|_| Evidence::Reviewed),
    };
    let challenges = extras.remove("challenge").unwrap_or_default();
    let assessments = report.assessments.iter().take(MAX_FINDINGS).map(|given| Assessment {
        criterion: text(&given.criterion),
        met: given.met,
        evidence: text(&given.evidence),
    });
    Verdict {
        plugin: verifier.name().to_owned(),
        label: verifier.label().to_owned(),
        verdict: match report.verdict {
            contract::Verdict::Pass => Grade::Pass,
            contract::Verdict::Partial => Grade::Partial,
            contract::Verdict::Fail => Grade::Fail,
            contract::Verdict::Skip => Grade::Skip,
        },
        summary: without_middle(&mask(&report.summary), SUMMARY_BYTES),
        assessments: assessments.collect(),
        findings: findings(&report.findings),
        warnings: findings(&report.warnings),
        tests_run: report.tests_run,
        seconds: took.as_secs_f64(),
        evidence,
        challenges: challenges.lines().map(str::to_owned).collect(),
        extras,
    }
}

pub fn check_result(verdict: &Verdict) -> CheckResult {
    CheckResult {
        label: verdict.label.clone(),
        verdict: match verdict.verdict {
            Grade::Pass => contract::Verdict::Pass,
            Grade::Partial => contract::Verdict::Partial,
            Grade::Fail => contract::Verdict::Fail,
            Grade::Skip => contract::Verdict::Skip,
        },
        summary: verdict.summary.clone(),
        tests_run: verdict.tests_run,
    }
}

fn findings(given: &[contract::Finding]) -> Vec<Finding> {
    let finding = |given: &contract::Finding| Finding {
        message: text(&given.message),
        path: given.path.as_deref().map(text),
        line: given.line,
    };
    given.iter().take(MAX_FINDINGS).map(finding).collect()
}

fn text(given: &str) -> String {
    without_middle(&mask(given), TEXT_BYTES)
}
