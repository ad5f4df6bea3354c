//! What people said about single stories outlives the run that heard it, until the story is settled.

use crate::error::Result;
use crate::git::Checkout;
use crate::journal::{self, InboxEntry, Store};
use crate::record::{Decision, Handover, Listed, Request, Status, WorkSpec};

/// Whether a request is a hint, saved work or feedback for one story.
pub fn is_for_a_story(request: &Request) -> bool {
    match request {
        Request::Hint { story, .. } => story.is_some(),
        Request::Decide { handover, .. } => !handover.is_empty() && handover.aim.is_none(),
        _ => false,
    }
}

/// The requests about single stories that still hold for a new run of `spec`, whose work is `items`.
pub fn requests(git: &Checkout, spec: &WorkSpec, items: &[Listed]) -> Result<Vec<Request>> {
    let WorkSpec::Stories { plan, .. } = spec else { return Ok(Vec::new()) };
    let earlier = journal::newest_state_of(git, &git.root.join(plan));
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
    Store::of(git)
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
