//! The one loop. `rules` decides, from the journal's state alone; the rest carries that out.
//!
//! Each lane takes an item and moves it a step at a time: an iteration, a verification and commit,
//! or a decision. Every step ends in a record, so a run can go on from wherever it was cut off.

mod baseline;
mod brake;
mod branch;
mod caller;
mod claim;
mod commit;
mod decisions;
mod delivery;
mod ending;
mod fingerprint;
mod inspect;
mod iteration;
mod landing;
mod lane;
mod opening;
mod preview;
mod recovery;
mod review;
mod rules;
mod schedule;
mod site;
mod start;
mod steering;
mod stock;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use self::brake::Brake;
pub use self::branch::archive;
use self::caller::Caller;
pub use self::inspect::{Scope, inspect};
pub use self::preview::preview;
use self::site::Site;
pub use self::start::{Launch, run};
use crate::agent::Agent;
use crate::config::{Config, Overrides, Verifier};
use crate::error::{Error, Result};
use crate::journal::event::{Role, Setting};
use crate::journal::{Progress, Recorder};
use crate::plugin::Plugins;
use crate::process::Stop;
use crate::text::shown_path;
use crate::ui::say;
use crate::{input, setup};

/// How often a wait looks for a reason to end.
const POLL: Duration = Duration::from_millis(100);

/// Who works and who judges, as the configuration has it.
struct Crew {
    config: Config,
    plugins: Plugins,
    /// The worker, then its fallbacks.
    agents: Vec<Agent>,
    verifiers: Vec<Verifier>,
    instructions: Option<String>,
}

impl Crew {
    fn assemble(root: &std::path::Path, flags: &Overrides, role: Role) -> Result<Self> {
        let config = Config::load(root, flags)?;
        let plugins = Plugins::open(&config.plugins)?;
        let agents = config.agents(&plugins)?;
        let verifiers = if role == Role::Worker { config.verifiers(&plugins)? } else { Vec::new() };
        let name = config.name.as_ref().filter(|_| role != Role::Planner);
        let mut prompt = name.map(|name| setup::prompt_path(root, name));
        if let Some(missing) =
            prompt.take_if(|path| !path.exists()).filter(|_| role == Role::Worker)
        {
            let missing = shown_path(&missing);
            say::warning(&format!("there is no {missing}, so the built-in instructions are used"));
        }
        let instructions = prompt.as_deref().map(input::read_text).transpose()?;
        Ok(Self { config, plugins, agents, verifiers, instructions })
    }

    /// Every agent that may be started, and in which role.
    fn everyone(&self, role: Role) -> impl Iterator<Item = (&Agent, Role)> {
        let reviewers = self.verifiers.iter().filter_map(|verifier| verifier.oracle.as_ref());
        let workers = self.agents.iter().map(move |agent| (agent, role));
        workers.chain(reviewers.map(|agent| (agent, Role::Oracle)))
    }
}

struct Engine<'a> {
    site: &'a Site<'a>,
    recorder: &'a Recorder<'a>,
    crew: &'a Crew,
    caller: Caller<'a>,
    brake: &'a Brake,
    setting: Setting,
    /// The own files that belong in a commit.
    committed_files: Vec<PathBuf>,
    /// The items that lanes have, each with the switch that ends its turn.
    taken: Mutex<HashMap<String, Stop>>,
    released: Condvar,
    /// Held from putting an item on top of the branch until its commit is there.
    queue: Mutex<()>,
    /// Held from checking the limit on iterations until the next one is counted.
    counting: Mutex<()>,
}

impl Engine<'_> {
    fn progress(&self, item: &str) -> Progress {
        self.recorder.state(|state| state.progress(item))
    }

    fn branch_moved(&self, head: &crate::git::Head) -> Error {
        let given = &self.setting.head;
        Error::new(format!("the checkout is now on {head}, and this run was given {given}"))
            .hint(format!("switch back to {given}, and run `ralph resume`"))
    }
}
