//! Has the loop verify and commit a person's own work on a story, and tells what came of it.

use super::steer::BETWEEN_LOOKS;
use super::story::Target;
use crate::error::{Error, ErrorKind, Exit, Result};
use crate::git::Change;
use crate::journal::{self, Follower, RunFolder, Wanted};
use crate::record::{Event, Overrides, Record, Request, Status, WorkSpec};
use crate::runner::{self, Launch};
use crate::text::{shell_word, some_of, without_middle};
use crate::ui::say;
use crate::work::Work;

/// Follows a journal for what becomes of one request.
struct Outcome<'a> {
    request: &'a Request,
    id: &'a str,
    is_heard: bool,
    is_taken: bool,
    result: Option<Event>,
    /// What the run has saved meanwhile, which may be a later edit of the person's.
    saved: Vec<String>,
}

pub fn run(target: &Target, request: Request) -> Result<Exit> {
    let id = &target.story.id;
    let Request::Decide { handover, .. } = &request else { return Ok(Exit::Done) };
    if let Some(work) = &handover.work {
        let git = target.actions()?.git;
        let (before, after) = git.trees_around(work)?;
        let changes = git.changes(&before, &after)?;
        if !changes.is_empty() {
            say::note(&format!("The commit for {id} would change {}.", Change::names(&changes)));
        }
    }
    // A command that was killed has handed over these same files already.
    let earlier = target.state.item(id).handover;
    let is_taken = earlier.is_in_checkout && earlier.aim_under_way().is_some();
    let mut outcome = Outcome {
        request: &request,
        id,
        is_heard: false,
        is_taken,
        result: None,
        saved: Vec::new(),
    };
    let exit = if target.is_live {
        ask_the_run(target, &mut outcome)?;
        outcome.saved.iter().for_each(|saved| say::warning(saved));
        Exit::NeedsPerson
    } else {
        start_a_run(target, &mut outcome)?
    };
    match outcome.result {
        Some(Event::HandoverRefused { reason, .. }) => {
            let cause = if target.is_live { without_middle(&reason, 4000) } else { String::new() };
            let message = format!("nothing is committed, and {id} stands as it did\n{cause}");
            Err(Error::new(message.trim_end()).with_kind(ErrorKind::Failed).hint(format!(
                "fix what failed and run this again, or ask an agent with `ralph story {} {} ...`",
                if target.story.state == Status::Done { "redo" } else { "reopen" },
                shell_word(id)
            )))
        }
        Some(event) => {
            say::note(&match event {
                Event::Done { verified: true, .. } => format!("{id} is verified and committed."),
                Event::Done { .. } => format!("Your changes are committed as {id}, unverified."),
                _ => format!("{id} is taken out, and is open again."),
            });
            Ok(Exit::Done)
        }
        None => {
            say::warning(&format!("the run ended before your change to {id} was committed"));
            say::hint("run this command again");
            Ok(if exit == Exit::Done { Exit::NeedsPerson } else { exit })
        }
    }
}

fn ask_the_run(target: &Target, outcome: &mut Outcome) -> Result<()> {
    let Some(run) = target.store.newest_run() else { return Ok(()) };
    let mut journal = from_its_end(&run)?;
    target.store.post(outcome.request.clone())?;
    say::note("The run verifies it as soon as it has a job free. Waiting for that...");
    loop {
        let is_live = target.store.holder().is_some();
        outcome.read(&mut journal)?;
        if outcome.result.is_some() || !is_live {
            return Ok(());
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
}

fn start_a_run(target: &Target, outcome: &mut Outcome) -> Result<Exit> {
    let Target { git, store, .. } = target;
    let earlier = store.newest_run();
    let earlier = earlier.map(|run| from_its_end(&run).map(|journal| (run.number, journal)));
    let earlier = earlier.transpose()?;
    let mut launch = launch(target, outcome.request);
    launch.flags.worktree = Some(git.given_branch.is_some());
    let run =
        || super::running::run_on(&git.root, git.given_branch.as_deref(), false, || Ok(launch));
    let exit = if git.given_branch.is_some() && git.branch()? == git.given_branch {
        refuse_plan_edits(target)?;
        let exit = runner::lend_branch(git, say::warning, run)?;
        if store.newest_run().is_some_and(|run| run.state().is_ok_and(|state| state.resumable())) {
            say::hint("the run goes on only while its branch is not checked out: `git switch -`");
        }
        exit
    } else {
        run()?
    };
    let Some(run) = store.newest_run() else { return Ok(exit) };
    let resumed = earlier.filter(|(number, _)| *number == run.number);
    outcome.read(&mut resumed.map_or(Follower::new(run.journal(), 0), |(_, journal)| journal))?;
    Ok(exit)
}

/// A `--worktree` run reads the plan from its branch's commits, and not from a checkout of that.
fn refuse_plan_edits(target: &Target) -> Result<()> {
    let files = target.actions()?.stories.files();
    let mut edited = target.git.changed_files()?;
    edited.retain(|key| files.contains_key(key));
    let names: Vec<_> =
        edited.iter().map(|key| shell_word(&target.git.paths().name(key))).collect();
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("the run would not see your uncommitted edit to {}", some_of(&names)))
        .hint(format!(
            "`git commit -m \"Edit the plan\" -- {}`, and run this again",
            names.join(" ")
        )))
}

/// Goes on with the plan's run if it can go on, with the same checks either way.
fn launch(target: &Target, request: &Request) -> Launch {
    let root = &target.git.root;
    let plan = target.plan.as_deref().unwrap_or(root);
    let plan = plan.strip_prefix(root).unwrap_or(plan).to_owned();
    let can_resume = target.state.resumable() || target.state.awaits_a_person();
    let info = target.state.info.as_ref();
    let spec = info.filter(|_| can_resume).map(|info| info.job.clone());
    let flags = info.map(|info| info.flags.clone()).or_else(|| flags_of_older_run(target));
    Launch {
        resume: Some(true),
        request: Some(request.clone()),
        starts_no_agent: true,
        ..Launch::new(
            root,
            spec.unwrap_or(WorkSpec::Stories { plan, story: None }),
            flags.unwrap_or_default(),
        )
    }
}

/// Other work has run since. The plan's own run still says which agent and checks it had.
fn flags_of_older_run(target: &Target) -> Option<Overrides> {
    let wanted = Wanted { run: None, plan: target.plan.clone() };
    let info = journal::find(&target.git, &wanted).ok()?.run?.state().ok()?.info?;
    (info.head.branch == target.git.tip().ok()?.branch).then_some(info.flags)
}

fn from_its_end(run: &RunFolder) -> Result<Follower> {
    let mut journal = Follower::new(run.journal(), 0);
    journal.read(|_: Record, _| {})?;
    Ok(journal)
}

impl Outcome<'_> {
    fn read(&mut self, journal: &mut Follower) -> Result<()> {
        journal.read(|record: Record, _| match &record.event {
            Event::Steered { request, .. } => self.is_heard |= request == self.request,
            Event::HandoverTaken { item, .. } => self.is_taken |= self.is_heard && item == self.id,
            Event::Saved { item: None, reference, what, .. } if self.is_taken => {
                self.saved.push(format!("{reference} keeps {what}"));
            }
            Event::Done { item, .. }
            | Event::Reverted { item, .. }
            | Event::HandoverRefused { item, .. }
                if self.is_taken && item == self.id =>
            {
                self.result.get_or_insert(record.event);
            }
            _ => {}
        })
    }
}
