//! What `ralph init` asks, and the files that it writes into a project.

mod ask;
mod choices;
mod config_file;
mod ignore;
mod launcher;
pub mod skills;

use std::path::Path;

pub use self::ask::Ask;
pub use self::choices::{Choices, Given};
pub use self::config_file::with_choices;
pub use self::ignore::ignore_own_folders;
pub use self::launcher::write_launcher;

/// Whether an uncommitted change to `path`, relative to the project, is only what ralph wrote.
pub fn is_own_change(path: &Path, old: Option<&[u8]>, new: Option<&[u8]>) -> bool {
    let Some(new) = new else { return false };
    if path == Path::new(ignore::FILE_NAME) {
        ignore::with_own_folders(old.unwrap_or_default()) == new
    } else {
        path == Path::new(crate::work::decomposition::FILE_NAME)
            || (old.is_none() && skills::is_ours(path, new))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_init_wrote_is_its_own_change() {
        let own = |path: &str, old: Option<&str>, new: Option<&str>| {
            is_own_change(Path::new(path), old.map(str::as_bytes), new.map(str::as_bytes))
        };
        let lines = ".ralph/\n.ralph-archive/\n.ralph-last-branch\n";
        assert!(own(".gitignore", None, Some(lines)));
        assert!(own(".gitignore", Some("a"), Some(&format!("a\n{lines}"))));
        assert!(!own(".gitignore", Some("a"), Some(lines)));
        assert!(!own(".gitignore", None, Some(&format!("{lines}tests/\n"))));
        assert!(!own(".gitignore", Some(lines), None));
        assert!(!own("src/.gitignore", None, Some(lines)));

        let skill = include_str!("skills/ralph.md");
        assert!(own("any/ralph/SKILL.md", None, Some(skill)));
        assert!(!own("any/ralph/SKILL.md", None, Some("mine")));
        assert!(!own("any/ralph/SKILL.md", Some("mine"), Some(skill)));
        assert!(!own("any/other/SKILL.md", None, Some(skill)));
    }
}
