//! How the views say what is known of a done item.

use super::line::Tone;
use super::wording::item_name;
use crate::record::{Caveats, Evidence, RunEnding, Verdict};
use crate::text::{one_line, some_of};

const CHANGES_BEHAVIOUR: &str = "changes existing behaviour";
const MAX_ROWS: usize = 10;

/// The grounds of a done item, with changed behaviour first. A journal of 1.0 has no `evidence`.
pub fn grounds(
    evidence: Option<Evidence>,
    verified: bool,
    by_person: bool,
    caveats: &Caveats,
) -> (Tone, String) {
    let (tone, grounds) = match evidence {
        Some(Evidence::Proved) => (Tone::Good, "proved"),
        Some(Evidence::Reviewed) => (Tone::Good, "verified by review"),
        Some(Evidence::Checked) => (Tone::Good, "checked, not proved"),
        _ if verified => (Tone::Good, "verified"),
        _ if by_person => (Tone::Caution, "done on a person's word, unverified"),
        _ => (Tone::Caution, "done but unverified: no check confirmed it"),
    };
    match changed_behaviour(caveats) {
        Some(changed) => (Tone::Caution, format!("{changed}; {grounds}")),
        None => (tone, grounds.into()),
    }
}

/// For verdicts outside a run.
pub fn grounds_of(verdicts: &[Verdict]) -> String {
    grounds(Some(Evidence::of(verdicts)), false, false, &Caveats::of(verdicts)).1
}

fn changed_behaviour(caveats: &Caveats) -> Option<String> {
    let what = caveats.changes_behaviour.as_ref()?;
    Some(format!("{CHANGES_BEHAVIOUR} ({})", one_line(what, 300)))
}

/// For a list with little room.
pub fn brief(evidence: Evidence, caveats: &Caveats) -> (Tone, String) {
    let (tone, word) = match evidence {
        Evidence::Proved => (Tone::Good, "proved"),
        Evidence::Reviewed => (Tone::Good, "reviewed"),
        Evidence::Checked => (Tone::Faint, "not proved"),
        Evidence::None => (Tone::Caution, "unverified"),
    };
    if caveats.changes_behaviour.is_some() {
        (Tone::Caution, format!("{CHANGES_BEHAVIOUR}; {word}"))
    } else {
        (tone, word.into())
    }
}

/// A row of a run's summary.
pub struct Row {
    pub tone: Tone,
    pub label: &'static str,
    pub text: String,
}

pub fn changed_rows(ending: &RunEnding) -> Vec<Row> {
    rows(ending, "changed", |caveats| Vec::from_iter(changed_behaviour(caveats)))
}

/// The done items by their evidence, and then what a reader should know of them.
pub fn summary_rows(ending: &RunEnding) -> Vec<Row> {
    let groups = [
        (Evidence::Proved, Tone::Good, "proved", "a test or a check fails without the change"),
        (Evidence::Reviewed, Tone::Good, "reviewed", "the Oracle accepted it"),
        (Evidence::Checked, Tone::Caution, "not proved", "the checks pass, and no more is known"),
    ];
    let group = |(evidence, tone, label, meaning)| {
        let items =
            ending.items.iter().filter(|item| ending.evidence.get(&item.id) == Some(&evidence));
        let names: Vec<String> = items.map(|item| item_name(&item.id)).collect();
        let text = format!("{} ({}): {meaning}", names.len(), some_of(&names));
        (!names.is_empty()).then_some(Row { tone, label, text })
    };
    let mut all: Vec<Row> = groups.into_iter().filter_map(group).collect();
    all.extend(rows(ending, "warning", |caveats| caveats.warnings.clone()));
    all.extend(rows(ending, "unchecked", |caveats| caveats.unchecked.clone()));
    all
}

/// One row for each text, with the items that have it.
fn rows(ending: &RunEnding, label: &'static str, texts: fn(&Caveats) -> Vec<String>) -> Vec<Row> {
    let mut named: Vec<(String, Vec<String>)> = Vec::new();
    let mut has_more = false;
    for item in &ending.items {
        for text in ending.caveats.get(&item.id).map(texts).unwrap_or_default() {
            match named.iter().position(|(known, _)| *known == text) {
                Some(index) => named[index].1.push(item_name(&item.id)),
                None if named.len() < MAX_ROWS => named.push((text, vec![item_name(&item.id)])),
                None => has_more = true,
            }
        }
    }
    let texts =
        named.iter().map(|(text, names)| format!("{}: {}", some_of(names), one_line(text, 400)));
    let more = has_more.then(|| "and more: see `ralph report`".into());
    texts.chain(more).map(|text| Row { tone: Tone::Caution, label, text }).collect()
}
