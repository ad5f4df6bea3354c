//! Turns an answer into a report, or says why it cannot be used.

use std::collections::BTreeSet;

use ralph_plugin_sdk::verifier::{Assessment, Claim, Finding, Report, Verdict};

use crate::answer::{self, Answer, Entry, Grade};
use crate::criteria;
use crate::prompt::clip;

const MAX_REASON_LENGTH: usize = 1000;
const MAX_REASONS: usize = 20;

/// `absent` names a file that some evidence cites and that does not exist.
pub fn judge(
    text: &str,
    claim: &Claim,
    absent: &mut dyn FnMut(&str) -> Option<String>,
) -> Result<Report, String> {
    let answer = answer::parse(text)?;
    let subjects = criteria::subjects(&claim.criteria, &answer.entries);
    let mut report = match answer.grade {
        Grade::Met => {
            ensure_consistent(&answer)?;
            ensure_evidence(&answer, &claim.criteria, &subjects, absent)?;
            Report::pass("The Oracle answered A: every criterion is met.")
        }
        // A veto stands however it is worded: asking again would give the work a second chance.
        Grade::NotMet => rejection(Verdict::Fail, "B: the task is not met", &answer),
        Grade::PartlyMet => rejection(Verdict::Partial, "C: the task is partly met", &answer),
    };
    let assess = |(entry, subject): (&Entry, &Option<usize>)| Assessment {
        criterion: subject.map_or(&entry.criterion, |index| &claim.criteria[index]).clone(),
        met: entry.met == Some(true),
        evidence: clip(&entry.evidence, MAX_REASON_LENGTH).into(),
    };
    report.assessments = answer.entries.iter().zip(&subjects).map(assess).collect();
    // A model words the same veto differently each time.
    let unmet = answer.entries.iter().zip(&subjects).filter(|(entry, _)| entry.met == Some(false));
    let unmet: BTreeSet<usize> = unmet.filter_map(|(_, subject)| *subject).collect();
    report.fingerprint = (!unmet.is_empty()).then(|| format!("unmet criteria {unmet:?}"));
    if let ([], [only]) = (&claim.criteria[..], &mut report.assessments[..]) {
        only.criterion = clip(claim.task.trim().lines().next().unwrap_or_default(), 200).into();
    }
    Ok(report)
}

fn ensure_consistent(answer: &Answer) -> Result<(), String> {
    // Otherwise the JSON may be something that the Oracle quoted, and then took back.
    let is_closing = |word: &str| word.starts_with('<') || !word.contains(char::is_alphanumeric);
    if !answer.after.split_whitespace().all(is_closing) {
        return Err("it went on after the JSON".into());
    }
    if stated_grade(answer.before).is_some_and(|grade| grade != Grade::Met) {
        return Err("its text gave another verdict than the A in its JSON".into());
    }
    if let Some(missing) = answer.missing.first() {
        return Err(format!("it said A, yet listed {missing:?} as missing"));
    }
    match answer.entries.iter().find(|entry| entry.met != Some(true)) {
        Some(entry) => {
            Err(format!("it said A, yet \"met\" was not true for {:?}", entry.criterion))
        }
        None => Ok(()),
    }
}

/// The last line of prose such as `**Verdict: B**`.
fn stated_grade(prose: &str) -> Option<Grade> {
    prose.lines().rev().find_map(|line| {
        let line = line.trim_start_matches(['#', '*', ' ']).to_lowercase();
        answer::grade(line.strip_prefix("verdict")?)
    })
}

fn ensure_evidence(
    answer: &Answer,
    criteria: &[String],
    subjects: &[Option<usize>],
    absent: &mut dyn FnMut(&str) -> Option<String>,
) -> Result<(), String> {
    if let Some(index) = (0..criteria.len()).find(|index| !subjects.contains(&Some(*index))) {
        return Err(format!("it said A, yet left out the criterion {:?}", criteria[index]));
    }
    if answer.entries.is_empty() {
        return Err("it said A, yet its \"criteria\" held no evidence".into());
    }
    for Entry { criterion, evidence, .. } in &answer.entries {
        if answer::says_nothing(evidence) {
            return Err(format!("it said A, yet gave no evidence for {criterion:?}"));
        }
        if let Some(path) = absent(evidence) {
            return Err(format!("it cited {path}, which exists neither before nor after the work"));
        }
    }
    Ok(())
}

fn rejection(verdict: Verdict, meaning: &str, answer: &Answer) -> Report {
    let unmet = answer.entries.iter().filter(|entry| entry.met == Some(false));
    let unmet = unmet.map(|entry| {
        if answer::says_nothing(&entry.evidence) {
            format!("Not met: {}", entry.criterion)
        } else {
            format!("Not met: {} ({})", entry.criterion, entry.evidence)
        }
    });
    let missing = answer.missing.iter().map(|missing| format!("Missing: {missing}"));
    let mut reasons: Vec<String> = missing.chain(unmet).take(MAX_REASONS).collect();
    let prose = answer.before.trim_end().trim_end_matches("json").trim_end_matches('`').trim();
    if reasons.is_empty() && !prose.is_empty() {
        reasons.push(prose.into());
    }
    let findings = reasons.iter().map(|reason| Finding::new(clip(reason, MAX_REASON_LENGTH)));
    Report::new(verdict, format!("The Oracle answered {meaning}.")).findings(findings)
}
