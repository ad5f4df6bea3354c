//! The checks that a project already has, told from its files alone. Every command ends by itself.

pub mod environments;
mod installs;
mod node;
mod python;
mod stacks;

use std::path::Path;

pub use self::installs::{Install, detect_installs, names_dependencies};
use crate::input;

pub fn detect_checks(root: &Path) -> Vec<String> {
    let checks =
        [cargo(root), node::checks(root), python::checks(root), go(root), stacks::checks(root)]
            .concat();
    // Beside one of those, a Makefile mostly wraps the same commands.
    if checks.is_empty() { make(root) } else { checks }
}

/// A file that is missing or cannot be read tells nothing.
fn read(root: &Path, name: &str) -> Option<String> {
    let path = root.join(name);
    path.is_file().then(|| input::read_text(&path).ok()).flatten()
}

fn cargo(root: &Path) -> Vec<String> {
    let Some(manifest) = read(root, "Cargo.toml") else { return Vec::new() };
    let workspace = manifest.lines().any(|line| line.trim_start().starts_with("[workspace"));
    vec![if workspace { "cargo test --workspace" } else { "cargo test" }.into()]
}

fn go(root: &Path) -> Vec<String> {
    let checks = ["go vet ./...", "go test ./..."].map(String::from);
    if root.join("go.mod").is_file() { checks.into() } else { Vec::new() }
}

fn make(root: &Path) -> Vec<String> {
    let makefile = ["GNUmakefile", "makefile", "Makefile"].iter().find_map(|name| read(root, name));
    let makefile = makefile.unwrap_or_default();
    let defines = |line: &str, target: &str| {
        line.split_once(':').is_some_and(|(targets, rest)| {
            let assignment = targets.contains('=') || rest.trim_start_matches(':').starts_with('=');
            let mut targets = targets.split_whitespace();
            !line.starts_with(['\t', '#']) && !assignment && targets.any(|name| name == target)
        })
    };
    let usable = |target: &&str| {
        let mut lines = makefile.lines().skip_while(|line| !defines(line, target));
        lines.next().is_some() && !lines.take_while(|line| line.starts_with('\t')).any(watches)
    };
    let target = ["test", "check"].into_iter().find(usable);
    target.map(|target| format!("make {target}")).into_iter().collect()
}

/// Whether a command line asks to run again at each change, and so never ends.
fn watches(command: &str) -> bool {
    let watcher = |word: &str| {
        ["watch", "watchexec", "nodemon", "chokidar", "onchange", "entr", "ptw"].contains(&word)
            || word.ends_with(":watch")
    };
    let words: Vec<&str> = command.split_whitespace().collect();
    words.iter().any(|word| watcher(word.trim_start_matches('@')) || is_watch_flag(word, &words))
}

fn is_watch_flag(word: &str, command: &[&str]) -> bool {
    // To other programs, -w means workers or a workspace.
    let has_short_form = |word: &&str| ["tsc", "vue-tsc", "mocha", "ava", "vitest"].contains(word);
    ["--watch", "--watchAll"].contains(&word.trim_end_matches("=true"))
        || (word == "-w" && command.iter().any(has_short_form))
}

#[cfg(test)]
mod tests;
