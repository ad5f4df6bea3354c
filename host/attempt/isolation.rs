//! Checks in a worktree must test that worktree's code. This makes it so, or says why it is not.

use std::env;
use std::path::{Path, PathBuf};

use super::relocate::{Relocation, after_folder};
use crate::config::environments;
use crate::error::{Error, Result};
use crate::files;
use crate::git::Checkout;
use crate::record::Verdict;

const IN_PLACE: &str = "or work in place, with --no-worktree and --jobs 1";
/// What programs say, in lower case, of a file that they need.
const NOT_FOUND: [&str; 5] = ["not found", "no such file", "enoent", "cannot find", "not exist"];

/// Returns the worktree `git` with what its commands need in order to import its own code.
pub fn ensure(mut git: Checkout, relocation: &Relocation) -> Result<Checkout> {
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

    let files = git.entries(&git.head_tree()?)?;
    if files.keys().any(|file| environments::is_python_manifest(file)) {
        redirect_editable_installs(&mut git, relocation)?;
    }
    Ok(git)
}

/// There is no telling which environment a check will use, so each Python does this as it starts.
fn redirect_editable_installs(git: &mut Checkout, relocation: &Relocation) -> Result<()> {
    // The worktree itself may lie inside the checkout.
    let mut folders = vec![(git.top.clone(), git.top.clone())];
    folders.extend(relocation.0.iter().filter(|(_, to)| to.starts_with(&git.top)).cloned());
    let own = git.git_directory.join("ralph-python");
    let module = environments::startup_module(&folders);
    files::write_atomically(&own.join(environments::STARTUP_MODULE), module.as_bytes())?;

    let set = git.variable(environments::IMPORT_PATH);
    let others = set.iter().filter(|value| !value.is_empty()).flat_map(env::split_paths);
    let joined = env::join_paths([own].into_iter().chain(others))
        .map_err(|error| Error::new(error.to_string()).hint(IN_PLACE))?;
    git.env.push((environments::IMPORT_PATH.into(), joined));
    Ok(())
}

/// Refuses a check that names the user's checkout.
pub fn refuse_absolute_paths(main: &Checkout, commands: &[String]) -> Result<()> {
    // Where the home folder is itself the repository, `~` mostly leads to tools.
    let home = env::home_dir().filter(|home| !home.starts_with(&main.top));
    let home = home.map_or("~/".into(), |home| home.join("").display().to_string());
    for command in commands {
        let expand = |text: String, short: &str| text.replace(short, &home);
        let expanded = ["~/", "$HOME/", "${HOME}/"].into_iter().fold(command.clone(), expand);
        let text = expanded.as_bytes();
        let names_code = |at: usize| {
            let is_start = at == 0 || b"'\"= \t:".contains(&text[at - 1]);
            let rest = after_folder(&text[at..], &main.top).filter(|_| is_start);
            rest.is_some_and(|rest| {
                let rest = String::from_utf8_lossy(rest);
                let path = rest.split(' ').next().unwrap_or_default().trim_start_matches('/');
                let is_venv = |folder: &Path| environments::is_venv(&main.top.join(folder));
                !environments::is_dependency(path.as_ref())
                    && !Path::new(path).ancestors().any(is_venv)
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
        let modules: Vec<PathBuf> = said.lines().filter_map(environments::missing_module).collect();
        let is_wanted = |path: &PathBuf| {
            let has_program = |word: &&Path| {
                let is_in = |folder| main.top.join(path).join(folder).join(word).is_file();
                word.is_relative() && ["bin", ".bin"].into_iter().any(is_in)
            };
            let is_module =
                |module: &PathBuf| environments::is_module(&main.top.join(path), module);
            let there = git.top.join(path);
            there.symlink_metadata().is_err()
                && (named.iter().any(|name| name.starts_with(&there))
                    || words.iter().any(has_program)
                    || modules.iter().any(is_module))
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
