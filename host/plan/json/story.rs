//! One story's object.

use std::sync::Arc;

use jsonc_parser::ast::{Object, Value as Node};
use serde_json::Value;

use super::Opening;
use super::fields::{Field, Fields, is_blank, items_of, prose_of, text_of};
use super::marker::{self, Marker};
use crate::error::Result;
use crate::input::fold;
use crate::input::json::Tree;
use crate::plan::document::{Entry, Need};
use crate::plan::problem::{Findings, Rule};
use crate::plan::{Kind, Story};
use crate::text::one_line;

const TITLES: &[&str] = &["title", "name", "task", "story", "goal", "summary", "feature"];
const DESCRIPTIONS: &[&str] = &["description", "desc"];
const CRITERIA: &[&str] =
    &["acceptancecriteria", "acceptance", "exitcriteria", "criteria", "steps"];
const DEPENDENCIES: &[&str] = &["dependson", "dependencies", "deps", "blockedby"];

/// Whether a field says how a story is verified or who works on it, which a worker may not decide.
pub fn is_privileged(name: &str, value: &Value) -> bool {
    match &*fold(name) {
        "check" | "allowtestchanges" | "runwith" | "sourceissue" => true,
        "kind" => value.as_str().and_then(Kind::parse).is_some(),
        _ => false,
    }
}

/// Whether these fields are a story's, and not those of anything else that has a name.
pub fn describes_work(fields: &Fields) -> bool {
    let signs = [&["title", "task", "story", "goal"], DESCRIPTIONS, CRITERIA];
    signs.iter().any(|names| fields.peek(names).next().is_some()) || marker::among(fields).is_some()
}

pub fn read<'a>(
    tree: &'a Tree<'a>,
    object: &'a Object<'a>,
    group: Option<String>,
    findings: &mut Findings,
) -> Result<(Entry, Marker)> {
    let mut fields = Fields::of(tree, object);
    let prose =
        |field: Option<Field>| field.map(|field| prose_of(&field.value)).unwrap_or_default();
    let id = one_line(&prose(fields.take(&["id", "storyid", "taskid"])?), 120);
    let written_id = Some(id).filter(|id| !id.is_empty());
    let mut report = |rule, field: Field, message: String, hint: &str| {
        let named = written_id.as_deref();
        let message = format!("{}: {message}", named.unwrap_or("a story"));
        findings.add(rule, tree.span(field).start, named, message, hint);
    };
    let marker = marker::take(tree, &mut fields, &mut report)?;
    let criteria = fields.take(CRITERIA)?;
    let criteria: Vec<&Node> = criteria.iter().flat_map(|field| items_of(&field.value)).collect();
    // An agent often adds `notes` without seeing the first. As in any JSON tool, the last counts.
    let notes = fields.take_all("notes").pop().or_else(|| fields.take_all("note").pop());
    let needs = take_needs(tree, &mut fields);
    let check = fields.take(&["check"])?;
    let allow_test_changes = fields.take(&["allowtestchanges"])?;
    let run_with = prose(fields.take(&["runwith"])?).trim().to_owned();
    // Not taken: whatever its value, `kind` also goes into the prompt as text.
    let kind = fields.peek(&["kind"]).last().and_then(|field| Kind::parse(&text_of(&field.value)));
    let mut story = Story {
        title: prose(fields.take(TITLES)?).trim().to_owned(),
        description: prose(fields.take(DESCRIPTIONS)?),
        criteria: criteria.iter().map(|node| text_of(node)).collect(),
        notes: prose(notes),
        priority: read_priority(fields.take(&["priority"])?, &mut report),
        mark: marker.mark,
        check: read_check(check, &mut report),
        allow_test_changes: ["true", "yes", "1"].contains(&&*fold(&prose(allow_test_changes))),
        kind,
        run_with: Some(run_with).filter(|name| !name.is_empty()),
        extra: group
            .map(|name| ("phase".to_owned(), name))
            .into_iter()
            .chain(fields.rest())
            .collect(),
        ..Story::default()
    };
    if story.title.is_empty() {
        story.title = stand_in_title(&story, written_id.as_ref()).ok_or_else(|| {
            tree.error(object, "this story does not say what to do").hint("give it a `title`")
        })?;
    }
    let entry = Entry {
        story: Arc::new(story),
        span: tree.span(object),
        written_id,
        needs,
        criteria_at: criteria.iter().map(|node| tree.span(*node).start).collect(),
        marker: Vec::new(),
        cancelled_elsewhere: marker.cancelled_elsewhere,
        notes: notes.map(|field| tree.span(&field.value)),
        opening: Opening::of(tree, object),
    };
    Ok((entry, marker))
}

fn stand_in_title(story: &Story, id: Option<&String>) -> Option<String> {
    let extra = story.extra.iter().map(|(_, text)| text);
    let texts = [&story.description].into_iter().chain(&story.criteria).chain(id).chain(extra);
    texts.flat_map(|text| text.lines()).map(|line| one_line(line, 72)).find(|line| !line.is_empty())
}

fn take_needs(tree: &Tree, fields: &mut Fields) -> Vec<Need> {
    let mut needs = Vec::new();
    for &name in DEPENDENCIES {
        for node in fields.take_all(name).iter().flat_map(|field| items_of(&field.value)) {
            let id = node.as_object().and_then(|object| object.get("id"));
            needs.push(Need {
                name: text_of(id.map_or(node, |id| &id.value)),
                at: tree.span(node).start,
                may_be_prose: name != DEPENDENCIES[0],
            });
        }
    }
    needs
}

/// Records a problem with one of a story's fields: its rule, message and hint.
pub trait Report: FnMut(Rule, Field, String, &str) {}
impl<T: FnMut(Rule, Field, String, &str)> Report for T {}

fn read_check(field: Option<Field>, report: &mut impl Report) -> Option<String> {
    let field = field.filter(|field| !is_blank(&field.value))?;
    let command = field.value.as_string_lit().map(|command| command.value.to_string());
    if command.is_none() {
        let message = "`check` is not a string, so it is not run".to_owned();
        report(Rule::BadCheck, field, message, "write one command, and join several with &&");
    }
    command
}

fn read_priority(field: Option<Field>, report: &mut impl Report) -> Option<f64> {
    let field = field.filter(|field| !is_blank(&field.value))?;
    let written = text_of(&field.value).to_lowercase();
    let number = |word: &str| {
        word.strip_prefix('p')
            .unwrap_or(word)
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
    };
    let mut words = written.split(|c: char| !c.is_alphanumeric());
    let priority = number(written.trim())
        .or_else(|| rank(&fold(&written)))
        .or_else(|| words.find_map(|word| number(word).or_else(|| rank(word))));
    if priority.is_none() {
        let message =
            format!("the priority `{}` is unknown, so it is last", one_line(&written, 40));
        let hint = "write a number (lower is sooner), or critical, high, medium or low";
        report(Rule::UnknownPriority, field, message, hint);
    }
    priority
}

/// Words rank as P0 to P4 do.
fn rank(word: &str) -> Option<f64> {
    match word {
        "critical" | "blocker" | "urgent" | "highest" | "veryhigh" | "最高" => Some(0.0),
        "high" | "must" | "musthave" | "major" | "高" | "높음" => Some(1.0),
        "medium" | "med" | "normal" | "should" | "shouldhave" | "中" | "보통" | "중간" => {
            Some(2.0)
        }
        "low" | "could" | "couldhave" | "nicetohave" | "minor" | "低" | "낮음" => Some(3.0),
        "lowest" | "verylow" | "trivial" | "optional" | "won" | "wont" | "wonthave" => Some(4.0),
        _ => None,
    }
}
