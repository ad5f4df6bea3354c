//! Reading a plan in JSON.

mod fields;
mod layout;
mod lists;
mod marker;
mod story;
mod switches;

use jsonc_parser::ast::Value as Node;

use self::fields::{Fields, text_of};
pub use self::layout::{Opening, add_story, set_notes};
use self::lists::{Found, LeftOut, Member};
use super::branch;
use super::document::{Entry, Head};
use super::problem::{Findings, Rule};
use crate::error::{Error, Result};
use crate::input::json::Tree;
use crate::text::one_line;

const SHAPE: &str = r#"a plan looks like {"userStories": [{"id": "US-001", "title": "…", "passes": false}]}; `ralph plan` writes one"#;

pub fn read(text: &str, origin: &str, findings: &mut Findings) -> Result<(Head, Vec<Entry>)> {
    let tree = Tree::parse(text, origin)?;
    let no_plan = |why| Error::new(format!("{origin} is not a task list: {why}")).hint(SHAPE);
    let (head, Found { members, left_out }) = match &tree.root {
        Node::Array(list) => (Head::default(), lists::within(&tree, &list.elements, "", None)?),
        Node::Object(object) => {
            let mut fields = Fields::of(&tree, object);
            let found = lists::take(&tree, &mut fields, None)?
                .ok_or_else(|| no_plan("it has no list of stories"))?;
            (read_head(&tree, fields, findings)?, found)
        }
        _ => return Err(no_plan("it is neither an object nor a list")),
    };
    for LeftOut { rule, at, message, hint } in left_out {
        if members.is_empty() {
            let line = findings.line_at(at);
            let message = format!("{origin}:{line}: no story was found, and {message}");
            return Err(Error::new(message).hint(hint));
        }
        findings.add(rule, at, None, message, &hint);
    }
    if members.is_empty() {
        return Err(super::empty_plan(origin).hint(SHAPE));
    }
    let is_work = |member: &Member| {
        let describes_work = |object| story::describes_work(&Fields::of(&tree, object));
        member.is_surely_work || member.node.as_object().is_some_and(describes_work)
    };
    if !members.iter().any(is_work) {
        let why = "nothing in its list shows that it is work to do";
        let fix = r#"any data may have a `name`: if these are stories, add `"passes": false` to each, or call the list `tasks`"#;
        return Err(Error::new(format!("{origin} is not a task list: {why}"))
            .hint(fix)
            .hint(SHAPE));
    }
    let mut entries = Vec::new();
    let mut markers = Vec::new();
    for Member { node, group, .. } in members {
        let not_an_object = || tree.error(node, "a story must be an object").hint(SHAPE);
        let object = node.as_object().ok_or_else(not_an_object)?;
        let (entry, marker) = story::read(&tree, object, group, findings)?;
        entries.push(entry);
        markers.push(marker);
    }
    switches::make(text, &markers, &mut entries);
    Ok((head, entries))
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
    let spec = fields.take(&["spec"])?.map(|field| text_of(&field.value));
    let label = "The spec that the plan came from (`spec` in the plan's file has all of it)";
    let notes = spec.filter(|text| !text.is_empty()).map(|text| (label.to_owned(), text));
    let notes = notes.into_iter().collect();
    Ok(Head { project, description, branch, notes, extra: fields.rest(), ..Head::default() })
}
