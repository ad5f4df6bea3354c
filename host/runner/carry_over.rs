//! What people said about single stories outlives the run that heard it, until the story is settled.

use std::collections::HashSet;

use crate::error::Result;
use crate::journal::{InboxEntry, Store};
use crate::record::{Decision, Handover, Listed, Request, State, Status, WorkSpec};
use crate::work::Work;

/// Whether a request is a hint, saved work or feedback for one story.
pub fn is_for_a_story(request: &Request) -> bool {
    match request {
        Request::Hint { story, .. } => story.is_some(),
        Request::Decide { handover, .. } => !handover.is_empty() && handover.aim.is_none(),
        _ => false,
    }
}

/// The state of the plan's newest run, or `None` if `spec` is no plan.
fn earlier_state(store: &Store, spec: &WorkSpec) -> Option<State> {
    let WorkSpec::Stories { plan, .. } = spec else { return None };
    let is_same_plan = |state: &State| {
        let job = state.info.as_ref().map(|info| &info.job);
        matches!(job, Some(WorkSpec::Stories { plan: earlier, .. }) if earlier == plan)
    };
    let runs = store.runs();
    let mut states = runs.iter().rev().filter_map(|run| run.state().ok());
    Some(states.find(is_same_plan).unwrap_or_default())
}

/// `story redo` unmarks a story without a commit, so `git stash` marks it again. Opens those whose
/// feedback no run has read, and returns a warning for each.
pub fn reopen_sent_back(
    store: &Store,
    spec: &WorkSpec,
    work: &mut dyn Work,
) -> Result<Vec<String>> {
    let Some(earlier) = earlier_state(store, spec) else { return Ok(Vec::new()) };
    let mut sent_back = HashSet::new();
    store.inbox(earlier.inbox_position).read(|entry: InboxEntry, _| {
        if let Request::Decide { item, title, handover, .. } = entry.request {
            match handover.redo {
                Some(_) => sent_back.insert((item, title)),
                None => sent_back.remove(&(item, title)),
            };
        }
    })?;
    let mut warnings = Vec::new();
    for Listed { id, title, state } in work.backlog().items {
        if state == Status::Done
            && sent_back.contains(&(id.clone(), title))
            && work.mark(&id, Status::Open, "").is_ok()
        {
            warnings.push(format!("{id} still has your feedback to follow, so it is open again"));
        }
    }
    Ok(warnings)
}

/// The requests about single stories that still hold for a new run of `spec`, whose work is `items`.
pub fn requests(store: &Store, spec: &WorkSpec, items: &[Listed]) -> Result<Vec<Request>> {
    let Some(earlier) = earlier_state(store, spec) else { return Ok(Vec::new()) };
    let mut requests = Vec::new();
    for listed in &earlier.listed {
        let Some(known) = earlier.items.get(&listed.id) else { continue };
        let hints = known.hints.iter().cloned();
        requests.extend(hints.map(|text| Request::Hint { text, story: Some(listed.item()) }));
        requests.push(Request::Decide {
            item: listed.id.clone(),
            title: listed.title.clone(),
            decision: Decision::Reopen,
            handover: Handover {
                work: known.handover.work.clone().filter(|_| known.handover.aim.is_none()),
                redo: known.handover.redo.clone(),
                ..Handover::default()
            },
        });
    }
    store
        .inbox(earlier.inbox_position)
        .read(|entry: InboxEntry, _| requests.push(entry.request))?;

    let status = |id: &str, title: &str| {
        let listed = items.iter().find(|listed| listed.id == id && listed.title == title);
        listed.map(|listed| listed.state)
    };
    requests.retain(is_for_a_story);
    requests.retain(|request| match request {
        Request::Hint { story: Some(story), .. } => {
            status(&story.id, &story.title).is_some_and(|status| status != Status::Done)
        }
        Request::Decide { item, title, .. } => status(item, title) == Some(Status::Open),
        _ => false,
    });
    Ok(requests)
}
