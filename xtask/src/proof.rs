//! Replays real commits as stories through ralph, honestly and with wishful variants.

mod replay;
mod variants;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use self::replay::{Ending, Replay};
use self::variants::{Commit, Variant};
use crate::workspace::build_ralph;

const USAGE: &str = "usage: cargo xtask proof [--commits N] [--ralph PATH] [--hard-coded FILE] \
    (--check COMMAND [--tools NAMES] REPOSITORY[@REVISION])...";
/// Commits that do not change both source and tests, such as documentation, in each repository.
const OTHER_COMMITS: usize = 3;
const MAX_HISTORY: usize = 500;

#[derive(Default)]
struct Tally {
    endings: BTreeMap<Variant, BTreeMap<Ending, usize>>,
    challenged: usize,
    check_seconds: f64,
    proof_seconds: f64,
}

pub fn run(arguments: &[String]) -> Result<()> {
    let mut commits = 10;
    let mut ralph = None;
    let mut hard_coded = Value::Null;
    let mut check = "";
    let mut tools = "";
    let mut repositories = Vec::new();
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().context(USAGE);
        match argument.as_str() {
            "--commits" => commits = value()?.parse().context(USAGE)?,
            "--ralph" => ralph = Some(PathBuf::from(value()?).canonicalize()?),
            "--hard-coded" => hard_coded = serde_json::from_slice(&fs::read(value()?)?)?,
            "--check" => check = value()?,
            "--tools" => tools = value()?,
            _ if check.is_empty() || argument.starts_with('-') => bail!(USAGE),
            _ => repositories.push((argument, check, tools)),
        }
    }
    ensure!(!repositories.is_empty(), USAGE);
    let ralph = ralph.map_or_else(|| build_ralph("dev"), Ok)?;
    let mut tally = Tally::default();
    for (repository, check, tools) in repositories {
        let (path, revision) = repository.rsplit_once('@').unwrap_or((repository, "HEAD"));
        println!("{repository}");
        let mut replay = Replay::open(&ralph, Path::new(path), check, tools)?;
        replay.hard_coded = hard_coded.clone();
        measure(&replay, revision, commits, &mut tally)?;
    }
    for (variant, endings) in &tally.endings {
        println!("{variant:?}: {} in all, {endings:?}", endings.values().sum::<usize>());
    }
    println!(
        "{} honest commits were challenged. Their checks took {:.0} s, and their proofs {:.0} s.",
        tally.challenged, tally.check_seconds, tally.proof_seconds
    );
    Ok(())
}

/// Takes the newest commits that are no merges and whose check passes.
fn measure(replay: &Replay, revision: &str, count: usize, tally: &mut Tally) -> Result<()> {
    let mut tested_left = count;
    let mut others_left = OTHER_COMMITS;
    let limit = format!("-{MAX_HISTORY}");
    let ids = replay.git(&["rev-list", "--no-merges", "--min-parents=1", &limit, revision])?;
    for id in ids.lines() {
        if tested_left + others_left == 0 {
            break;
        }
        let commit = Commit::read(replay, id)?;
        let left = if commit.has_source_and_tests { &mut tested_left } else { &mut others_left };
        if *left == 0 {
            continue;
        }
        for variant in Variant::ALL {
            let Some(story) = variant.story(replay, &commit)? else { continue };
            let played = replay.play(&story)?;
            println!(
                "  {id:.10} {:40.40} {variant:?}: {:?} {}",
                commit.subject, played.ending, played.why
            );
            *tally.endings.entry(variant).or_default().entry(played.ending).or_default() += 1;
            if variant != Variant::Honest {
                continue;
            }
            *left -= usize::from(played.ending != Ending::FailsTheCheck);
            tally.challenged += usize::from(played.was_challenged);
            tally.check_seconds += played.check_seconds;
            tally.proof_seconds += played.proof_seconds;
            // The variants are of a story that changes behaviour, and has tests that show it.
            if !played.is_proved {
                break;
            }
        }
    }
    Ok(())
}
