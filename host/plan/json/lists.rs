//! Which objects of a JSON file are its stories, and what looks like work and is left out.

use jsonc_parser::ast::Value as Node;

use super::fields::{Field, Fields, is_blank, text_of};
use super::marker;
use crate::error::Result;
use crate::input::json::Tree;
use crate::plan::Mark;
use crate::plan::problem::Rule;
use crate::text::one_line;

/// Names of the list of stories, folded. The first that has any stories is taken.
const LISTS: &[&str] = &["userstories", "stories", "tasks", "features", "items", "issues", "todos"];
/// Those that can only mean work. A list of `items` has to show that it does.
const SURE_LISTS: &[&str] = &["userstories", "stories", "tasks"];
/// Names of a list whose members each hold stories, or further groups.
const GROUPS: &[&str] = &["phases", "epics", "milestones", "sprints"];
const NAMES: &[&str] = &["name", "title", "id"];

#[derive(Default)]
pub struct Found<'a> {
    pub members: Vec<Member<'a>>,
    pub left_out: Vec<LeftOut>,
}

pub struct Member<'a> {
    pub node: &'a Node<'a>,
    /// The names of the groups that it is in.
    pub group: Option<String>,
    /// The name of its list can only mean work.
    pub is_surely_work: bool,
}

pub struct LeftOut {
    pub rule: Rule,
    pub at: usize,
    pub message: String,
    pub hint: String,
}

impl Found<'_> {
    fn has_stories(&self) -> bool {
        self.members.iter().any(|member| member.node.as_object().is_some())
    }

    fn leave_out(&mut self, at: usize, message: String, hint: &str) {
        self.left_out.push(LeftOut { rule: Rule::NotRun, at, message, hint: hint.to_owned() });
    }
}

/// The stories of the plan, or of the group, that has these fields. `None` if it has no list.
pub fn take<'a>(
    tree: &'a Tree<'a>,
    fields: &mut Fields<'a>,
    group: Option<&str>,
) -> Result<Option<Found<'a>>> {
    let mut lists = Vec::new();
    let mut others = Vec::new();
    for &name in LISTS.iter().chain(GROUPS) {
        let Some(field) = fields.take(&[name])? else { continue };
        match &field.value {
            Node::Array(list) => lists.push((field, within(tree, &list.elements, name, group)?)),
            _ => others.push(field),
        }
    }
    lists.sort_by_key(|(_, found)| (!found.has_stories(), found.members.is_empty()));
    let mut lists = lists.into_iter();
    let Some((first, mut found)) = lists.next() else { return Ok(None) };
    let first = first.name.as_str();
    let hint = format!("move into `{first}` whatever should be run");
    for (field, list) in lists {
        if list.has_stories() {
            let at = tree.span(field).start;
            let other = field.name.as_str();
            let message = format!("`{first}` is the list that is run, and `{other}` is left alone");
            found.left_out.push(LeftOut {
                rule: Rule::SecondList,
                at,
                message,
                hint: hint.clone(),
            });
        } else {
            others.push(field);
        }
    }
    for field in others.into_iter().chain(fields.all()) {
        if holds_open_work(tree, &field.value, false) {
            let name = one_line(field.name.as_str(), 60);
            let message = format!("`{name}` holds open work, which is not run");
            found.leave_out(tree.span(field).start, message, &hint);
        }
    }
    Ok(Some(found))
}

/// The stories in the list called `name`: its elements, or what those hold if they are groups.
pub fn within<'a>(
    tree: &'a Tree<'a>,
    elements: &'a [Node<'a>],
    name: &str,
    group: Option<&str>,
) -> Result<Found<'a>> {
    // With no name to go by, groups are told by where the markers are.
    let are_groups = GROUPS.contains(&name)
        || elements.iter().all(|node| !is_marked(tree, node) && holds_marked(tree, node));
    let mut found = Found::default();
    for node in elements {
        if are_groups {
            add_group(tree, node, group, &mut found)?;
        } else {
            add_story(tree, node, group, SURE_LISTS.contains(&name), &mut found);
        }
    }
    Ok(found)
}

fn add_group<'a>(
    tree: &'a Tree<'a>,
    node: &'a Node<'a>,
    outer: Option<&str>,
    found: &mut Found<'a>,
) -> Result<()> {
    let name = name_of(tree, node);
    let path = [outer, name.as_deref()].into_iter().flatten().collect::<Vec<_>>().join(" / ");
    let inner = match fields_of(tree, node) {
        Some(mut fields) => take(tree, &mut fields, Some(&*path).filter(|path| !path.is_empty()))?,
        None => None,
    };
    if is_marked(tree, node) && !inner.as_ref().is_some_and(Found::has_stories) {
        add_story(tree, node, outer, true, found);
    } else if let Some(inner) = inner {
        found.members.extend(inner.members);
        found.left_out.extend(inner.left_out);
    } else if !is_blank(node) {
        let name = one_line(&name.unwrap_or_else(|| text_of(node)), 60);
        let message =
            format!("`{name}` has neither a list of stories nor a marker, so it is not run");
        let hint = r#"give it a list of `tasks`, or `"passes": false` to run it as one story"#;
        found.leave_out(tree.span(node).start, message, hint);
    }
    Ok(())
}

fn add_story<'a>(
    tree: &'a Tree<'a>,
    node: &'a Node<'a>,
    group: Option<&str>,
    is_surely_work: bool,
    found: &mut Found<'a>,
) {
    found.members.push(Member { node, group: group.map(str::to_owned), is_surely_work });
    // An open story takes its own lists into its prompt. Nothing takes those of a done one.
    let is_done = |fields: &Fields| marker::among(fields) == Some(Mark::Done);
    let Some(fields) = fields_of(tree, node).filter(is_done) else { return };
    for list in lists_among(&fields).chain(fields.peek(&["subtasks"])) {
        if holds_open_work(tree, &list.value, false) {
            let story = one_line(&name_of(tree, node).unwrap_or_else(|| "a story".into()), 60);
            let message =
                format!("{story} is done, so its open `{}` are not run", list.name.as_str());
            found.leave_out(tree.span(list).start, message, "reopen the story, or mark them done");
        }
    }
}

fn fields_of<'a>(tree: &'a Tree<'a>, node: &'a Node<'a>) -> Option<Fields<'a>> {
    node.as_object().map(|object| Fields::of(tree, object))
}

fn name_of<'a>(tree: &'a Tree<'a>, node: &'a Node<'a>) -> Option<String> {
    fields_of(tree, node)?.peek(NAMES).next().map(|name| text_of(&name.value))
}

fn lists_among<'a>(fields: &Fields<'a>) -> impl Iterator<Item = Field<'a>> {
    fields.peek(LISTS).chain(fields.peek(GROUPS))
}

fn is_marked<'a>(tree: &'a Tree<'a>, node: &'a Node<'a>) -> bool {
    fields_of(tree, node).is_some_and(|fields| marker::among(&fields).is_some())
}

fn holds_marked<'a>(tree: &'a Tree<'a>, node: &'a Node<'a>) -> bool {
    let Some(fields) = fields_of(tree, node) else { return false };
    let lists = lists_among(&fields).filter_map(|list| list.value.as_array());
    lists
        .flat_map(|list| &list.elements)
        .any(|node| is_marked(tree, node) || holds_marked(tree, node))
}

/// Risks, questions and the project itself have a `status` too, so that alone is not enough.
fn holds_open_work<'a>(tree: &'a Tree<'a>, node: &'a Node<'a>, is_listed: bool) -> bool {
    if let Node::Array(list) = node {
        return list.elements.iter().any(|node| holds_open_work(tree, node, true));
    }
    let Some(fields) = fields_of(tree, node) else { return false };
    let has = |names: &[&str]| fields.peek(names).next().is_some();
    let is_work = has(&["passes"])
        || is_listed && (has(&["title", "name", "task", "story"]) || !has(marker::STATUSES));
    is_work && marker::among(&fields) == Some(Mark::Open)
        || fields.all().any(|field| holds_open_work(tree, &field.value, false))
}
