//! Takes a splitter's answer into the tree: whole, or not at all.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::tree::{Node, Stage, Story, Tree, normalised};

pub const MAX_CHILDREN: usize = 12;
const MAX_STORIES: usize = 8;
const MAX_DEPTH: usize = 5;
const MAX_NODES: usize = 5000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    feature_name: String,
    capability_surface: Value,
    children: Vec<Node>,
    nodes: Vec<Node>,
    stories: Vec<Story>,
}

impl Answer {
    fn read(value: Value) -> Result<Self, String> {
        let mut answer: Self = serde_json::from_value(normalised(value, ""))
            .map_err(|error| format!("the answer does not have the form asked for: {error}"))?;
        answer.children.append(&mut answer.nodes);
        Ok(answer)
    }
}

/// The numbers after the highest that one of `ids` ends in.
fn fresh_ids<'a>(
    prefix: &'static str,
    ids: impl Iterator<Item = &'a String>,
) -> impl Iterator<Item = String> + 'static {
    let highest = ids.filter_map(|id| id.strip_prefix(prefix)?.parse::<u32>().ok()).max();
    (u64::from(highest.unwrap_or(0)) + 1..).map(move |number| format!("{prefix}{number:03}"))
}

impl Tree {
    pub fn may_split(&self, node: &Node) -> bool {
        node.status == Stage::NeedsSplit
            && self.ancestors(node).len() + 1 < MAX_DEPTH
            && self.nodes.len() < MAX_NODES
    }

    /// From the outside in.
    pub fn ancestors<'a>(&'a self, node: &'a Node) -> Vec<&'a Node> {
        let parent = |node: &&Node| self.node(node.parent_id.as_ref()?);
        let mut ancestors: Vec<_> = std::iter::successors(Some(node), parent).skip(1).collect();
        ancestors.reverse();
        ancestors
    }

    pub fn seed(&mut self, answer: Value) -> Result<(), String> {
        let answer = Answer::read(answer)?;
        if answer.capability_surface.is_null() || answer.capability_surface == "" {
            return Err("the answer has no `capability_surface`".into());
        }
        self.add_children(None, answer.children)?;
        self.capability_surface = answer.capability_surface;
        if !answer.feature_name.trim().is_empty() {
            self.feature_name = answer.feature_name;
        }
        Ok(())
    }

    pub fn grow(&mut self, id: &str, answer: Value) -> Result<(), String> {
        let place =
            self.nodes.iter().position(|node| node.id == id).ok_or("there is no such node")?;
        let Answer { children, stories, .. } = Answer::read(answer)?;
        match (children.len(), stories.len()) {
            (0, 1..=MAX_STORIES) => self.add_stories(place, stories),
            (0, 0) => Err("the answer has neither `children` nor `stories`".into()),
            (0, _) => Err(format!("a part has at most {MAX_STORIES} stories")),
            _ if !self.may_split(&self.nodes[place]) => {
                Err("this part cannot be split further: give its `stories`".into())
            }
            (_, 1..) => Err("give either `children` or `stories`, not both".into()),
            (1, _) => Err("one child is no split: give two or more, or else the stories".into()),
            _ => self.add_children(Some(place), children),
        }
    }

    fn add_children(&mut self, parent: Option<usize>, children: Vec<Node>) -> Result<(), String> {
        if !(1..=MAX_CHILDREN).contains(&children.len()) {
            return Err(format!("give between 1 and {MAX_CHILDREN} `children`"));
        }
        let mut titles: HashSet<&str> =
            parent.iter().map(|&it| self.nodes[it].title.trim()).collect();
        if children.iter().any(|it| it.title.trim().is_empty() || !titles.insert(it.title.trim())) {
            return Err("each child needs a title of its own, unlike its parent's".into());
        }
        let parent_id = parent.map(|parent| self.nodes[parent].id.clone());
        let ids = fresh_ids("N-", self.nodes.iter().map(|node| &node.id));
        for (Node { title, description, .. }, id) in children.into_iter().zip(ids) {
            if let Some(parent) = parent {
                self.nodes[parent].children.push(id.clone());
                self.nodes[parent].status = Stage::Split;
            }
            self.nodes.push(Node {
                id,
                parent_id: parent_id.clone(),
                title,
                description,
                ..Node::default()
            });
        }
        Ok(())
    }

    /// A story may depend only on earlier ones, so no answer can make a cycle.
    fn add_stories(&mut self, place: usize, mut stories: Vec<Story>) -> Result<(), String> {
        let mut known: HashMap<String, String> =
            self.stories().map(|story| (story.id.clone(), story.id.clone())).collect();
        let (ids, first) = (fresh_ids("US-", known.keys()), known.len() + 1);
        for ((story, id), priority) in stories.iter_mut().zip(ids).zip(first..) {
            let title = crate::text::one_line(&story.title, 80);
            story.acceptance_criteria.retain(|criterion| !criterion.trim().is_empty());
            if title.is_empty() || story.acceptance_criteria.is_empty() {
                return Err(format!(
                    "the story \"{title}\" needs a title and `acceptance_criteria`"
                ));
            }
            for dependency in &mut story.depends_on {
                *dependency = known.get(dependency).cloned().ok_or_else(|| {
                    format!("\"{title}\" depends on `{dependency}`, which is no earlier story's id")
                })?;
            }
            known.insert(std::mem::replace(&mut story.id, id.clone()), id);
            (story.node_id, story.priority) = (self.nodes[place].id.clone(), priority.into());
            story.unknown.clear();
        }
        self.nodes[place].stories.extend(stories);
        self.nodes[place].status = Stage::Atomic;
        Ok(())
    }
}
