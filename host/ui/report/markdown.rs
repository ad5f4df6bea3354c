//! The report as Markdown: whole for `ralph report`, and cut to size for a pull request.

use super::Report;
use super::entry::{Check, Criterion, Entry, Kept};
use super::escape::{advice, code, fenced, text};
use crate::text::one_line;
use crate::ui::wording::{dotted, iterations};

/// How many stories that are only named, or warnings, a pull request lists in one place.
const MAX_IN_A_LIST: usize = 50;
/// Kept back for each section's heading and its count of what was left out.
const RESERVE_BYTES: usize = 500;

impl Report {
    pub fn markdown(&self) -> String {
        let mut blocks = vec![format!("# {}", text(&self.title)), self.opening()];
        blocks.extend(self.hints.iter().map(|hint| advice(hint)));
        for (heading, entries) in self.sections() {
            let told = entries.iter().map(|entry| full(entry, true));
            blocks.push(section(heading, joined(told)));
        }
        blocks.push(section("Warnings", list(self.warnings.iter().map(|warning| advice(warning)))));
        blocks.push(section("Saved work", list(self.saved.iter().map(kept))));
        blocks
            .push(section("In the queue", list(self.workload.queue.iter().map(|name| text(name)))));
        blocks.push(section("Cost", joined([self.cost_table(usize::MAX), self.agent_table()])));
        blocks.push(section("Jobs", self.job_timeline()));
        blocks.push(section("Timeline", self.timeline_table()));
        joined(blocks) + "\n"
    }

    /// At most `limit` bytes. It leaves out what only helps in the checkout, such as saved refs.
    pub fn pull_request_body(&self, limit: usize) -> String {
        let opening = self.opening();
        let mut room = limit.saturating_sub(opening.len() + RESERVE_BYTES);
        let warnings = self.warnings.iter().take(MAX_IN_A_LIST).map(|warning| advice(warning));
        let closing =
            [section("Warnings", list(warnings)), section("Cost", self.cost_table(MAX_IN_A_LIST))];
        let closing =
            closing.map(|block| if block.len() <= room / 4 { block } else { String::new() });
        room -= closing.iter().map(String::len).sum::<usize>();

        let mut blocks = vec![opening];
        let sections = self.sections();
        for (place, (heading, entries)) in sections.iter().enumerate() {
            // Later sections keep room to name their stories.
            let later = sections[place + 1..]
                .iter()
                .flat_map(|(_, entries)| entries.iter().take(MAX_IN_A_LIST));
            let promised = later.map(|entry| brief(entry).len() + 1).sum::<usize>().min(room / 2);
            let told = within(entries, room - promised);
            room = room.saturating_sub(told.len());
            blocks.push(section(heading, told));
        }
        joined(blocks.into_iter().chain(closing))
    }

    fn sections(&self) -> [(&'static str, &[Entry]); 3] {
        [("Needs a person", &self.troubled), ("Done", &self.done), ("Left", &self.left)]
    }

    fn opening(&self) -> String {
        let used = dotted([iterations(self.iterations), self.time.clone(), self.usage.clone()]);
        let facts = [
            self.progress.clone(),
            used,
            dotted([format!("ralph run {}", self.run), self.began.clone(), text(&self.workplace)]),
        ];
        let verdict = format!("**{}**: {}", self.outcome, advice(&self.reason));
        joined([
            text(&self.description),
            verdict,
            list(facts.into_iter().filter(|fact| !fact.is_empty())),
        ])
    }

    fn cost_table(&self, most: usize) -> String {
        if self.costs.len() > most {
            return String::new();
        }
        let rows = self.costs.iter().map(|cost| {
            let work = text(&format!("{}: {}", cost.name, cost.title));
            [
                work,
                cost.iterations.to_string(),
                cost.time.clone(),
                cost.tokens.clone(),
                cost.cost.clone(),
            ]
        });
        table("| Work | Iterations | Time | Tokens | Cost |\n|---|--:|--:|--:|--:|", rows)
    }

    fn agent_table(&self) -> String {
        let rows = self.workload.agents.iter().map(|agent| {
            [
                text(&agent.name),
                agent.turns.to_string(),
                agent.time.clone(),
                agent.tokens.clone(),
                agent.cost.clone(),
            ]
        });
        table("| Agent | Turns | Time | Tokens | Cost |\n|---|--:|--:|--:|--:|", rows)
    }

    fn job_timeline(&self) -> String {
        let rows =
            self.workload.jobs.iter().map(|job| [job.number.to_string(), job.times.join(" | ")]);
        let times = table("| Job | Turns | Checks | In the queue |\n|--:|--:|--:|--:|", rows);
        if times.is_empty() { times } else { joined([fenced(&self.workload.drawing), times]) }
    }

    fn timeline_table(&self) -> String {
        let rows = self.timeline.iter().map(|step| {
            let result = dotted([step.result.into(), headline(&step.reason, 80)]);
            [
                step.iteration.clone(),
                step.began.clone(),
                text(&step.name),
                step.time.clone(),
                result,
            ]
        });
        table("| Iteration | Began | Work | Time | Result |\n|--:|---|---|--:|---|", rows)
    }
}

/// As many entries in full as fit in `room` bytes, then some by name, then a count of the rest.
fn within(entries: &[Entry], room: usize) -> String {
    let all = joined(entries.iter().map(|entry| full(entry, false)));
    if all.len() <= room {
        return all;
    }
    let mut used = 0;
    let mut fits = |block: &String, room: usize| {
        let fits = used + block.len() + 2 <= room;
        used += if fits { block.len() + 2 } else { 0 };
        fits
    };
    let told = entries.iter().map(|entry| full(entry, false));
    let told: Vec<String> = told.take_while(|block| fits(block, room / 4 * 3)).collect();
    let named: Vec<String> =
        entries[told.len()..].iter().map(brief).take_while(|line| fits(line, room)).collect();
    let rest = match entries.len() - told.len() - named.len() {
        0 => "`ralph report` has the details of these.".into(),
        more => format!("And {more} more, which `ralph report` lists."),
    };
    joined(told.into_iter().chain([named.join("\n"), rest]))
}

fn brief(entry: &Entry) -> String {
    format!(
        "- {} {}: {} ({})",
        entry.mark,
        text(&entry.name),
        text(&one_line(&entry.title, 80)),
        text(&entry.status)
    )
}

/// `is_local` adds what only helps in the checkout.
fn full(entry: &Entry, is_local: bool) -> String {
    let heading = format!("### {} {}: {}", entry.mark, text(&entry.name), text(&entry.title));
    let commit = entry.commit.as_ref().map(|commit| format!("commit {}", text(commit)));
    let status = dotted([format!("**{}**", text(&entry.status)), commit.unwrap_or_default()]);
    let block = |lines: &str| if lines.is_empty() { String::new() } else { fenced(lines) };
    let quoted = entry.summary.lines().map(|line| format!("> {}", text(line.trim())));
    let attempts = entry.attempts.iter().map(|step| {
        let result = format!("iteration {}: {}", step.iteration, step.result);
        dotted([result, headline(&step.reason, 160)])
    });
    let labelled = |label: &str, list: String| {
        if list.is_empty() { list } else { format!("{label}:\n\n{list}") }
    };
    joined([
        heading,
        status,
        quoted.collect::<Vec<_>>().join("  \n"),
        block(&entry.trouble),
        labelled("The last failed check", block(&entry.rejection)),
        labelled("Attempts", list(attempts)),
        labelled("Criteria", list(entry.criteria.iter().map(criterion))),
        labelled("Checks", list(entry.checks.iter().map(check))),
        labelled("Warnings", list(entry.warnings.iter().map(|warning| text(warning)))),
        labelled("Saved", list(entry.saved.iter().filter(|_| is_local).map(kept))),
        labelled("Next", list(entry.advice.iter().filter(|_| is_local).map(|line| advice(line)))),
    ])
}

/// What follows a failure's first line is a program's output, which is unreadable in one line.
fn headline(failure: &str, columns: usize) -> String {
    text(&one_line(failure.lines().next().unwrap_or_default(), columns))
}

fn criterion(criterion: &Criterion) -> String {
    let mark = criterion.met.map_or("", |met| if met { "✓ " } else { "✗ " });
    format!("{mark}{}{}", text(&criterion.text), beneath(&criterion.evidence))
}

fn check(check: &Check) -> String {
    format!(
        "{} {} {}{}",
        check.mark,
        code(&check.label),
        text(&check.figures),
        beneath(&check.remark)
    )
}

fn beneath(remark: &str) -> String {
    if remark.is_empty() { String::new() } else { format!("\n  - {}", text(remark)) }
}

fn kept(kept: &Kept) -> String {
    format!("{}: {}", text(&kept.what), code(&kept.command))
}

fn section(heading: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("## {heading}\n\n{body}") }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.map(|item| format!("- {item}")).collect::<Vec<_>>().join("\n")
}

fn table<const N: usize>(head: &str, rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: String = rows.map(|cells| format!("\n| {} |", cells.join(" | "))).collect();
    if rows.is_empty() { rows } else { format!("{head}{rows}") }
}

fn joined(blocks: impl IntoIterator<Item = String>) -> String {
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n")
}
