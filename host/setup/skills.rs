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

/// The SHA-256 of the skills that earlier releases wrote, where they differ from today's.
const EARLIER: [(&str, &str); 3] = [
    ("ralph", "6b0ea551c72e30ac9ad5454df25596f6130d36e6d48d83bac8d26c9b24fd2fb7"),
    ("ralph-loop", "771679e63a941680eb15ee02a155b238fbad76b2aed5394de5194e452603d07a"),
    ("ulw-loop", "a01b8921aa9234b7678c3c953b7eac5fb9426161c492a790484de128e640f480"),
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
    let is_at = |name| path.ends_with(file_of(name));
    SKILLS.iter().any(|(name, text)| is_at(name) && text.as_bytes() == contents)
        || is_outdated(path, contents)
}

/// Whether this is a skill exactly as an earlier release wrote it.
pub fn is_outdated(path: &Path, contents: &[u8]) -> bool {
    let digest = crate::files::sha256(contents);
    EARLIER.iter().any(|(name, known)| path.ends_with(file_of(name)) && *known == digest)
}

fn file_of(skill: &str) -> PathBuf {
    Path::new(skill).join("SKILL.md")
}
