//! Runs the real agent CLIs through `ralph`, against a scripted model.
//!
//! Outside, this installs the agents and starts a sandbox for each trial. Inside the sandbox a copy
//! of this same program plays the user.

mod install;
mod model;
mod processes;
mod project;
mod run;
mod sandbox;
mod trials;
mod vendors;

use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use self::trials::{SUITES, Suite};

/// Holds the agents between runs. Unlike a home folder, the sandbox's user can read it.
const CACHE: &str = "/var/tmp/ralph-agents";
/// An agent keeps about one core busy.
const MAX_PARALLEL_SUITES: usize = 4;

pub fn run(arguments: &[String]) -> Result<()> {
    if let [flag, suite, trial] = arguments
        && flag == sandbox::INSIDE
    {
        return sandbox::play(find(suite)?, trial);
    }
    let chosen = choose(arguments)?;
    ensure!(cfg!(target_os = "linux"), "the trials need Linux's namespaces");
    let began = Instant::now();
    let _lock = install::lock()?;
    install::programs()?;
    install::runtimes()?;
    for vendor in chosen.iter().flat_map(|(suite, _)| suite.vendors) {
        install::agent(vendor)?;
    }
    install::forge_tools(&Vec::from_iter(chosen.iter().map(|(suite, _)| suite.name)))?;

    let queue = Mutex::new(chosen.iter());
    let failed = Mutex::new(Vec::new());
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(MAX_PARALLEL_SUITES)
        {
            scope.spawn(|| {
                while let Some((suite, trials)) = next() {
                    let failures = run_suite(suite, trials);
                    failed.lock().unwrap().extend(failures);
                }
            });
        }
    });
    let failed = failed.into_inner()?;
    ensure!(failed.is_empty(), "these failed: {}", failed.join(" "));
    let count: usize = chosen.iter().map(|(_, trials)| trials.len()).sum();
    eprintln!("{count} passed in {} s", began.elapsed().as_secs());
    Ok(())
}

fn find(name: &str) -> Result<&'static Suite> {
    SUITES.iter().find(|suite| suite.name == name).with_context(|| {
        let names = SUITES.iter().map(|suite| suite.name).collect::<Vec<_>>().join(", ");
        format!("usage: cargo xtask agents [NAME[/TRIAL]]...\nnames: {names}")
    })
}

/// The suites that the arguments name, each with the trials to run. No argument means all.
fn choose(arguments: &[String]) -> Result<Vec<(&'static Suite, Vec<&'static str>)>> {
    for argument in arguments {
        match argument.split_once('/') {
            Some((suite, trial)) => _ = find(suite)?.trial(trial)?,
            None => _ = find(argument)?,
        }
    }
    let chosen = SUITES.iter().map(|suite| {
        let is_wanted = |trial: &&str| {
            let names = [suite.name.to_owned(), format!("{}/{trial}", suite.name)];
            arguments.is_empty() || names.iter().any(|name| arguments.contains(name))
        };
        (suite, suite.trials.iter().map(|(name, _)| *name).filter(is_wanted).collect::<Vec<_>>())
    });
    Ok(chosen.filter(|(_, trials)| !trials.is_empty()).collect())
}

/// Runs trials one after another, since they share a cache, and names those that failed.
fn run_suite(suite: &Suite, trials: &[&str]) -> Vec<String> {
    let mut failed = Vec::new();
    for trial in trials {
        let name = format!("{}/{trial}", suite.name);
        let began = Instant::now();
        match sandbox::enter(suite, trial) {
            Ok(()) => eprintln!("{name}: passed in {} s", began.elapsed().as_secs()),
            Err(error) => {
                eprintln!("{name}: FAILED: {error:#}");
                failed.push(name);
            }
        }
    }
    failed
}
