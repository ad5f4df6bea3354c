//! What a person has done with the stories since their run ended, which its journal cannot tell.

use std::collections::HashSet;

use super::story_of;
use crate::attempt::stored_plan::StoredPlan;
use crate::error::Result;
use crate::git::Checkout;
use crate::journal::{RunFolder, Store};
use crate::plan::Mark;
use crate::record::{Decision, Listed, RunInfo, Status};
use crate::story_actions::false_marks;
use crate::ui::feed::plan_path;

/// Brings the `items` of the newest `run` up to date, and returns the ids of those that changed.
pub fn update(
    checkout: &Checkout,
    run: &RunFolder,
    info: &RunInfo,
    items: &mut [Listed],
) -> Result<HashSet<String>> {
    let state = Store::of(checkout).state_with_inbox(run)?;
    let marked = Store::of(checkout).marked_since(&state)?;
    let is_on_branch = checkout.tip()?.branch == info.head.branch;
    let (mut plan, mut false_marks) = (None, Vec::new());
    if let Some(path) = plan_path(&checkout.top, info)
        && let Ok(stories) = match is_on_branch {
            true => StoredPlan::after(checkout, run, &state, &path),
            false => StoredPlan::backed_up(checkout, run, &path),
        }
    {
        false_marks = false_marks::find(checkout, info.head.branch.as_deref(), &path, &stories)?;
        plan = Some(stories.plan).filter(|_| is_on_branch);
    }
    let mut changed = HashSet::new();
    for item in items {
        let mark = plan.as_ref().and_then(|plan| story_of(plan, item)).map(|story| story.mark);
        let is_false = false_marks.iter().any(|mark| mark.id == item.id);
        let mark = if is_false { Some(Mark::Open) } else { mark };
        let now = match (mark, state.item(&item.id).decision) {
            (Some(Mark::Done), _) | (None, Some(Decision::Done)) => Status::Done,
            (_, Some(Decision::Skip)) => Status::Skipped,
            (_, Some(Decision::Reopen)) => Status::Open,
            (Some(Mark::Open), _) if item.state == Status::Done => Status::Open,
            _ => item.state,
        };
        let is_marked = marked.contains(&(item.id.clone(), item.title.clone()));
        if std::mem::replace(&mut item.state, now) != now || (is_marked && now == Status::Done) {
            changed.insert(item.id.clone());
        }
    }
    Ok(changed)
}
