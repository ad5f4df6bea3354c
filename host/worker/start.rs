//! What a worker is told when it starts, and how it makes its executors' `Setup` from that.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use super::protocol::{SentFile, Start, read_files, write_files};
use crate::attempt::{self, ProcessRole, Setup};
use crate::config::{Config, Workspace, detect_installs};
use crate::core::WorkPolicy;
use crate::error::{Error, Result};
use crate::files;
use crate::git::Checkout;
use crate::journal::RunFolder;
use crate::paths::Bytes;
use crate::record::CommitId;
use crate::toolset::Toolset;

/// In the worker's folder.
pub const HIDDEN_TESTS: &str = "hidden";

/// Refuses a project in which some of an agent's work would stay behind on the worker.
pub fn ensure_code_can_travel(git: &Checkout) -> Result<CommitId> {
    let Some(tip) = git.tip()?.commit.map_or_else(|| git.resolve("HEAD"), |tip| Ok(Some(tip)))?
    else {
        return Err(
            Error::new("there is no commit to send to the workers").hint("make a first one")
        );
    };
    match git.content_kept_elsewhere(&tip)? {
        None => Ok(tip),
        Some(what) => Err(Error::new(format!("workers cannot carry {what}, as this project has"))
            .hint("set `workers = []` in ralph.toml, and use --jobs on this machine")),
    }
}

impl Start {
    /// `job` and `timeout` are for the connection to fill in.
    pub fn new(tools: &Toolset, git: &Checkout, policy: WorkPolicy, run: u32) -> Result<Self> {
        let tip = ensure_code_can_travel(git)?;
        let mut copied = Vec::new();
        for pattern in &tools.config.workspace.copy {
            copied.extend(git.untracked(Some(pattern))?);
        }
        let mut copied = read_files(&git.top, copied)?;
        // A worktree gets the installs that the user has, so the worker's copy must show those.
        for install in detect_installs(&git.top, &git.top, &git.prefix) {
            let output = install.folder.join(install.output);
            if git.top.join(&output).exists() {
                let (path, contents) = (output.join(".installed"), Bytes(Vec::new()));
                copied.push(SentFile { path, contents, is_executable: false });
            }
        }
        let adapters = tools.everyone(policy.role).map(|(agent, _)| &agent.plugin);
        let used = adapters.chain(tools.verifiers.iter().map(|verifier| &verifier.plugin));
        let used: BTreeSet<&str> = used.map(|plugin| plugin.manifest().name.as_str()).collect();
        let private = tools.hidden_tests.iter().cloned().chain([git.state_folder()]);
        Ok(Self {
            job: 1,
            run,
            timeout: Duration::ZERO,
            layout: git.layout()?,
            origin: git.top.to_str().map(String::from),
            private: private.filter_map(|path| path.to_str().map(String::from)).collect(),
            tip,
            config: tools.config.share(&tools.plugins, &tools.agents[0].name, used)?,
            policy,
            agents: tools.agents.iter().map(|agent| agent.name.clone()).collect(),
            copied,
            references: tools.config.workspace.references().map(Path::to_owned).collect(),
        })
    }

    /// `git` is the worker's copy of the project, and has the tip's objects.
    pub fn into_setup(self, git: Checkout, folder: &Path) -> Result<Setup> {
        git.check_out_detached(&self.tip)?;
        write_files(&git.top, &self.copied)?;
        let hidden_tests = folder.join(HIDDEN_TESTS);
        files::create_private_folder(&hidden_tests)?;
        let mut config = Config::from_shared(&git.root, self.config, &hidden_tests)?;
        let references = self.references.iter().map(|key| Workspace::reference_pattern(key));
        config.workspace.copy.extend(references);
        let mut tools = Toolset::with_config(config, self.policy.role, &self.agents)?;
        for (agent, role) in tools.everyone(self.policy.role) {
            agent.ensure_usable(&git.root, attempt::access(role))?;
        }
        if let Some(settings) = &mut tools.sandbox {
            settings.hidden.extend(self.private.iter().map(Into::into));
            git.try_sandbox(settings, std::sync::Arc::new(drop))?;
        }
        Ok(Setup {
            tools,
            policy: self.policy,
            checkout: git,
            run: RunFolder { number: self.run, path: folder.join("run") },
            isolated: true,
            own_changes: Vec::new(),
            process_role: ProcessRole::Worker {
                worktrees: folder.join("worktrees"),
                job: self.job,
                origin: self.origin.map(Into::into),
            },
        })
    }
}
