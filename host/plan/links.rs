//! Giving every story an id of its own, and following dependencies to those ids.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::document::{Document, Entry, Format, Need};
use super::problem::{Findings, Rule};
use crate::error::Error;
use crate::files::sha256;
use crate::text::one_line;

/// Sets each story's id, and returns where each id is. A stand-in comes from the title and not
/// from the position, so it outlasts the adding, removing and moving of other stories.
pub fn name_stories(
    entries: &mut [Entry],
    format: Format,
    findings: &mut Findings,
) -> HashMap<String, usize> {
    let mut positions = HashMap::with_capacity(entries.len());
    for (position, entry) in entries.iter().enumerate() {
        if let Some(id) = &entry.written_id {
            positions.entry(id.clone()).or_insert(position);
        }
    }
    let mut repeats: HashMap<String, usize> = HashMap::new();
    for position in 0..entries.len() {
        let entry = &entries[position];
        let stand_in = || format!("S-{}", &sha256(entry.story.title.as_bytes())[..6]);
        let stem = entry.written_id.clone().unwrap_or_else(stand_in);
        let mut id = stem.clone();
        while *positions.entry(id.clone()).or_insert(position) != position {
            let count = repeats.entry(stem.clone()).or_insert(1);
            *count += 1;
            id = format!("{stem}-{count}");
        }
        let at = entry.span.start;
        if entry.written_id.is_none() && format == Format::Json {
            let message = format!("a story has no id, so it is called {id}");
            findings.add(Rule::MissingId, at, Some(&id), message, "give it an `id`");
        } else if entry.written_id.is_some() && id != stem {
            let first = findings.line_at(entries[positions[&stem]].span.start);
            let message =
                format!("duplicate id {stem} (see line {first}): this one is called {id}");
            findings.add(Rule::DuplicateId, at, Some(&id), message, "give it an id of its own");
        }
        Arc::make_mut(&mut entries[position].story).id = id;
    }
    positions
}

pub fn resolve_dependencies(
    entries: &mut [Entry],
    positions: &HashMap<String, usize>,
    findings: &mut Findings,
) {
    let mut aliases = None;
    for position in 0..entries.len() {
        let mut targets = Vec::new();
        let mut seen = HashSet::new();
        let mut remarks = Vec::new();
        for need in &entries[position].needs {
            let mut look_up = |name: &str| {
                positions.get(name.trim()).copied().or_else(|| {
                    aliases.get_or_insert_with(|| aliases_of(entries)).get(&loose(name)).copied()?
                })
            };
            let whole = look_up(&need.name).map(|target| vec![target]);
            match whole.or_else(|| need.name.split(',').map(look_up).collect()) {
                Some(found) => targets.extend(found.into_iter().filter(|&at| seen.insert(at))),
                None if ["", "-", "none", "n/a"].contains(&&*loose(&need.name)) => {}
                None => remarks.extend(report_unknown(need, position, entries, findings)),
            }
        }
        let ids = targets.iter().map(|&target| entries[target].story.id.clone()).collect();
        let story = Arc::make_mut(&mut entries[position].story);
        story.depends_on = ids;
        if !remarks.is_empty() {
            story.extra.push(("dependencies".into(), remarks.join("; ")));
        }
    }
}

/// `us-1` is `US-1`, and `7` is `007`.
fn loose(name: &str) -> String {
    let name = name.trim().trim_start_matches('#');
    name.parse::<u64>().map_or_else(|_| name.to_lowercase(), |number| number.to_string())
}

/// Other ways to name a story. `None` where a name fits several stories.
fn aliases_of(entries: &[Entry]) -> HashMap<String, Option<usize>> {
    let mut aliases = HashMap::new();
    for (position, entry) in entries.iter().enumerate() {
        for alias in [&entry.story.id, &entry.story.title] {
            let target = aliases.entry(loose(alias)).or_insert(Some(position));
            *target = target.filter(|&target| target == position);
        }
    }
    aliases
}

/// Returns the text of what is only a remark.
fn report_unknown(
    need: &Need,
    position: usize,
    entries: &[Entry],
    findings: &mut Findings,
) -> Option<String> {
    // Each suggestion reads every id.
    const MAX_SUGGESTIONS: usize = 20;
    let id = &entries[position].story.id;
    let name = one_line(&need.name, 60);
    let like_an_id = name.ends_with(|c: char| c.is_ascii_digit()) && !name.contains([' ', '@']);
    if need.may_be_prose && !like_an_id {
        let message = format!("{id} depends on `{name}`, which is no story: it is only a remark");
        let hint = "if a story is meant, write its id";
        findings.add(Rule::ProseDependency, need.at, Some(id), message, hint);
        return Some(need.name.clone());
    }
    let mut hints = vec!["name a story of this plan, or remove the dependency".to_owned()];
    if findings.problems.len() < MAX_SUGGESTIONS {
        let others = entries
            .iter()
            .filter_map(|entry| entry.written_id.as_deref())
            .filter(|other| other != id);
        hints.extend(Error::new("").suggest(&name, others).hints);
    }
    let message = format!("{id} depends on `{name}`, an unknown story");
    findings.add(Rule::UnknownDependency, need.at, Some(id), message, &hints.join("; "));
    None
}

/// A depth-first search with its own stack, since a chain may be as long as the plan.
pub fn report_cycles(Document { entries, positions, .. }: &Document, findings: &mut Findings) {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        New,
        OnPathAt(usize),
        Left,
    }
    let targets = |entry: &Entry| entry.story.depends_on.iter().map(|id| positions[id]).collect();
    let edges: Vec<Vec<usize>> = entries.iter().map(targets).collect();
    let mut visits = vec![Visit::New; edges.len()];
    for start in 0..edges.len() {
        if visits[start] != Visit::New {
            continue;
        }
        visits[start] = Visit::OnPathAt(0);
        let mut path = vec![(start, edges[start].iter())];
        while let Some((story, rest)) = path.last_mut() {
            match rest.next().map(|&next| (next, visits[next])) {
                None => {
                    visits[*story] = Visit::Left;
                    path.pop();
                }
                Some((next, Visit::New)) => {
                    visits[next] = Visit::OnPathAt(path.len());
                    path.push((next, edges[next].iter()));
                }
                Some((next, Visit::OnPathAt(depth))) => {
                    // Reported once, however many other ways lead back to it.
                    visits[next] = Visit::Left;
                    report_cycle(path[depth..].iter().map(|step| &entries[step.0]), findings);
                }
                Some((_, Visit::Left)) => {}
            }
        }
    }
}

fn report_cycle<'a>(members: impl Iterator<Item = &'a Entry>, findings: &mut Findings) {
    const MAX_NAMED: usize = 12;
    let members: Vec<&Entry> = members.take(MAX_NAMED + 1).collect();
    let mut names: Vec<&str> = members.iter().map(|entry| entry.story.id.as_str()).collect();
    if let Some(last) = names.get_mut(MAX_NAMED) {
        *last = "…";
    }
    let message = format!("a dependency cycle: {} -> {}", names.join(" -> "), names[0]);
    let at = members[0].needs.first().map_or(members[0].span.start, |need| need.at);
    findings.add(Rule::Cycle, at, Some(names[0]), message, "remove one of these dependencies");
}
