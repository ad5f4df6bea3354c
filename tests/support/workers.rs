//! Workers that a local command starts.

use std::fs;

use super::Project;
use super::loops::{CHECK, story};

pub const ONE_WORKER: &str = "\n[[workers]]\ncommand = 'launch'\n";
pub const TWO_WORKERS: &str = "\n[[workers]]\ncommand = 'launch'\njobs = 2\n";

/// A launcher knows which `$start` it is, from 1. `worker` becomes `ralph worker`, whose agents and
/// checks find its process id in `$WORKER`.
const PRELUDE: &str = r#"start=1
while ! mkdir "$OUTSIDE/start-$start" 2>/dev/null; do start=$((start + 1)); done
worker() { exec sh -c 'echo $$ >> "$OUTSIDE/workers"; WORKER=$$ exec "$0" worker' "$RALPH"; }
"#;

impl Project {
    /// `count` stories, `CHECK` and then `rest`, with `script` as the agent and a plain launcher.
    pub fn with_workers(count: usize, script: &str, rest: &str) -> Self {
        let project = Self::new();
        project.plan((1..=count).map(story)).script(script, &format!("{CHECK}{rest}"));
        project.launcher("worker").commit("plan");
        project
    }

    /// Makes `script` the command `launch`.
    pub fn launcher(&self, script: &str) -> &Self {
        let ralph = env!("CARGO_BIN_EXE_ralph");
        self.program("launch", &format!("RALPH='{ralph}'\n{PRELUDE}{script}"))
    }

    /// Waits until every worker has ended, and asserts that none has left its folder.
    #[track_caller]
    pub fn assert_workers_are_gone(&self) {
        self.outlive("workers");
        let entries = fs::read_dir(self.outside.join("tmp")).unwrap();
        let mut names = entries.map(|entry| entry.unwrap().file_name());
        assert_eq!(names.find(|name| name.to_string_lossy().starts_with("ralph-worker")), None);
    }
}
