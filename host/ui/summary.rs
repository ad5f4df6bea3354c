//! The last words of a run: what is done, what is left and how to go on.

use super::evidence;
use super::feed::Life;
use super::line::{Line, Tone};
use super::wording::{self, dotted, item_name};
use crate::record::{RunEnding, Status, span, word};
use crate::text::{one_line, some_of};

const MAX_EXPLAINED: usize = 10;
pub const RESUME: &str = "`ralph resume` goes on from here";

pub fn summary(ending: &RunEnding) -> Vec<Line> {
    let (tone, outcome) = wording::outcome(ending.outcome);
    let mut reason = wording::gist(&ending.reason, 12).into_iter();
    let headline = Line::of(tone, outcome);
    let headline = match reason.next() {
        Some(first) => headline.and(tone, ": ").and(Tone::Strong, &first),
        None => headline,
    };
    let mut lines = vec![headline];
    lines.extend(reason.map(|text| Line::after(Tone::Plain, "  ").and(Tone::Plain, &text)));

    let row = |tone, label: &str, text: &str| {
        Line::after(tone, &format!("  {label:<11}")).and(Tone::Plain, text).prose()
    };
    let evidence_row = |shown: evidence::Row| row(shown.tone, shown.label, &shown.text);
    lines.extend(evidence::changed_rows(ending).into_iter().map(evidence_row));
    let having = |state| ending.items.iter().filter(move |item| item.state == state);
    for state in [Status::Done, Status::Open, Status::Skipped] {
        let names: Vec<String> = having(state).map(|item| item_name(&item.id)).collect();
        let label = if state == Status::Open { "left".into() } else { word(state) };
        if !names.is_empty() {
            lines.push(row(wording::status_mark(state).0, &label, &some_of(&names)));
        }
    }
    for item in having(Status::Blocked).take(MAX_EXPLAINED) {
        let why = ending.causes.get(&item.id).unwrap_or(&item.title);
        lines.push(row(
            Tone::Bad,
            "blocked",
            &format!("{}: {}", item_name(&item.id), one_line(why, 300)),
        ));
    }
    if let more @ 1.. = having(Status::Blocked).count().saturating_sub(MAX_EXPLAINED) {
        lines.push(row(Tone::Bad, "blocked", &format!("and {more} more: see `ralph report`")));
    }
    if !ending.unverified.is_empty() {
        let names: Vec<String> = ending.unverified.iter().map(|id| item_name(id)).collect();
        let text = format!("{}: counted as done, but no check confirmed it", some_of(&names));
        lines.push(row(Tone::Caution, "unverified", &text));
    }
    lines.extend(evidence::summary_rows(ending).into_iter().map(evidence_row));
    let used =
        [wording::iterations(ending.iterations), span(ending.seconds), ending.usage.to_string()];
    lines.push(row(Tone::Faint, "used", &dotted(used)));

    lines.extend(advice(Some(ending), Life::Ended).iter().map(|hint| Line::hint(hint)));
    lines
}

/// What a person can do next.
pub fn advice(ending: Option<&RunEnding>, life: Life) -> Vec<String> {
    if life == Life::Running {
        return vec![
            "`ralph watch` or `ralph logs -f` follows it, and `ralph cancel` ends it".into(),
        ];
    }
    ending.map_or_else(|| vec![RESUME.into()], |ending| ending.hints.clone())
}
