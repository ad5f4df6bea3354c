//! What verifiers say of a claim.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Verdict {
    pub plugin: String,
    /// The command that ran, or else the plugin's name.
    pub label: String,
    pub verdict: Grade,
    pub summary: String,
    pub findings: Vec<Finding>,
    pub warnings: Vec<Finding>,
    pub assessments: Vec<Assessment>,
    pub tests_run: Option<u32>,
    pub seconds: f64,
    /// What a pass shows, where that is more than that a check passes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// For a rejection: the names of the doubts that the agent may answer at no cost.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub challenges: Vec<String>,
    /// The other named values of the verifier's report, such as `changes-behaviour`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub extras: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Pass,
    Partial,
    Fail,
    Skip,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub message: String,
    pub path: Option<String>,
    pub line: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assessment {
    pub criterion: String,
    pub met: bool,
    pub evidence: String,
}

/// The verifiers that only look for cheating. That they pass confirms nothing.
pub const GUARD: &str = "guard";
pub const PROOF: &str = "proof";

/// Why an item counts as done, from the weakest reason to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    None,
    /// The checks pass.
    Checked,
    /// The Oracle accepted it.
    Reviewed,
    /// A test or a check failed without the change, and passes with it.
    Proved,
}

impl Evidence {
    /// The strongest that any of `verdicts` gives.
    pub fn of(verdicts: &[Verdict]) -> Self {
        let given = |verdict: &Verdict| match verdict.evidence {
            Some(evidence) => evidence,
            None if [GUARD, PROOF].contains(&verdict.plugin.as_str()) => Self::None,
            None => Self::Checked,
        };
        let passes = verdicts.iter().filter(|verdict| verdict.verdict == Grade::Pass);
        passes.map(given).max().unwrap_or(Self::None)
    }
}

/// What a reader should know of a done item, beside its evidence.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Caveats {
    /// Which existing behaviour it changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes_behaviour: Option<String>,
    /// The criteria that nothing looked at.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<String>,
    /// The verifiers' first few.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Caveats {
    const MAX_WARNINGS: usize = 11;

    pub fn of(verdicts: &[Verdict]) -> Self {
        let extra = |key| verdicts.iter().filter_map(move |verdict| verdict.extras.get(key));
        let assessments = || verdicts.iter().flat_map(|verdict| &verdict.assessments);
        let is_assessed =
            |text: &str| assessments().any(|found| found.criterion.trim() == text.trim());
        let unchecked = extra("unchecked").flat_map(|list| list.lines());
        let warnings = verdicts.iter().flat_map(|verdict| &verdict.warnings);
        Self {
            changes_behaviour: extra("changes-behaviour").next().cloned(),
            unchecked: unchecked.filter(|text| !is_assessed(text)).map(str::to_owned).collect(),
            warnings: warnings.take(Self::MAX_WARNINGS).map(Finding::to_string).collect(),
        }
    }
}
