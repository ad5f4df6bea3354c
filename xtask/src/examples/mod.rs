//! Follows the tutorial and each example's README as a reader would, then runs each example through
//! a real loop.

mod aider;
mod languages;
mod lint;
mod page;
mod trial;
mod verifiers;

use std::path::Path;
use std::time::Instant;
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};

use self::trial::Trial;
use crate::workspace::{build_ralph, root};

const USAGE: &str = "usage: cargo xtask examples [NAME...] [--ralph PATH]";

/// Holds tools and builds between runs. Unlike a home folder, the rig's user can read it.
const CACHE: &str = "/var/tmp/ralph-examples";

type Example = (&'static str, fn(&Trial) -> Result<()>);

const EXAMPLES: [Example; 7] = [
    ("lint", lint::run),
    ("tutorial", tutorial),
    ("languages", languages::manual),
    ("templates", languages::other_templates),
    ("aider", aider::run),
    ("coverage", verifiers::coverage),
    ("secrets", verifiers::secrets),
];

pub fn run(arguments: &[String]) -> Result<()> {
    let mut chosen = Vec::new();
    let mut ralph = None;
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        match EXAMPLES.iter().find(|(name, _)| name == argument) {
            Some(example) => chosen.push(example.0),
            None if argument == "--ralph" => ralph = Some(arguments.next().context(USAGE)?.into()),
            None => bail!("{USAGE}\nnames: {}", EXAMPLES.map(|(name, _)| name).join(", ")),
        }
    }
    let built = ralph.map_or_else(|| build_ralph("dev"), Ok)?;
    let ralph = Path::new(CACHE).join("ralph");
    fs::create_dir_all(CACHE)?;
    fs::copy(&built, &ralph).with_context(|| format!("cannot copy {}", built.display()))?;

    let passed = thread::scope(|scope| {
        let wanted = EXAMPLES.iter().filter(|(name, _)| chosen.is_empty() || chosen.contains(name));
        let running: Vec<_> =
            wanted.map(|example| scope.spawn(|| try_out(example, &ralph))).collect();
        running.into_iter().map(|thread| thread.join().unwrap_or(false)).collect::<Vec<_>>()
    });
    ensure!(!passed.contains(&false), "an example failed");
    Ok(())
}

fn try_out((name, example): &Example, ralph: &Path) -> bool {
    let began = Instant::now();
    eprintln!("{name}: started");
    let result = Trial::new(name, ralph).and_then(|trial| {
        example(&trial).with_context(|| format!("its files are in {}", trial.folder.display()))
    });
    match &result {
        Ok(()) => eprintln!("{name}: passed in {} s", began.elapsed().as_secs()),
        Err(error) => eprintln!("{name}: FAILED: {error:#}"),
    }
    result.is_ok()
}

fn tutorial(trial: &Trial) -> Result<()> {
    trial.allow(trial::RUST)?;
    page::follow(trial, &root().join("docs/plugins.md"), &trial.folder)?;
    trial.shell("cargo test", &trial.folder.join("parrot"))?;
    for name in ["no-todo", "parrot", "todo-txt", "my-tracker", "my-forge"] {
        lint::rust(trial, &trial.folder.join(name))?;
    }
    ["no-todo", "parrot"].iter().try_for_each(|name| trial.ensure_first_contract(name))
}
