//! Finding the stories in a JSON file, whatever their list is called.

mod fields;
mod layout;
mod marker;
mod story;
mod switches;

use jsonc_parser::ast::Value as Node;

use self::fields::{Fields, text_of};
pub use self::layout::{Opening, add_story, set_notes};
use super::branch;
use super::document::{Entry, Head};
use super::problem::{Findings, Rule};
use crate::error::{Error, Result};
use crate::input::json::Tree;
use crate::text::one_line;

/// Names of the list of stories, folded. The first that has any stories is taken.
const LISTS: &[&str] = &["userstories", "stories", "tasks", "features", "items", "issues", "todos"];
/// Those that can only mean work. A list of `items` has to show that it does.
const SURE_LISTS: &[&str] = &["userstories", "stories", "tasks"];
/// Names of a list whose members each hold a list of stories.
const GROUPS: &[&str] = &["phases", "epics", "milestones", "sprints"];

const SHAPE: &str = r#"a plan looks like {"userStories": [{"id": "US-001", "title": "…", "passes": false}]}; `ralph plan` writes one"#;

/// A story's object, and the name of the group that it is in.
type Member<'a> = (&'a Node<'a>, Option<String>);

pub fn read(text: &str, origin: &str, findings: &mut Findings) -> Result<(Head, Vec<Entry>)> {
    let tree = Tree::parse(text, origin)?;
    let no_plan = |why| Error::new(format!("{origin} is not a task list: {why}")).hint(SHAPE);
    let (head, members, named_for_work) = match &tree.root {
        Node::Array(list) => (Head::default(), members_of(&tree, &list.elements, false), false),
        Node::Object(object) => {
            let mut fields = Fields::of(&tree, object);
            let (name, members) = take_list(&tree, &mut fields, findings)?
                .ok_or_else(|| no_plan("it has no list of stories"))?;
            (read_head(&tree, fields, findings)?, members, SURE_LISTS.contains(&name))
        }
        _ => return Err(no_plan("it is neither an object nor a list")),
    };
    if members.is_empty() {
        return Err(Error::new(format!("{origin} {}", super::EMPTY)).hint(SHAPE));
    }
    let describes_work = |(node, _): &Member| {
        node.as_object().is_some_and(|object| story::describes_work(&Fields::of(&tree, object)))
    };
    if !named_for_work && !members.iter().any(describes_work) {
        return Err(no_plan("nothing in its list has a title, a description or `passes`"));
    }
    let (mut entries, mut markers) = (Vec::new(), Vec::new());
    for (node, group) in members {
        let not_an_object = || tree.error(node, "a story must be an object").hint(SHAPE);
        let object = node.as_object().ok_or_else(not_an_object)?;
        let (entry, marker) = story::read(&tree, object, group, findings)?;
        entries.push(entry);
        markers.push(marker);
    }
    switches::make(text, &markers, &mut entries);
    Ok((head, entries))
}

fn take_list<'a>(
    tree: &'a Tree<'a>,
    fields: &mut Fields<'a>,
    findings: &mut Findings,
) -> Result<Option<(&'static str, Vec<Member<'a>>)>> {
    let mut lists = Vec::new();
    for &name in LISTS.iter().chain(GROUPS) {
        if let Some(property) = fields.take(&[name])?
            && let Node::Array(list) = &property.value
        {
            lists.push((name, property, members_of(tree, &list.elements, GROUPS.contains(&name))));
        }
    }
    let has_stories =
        |members: &[Member]| members.iter().any(|(node, _)| node.as_object().is_some());
    lists.sort_by_key(|(.., members)| !has_stories(members));
    if let [(_, first, _), (_, second, members), ..] = &lists[..]
        && has_stories(members)
    {
        let (first, other) = (first.name.as_str(), second.name.as_str());
        let message = format!("`{first}` is the list that is run, and `{other}` is left alone");
        let hint = format!("move into `{first}` whatever should be run");
        findings.add(Rule::SecondList, tree.span(*second).start, None, message, &hint);
    }
    Ok(lists.into_iter().next().map(|(name, _, members)| (name, members)))
}

/// The stories in `elements`, or in the lists that those hold if they are only groups.
fn members_of<'a>(
    tree: &'a Tree<'a>,
    elements: &'a [Node<'a>],
    are_groups: bool,
) -> Vec<Member<'a>> {
    let fields_of = |node: &'a Node<'a>| node.as_object().map(|object| Fields::of(tree, object));
    let is_marked = |node| fields_of(node).is_some_and(|fields| marker::is_among(&fields));
    let inner = |node| -> Vec<Member<'a>> {
        let Some(fields) = fields_of(node) else { return Vec::new() };
        let name = fields.peek(&["name", "title", "id"]).next().map(|name| text_of(&name.value));
        let list = fields.peek(LISTS).find_map(|list| list.value.as_array());
        list.iter().flat_map(|list| &list.elements).map(|story| (story, name.clone())).collect()
    };
    // With no name to go by, groups are told by where the markers are.
    let only_hold_stories = || {
        !elements.iter().any(is_marked)
            && elements.iter().all(|node| inner(node).iter().any(|(story, _)| is_marked(story)))
    };
    let grouped: Vec<Member> = match are_groups || only_hold_stories() {
        true => elements.iter().flat_map(inner).collect(),
        false => Vec::new(),
    };
    match grouped.iter().any(|(node, _)| node.as_object().is_some()) {
        true => grouped,
        false if are_groups && !elements.iter().any(is_marked) => Vec::new(),
        false => elements.iter().map(|node| (node, None)).collect(),
    }
}

fn read_head(tree: &Tree, mut fields: Fields, findings: &mut Findings) -> Result<Head> {
    let name_in = |node: &Node| match node {
        Node::Object(project) => project.get("name").map(|name| text_of(&name.value)),
        other => Some(text_of(other)),
    };
    let project = fields.take(&["project", "projectname", "name", "title"])?;
    let project = project.and_then(|project| name_in(&project.value));
    let description = fields.take(&["description"])?.map(|field| text_of(&field.value));
    let written = fields.take(&["branchname", "branch"])?;
    let branch = written.map(|field| text_of(&field.value).trim().to_owned());
    let [project, description, branch] =
        [project, description, branch].map(|text| text.filter(|text| !text.is_empty()));
    if let (Some(written), Some(name)) = (written, &branch)
        && let Some(why) = branch::fault(name)
    {
        let message = format!("`{}` is not a valid branch name: {why}", one_line(name, 80));
        let hint = "write one like ralph/task-priority, or remove it to stay on the current branch";
        findings.add(Rule::BadBranch, tree.span(written).start, None, message, hint);
    }
    Ok(Head { project, description, branch, extra: fields.rest() })
}
