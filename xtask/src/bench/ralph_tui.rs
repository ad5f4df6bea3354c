//! ralph-tui, the loop that ralph is compared with.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::project::Project;
use crate::workspace::{output, target_directory};

const PACKAGES: [&str; 2] = ["ralph-tui@0.11.0", "bun@1.5.0"];
const CONFIG: &str =
    "configVersion = '2.1'\nagent = 'claude'\ncommand = 'agent'\nautoCommit = true\n";

pub struct RalphTui {
    modules: PathBuf,
}

impl RalphTui {
    pub fn install() -> Result<Self> {
        let folder = target_directory().join("bench-tools");
        fs::create_dir_all(&folder)?;
        let mut npm = Command::new("npm");
        output(npm.args(["install", "--ignore-scripts", "--prefix"]).arg(&folder).args(PACKAGES))?;
        Ok(Self { modules: folder.join("node_modules") })
    }

    /// Puts it on the project's PATH, and commits its settings.
    pub fn set_up(&self, project: &Project) -> Result<()> {
        let builds = fs::read_dir(self.modules.join("@oven"))?.flatten();
        // The builds for other C libraries and older processors have longer names.
        let bun = builds.min_by_key(|build| build.file_name().len()).context("no bun")?;
        project.link("bun", &bun.path().join("bin/bun"))?;
        project.link("ralph-tui", &self.modules.join(".bin/ralph-tui"))?;
        project.write(".ralph-tui/config.toml", CONFIG)?;
        project.write(".gitignore", ".ralph-tui\n")?;
        project.commit()
    }

    /// Runs the whole plan, with no network.
    pub fn run(project: &Project, flags: &str) -> Result<String> {
        project.shell(&format!(
            "unshare --net --map-root-user ralph-tui run --prd prd.json --headless --no-setup \
            --no-notify --delay 0 --iterations 0 {flags}"
        ))
    }
}
