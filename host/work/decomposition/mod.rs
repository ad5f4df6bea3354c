//! Splitting a feature until every leaf is one outward behaviour with its stories.
//!
//! A prompt holds one node, a bounded view of its surroundings and the material that bears on it,
//! so it does not grow with the tree.

mod growth;
mod tree;

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use self::growth::MAX_CHILDREN;
use self::tree::Node;
pub use self::tree::{FILE_NAME, Tree};
use super::{Answer, Briefing, Source, Work};
use crate::core::{Backlog, WorkPolicy};
use crate::error::{Error, Result};
use crate::material::Material;
use crate::paths::{Files, ProjectPaths};
use crate::record::{Listed, Role, Status};
use crate::text::{one_line, without_middle};
use crate::{files, input, prompts};

/// The item that writes the capability surface and the first nodes.
const SURFACE: &str = "surface";
const SURFACE_MATERIAL_BYTES: usize = 160 * 1024;
const NODE_MATERIAL_BYTES: usize = 12 * 1024;
const MAX_NEIGHBOURS: usize = 8;

pub struct Decomposition {
    tree: Tree,
    key: PathBuf,
    file: Vec<u8>,
    material: Material,
    set_aside: HashMap<String, Status>,
}

pub fn open(paths: &ProjectPaths, name: &str, source: Source) -> Result<Decomposition> {
    let key = paths.key(FILE_NAME);
    let file = source(&key)?.ok_or_else(|| {
        Error::new(format!("there is no {FILE_NAME}")).hint("begin with `ralph decompose INPUT`")
    })?;
    let (tree, material) = (Tree::parse(&file)?, Material::load(&paths.root(), name)?);
    Ok(Decomposition { tree, key, file, material, set_aside: HashMap::new() })
}

impl Decomposition {
    fn surroundings(&self, node: &Node) -> Value {
        let brief = |id: &str, title: &str| format!("{id} {}", one_line(title, 60));
        let ancestors = self.tree.ancestors(node);
        let ancestors = ancestors[ancestors.len().saturating_sub(4)..].iter();
        let ancestors =
            ancestors.map(|it| one_line(&format!("{}: {}", it.title, it.description), 140));
        let family: Vec<&Node> =
            self.tree.nodes.iter().filter(|it| it.parent_id == node.parent_id).collect();
        let place = family.iter().position(|it| it.id == node.id).unwrap_or(0);
        let start =
            place.saturating_sub(MAX_CHILDREN / 2).min(family.len().saturating_sub(MAX_CHILDREN));
        let siblings = family[start..].iter().take(MAX_CHILDREN).filter(|it| it.id != node.id);
        // The first stories are what most others build on, and the newest are the nearest.
        let mut stories: Vec<_> = self.tree.stories().collect();
        if stories.len() > MAX_NEIGHBOURS {
            stories.drain(MAX_NEIGHBOURS / 2..stories.len() - MAX_NEIGHBOURS / 2);
        }
        json!({
            "feature": one_line(&self.tree.feature_name, 100),
            "node": {"id": node.id, "title": node.title, "description": without_middle(&node.description, 4000)},
            "ancestors": ancestors.collect::<Vec<_>>(),
            "siblings": siblings.map(|it| brief(&it.id, &it.title)).collect::<Vec<_>>(),
            "stories": stories.iter().map(|it| brief(&it.id, &it.title)).collect::<Vec<_>>(),
            "may_split": self.tree.may_split(node),
        })
    }
}

impl Work for Decomposition {
    fn policy(&self) -> WorkPolicy {
        WorkPolicy {
            role: Role::Splitter,
            commits: false,
            commit_per_item: false,
            resumes_session: false,
        }
    }

    fn backlog(&self) -> Backlog {
        let listed = |id: &str, title: &str, is_open: bool| {
            let state = self.set_aside.get(id).copied().unwrap_or(Status::Open);
            Listed {
                id: id.into(),
                title: one_line(title, 80),
                state: if is_open { state } else { Status::Done },
            }
        };
        let nodes =
            self.tree.walk().into_iter().map(|(it, _)| listed(&it.id, &it.title, it.is_open()));
        let surface = listed(SURFACE, "Write the capability surface", self.tree.nodes.is_empty());
        let items: Vec<Listed> = [surface].into_iter().chain(nodes).collect();
        let next = items.iter().find(|listed| listed.state == Status::Open).map(Listed::item);
        Backlog::in_sequence(items, next, self.tree.is_finished())
    }

    fn default_iterations(&self) -> Option<u32> {
        Some(50)
    }

    fn prompt(&self, item: &str, briefing: &Briefing) -> Result<String> {
        let (template, mut context, material) = match self.tree.node(item) {
            None => (prompts::SURFACE, json!({}), self.material.overview(SURFACE_MATERIAL_BYTES)),
            Some(node) => {
                let surface = &self.tree.capability_surface;
                let surface =
                    surface.as_str().map_or_else(|| format!("{surface:#}"), str::to_owned);
                let about = format!("{} {}", node.title, node.description);
                let material = self.material.bearing_on(&about, &surface, NODE_MATERIAL_BYTES);
                (prompts::NODE, self.surroundings(node), material)
            }
        };
        // No text can hold its own digest, so the material cannot end itself early.
        context["fence"] =
            format!("END OF MATERIAL {}", &files::sha256(material.as_bytes())[..16]).into();
        context["material"] = material.into();
        context["most"] = MAX_CHILDREN.into();
        let instructions =
            briefing.instructions.as_deref().unwrap_or(prompts::SPLITTING_INSTRUCTIONS);
        context["instructions"] = instructions.trim().into();
        context["briefing"] = json!(briefing);
        prompts::render(template, context)
    }

    fn files(&self) -> Files {
        Files::from([(self.key.clone(), Some(self.file.clone()))])
    }

    fn mark(&mut self, item: &str, status: Status, _: &str) -> Result<()> {
        match status {
            Status::Blocked | Status::Skipped => self.set_aside.insert(item.to_owned(), status),
            Status::Open | Status::Done => self.set_aside.remove(item),
        };
        Ok(())
    }

    fn answer(&mut self, item: &str, message: &str) -> Answer {
        self.grow(item, message).into()
    }
}

impl Decomposition {
    fn grow(&mut self, item: &str, message: &str) -> Result<String, String> {
        let answer = input::last_json(message).map_err(|error| error.message)?;
        let node = self.tree.node(item).map(|_| item);
        match node {
            Some(id) => self.tree.grow(id, answer)?,
            None => self.tree.seed(answer)?,
        }
        self.file = self.tree.to_bytes();
        Ok(self.tree.outline(node).join("\n"))
    }
}
