//! One story or todo in a report: its state, and the evidence for that.

use std::collections::HashSet;

use serde::Serialize;

use super::change::Changed;
use super::figures::Step;
use super::history::{Account, Attempt, Saved};
use crate::git::LoggedCommit;
use crate::plan::{Mark, Story};
use crate::record::{Assessment, Evidence, Grade, Listed, Status, Verdict, word};
use crate::text::{closing_words, one_line, some_of};
use crate::ui::Advice;
use crate::ui::evidence;
use crate::ui::line::Tone;
use crate::ui::wording::{self, gist, item_name};

const SUMMARY_BYTES: usize = 4000;
/// Enough for the whole of a failure, so that a test's expected and actual values are there.
const TROUBLE_LINES: usize = 1000;
const MAX_ATTEMPTS: usize = 12;

#[derive(Serialize)]
pub struct Entry {
    pub name: String,
    pub title: String,
    pub state: Status,
    pub needs_person: bool,
    pub tone: Tone,
    pub mark: &'static str,
    /// Its state in words, with the grounds.
    pub status: String,
    pub commit: Option<String>,
    /// Why it is not done.
    pub trouble: String,
    /// The last rejection by a verifier, where `trouble` is something else.
    pub rejection: String,
    /// The newest attempts at an item that is not done.
    pub attempts: Vec<Step>,
    /// The closing words of the agent that did it.
    pub summary: String,
    /// The checks pass, and no more is known.
    pub is_unproved: bool,
    /// The commands that a person may want next.
    pub advice: Vec<String>,
    /// The commit or the ref that has its work.
    #[serde(skip)]
    pub source: Option<String>,
    /// Only the page has this.
    pub changed: Option<Changed>,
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
    /// What a reviewer or a proof said. A command's output is only told where it explains a failure.
    pub remark: String,
}

#[derive(Serialize)]
pub struct Kept {
    pub what: String,
    pub command: String,
}

/// What is known of an item beside its account.
pub struct Background<'a> {
    pub is_story: bool,
    /// The story, if the plan still has it.
    pub story: Option<&'a Story>,
    /// The run that the account comes from, if that is not the one reported on.
    pub earlier_run: Option<u32>,
    /// A person has changed its state since the run ended.
    pub has_changed_since: bool,
    pub done_ids: &'a HashSet<&'a str>,
    pub attempts: &'a [Attempt],
    /// The stories' commits that the branch has now.
    pub commits: &'a [LoggedCommit],
    pub advice: &'a Advice,
}

impl Background<'_> {
    fn is_cancelled(&self) -> bool {
        self.story.is_some_and(|story| story.mark == Mark::Cancelled)
    }

    /// An item's state in words, with the grounds.
    fn status(&self, state: Status, account: &Account) -> (Tone, String) {
        let (tone, _) = wording::status_mark(state);
        let needs = self.story.iter().flat_map(|story| &story.depends_on);
        let awaited: Vec<&String> = needs.filter(|id| !self.done_ids.contains(&***id)).collect();
        match (state, &account.done) {
            (Status::Done, _) if self.has_changed_since => {
                (Tone::Caution, "marked done since this run, unverified".into())
            }
            (Status::Open, _) if self.has_changed_since => {
                (tone, "opened again since this run".into())
            }
            (Status::Done, Some(done)) => {
                let (tone, grounds) =
                    evidence::grounds(done.evidence, done.verified, done.by_person, &done.caveats);
                let run = self.earlier_run.map(|run| format!(" (run {run})"));
                (tone, format!("{grounds}{}", run.unwrap_or_default()))
            }
            (Status::Done, None) if self.is_story => {
                (Tone::Faint, "marked done before this run".into())
            }
            (Status::Done, None) => (Tone::Faint, "done on the agent's word".into()),
            (Status::Skipped, _) if self.is_cancelled() => {
                (Tone::Faint, "cancelled in the plan".into())
            }
            (Status::Skipped, _) => (tone, account.skipped.unwrap_or("skipped").into()),
            (Status::Open, _) if account.reverted_by.is_some() => (tone, "reverted".into()),
            (Status::Open, _) if !awaited.is_empty() => {
                (tone, one_line(&format!("waits for {}", some_of(&awaited)), 200))
            }
            (Status::Open, _) if account.attempts.is_empty() => (tone, "not started".into()),
            (state, _) => (tone, word(state)),
        }
    }
}

impl Entry {
    pub fn new(item: &Listed, account: Option<&Account>, background: &Background) -> Self {
        let nothing = Account::default();
        let account = account.unwrap_or(&nothing);
        let is_unchanged = !background.has_changed_since;
        let done = account.done.as_ref().filter(|_| item.state == Status::Done && is_unchanged);
        let (_, mark) = wording::status_mark(item.state);
        let (tone, status) = background.status(item.state, account);
        let is_set_aside =
            matches!(item.state, Status::Blocked | Status::Skipped) && !background.is_cancelled();
        let is_unconfirmed = done.is_some_and(|done| !done.verified && !done.by_person);
        let changes_behaviour = done.is_some_and(|done| done.caveats.changes_behaviour.is_some());
        let unchecked = done.map_or(&[][..], |done| &done.caveats.unchecked);
        // Verdicts on an attempt are no evidence for a "done" that came another way.
        let is_judged = item.state != Status::Done || done.is_some_and(|done| !done.by_person);
        let verdicts = if is_judged && is_unchanged { &account.verdicts[..] } else { &[] };
        let flagged = verdicts.iter().flat_map(|verdict| {
            verdict.warnings.iter().map(|finding| format!("{}: {finding}", verdict.plugin))
        });
        let warnings = flagged.chain(account.warnings.iter().cloned());
        let trouble = account.trouble.as_deref().filter(|_| item.state != Status::Done);
        let rejection = account.rejection.as_deref();
        let rejection = rejection.filter(|text| trouble.is_some_and(|known| !known.contains(text)));
        let newest = account.attempts.len().saturating_sub(MAX_ATTEMPTS);
        let attempts = account.attempts[newest..].iter().filter(|_| is_set_aside);
        let commit = done.and_then(|done| {
            let mut commits = background.commits.iter();
            let rebased = commits.find(|commit| commit.subject == account.subject);
            done.commit.as_ref().map(|made| rebased.map_or(made, |commit| &commit.id).to_string())
        });
        let work = format!("work on {}", item.id);
        let saved_work = account.saved.iter().rfind(|saved| saved.what.ends_with(&work));
        let saved_work = saved_work.filter(|_| is_set_aside).map(|saved| saved.reference.clone());
        let is_unproved = done.is_some_and(|done| done.evidence == Some(Evidence::Checked));
        let wants_advice = background.is_story && (is_set_aside || commit.is_some());
        Self {
            rejection: rejection.map(whole).unwrap_or_default(),
            attempts: attempts.map(|&place| Step::new(&background.attempts[place], 1.0)).collect(),
            summary: done
                .map(|_| closing_words(&account.summary, SUMMARY_BYTES))
                .unwrap_or_default(),
            is_unproved,
            advice: if wants_advice {
                advice(background.advice, item, saved_work.as_deref())
            } else {
                Vec::new()
            },
            changed: None,
            name: item_name(&item.id),
            title: one_line(&item.title, 200),
            state: item.state,
            needs_person: is_unconfirmed || is_set_aside || changes_behaviour,
            tone,
            mark,
            status,
            commit: commit.as_deref().map(|id| one_line(wording::short_commit(id), 7)),
            source: commit.or(saved_work),
            trouble: trouble.map(whole).unwrap_or_default(),
            criteria: assessed(
                background.story.map_or(&[], |story| &story.criteria),
                verdicts,
                unchecked,
            ),
            checks: verdicts.iter().map(Check::new).collect(),
            warnings: warnings.map(|warning| one_line(&warning, 500)).collect(),
            saved: account.saved.iter().map(Kept::new).collect(),
        }
    }
}

fn advice(advice: &Advice, item: &Listed, saved_work: Option<&str>) -> Vec<String> {
    let id = &item.id;
    if item.state == Status::Done {
        return vec![advice.diff(id), advice.when_done(id)];
    }
    let diff = saved_work.map(|_| advice.diff(id));
    diff.into_iter().chain(advice.when_set_aside(id, saved_work)).collect()
}

fn whole(failure: &str) -> String {
    gist(failure, TROUBLE_LINES).join("\n")
}

/// The plan's criteria with what a reviewer found for each, and then any that only it named.
fn assessed(criteria: &[String], verdicts: &[Verdict], unchecked: &[String]) -> Vec<Criterion> {
    let mut assessments: Vec<&Assessment> =
        verdicts.iter().flat_map(|verdict| &verdict.assessments).collect();
    let criterion = |text: &str, assessment: Option<&Assessment>| Criterion {
        text: one_line(text, 500),
        met: assessment.map(|assessment| assessment.met),
        evidence: match assessment {
            Some(assessment) => one_line(&assessment.evidence, 600),
            None if unchecked.iter().any(|criterion| criterion == text) => {
                "unchecked: no check looks at this".into()
            }
            None => String::new(),
        },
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
        let is_review = verdict.verdict == Grade::Pass
            && (verdict.evidence.is_some() || !verdict.assessments.is_empty());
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
        let command = one_line(&wording::retrieval(&saved.reference, saved.file.as_deref()), 400);
        Self { what: one_line(&saved.what, 300), command }
    }
}

/// Text of several lines, such as a check's output.
pub fn block(text: &str) -> String {
    gist(text, 24).join("\n")
}
