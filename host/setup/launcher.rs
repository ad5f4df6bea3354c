//! `.ralph/<name>.sh`, which only starts ralph with one loop's choices.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::files;
use crate::text::shell_word;
use crate::ui::say;

const HEAD: &str = r#"#!/bin/sh
# Starts one loop. Arguments: [max_iterations] [more flags for ralph]
CDPATH='' cd -- "$(dirname -- "$0")/.." || exit 2
case ${1-} in '' | -*) ;; *) set -- --max-iterations "$@" ;; esac

"#;
const BEGIN: &str = "# ralph rewrites the lines from here\n";
const END: &str = "# to here, and keeps your edits elsewhere.\n";
const TAIL: &str = r#"
[ -x "$ralph" ] || ralph=ralph
exec "$ralph" "$@"
"#;

/// `name` is a slug, and `arguments` begin with the subcommand.
pub fn write_launcher(root: &Path, name: &str, arguments: &[String]) -> Result<PathBuf> {
    let path = root.join(format!(".ralph/{name}.sh"));
    let old = files::read_optional(&path)?;
    let (head, tail) = match old.as_deref().map(around_choices) {
        Some(Some(edited)) => edited,
        Some(None) => back_up(&path).map(|()| (HEAD, TAIL))?,
        None => (HEAD, TAIL),
    };
    // By its path, since it may not be on PATH, and other programs are called ralph too.
    let program = std::env::current_exe().unwrap_or_default();
    let program = shell_word(&program.to_string_lossy());
    let words: Vec<String> = arguments.iter().map(|word| shell_word(word)).collect();
    let choices = format!("ralph={program}\nset -- {} \"$@\"\n", words.join(" "));
    files::write_atomically(&path, [head, BEGIN, &choices, END, tail].concat().as_bytes())?;
    fs::set_permissions(&path, Permissions::from_mode(0o755))
        .context(|| format!("cannot make {} executable", path.display()))?;
    Ok(path)
}

/// The text before and after the outermost markers: a quoted argument may hold a marker too.
fn around_choices(script: &[u8]) -> Option<(&str, &str)> {
    let (head, rest) = str::from_utf8(script).ok()?.split_once(BEGIN)?;
    Some((head, rest.rsplit_once(END)?.1))
}

/// Keeps a script that ralph did not write, such as another loop's.
fn back_up(path: &Path) -> Result<()> {
    let mut kept = path.with_added_extension("old");
    while kept.symlink_metadata().is_ok() {
        kept.add_extension("old");
    }
    fs::rename(path, &kept).context(|| format!("cannot move {}", path.display()))?;
    say::note(&format!("Kept the script that was there as {}", kept.display()));
    Ok(())
}
