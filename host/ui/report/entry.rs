//! One story or todo in a report: its state, and the evidence for that.

use serde::Serialize;

use super::history::{Account, Saved};
use crate::journal::event::{Assessment, Grade, Listed, Status, Verdict};
use crate::journal::word;
use crate::text::one_line;
use crate::ui::line::Tone;
use crate::ui::wording::{self, gist, item_name};

#[derive(Serialize)]
pub struct Entry {
    pub name: String,
    pub title: String,
    pub state: Status,
    pub needs_person: bool,
    pub tone: Tone,
    pub mark: &'static str,
    /// Its state in words, with the grounds.
    pub standing: String,
    pub commit: Option<String>,
    /// Why it is not done.
    pub trouble: String,
    pub criteria: Vec<Criterion>,
    pub checks: Vec<Check>,
    pub warnings: Vec<String>,
    pub saved: Vec<Kept>,
}

#[derive(Serialize)]
pub struct Criterion {
    pub text: String,
    /// Unknown unless a reviewer assessed it.
    pub met: Option<bool>,
    pub evidence: String,
}

#[derive(Serialize)]
pub struct Check {
    pub label: String,
    pub tone: Tone,
    pub mark: &'static str,
    pub figures: String,
    /// What a reviewer said. A command's output is only told where it explains a failure.
    pub remark: String,
}

#[derive(Serialize)]
pub struct Kept {
    pub what: String,
    pub command: String,
}

impl Entry {
    /// `earlier_run` is the run that `account` comes from, if that is not the one reported on.
    pub fn new(
        item: &Listed,
        account: Option<&Account>,
        earlier_run: Option<u32>,
        criteria: &[String],
    ) -> Self {
        let nothing = Account::default();
        let account = account.unwrap_or(&nothing);
        let done = account.done.as_ref().filter(|_| item.state == Status::Done);
        let (state_tone, mark) = wording::status_mark(item.state);
        let (tone, standing) = match (done, item.state) {
            (Some(done), _) => {
                let (tone, grounds) = wording::grounds(done.verified, done.by_person);
                (tone, earlier_run.map_or(grounds.into(), |run| format!("{grounds} (run {run})")))
            }
            (None, Status::Done) => (Tone::Faint, "marked done before this run".into()),
            (None, Status::Open) if account.attempts.is_empty() => {
                (state_tone, "not started".into())
            }
            (None, state) => (state_tone, word(state)),
        };
        let is_unconfirmed = done.is_some_and(|done| !done.verified && !done.by_person);
        // Verdicts on an attempt are no evidence for a "done" that came another way.
        let is_judged = item.state != Status::Done || done.is_some_and(|done| !done.by_person);
        let verdicts = if is_judged { &account.verdicts[..] } else { &[] };
        let flagged = verdicts.iter().flat_map(|verdict| {
            verdict.warnings.iter().map(|finding| format!("{}: {finding}", verdict.plugin))
        });
        let warnings = flagged.chain(account.warnings.iter().cloned());
        let trouble = account.trouble.as_deref().filter(|_| item.state != Status::Done);
        Self {
            name: item_name(&item.id),
            title: one_line(&item.title, 200),
            state: item.state,
            needs_person: is_unconfirmed || matches!(item.state, Status::Blocked | Status::Skipped),
            tone,
            mark,
            standing,
            commit: done
                .and_then(|done| done.commit.as_deref())
                .map(|id| one_line(wording::short_commit(id), 7)),
            trouble: trouble.map(block).unwrap_or_default(),
            criteria: assessed(criteria, verdicts),
            checks: verdicts.iter().map(Check::new).collect(),
            warnings: warnings.map(|warning| one_line(&warning, 500)).collect(),
            saved: account.saved.iter().map(Kept::new).collect(),
        }
    }
}

/// The plan's criteria with what a reviewer found for each, and then any that only it named.
fn assessed(criteria: &[String], verdicts: &[Verdict]) -> Vec<Criterion> {
    let mut assessments: Vec<&Assessment> =
        verdicts.iter().flat_map(|verdict| &verdict.assessments).collect();
    let criterion = |text: &str, assessment: Option<&Assessment>| Criterion {
        text: one_line(text, 500),
        met: assessment.map(|assessment| assessment.met),
        evidence: assessment
            .map(|assessment| one_line(&assessment.evidence, 600))
            .unwrap_or_default(),
    };
    let mut all = Vec::new();
    for text in criteria {
        let place =
            assessments.iter().position(|assessment| assessment.criterion.trim() == text.trim());
        all.push(criterion(text, place.map(|place| assessments.remove(place))));
    }
    all.extend(assessments.into_iter().map(|found| criterion(&found.criterion, Some(found))));
    all
}

impl Check {
    fn new(verdict: &Verdict) -> Self {
        let (tone, mark) = wording::grade_mark(verdict.verdict);
        let is_review = verdict.verdict == Grade::Pass && !verdict.assessments.is_empty();
        Self {
            label: one_line(&verdict.label, 200),
            tone,
            mark,
            figures: wording::verdict_figures(verdict),
            remark: if is_review { one_line(&verdict.summary, 600) } else { String::new() },
        }
    }
}

impl Kept {
    pub fn new(saved: &Saved) -> Self {
        let command = one_line(&wording::recovery(&saved.reference), 400);
        Self { what: one_line(&saved.what, 300), command }
    }
}

/// Text of several lines, such as a check's output.
pub fn block(text: &str) -> String {
    gist(text, 24).join("\n")
}
