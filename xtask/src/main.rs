//! Development tasks, run as `cargo xtask <task>`.

mod agents;
mod bench;
mod cluster;
mod examples;
mod formats;
mod guard;
mod install;
mod plugins;
mod proof;
mod workspace;

use anyhow::{Result, bail};

const USAGE: &str = "usage: cargo xtask <task>

  plugins    rebuild the components in plugins/dist; --check compares them instead
  agents     run the real agent CLIs through ralph against a scripted model, and real forge tools
  cluster    finish plans on real SSH hosts, a real Kubernetes and in a rootless container
  examples   build the SDK's examples and run each through a real loop
  formats    have other tools read their task files after ralph has marked them
  guard      measure the guard's wrong rejections on the history of git repositories
  proof      replay real commits as stories, honest and wishful, and count what the proofs catch
  install    install from git or from the package, and run the demo
  bench      measure speed and memory";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("agents", rest)) => agents::run(rest),
        Some(("bench", rest)) => bench::run(rest),
        Some(("cluster", rest)) => cluster::run(rest),
        Some(("examples", rest)) => examples::run(rest),
        Some(("formats", rest)) => formats::run(rest),
        Some(("guard", rest)) => guard::run(rest),
        Some(("install", rest)) => install::run(rest),
        Some(("plugins", rest)) => plugins::run(rest),
        Some(("proof", rest)) => proof::run(rest),
        _ => bail!(USAGE),
    }
}
