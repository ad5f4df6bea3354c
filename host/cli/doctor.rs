//! `ralph doctor`: everything that would stop a run, found before one is started.

mod agents;
mod finding;
mod project;
mod workers;

use serde_json::json;

use self::finding::{Finding, Status};
use crate::config::{self, Config, Overrides};
use crate::error::{Exit, Result};
use crate::git::Checkout;
use crate::plugin::Plugins;
use crate::text::count;
use crate::ui::say;

#[derive(clap::Args)]
pub struct Args {
    /// Check this agent in place of the configured one
    #[arg(long)]
    agent: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let findings = examine(&Overrides { agent: args.agent, ..Overrides::default() })?;
    let exit = findings.iter().find_map(|finding| finding.exit);
    if args.json {
        let version = env!("CARGO_PKG_VERSION");
        say::json(&json!({ "version": version, "ready": exit.is_none(), "findings": findings }));
    } else {
        findings.iter().for_each(Finding::print);
        say::data(
            &match findings.iter().filter(|finding| finding.status == Status::Error).count() {
                0 => "\nReady.".into(),
                errors => format!("\nNot ready: {} to fix.", count(errors, "error", "errors")),
            },
        );
    }
    Ok(exit.unwrap_or(Exit::Done))
}

fn examine(flags: &Overrides) -> Result<Vec<Finding>> {
    let root = config::project_root()?;
    let config = Config::load(&root, flags);
    let jobs = config.as_ref().map_or(1, |config| config.parallel.jobs);

    let git = project::git(&root, jobs);
    // Without a usable git, checking the repository would only repeat that error.
    let checkout = git.exit.is_none().then(|| Checkout::open(&root));
    let mut findings = vec![git];
    findings.extend(checkout.iter().flat_map(project::repository));

    let loaded = config.and_then(|config| Ok((Plugins::open(&config.plugins)?, config)));
    match loaded {
        Err(error) => findings.push(Finding::error("config", error)),
        Ok((plugins, config)) => {
            findings.push(project::configuration(&config));
            findings.extend(project::pinned_plugins(&config, &plugins));
            findings.extend(project::verifiers(&config, &plugins));
            findings.extend(project::plan(&config));
            if let (true, Some(Ok(checkout))) = (config.finish.pull_request, &checkout) {
                findings.push(project::pull_request(&config, checkout));
            }
            if let Some(Ok(checkout)) = &checkout {
                findings.push(project::sandbox(&config, &plugins, checkout));
            }
            match &checkout {
                Some(Ok(git)) if !config.workers.is_empty() => {
                    findings.extend(workers::examine(&config, git));
                }
                _ => findings.extend(agents::examine(&config, &plugins)),
            }
        }
    }
    Ok(findings)
}
