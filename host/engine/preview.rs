//! `--dry-run`: the first turn as it would be. Nothing is started or changed.

use serde_json::json;

use super::caller::Call;
use super::start::skip_as_before;
use super::{Crew, Launch};
use crate::error::{Exit, Result};
use crate::git::Worktree;
use crate::journal::event::Job;
use crate::journal::{Progress, Store};
use crate::process::Stop;
use crate::secrets::mask;
use crate::ui::say;
use crate::verify;
use crate::work::{self, Place, Stories};

pub fn preview(launch: Launch) -> Result<Exit> {
    let git = Worktree::open(&launch.root)?;
    let place = Place::of(&git);
    if let Job::Stories { plan, story } = &launch.job {
        let stories = Stories::open(&place, plan, story.clone(), &|key| place.read(key))?;
        stories.ensure_ready()?;
        if let Some(branch) = &stories.plan.branch
            && git.destination(branch)?.is_some()
        {
            say::warning(&format!("a run switches to {branch} first, and goes by the files there"));
        }
    }
    let mut work = work::open(&launch.job, &place, &|key| place.read(key), false)?;
    skip_as_before(&mut *work, &Store::of(&git), |_| false)?;
    let role = work.nature().role;
    let crew = Crew::assemble(&git.root, &launch.flags, role)?;
    let Some(item) = work.next(&|_| true) else {
        say::note("There is nothing to do.");
        return Ok(Exit::Done);
    };
    let (progress, detected) = (
        Progress { iteration: 1, ..Progress::default() },
        verify::detect(&crew.verifiers, &git.root),
    );
    let prompt = work.prompt(&item.id, &crew.briefing(&*work, &item.id, progress, &detected))?;
    let call = Call {
        agent: &crew.agents[0],
        item: &item.id,
        role,
        iteration: 1,
        prompt: &prompt,
        directory: &git.root,
        thread: None,
        resume: None,
        env: work.environment(&item.id, &git.top),
        keep: Vec::new(),
        stop: &Stop::default(),
    };
    let command = call.agent.preview(&call.turn(&crew.config.limits))?;
    let own = work.goal(&item.id).ok().and_then(|goal| goal.check);
    let verifiers = verify::with_checks(&crew.plugins, &crew.verifiers, &detected, own.as_ref())?;
    let labels: Vec<&str> = verifiers.iter().map(|verifier| verifier.label()).collect();
    let (agent, prompt) = (&call.agent.name, mask(&prompt));
    if launch.json {
        say::json(&json!({
            "type": "dry_run", "item": item.id, "agent": agent, "command": command,
            "verifiers": labels, "prompt": prompt,
        }));
    } else {
        say::data(&format!(
            "Command:\n  {command}\n\nVerifiers:\n  {}\n\nPrompt:\n{prompt}",
            labels.join("\n  ")
        ));
    }
    Ok(Exit::Done)
}
