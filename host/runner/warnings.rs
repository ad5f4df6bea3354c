//! What a person should know of a run's settings before it begins.

use crate::attempt::Setup;
use crate::record::{Event, Role, RunInfo, word};
use crate::work::Stories;

pub fn about_settings(setup: &Setup, info: &RunInfo, stories: Option<&Stories>) -> Vec<Event> {
    let Setup { tools, policy, checkout, .. } = setup;
    let mut events = Vec::new();
    let unpriced = tools.everyone(policy.role).filter(|(agent, _)| !agent.plugin.has("cost"));
    let mut unpriced: Vec<&str> = unpriced.map(|(agent, _)| agent.name.as_str()).collect();
    unpriced.dedup();
    for agent in unpriced.iter().filter(|_| info.limits.cost_usd.is_some()) {
        let message = format!(
            "{agent} reports no cost, so the cost limit cannot stop it; limit it with --max-tokens, \
            --max-time or --max-iterations"
        );
        events.push(Event::warning(None, message));
    }
    if policy.commit_per_item && tools.config.parallel.jobs > 1 && !info.isolated {
        let message = "no stories can run side by side, so the agent works in your checkout; \
            --worktree keeps it out";
        events.push(Event::notice(message));
    }
    if policy.commits && checkout.has_hooks_turned_off() {
        let message = "core.hooksPath is empty, as an agent's shell may set it, so your git hooks will \
            not run and a push may fail; to have them, start ralph from your own terminal";
        events.push(Event::warning(None, message));
    }
    if !tools.config.workers.is_empty() && !policy.commit_per_item {
        let message = "only the stories of a plan go to [[workers]], so this runs on this machine";
        events.push(Event::warning(None, message));
    }
    let mut readers = tools.everyone(policy.role).filter(|(_, role)| *role != Role::Worker);
    if tools.sandbox.is_none()
        && let Some((agent, role)) = readers.find(|(agent, _)| !agent.plugin.has("read-only"))
    {
        let (agent, role) = (&agent.name, word(role));
        events.push(Event::notice(format!(
            "{agent} has no read-only mode, so what it changes as the {role} is undone afterwards"
        )));
    }
    let Some(stories) = stories.filter(|_| tools.config.parallel.jobs > 1) else { return events };
    if info.head.commit.is_none() {
        let message = "there is no commit to make worktrees from, so stories run one at a time";
        events.push(Event::warning(None, message));
    } else if stories.plan.stories.iter().all(|story| story.depends_on.is_empty()) {
        let message = "the plan declares no dependency, so it is ordered only by priority and any \
            stories may run at once; add `dependsOn` where order matters";
        events.push(Event::warning(None, message));
    }
    events
}
