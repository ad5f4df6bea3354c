//! The agents and verifiers of a run, with their plugins loaded.

use std::path::{Path, PathBuf};

use crate::agent::Agent;
use crate::config::{Config, Verifier};
use crate::core::AgentInfo;
use crate::error::{Error, Result};
use crate::plugin::Plugins;
use crate::record::{Overrides, Role};
use crate::sandbox;

pub struct Toolset {
    pub config: Config,
    pub plugins: Plugins,
    /// The usual agent, and then all others that may take a turn.
    pub agents: Vec<Agent>,
    pub fallback: Vec<String>,
    pub escalate: Vec<String>,
    pub verifiers: Vec<Verifier>,
    pub hidden_tests: Option<PathBuf>,
    pub sandbox: Option<sandbox::Settings>,
}

impl Toolset {
    /// `asked_for` are the agents that stories name with `runWith`.
    pub fn load(root: &Path, flags: &Overrides, role: Role, asked_for: &[String]) -> Result<Self> {
        Self::with_config(Config::load(root, flags)?, role, asked_for)
    }

    pub fn with_config(config: Config, role: Role, asked_for: &[String]) -> Result<Self> {
        let plugins = Plugins::open(&config.plugins)?;
        let agents = config.agents(&plugins)?;
        let fallback = agents[1..].iter().map(|agent| agent.name.clone()).collect();
        let mut tools = Self {
            sandbox: config.sandbox(&plugins)?,
            config,
            plugins,
            agents,
            fallback,
            escalate: Vec::new(),
            verifiers: Vec::new(),
            hidden_tests: None,
        };
        if role == Role::Worker {
            tools.hidden_tests = tools.config.hidden_tests()?;
            tools.verifiers = tools.config.verifiers(&tools.plugins)?;
            for (index, name) in tools.config.escalate.clone().iter().enumerate() {
                let name = tools.add_agent(name, &format!("escalate[{index}]"))?;
                tools.escalate.push(name);
            }
            for name in asked_for {
                tools
                    .add_agent(name, "")
                    .map_err(|error| error.hint("a story's `runWith` names it"))?;
            }
        }
        Ok(tools)
    }

    /// Returns its name as it is defined.
    fn add_agent(&mut self, name: &str, named_by: &str) -> Result<String> {
        let agent = self.config.agent(&self.plugins, name, named_by)?;
        let name = agent.name.clone();
        if self.agent(&name).is_err() {
            self.agents.push(agent);
        }
        Ok(name)
    }

    pub fn agent(&self, name: &str) -> Result<&Agent> {
        let found = self.agents.iter().find(|agent| agent.name.eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| Error::new(format!("this run has no agent `{name}`")))
    }

    /// Every agent that may be started, and in which role.
    pub fn everyone(&self, role: Role) -> impl Iterator<Item = (&Agent, Role)> {
        let reviewers = self.verifiers.iter().filter_map(|verifier| verifier.oracle.as_ref());
        let workers = self.agents.iter().map(move |agent| (agent, role));
        workers.chain(reviewers.map(|agent| (agent, Role::Oracle)))
    }
}

pub fn agent_info(agent: &Agent) -> AgentInfo {
    AgentInfo {
        name: agent.name.clone(),
        model: agent.model.clone(),
        can_resume: agent.plugin.has("resume"),
    }
}
