//! The doctor's findings on agents. It asks each for its version, and starts no turn.

use std::path::Path;
use std::time::Duration;

use rayon::prelude::*;

use super::finding::{Finding, Status, version_in};
use crate::agent::Agent;
use crate::config::Config;
use crate::plugin::Plugins;
use crate::plugin::contract::{Access, AgentInfo};
use crate::process::{self, CancelToken, Spec};
use crate::secrets::mask;
use crate::text::one_line;

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);
const VERSION_BYTES: usize = 8 * 1024;

/// The agents that a run would use, then the others that are on PATH.
pub fn examine(config: &Config, plugins: &Plugins) -> Vec<Finding> {
    let (mut agents, failure) = match config.agents(plugins) {
        Ok(agents) => (agents, None),
        Err(error) => (Vec::new(), Some(Finding::error("agent", error))),
    };
    let verifiers = config.verifiers(plugins).unwrap_or_default();
    for reviewer in verifiers.into_iter().filter_map(|verifier| verifier.oracle) {
        if agents.iter().all(|agent| agent.name != reviewer.name) {
            agents.push(reviewer);
        }
    }
    let mut findings: Vec<_> = agents.par_iter().map(|agent| in_use(agent, &config.root)).collect();
    findings.extend(failure);

    let mut others = config.adapters(plugins);
    others.retain(|(plugin, on_path)| {
        *on_path
            && agents.iter().all(|agent| agent.plugin.manifest().name != plugin.manifest().name)
    });
    findings.par_extend(others.par_iter().filter_map(|(plugin, _)| {
        let name = &plugin.manifest().name;
        let info = plugin.manifest().agent.as_ref()?;
        let found = version(name, info, Spec::new(&info.program, &config.root));
        Some(Finding::new("agent", Status::Note, format!("also on PATH: {}", found.message)))
    }));
    findings
}

fn in_use(agent: &Agent, root: &Path) -> Finding {
    if let Err(error) = agent.ensure_usable(root, Access::Full) {
        return Finding::error("agent", error);
    }
    let Some(info) = &agent.plugin.manifest().agent else {
        return Finding::new("agent", Status::Ok, &agent.name);
    };
    let mut program = Spec::new(&info.program, root);
    program.env.extend(agent.env.iter().map(|(name, value)| (name.into(), Some(value.into()))));
    version(&agent.name, info, program).hint(format!("if it is not logged in: {}", info.login_hint))
}

fn version(name: &str, info: &AgentInfo, program: Spec) -> Finding {
    let warning = |message: String| Finding::new("agent", Status::Warning, message);
    let broken = |cause: String| {
        let command = format!("{} {}", info.program, info.version_args.join(" "));
        warning(format!("{name}: `{command}` {}", one_line(&mask(&cause), 200)))
            .hint(format!("to install it again: {}", info.install_hint))
    };
    let spec = program.args(&info.version_args).timeout(VERSION_TIMEOUT);
    let printed = match process::capture(&spec, &CancelToken::default(), VERSION_BYTES) {
        Ok(printed) if printed.ending.success() => printed,
        Ok(printed) => {
            return broken(format!(
                "{} {}",
                printed.ending,
                String::from_utf8_lossy(&printed.stderr)
            ));
        }
        Err(error) => return broken(format!("could not start: {error}")),
    };
    let Some(found) = version_in(&printed.stdout).or_else(|| version_in(&printed.stderr)) else {
        return broken("printed no version".into());
    };
    let fine =
        |remark: String| Finding::new("agent", Status::Ok, format!("{name} {found}{remark}"));
    match info.tested_version.as_ref().and_then(|tested| version_in(tested.as_bytes())) {
        None => fine(String::new()),
        Some(tested) if found == tested => fine(", the tested version".into()),
        Some(tested) if found > tested => fine(format!(", newer than the tested {tested}")),
        Some(tested) => warning(format!("{name} {found}, older than the tested {tested}"))
            .hint(format!("to upgrade: {}", info.install_hint)),
    }
}
