//! Checks in a worktree must test that worktree's code. This makes it so, or says why it is not.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::relocate::{Relocation, after_folder};
use crate::config::environments;
use crate::error::{Error, Result};
use crate::git::Checkout;
use crate::process::{CancelToken, Spec};
use crate::record::Verdict;

const IN_PLACE: &str = "or work in place, with --no-worktree and --jobs 1";
/// What programs say, in lower case, of a file that they need.
const NOT_FOUND: [&str; 5] = ["not found", "no such file", "enoent", "cannot find", "not exist"];

/// Returns the worktree `git` with what its commands need in order to import its own code.
pub fn ensure(
    mut git: Checkout,
    relocation: &Relocation,
    cancel: &CancelToken,
) -> Result<Checkout> {
    let is_users = |path: &Path| {
        let is_in = |(from, to): &(PathBuf, PathBuf)| *to == git.top && path.starts_with(from);
        relocation.0.iter().any(is_in) && !path.starts_with(&git.top)
    };
    let linked =
        [&git.root, &git.top].into_iter().flat_map(|root| environments::linked_packages(root));
    for (package, source) in linked {
        if is_users(&source) {
            let package = package.strip_prefix(&git.top).unwrap_or(&package).display();
            return Err(Error::new(format!(
                "in a worktree, {package} leads to {}, so the checks would test your checkout's code",
                source.display()
            ))
            .hint("install the dependencies in `setup`, or leave `setup` out and ralph does")
            .hint(IN_PLACE));
        }
    }

    // An editable install in an environment that is not the worktree's own.
    let mut own: Vec<PathBuf> = Vec::new();
    for python in environments::pythons(&git.root) {
        let ask =
            Spec::new(python, &git.root).args(["-B", "-c", environments::PRINT_IMPORT_FOLDERS]);
        let ask = ask.timeout(Duration::from_mins(1));
        let Ok(answer) = git.capture(ask, &[], cancel, 1 << 16) else { continue };
        for folder in String::from_utf8_lossy(&answer.stdout).lines().map(Path::new) {
            let moved =
                relocation.path(folder).filter(|moved| is_users(folder) && !own.contains(moved));
            own.extend(moved);
        }
    }
    if !own.is_empty() {
        let set = git.env.iter().rfind(|(name, _)| name == environments::IMPORT_PATH);
        let set = set.map(|(_, value)| value.clone()).or(env::var_os(environments::IMPORT_PATH));
        own.extend(set.iter().flat_map(env::split_paths));
        let joined =
            env::join_paths(own).map_err(|error| Error::new(error.to_string()).hint(IN_PLACE))?;
        git.env.push((environments::IMPORT_PATH.into(), joined));
    }
    Ok(git)
}

/// Refuses a check that names the user's checkout.
pub fn refuse_absolute_paths(main: &Checkout, commands: &[String]) -> Result<()> {
    for command in commands {
        let text = command.as_bytes();
        let names_code = |at: usize| {
            let is_start = at == 0 || b"'\"= \t:".contains(&text[at - 1]);
            let rest = after_folder(&text[at..], &main.top).filter(|_| is_start);
            rest.is_some_and(|rest| {
                let rest = String::from_utf8_lossy(rest);
                !environments::is_dependency(rest.split(' ').next().unwrap_or_default().as_ref())
            })
        };
        if (0..text.len()).any(names_code) {
            return Err(Error::new(format!(
                "the check `{command}` names {}, so it would test your checkout's code and not a story's",
                main.top.display()
            ))
            .hint("write its paths from the project's folder, where checks run")
            .hint(IN_PLACE));
        }
    }
    Ok(())
}

/// Refuses to go on if an opening check failed for want of a file that only the user's checkout has.
pub fn refuse_missing_files(main: &Checkout, git: &Checkout, verdicts: &[Verdict]) -> Result<()> {
    for verdict in verdicts.iter().filter(|verdict| verdict.rejects()) {
        let said = verdict.explanation();
        let is_complaint =
            |line: &&str| NOT_FOUND.iter().any(|words| line.to_lowercase().contains(words));
        let lines = said.lines().filter(is_complaint).chain([verdict.label.as_str()]);
        let words: Vec<&Path> = lines
            .flat_map(|line| line.split(|c: char| c.is_whitespace() || "'\"`:,;()=".contains(c)))
            .filter(|word| !word.is_empty())
            .map(Path::new)
            .collect();
        let named: Vec<PathBuf> = words.iter().map(|word| git.root.join(word)).collect();
        let is_wanted = |path: &PathBuf| {
            let has_program = |word: &&Path| {
                let is_in = |folder| main.top.join(path).join(folder).join(word).is_file();
                word.is_relative() && ["bin", ".bin"].into_iter().any(is_in)
            };
            let there = git.top.join(path);
            there.symlink_metadata().is_err()
                && (named.iter().any(|name| name.starts_with(&there))
                    || words.iter().any(has_program))
        };
        if let Some(path) = main.untracked(None)?.into_iter().find(is_wanted) {
            let name = main.paths().name(&path);
            return Err(Error::new(format!(
                "`{}` fails in a worktree, which lacks your untracked {name}",
                verdict.label
            ))
            .hint(format!(
                "commit it, or add copy = [{name:?}] under [workspace], or make it with `setup` under [parallel]"
            ))
            .hint(IN_PLACE));
        }
    }
    Ok(())
}
