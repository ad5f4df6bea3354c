//! `--dry-run`: the first turn as it would be. Nothing is started or changed.

use serde::Serialize;

use super::prompt::{self, Prompter};
use super::{Launch, resume};
use crate::attempt::stored_plan::{self, BranchWork};
use crate::attempt::turn_for;
use crate::core::Ticket;
use crate::error::Result;
use crate::git::Checkout;
use crate::journal::Store;
use crate::record::{State, WorkSpec};
use crate::secrets::mask;
use crate::toolset::Toolset;
use crate::verify;
use crate::work::{self, Stories};

#[derive(Serialize)]
#[serde(tag = "type", rename = "dry_run")]
pub struct Preview {
    pub item: String,
    pub agent: String,
    pub command: String,
    pub verifiers: Vec<String>,
    pub prompt: String,
}

/// `None` if there is nothing to do.
pub fn preview(launch: Launch, warn: impl Fn(&str)) -> Result<Option<Preview>> {
    let git = Checkout::open(&launch.root)?;
    let paths = git.paths();
    let given_branch = super::branch_for(&launch)?;
    let git = match &given_branch {
        Some(branch) => git.with_given_branch(branch),
        None => git,
    };
    let gathered = match &given_branch {
        Some(branch) => {
            let start = stored_plan::starting_point(&git, branch, false)?;
            Some(BranchWork::gather(&git, &launch.spec, &start, None)?)
        }
        None => None,
    };
    let source =
        |key: &_| gathered.as_ref().map_or_else(|| paths.read(key), |work| work.read(&git, key));
    if let WorkSpec::Stories { plan, story } = &launch.spec {
        let stories = Stories::open(&paths, plan, story.clone(), &source)?;
        stories.ensure_ready()?;
        stories.plan.warnings.iter().for_each(|warning| warn(warning));
        if let Some(branch) = &stories.plan.branch
            && given_branch.is_none()
            && git.destination(branch)?.is_some()
        {
            warn(&format!("a run switches to {branch} first, and goes by the files there"));
        }
    }
    let mut work = work::open(&launch.spec, &paths, &source, None)?;
    resume::restore_marks(&mut *work, &State::default(), &Store::of(&git))?;
    let role = work.policy().role;
    let backlog = work.backlog();
    let tools = Toolset::load(&git.root, &launch.flags, role, &backlog.agents())?;
    prompt::missing_instructions(&tools.config, role).inspect(|warning| warn(warning));
    let instructions = prompt::read_instructions(&tools.config, role)?;
    let Some(first) = backlog.ready().next() else { return Ok(None) };
    let item = first.item.id.clone();
    let agent = first.agent.as_ref().map_or(Ok(&tools.agents[0]), |name| tools.agent(name))?;

    let mut state = State::default();
    state.detected_checks = verify::detect(&tools.verifiers, &git.root);
    let prompter = Prompter {
        tools: &tools,
        work: &*work,
        state: &state,
        instructions: instructions.as_deref(),
    };
    let prompt = prompter.prompt(&item, 1, false)?;
    let ticket = Ticket {
        turn: 1,
        iteration: 1,
        item: item.clone(),
        role,
        agent: agent.name.clone(),
        thread: None,
        resume: None,
        waits: 0,
    };
    let env = work.environment(&item, &git.top);
    let command =
        agent.preview(&turn_for(&ticket, &prompt, &env, &git.root, &tools.config.limits))?;
    let own_check = work.goal(&item).check;
    let verifiers = verify::with_checks(
        &tools.plugins,
        &tools.verifiers,
        &state.detected_checks,
        own_check.as_ref(),
    )?;
    Ok(Some(Preview {
        item,
        agent: ticket.agent,
        command,
        verifiers: verifiers.iter().map(|verifier| verifier.label().to_owned()).collect(),
        prompt: mask(&prompt).into_owned(),
    }))
}
