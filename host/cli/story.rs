//! `ralph story`.

use std::path::{Path, PathBuf};

use super::steer::{BETWEEN_LOOKS, open};
use crate::attempt::stored_plan::StoredPlan;
use crate::config::project_root;
use crate::error::{Error, Exit, Result};
use crate::finish::Follower;
use crate::git::{Change, Checkout};
use crate::journal::{self, Found, RunFolder, Store, Wanted};
use crate::record::{
    Aim, Decision, Handover, Listed, Request, State, Status, TODO_PREFIX, WorkSpec,
};
use crate::story_actions::StoryActions;
use crate::text::shell_word;
use crate::ui::watch::{Chosen, StoryAction};
use crate::ui::{self, Advice, say};
use crate::work::{Stories, Work};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The plan [default: the newest run's, or else the project's]
    #[arg(long, value_name = "PATH", global = true)]
    prd: Option<PathBuf>,
    /// The run whose plan it is, if several are going on
    #[arg(long, value_name = "N", conflicts_with = "prd", global = true)]
    run: Option<u32>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Mark a story as done: on your word, or by verifying and committing your own changes
    Done {
        #[command(flatten)]
        story: Id,
        /// Verify your uncommitted changes and commit them as this story, or exit 1
        #[arg(long)]
        verify: bool,
        /// Take the changes from this branch or commit instead
        #[arg(long, value_name = "REVISION", requires = "verify")]
        from: Option<String>,
    },
    /// Leave a story out until it is reopened
    Skip(Id),
    /// Open a story again
    Reopen {
        #[command(flatten)]
        story: Id,
        /// Go on from the work that was saved when it was blocked or skipped
        #[arg(long)]
        with_work: bool,
    },
    /// Open a done story again, and tell the agent what is wrong with it
    Redo {
        #[command(flatten)]
        story: Id,
        /// What is wrong
        #[arg(required = true)]
        feedback: Vec<String>,
    },
    /// Take a story's change out in a new, verified commit, and open the story again
    Revert(Id),
}

#[derive(clap::Args)]
struct Id {
    /// The story's id, or during `ralph loop` a todo's
    id: String,
}

/// The story or todo that a command is about.
pub struct Target {
    pub git: Checkout,
    pub store: Store,
    /// Of the newest run, if that was of this work.
    pub state: State,
    /// `None` for a todo.
    pub plan: Option<PathBuf>,
    pub story: Listed,
    pub is_live: bool,
    pub advice: Advice,
    stories: Option<Stories>,
}

impl Target {
    pub fn find(id: &str, wanted: &Wanted) -> Result<Self> {
        let found = open(wanted)?;
        if let Some(plan) = plan_beside_task(&found, id).filter(|_| wanted.plan.is_none()) {
            return Self::find(id, &Wanted { run: None, plan: Some(plan) });
        }
        let prd =
            if wanted.run.is_some() { plan_of_older_run(&found)? } else { wanted.plan.clone() };
        let Found { mut git, store, .. } = found;
        let state = store.newest_run().map(|run| store.state_with_inbox(&run)).transpose()?;
        let mut state = state.unwrap_or_default();
        let is_live = store.holder().is_some();
        let is_unfinished = is_live || state.resumable() || state.awaits_a_person();
        let job = state.info.as_ref().map(|info| (&info.job, git.top.join(&info.folder)));
        let earlier_plan = match &job {
            Some((WorkSpec::Stories { plan, .. }, root)) => Some(root.join(plan)),
            _ => None,
        };
        let is_there =
            git.given_branch.is_some() || earlier_plan.as_deref().is_some_and(Path::exists);
        let plan = match job {
            Some((WorkSpec::Task { .. }, _)) if prd.is_none() && is_unfinished => None,
            // Between the runs of `ralph follow`, a story is one of the user's own plan.
            Some((WorkSpec::Stories { plan, .. }, root))
                if prd.is_none() && is_there && (is_live || !Follower::wrote(plan)) =>
            {
                let project = Checkout::open(&root)?;
                git = match &git.given_branch {
                    Some(branch) => project.with_given_branch(branch),
                    None => project,
                };
                earlier_plan.clone()
            }
            _ => Some(git.root.join(super::run::find_plan(&git.root, prd)?)),
        };
        let branch = git.tip()?.branch;
        let is_elsewhere = state.info.as_ref().is_some_and(|info| info.head.branch != branch);
        if !is_live && plan.is_some() && (plan != earlier_plan || is_elsewhere) {
            state = State::default();
        }
        // During a turn the plan is in the agent's hands, and may be unreadable for a moment.
        let stories =
            plan.as_deref().map(|plan| StoredPlan::open(&git, plan).map(|plan| plan.stories));
        let stories = if is_live { stories.and_then(Result::ok) } else { stories.transpose()? };
        let listing = match &stories {
            Some(stories) if !is_live => stories.backlog().items,
            _ => state.listing(),
        };
        let story = find_in(&listing, id)?.clone();
        let advice = Advice::new(&git, wanted.run);
        Ok(Self { git, store, state, plan, story, is_live, advice, stories })
    }

    pub fn actions(&self) -> Result<StoryActions<'_>> {
        let stories = self.stories.as_ref().ok_or_else(|| {
            Error::new(format!("{} is no story of a plan", ui::item_name(&self.story.id)))
                .hint("a todo can only be marked done, skipped or reopened")
        })?;
        Ok(StoryActions::new(&self.git, &self.store, stories, &self.state, &self.story))
    }

    /// Posts a decision, and sees that the plan shows it.
    fn decide(&self, request: Request) -> Result<()> {
        let Request::Decide { decision, .. } = request else { return Ok(()) };
        if !self.is_live {
            self.edit_plan(decision)?;
        }
        let position = self.store.post(request)?;
        // A run owns its plan, so the file is edited here only if the run ended before it could.
        if self.is_live && !is_read(&self.store, position)? {
            self.edit_plan(decision)?;
        }
        Ok(())
    }

    fn edit_plan(&self, decision: Decision) -> Result<()> {
        let Some(plan) = self.plan.as_deref().filter(|_| decision != Decision::Skip) else {
            return Ok(());
        };
        StoredPlan::open(&self.git, plan)?.set_done(&self.story.id, decision == Decision::Done)
    }

    pub fn say_how_to_use(&self, saved_work: &str) {
        let advice = self.advice.when_set_aside(&self.story.id, Some(saved_work));
        advice.iter().for_each(|advice| say::hint(advice));
    }

    fn say_what_comes_next(&self) {
        if self.is_live {
            return;
        }
        let can_resume = self.state.resumable() || self.state.awaits_a_person();
        say::hint(match self.git.given_branch {
            _ if can_resume => "`ralph resume` goes on",
            Some(_) => "`ralph run --worktree` goes on",
            None => "`ralph run` goes on",
        });
    }
}

pub fn run(args: Args) -> Result<Exit> {
    let (Action::Done { story, .. }
    | Action::Skip(story)
    | Action::Reopen { story, .. }
    | Action::Redo { story, .. }
    | Action::Revert(story)) = &args.action;
    let target = Target::find(&story.id, &Wanted { run: args.run, plan: args.prd })?;
    let own = Checkout::open(&project_root()?)?;
    match args.action {
        Action::Done { from: Some(revision), .. } => {
            let actions = target.actions()?;
            let (request, left) =
                (actions.finish_from(&revision)?, actions.managed_edits(&revision)?);
            let exit = super::hand_over::run(&target, request)?;
            if !left.is_empty() {
                let names = Change::names(&left);
                say::warning(&format!(
                    "your edits to {names} stay on {revision}: make them here too"
                ));
            }
            Ok(exit)
        }
        Action::Done { verify: true, .. } => {
            let exit =
                super::hand_over::run(&target, target.actions()?.finish(&own, Aim::Finish)?)?;
            if exit == Exit::Done && own.branch()? != target.git.tip()?.branch {
                say::hint("your checkout still has these changes; `git stash -u` puts them aside");
            }
            Ok(exit)
        }
        Action::Done { .. } => match vouched_work(&target, &own) {
            Some(request) => super::hand_over::run(&target, request),
            None => mark(&target, Decision::Done),
        },
        Action::Skip(_) => mark(&target, Decision::Skip),
        Action::Reopen { with_work: false, .. } => mark(&target, Decision::Reopen),
        Action::Reopen { .. } => {
            let actions = target.actions()?;
            let request = actions.reopen_with_work()?;
            if !target.is_live && actions.has_saved_work_in(&own)? {
                say::warning("the agent gets the work as it was saved, without your edits to it");
                say::hint("`git stash -u` puts those aside, which a run in this checkout needs");
            }
            reopen(&target, request, "goes on from its saved work")
        }
        Action::Redo { feedback, .. } => {
            reopen(&target, target.actions()?.redo(&feedback.join(" "))?, "has your feedback")
        }
        Action::Revert(_) => revert(&target),
    }
}

/// A person who got a story's saved work back and calls it done means that work. Left among the
/// files, it would go into another story's commit.
fn vouched_work(target: &Target, own: &Checkout) -> Option<Request> {
    let actions = target.actions().ok()?;
    actions.has_saved_work_in(own).ok()?.then(|| actions.finish(own, Aim::Vouch).ok())?
}

fn mark(target: &Target, decision: Decision) -> Result<Exit> {
    let Listed { id, title, state } = target.story.clone();
    if state == Status::Done && decision == Decision::Skip {
        return Err(Error::new(format!("{id} is done already")).hint("reopen it first"));
    }
    let handover = Handover::default();
    target.decide(Request::Decide { item: id.clone(), title, decision, handover })?;
    let name = ui::item_name(&id);
    say::note(&match decision {
        Decision::Done => format!("{name} is done on your word, unverified."),
        Decision::Skip => format!("{name} is skipped until `ralph story reopen`."),
        Decision::Reopen => format!("{name} is open again."),
    });
    if matches!(target.state.item(&id).settled, Some(Status::Blocked | Status::Skipped))
        && let Some(reference) = crate::story_actions::saved_reference(&target.store, &target.story)
    {
        say::warning(&format!("the work on {id} is set aside, and is not among the files"));
        if decision == Decision::Done || target.plan.is_none() {
            say::hint(&format!("to get it back: {}", ui::recovery(&reference)));
        } else {
            target.say_how_to_use(&reference);
        }
    }
    Ok(Exit::Done)
}

fn reopen(target: &Target, request: Request, how: &str) -> Result<Exit> {
    target.decide(request)?;
    say::note(&format!("{} is open again, and its agent {how}.", target.story.id));
    target.say_what_comes_next();
    Ok(Exit::Done)
}

fn revert(target: &Target) -> Result<Exit> {
    let actions = target.actions()?;
    let request = actions.revert()?;
    let id = shell_word(&target.story.id);
    actions.dependents_warning().iter().for_each(|warning| say::warning(warning));
    let before = target.git.tip()?.commit;
    let exit = super::hand_over::run(target, request)?;
    if exit == Exit::Done {
        if let Some(before) = before.filter(|_| target.git.given_branch.is_none()) {
            super::reverify::warn_of_old_install(&target.git, &before);
        }
        say::hint(&format!(
            "`ralph hint --story {id} \"...\"` advises the next try, and `ralph story skip {id}` leaves it out"
        ));
    }
    Ok(exit)
}

/// The dashboard shows what comes of it.
pub fn act_from_dashboard(run: u32, id: &str, action: StoryAction) -> Result<Option<String>> {
    let target = Target::find(id, &Wanted { run: Some(run), plan: None })?;
    let actions = target.actions()?;
    let request = match &action {
        StoryAction::Verify => actions.finish(&Checkout::open(&project_root()?)?, Aim::Finish),
        StoryAction::ReopenWithWork => actions.reopen_with_work(),
        StoryAction::Redo(feedback) => actions.redo(feedback),
        StoryAction::Revert => actions.revert(),
    };
    match action {
        StoryAction::ReopenWithWork | StoryAction::Redo(_) => target.decide(request?)?,
        StoryAction::Verify | StoryAction::Revert => _ = target.store.post(request?)?,
    }
    Ok(actions.dependents_warning().filter(|_| action == StoryAction::Revert))
}

/// With no run to ask, the dashboard has closed, and the command does the work.
pub fn act_after_dashboard(Chosen { run: number, id, action }: Chosen) -> Result<Exit> {
    let story = Id { id };
    let action = match action {
        StoryAction::Verify => Action::Done { story, verify: true, from: None },
        StoryAction::ReopenWithWork => Action::Reopen { story, with_work: true },
        StoryAction::Redo(feedback) => Action::Redo { story, feedback: vec![feedback] },
        StoryAction::Revert => Action::Revert(story),
    };
    run(Args { action, prd: None, run: Some(number) })
}

/// The project's plan, if `found` is a task without such a todo, and on another branch than the plan.
fn plan_beside_task(found: &Found, id: &str) -> Option<PathBuf> {
    let state = found.run.as_ref()?.state().ok()?;
    let is_plan = matches!(state.info.as_ref()?.job, WorkSpec::Stories { .. });
    if is_plan || find_in(&state.listing(), id).is_ok() {
        return None;
    }
    let plan = found.git.root.join(super::run::find_plan(&found.git.root, None).ok()?);
    let own = journal::find(&found.git, &Wanted { run: None, plan: Some(plan.clone()) }).ok()?;
    (own.git.given_branch != found.git.given_branch).then_some(plan)
}

/// The plan of a run that is not the newest. Its stories must not be taken for another plan's.
fn plan_of_older_run(Found { git, store, run }: &Found) -> Result<Option<PathBuf>> {
    let Some(info) = run.as_ref().and_then(RunFolder::first_info) else { return Ok(None) };
    if store.holder().is_none() && git.tip()?.branch != info.head.branch {
        let message = format!("run {} worked on {}, which is not checked out", info.run, info.head);
        return Err(Error::new(message).hint("switch to that first"));
    }
    let newest = store.newest_run().and_then(|run| run.first_info());
    Ok(match &info.job {
        WorkSpec::Stories { plan, .. } if newest.is_some_and(|newest| newest.job != info.job) => {
            Some(git.top.join(&info.folder).join(plan))
        }
        _ => None,
    })
}

fn find_in<'a>(listing: &'a [Listed], id: &str) -> Result<&'a Listed> {
    let is_todo = |listed: &&Listed| listed.id.strip_prefix(TODO_PREFIX) == Some(id);
    let found = listing.iter().find(|listed| listed.id == id);
    found.or_else(|| listing.iter().find(is_todo)).ok_or_else(|| {
        Error::new(format!("there is no story `{id}`"))
            .suggest(id, listing.iter().map(|listed| listed.id.as_str()))
    })
}

/// Waits for the run to read its inbox up to `position`. False if it ended first.
fn is_read(store: &Store, position: u64) -> Result<bool> {
    for _ in 0..200 {
        let is_live = store.holder().is_some();
        let state = store.newest_run().map(|run| run.state()).transpose()?;
        if state.is_some_and(|state| state.inbox_position >= position) {
            break;
        } else if !is_live {
            return Ok(false);
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    Ok(true)
}
