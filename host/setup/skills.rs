//! Skills that let a person drive ralph from inside their agent.

use std::path::{Component, Path, PathBuf};

use crate::error::{Error, Result};
use crate::plugin::Plugin;

const SKILLS: [(&str, &str); 4] = [
    ("ralph", include_str!("skills/ralph.md")),
    ("ralph-loop", include_str!("skills/ralph-loop.md")),
    ("ulw-loop", include_str!("skills/ulw-loop.md")),
    ("cancel-ralph", include_str!("skills/cancel-ralph.md")),
];

/// Each skill's text, and the path in the project where the adapter's agent looks for it.
pub fn files(adapter: &Plugin) -> Result<Vec<(PathBuf, &'static str)>> {
    let manifest = adapter.manifest();
    let folder = manifest.agent.as_ref().and_then(|agent| agent.skills_directory.as_deref());
    let inside =
        |folder: &&Path| folder.components().all(|part| matches!(part, Component::Normal(_)));
    let Some(folder) = folder.map(Path::new).filter(inside) else {
        let name = &manifest.name;
        return Err(Error::new(format!(
            "adapter `{name}` names no folder of the project for skills"
        ))
        .hint("leave out --skills, or choose another agent with --agent"));
    };
    Ok(SKILLS.map(|(name, text)| (folder.join(file_of(name)), text)).into())
}

pub(super) fn is_ours(path: &Path, contents: &[u8]) -> bool {
    SKILLS.iter().any(|(name, text)| path.ends_with(file_of(name)) && text.as_bytes() == contents)
}

fn file_of(skill: &str) -> PathBuf {
    Path::new(skill).join("SKILL.md")
}
