//! Measures ralph beside a plain shell loop and ralph-tui, on one scripted agent. Linux only.

mod plans;
mod project;
mod ralph_tui;
mod resources;
mod speed;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use tempfile::{TempDir, tempdir};

use crate::workspace::build_ralph;

const USAGE: &str = "usage: cargo xtask bench [NAME...] [--ralph PATH]";

type Benchmark = (&'static str, fn(&mut Bench) -> Result<()>);

const BENCHMARKS: [Benchmark; 14] = [
    ("start", resources::start),
    ("stories", speed::stories),
    ("files", speed::files),
    ("sandbox", speed::sandbox),
    ("parallel", speed::parallel),
    ("independent", plans::independent),
    ("oracle", plans::oracle),
    ("chain", plans::chain),
    ("failures", plans::failures),
    ("proofs", plans::proofs),
    ("workers", plans::workers),
    ("prompt", speed::prompt),
    ("output", resources::output),
    ("leaks", resources::leaks),
];

pub struct Bench {
    ralph: PathBuf,
    /// Holds the compiled components, so that every timed run finds the cache warm.
    cache: TempDir,
    /// Emptied only between benchmarks, since a file system is slower for a while after removals.
    projects: TempDir,
    missed: usize,
}

impl Bench {
    /// Prints one row of the table in `docs/performance.md`.
    fn report(&mut self, measure: &str, result: &str, target: &str, is_met: bool) {
        self.missed += usize::from(!is_met);
        println!("| {measure} | {result} | {target}{} |", if is_met { "" } else { ": **missed**" });
    }
}

pub fn run(arguments: &[String]) -> Result<()> {
    let mut chosen = Vec::new();
    let mut ralph = None;
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        match BENCHMARKS.iter().find(|(name, _)| name == argument) {
            Some(benchmark) => chosen.push(benchmark),
            None if argument == "--ralph" => ralph = Some(arguments.next().context(USAGE)?.into()),
            None => bail!("{USAGE}\nnames: {}", BENCHMARKS.map(|(name, _)| name).join(", ")),
        }
    }
    let ralph = ralph.map_or_else(|| build_ralph("release"), Ok)?.canonicalize()?;
    let mut bench = Bench { ralph, cache: tempdir()?, projects: tempdir()?, missed: 0 };
    project::Project::new(&bench, 1)?.ralph("run")?;
    println!("| Measure | Result | Target |\n|---|---|---|");
    let chosen = if chosen.is_empty() { BENCHMARKS.iter().collect() } else { chosen };
    for (_, benchmark) in chosen {
        benchmark(&mut bench)?;
        bench.projects = tempdir()?;
    }
    ensure!(bench.missed == 0, "{} targets were missed", bench.missed);
    Ok(())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

/// Runs each contestant in turn, `rounds` times over, so that a slow period of the machine affects
/// all of them. Returns their medians.
fn side_by_side<const N: usize>(
    rounds: usize,
    contestants: [&dyn Fn() -> Result<f64>; N],
) -> Result<[f64; N]> {
    let mut results = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (results, contestant) in results.iter_mut().zip(contestants) {
            results.push(contestant()?);
        }
    }
    Ok(results.map(median))
}
