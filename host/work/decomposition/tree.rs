//! `decomp.json`: a feature as a tree of behaviours, whose leaves hold stories.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::input;
use crate::text::one_line;

pub const FILE_NAME: &str = "decomp.json";
const VERSION: u32 = 1;
/// For a file that was written elsewhere. ralph's own trees are much shallower.
const MAX_DEPTH: usize = 64;
const KEYS: &str = "version feature_name source_urls inputs capability_surface nodes completed_at id \
    parent_id title description status children stories node_id acceptance_criteria depends_on priority";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tree {
    /// Absent in other tools' files.
    version: u32,
    /// ralph's own short name for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub feature_name: String,
    pub source_urls: Vec<String>,
    /// A digest of what `ralph decompose` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<String>,
    pub capability_surface: Value,
    pub nodes: Vec<Node>,
    pub completed_at: Option<String>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub id: String,
    pub parent_id: Option<String>,
    pub title: String,
    pub description: String,
    pub status: Stage,
    pub children: Vec<String>,
    pub stories: Vec<Story>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    NeedsSplit,
    Split,
    NeedsStories,
    Atomic,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Story {
    pub id: String,
    pub node_id: String,
    pub title: String,
    pub description: String,
    pub acceptance_criteria: Vec<String>,
    pub depends_on: Vec<String>,
    pub priority: Value,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Node {
    pub fn is_open(&self) -> bool {
        matches!(self.status, Stage::NeedsSplit | Stage::NeedsStories)
    }
}

/// `value` with this format's keys spelled its way, and numbers as text where ids go.
pub fn normalised(value: Value, key: &str) -> Value {
    match value {
        Value::Array(list) => list.into_iter().map(|it| normalised(it, key)).collect(),
        Value::Object(object) if ["", "nodes", "children", "stories"].contains(&key) => {
            let entry = |(key, value): (String, Value)| {
                let known = KEYS.split_whitespace().find(|it| input::fold(it) == input::fold(&key));
                known.map_or((key, value.clone()), |known| {
                    (known.to_owned(), normalised(value, known))
                })
            };
            object.into_iter().filter(|(_, value)| !value.is_null()).map(entry).collect()
        }
        Value::Number(number)
            if key.ends_with("id") || ["children", "depends_on"].contains(&key) =>
        {
            number.to_string().into()
        }
        Value::String(word) if key == "status" => {
            word.trim().to_lowercase().replace([' ', '-'], "_").into()
        }
        other => other,
    }
}

impl Tree {
    pub fn new(feature_name: String, source_urls: Vec<String>, inputs: String) -> Self {
        Self { feature_name, source_urls, inputs: Some(inputs), ..Self::default() }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let fault = |what: String| {
            Error::new(format!("{FILE_NAME}: {what}")).hint(
                "fix the file, or begin again with `ralph decompose --reset`, which archives it",
            )
        };
        let value =
            normalised(input::parse_json(&input::decode(bytes, FILE_NAME)?, FILE_NAME)?, "");
        if !value["nodes"].is_array() {
            return Err(fault("it has no list of `nodes`".into()));
        }
        let mut tree: Self =
            serde_json::from_value(value).map_err(|error| fault(error.to_string()))?;
        if tree.version > VERSION {
            let message = format!(
                "{FILE_NAME} has format version {}, and this ralph reads up to {VERSION}",
                tree.version
            );
            return Err(Error::new(message).hint("upgrade ralph"));
        }
        tree.link().map_err(fault)?;
        Ok(tree)
    }

    /// Makes parents, children and stages agree, or says why they cannot.
    fn link(&mut self) -> Result<(), String> {
        let mut places = HashMap::new();
        for (place, node) in self.nodes.iter().enumerate() {
            if node.id.is_empty() || places.insert(node.id.clone(), place).is_some() {
                return Err(format!("node {} has no id of its own", place + 1));
            }
        }
        for place in 0..self.nodes.len() {
            let Node { id, children, .. } = self.nodes[place].clone();
            for child in children {
                let child =
                    *places.get(&child).ok_or(format!("{id} has the unknown child {child}"))?;
                self.nodes[child].parent_id.get_or_insert(id.clone());
            }
        }
        self.nodes.iter_mut().for_each(|node| node.children.clear());
        for place in 0..self.nodes.len() {
            let id = self.nodes[place].id.clone();
            self.nodes[place].parent_id.take_if(|parent| parent.is_empty());
            if let Some(parent) = self.nodes[place].parent_id.clone() {
                let parent =
                    *places.get(&parent).ok_or(format!("{id} has the unknown parent {parent}"))?;
                self.nodes[parent].children.push(id);
            }
        }
        for node in &mut self.nodes {
            node.status = match (node.children.is_empty(), node.status) {
                (false, _) => Stage::Split,
                (true, Stage::Split) => Stage::NeedsSplit,
                (true, Stage::Atomic) if node.stories.is_empty() => Stage::NeedsStories,
                (true, stage) => stage,
            };
        }
        let reached: HashSet<&str> = self.walk().iter().map(|(node, _)| node.id.as_str()).collect();
        match self.nodes.iter().find(|node| !reached.contains(&*node.id)) {
            Some(node) => {
                Err(format!("{} is its own ancestor, or over {MAX_DEPTH} levels deep", node.id))
            }
            None => Ok(()),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        format!("{:#}\n", json!(Self { version: VERSION, ..self.clone() })).into_bytes()
    }

    pub fn node(&self, id: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == id)
    }

    /// Each node with its depth from 1, before its children and after its elder siblings' own.
    pub fn walk(&self) -> Vec<(&Node, usize)> {
        let by_id: HashMap<&str, &Node> = self.nodes.iter().map(|node| (&*node.id, node)).collect();
        let roots = self.nodes.iter().rev().filter(|node| node.parent_id.is_none());
        let (mut waiting, mut walked): (Vec<_>, _) =
            (roots.map(|node| (node, 1)).collect(), Vec::new());
        while let Some((node, depth)) = waiting.pop() {
            walked.push((node, depth));
            let children = node.children.iter().rev().filter_map(|id| by_id.get(&**id));
            waiting.extend(children.filter(|_| depth < MAX_DEPTH).map(|child| (*child, depth + 1)));
        }
        walked
    }

    pub fn stories(&self) -> impl Iterator<Item = &Story> {
        self.walk().into_iter().flat_map(|(node, _)| &node.stories)
    }

    pub fn is_finished(&self) -> bool {
        !self.nodes.is_empty() && !self.nodes.iter().any(Node::is_open)
    }

    /// The stories as a plan in the form of an agent's answer. Another tool may have numbered each
    /// leaf's stories from one.
    pub fn as_plan(&self) -> Value {
        let mut seen = HashSet::new();
        let mut stories = Vec::new();
        for (node, _) in self.walk() {
            let mut renamed = HashMap::new();
            for (number, story) in (1..).zip(&node.stories) {
                if story.id.is_empty() || !seen.insert(&story.id) {
                    renamed.insert(&story.id, format!("{}-{number}", node.id));
                }
                let name = |id: &String| renamed.get(id).unwrap_or(id).clone();
                stories.push(json!({
                    "id": name(&story.id), "title": story.title, "description": story.description,
                    "acceptanceCriteria": story.acceptance_criteria,
                    "dependsOn": story.depends_on.iter().map(name).collect::<Vec<_>>(),
                }));
            }
        }
        json!({"project": self.feature_name, "description": self.feature_name, "userStories": stories})
    }

    /// The outline of what lies below `top`, or of the whole tree.
    pub fn outline(&self, top: Option<&str>) -> Vec<String> {
        let walked = self.walk();
        let start = walked.iter().position(|(node, _)| Some(&*node.id) == top);
        let floor = start.map_or(0, |start| walked[start].1);
        let rest = walked.iter().skip(start.map_or(0, |start| start + 1));
        let shown =
            start.map(|start| &walked[start]).into_iter().chain(rest.take_while(|it| it.1 > floor));
        let lines = |(node, depth): &(&Node, usize)| {
            let line = |depth, id: &str, title| {
                format!("{}└ {id} {}", "│ ".repeat(depth), one_line(title, 70))
            };
            let stories = node.stories.iter().map(|story| line(*depth, &story.id, &story.title));
            [line(depth - 1, &node.id, &node.title)].into_iter().chain(stories).collect::<Vec<_>>()
        };
        shown.flat_map(lines).collect()
    }
}
