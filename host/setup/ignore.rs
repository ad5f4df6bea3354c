//! ralph's lines in `.gitignore`.

use std::path::Path;

use crate::error::Result;
use crate::files;
use crate::input::encoding::BYTE_ORDER_MARK;
use crate::paths::OWN_FOLDERS;

pub const FILE_NAME: &str = ".gitignore";

/// True if that changed the file.
pub fn ignore_own_folders(root: &Path) -> Result<bool> {
    let path = root.join(FILE_NAME);
    let old = files::read_optional(&path)?.unwrap_or_default();
    let new = with_own_folders(&old);
    if new == old { Ok(false) } else { files::write_atomically(&path, &new).map(|()| true) }
}

/// Appends the lines that are missing, with the file's own line ends.
pub fn with_own_folders(old: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(old);
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    // A line such as `!.ralph/` or `.ralph/*` is the user's choice, which our line would override.
    let name = |line: &str| {
        let pattern = line.trim_end().trim_start_matches([BYTE_ORDER_MARK, '!']);
        pattern.trim_matches(['/', '*']).to_owned()
    };
    let mut new = old.to_vec();
    for folder in OWN_FOLDERS {
        if text.lines().all(|line| name(line) != name(folder)) {
            if new.last().is_some_and(|&last| last != b'\n') {
                new.extend(line_end.bytes());
            }
            new.extend([folder, line_end].concat().bytes());
        }
    }
    new
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_missing_lines_are_added_and_every_old_byte_stays() {
        let old = b"caf\xe9\r\n/.ralph\r\n# .ralph-archive/\r\n!.ralph-last-branch";
        let new = with_own_folders(old);
        assert_eq!(new, [&old[..], b"\r\n.ralph-archive/\r\n"].concat());
        assert_eq!(with_own_folders(&new), new);
    }
}
