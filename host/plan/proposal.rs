//! A plan that an agent proposes, made to follow the rules or else sent back with its faults.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use super::formats::Parsed;
use super::problem::Rule;
use super::{Draft, DraftStory, FILE_NAME, Plan, Problem, lint};
use crate::config::slug;
use crate::input;

pub struct Proposal {
    pub draft: Draft,
    /// What may be wrong with its wording or its size.
    pub doubts: Vec<String>,
}

impl Proposal {
    /// `name` is for the branch, if the answer names none. The error lists faults.
    pub fn read(mut answer: Value, name: &str) -> Result<Self, Vec<String>> {
        let object = answer.as_object_mut().ok_or(vec!["it is not an object".to_owned()])?;
        let branch = input::field(object, &["branchName", "branch"]).and_then(Value::as_str);
        let branch =
            branch.map(|name| name.trim_start_matches("ralph/")).filter(|name| !name.is_empty());
        let branch_name = format!("ralph/{}", slug(branch.unwrap_or(name)));
        object.retain(|key, _| !input::fold(key).starts_with("branch"));

        let bytes = format!("{answer:#}").into_bytes();
        let path = Path::new(FILE_NAME);
        let lint = |bytes| {
            Parsed::of_bytes(bytes, path).map(lint::problems).map_err(|error| vec![error.message])
        };
        let problems = lint(bytes.clone())?;
        let is_fault = |problem: &&Problem| problem.is_error || problem.rule == Rule::NoCriteria;
        let faults: Vec<String> = problems.iter().filter(is_fault).map(sentence).collect();
        if !faults.is_empty() {
            return Err(faults);
        }
        let plan = Plan::parse(bytes, path).map_err(|error| vec![error.message])?;
        let mut draft = Draft {
            project: plan.project.clone().unwrap_or_else(|| name.to_owned()),
            branch_name,
            description: plan.description.clone().unwrap_or_default(),
            spec: String::new(),
            user_stories: in_order(&plan),
        };
        let mut doubts = Vec::new();
        for problem in lint(draft.to_bytes())? {
            let story = draft
                .user_stories
                .iter_mut()
                .find(|story| Some(&story.id) == problem.story.as_ref());
            match (problem.rule, story) {
                (Rule::NoTypecheck, Some(story)) => {
                    story.acceptance_criteria.push("Typecheck passes".into())
                }
                (Rule::NoBrowserCheck, Some(story)) => {
                    story.acceptance_criteria.push("Verify in browser".into())
                }
                (Rule::NoCriteria, _) => return Err(vec![sentence(&problem)]),
                _ => doubts.push(sentence(&problem)),
            }
        }
        Ok(Self { draft, doubts })
    }
}

fn sentence(problem: &Problem) -> String {
    format!("{} ({})", problem.message, problem.hint)
}

/// By priority, with dependencies first. The planner may set `kind`, but no mark, command,
/// agent or leave to change tests.
fn in_order(plan: &Plan) -> Vec<DraftStory> {
    let mut ordered = Vec::new();
    let mut placed = HashSet::new();
    let mut waiting: Vec<_> = plan.by_priority().collect();
    waiting.reverse();
    while let Some(story) = waiting.pop() {
        let unplaced = story.depends_on.iter().find(|id| !placed.contains(id));
        if let Some(dependency) = unplaced.and_then(|id| plan.story(id)) {
            waiting.extend([story, dependency]);
        } else if placed.insert(&story.id) {
            ordered.push(DraftStory {
                id: story.id.clone(),
                title: story.title.clone(),
                description: story.description.clone(),
                acceptance_criteria: story.criteria.clone(),
                priority: ordered.len() as u32 + 1,
                notes: story.notes.clone(),
                depends_on: story.depends_on.clone(),
                kind: story.kind,
                source_issue: story.source_issue().map(Into::into),
                ..DraftStory::default()
            });
        }
    }
    ordered
}
