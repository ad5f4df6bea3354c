//! `ralph plan`.

use std::path::Path;
use std::sync::mpsc;

use super::flags::AgentFlags;
use crate::config::{Config, Overrides, project_root};
use crate::error::{Exit, Result};
use crate::finish::Issues;
use crate::git::Checkout;
use crate::journal::Store;
use crate::plan::{self, Draft, Plan, Proposal, archive, progress};
use crate::record::WorkSpec;
use crate::runner::{self, Launch};
use crate::setup::Ask;
use crate::text::{count, one_line, shown_path};
use crate::ui::say;
use crate::work::planning::Planning;
use crate::{files, input};

#[derive(clap::Args)]
pub struct Args {
    /// The feature: text, a file or @file. With - or nothing, standard input
    spec: Vec<String>,
    /// Plan these issues: numbers, addresses or labels, with commas between. The text is then advice
    #[arg(long, value_name = "QUERY")]
    issues: Vec<String>,
    /// Ask nothing and write the plan, as happens without a terminal
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    flags: AgentFlags,
}

pub fn run(args: Args) -> Result<Exit> {
    let (root, json) = (project_root()?, args.flags.json);
    let flags = args.flags.over(Overrides::default());
    let config = Config::load(&root, &flags)?;
    let has_text = args.issues.is_empty() || !args.spec.is_empty();
    let typed =
        if has_text { input::given_text(&args.spec, "description")? } else { String::new() };
    let fetch = || Issues::fetch(&config, &Checkout::open(&root)?, &args.issues);
    let issues = (!args.issues.is_empty()).then(fetch).transpose()?;
    let (spec, title) = match &issues {
        Some(issues) => (issues.description(&typed), issues.title()),
        None => (typed.clone(), one_line(&typed, 48)),
    };
    let name = config.name.unwrap_or(title);
    let ask = if args.yes || json || !say::interactive() { Ask::Nobody } else { Ask::Person };
    let mut feedback = Vec::new();
    let mut earlier = None;
    loop {
        let (result, proposed) = mpsc::channel();
        let mut work = Planning::new(spec.clone(), name.clone(), ask == Ask::Person, result);
        if let Some(Proposal { draft, .. }) = &earlier {
            work = work.revising(draft.clone(), feedback.clone());
        }
        let launch = Launch::new(&root, WorkSpec::Planning, flags.clone());
        let launch = Launch { work: Some(Box::new(work)), ..launch };
        let exit = super::running::run(&root, json, || Ok(launch))?;
        let logs = Store::of(&Checkout::open(&root)?).side_run().turns();
        say::note(&format!("The planner's prompts and output are in {}", shown_path(&logs)));
        // If a change fails, the plan before it is still on offer.
        let fresh =
            proposed.try_recv().ok().map(|proposal| with_sources(proposal, issues.as_ref()));
        let Some(proposal) = fresh.or(earlier) else { return Ok(exit) };
        if !json {
            show(&proposal.draft);
        }
        let answer = ask.text("Write this plan? Say yes, no, or what to change", "yes")?;
        match answer.to_lowercase().trim_end_matches(['.', '!']) {
            "y" | "yes" | "ok" => return adopt(&root, &proposal).map(|()| Exit::Done),
            "n" | "no" => {
                say::note("Nothing is written.");
                return Ok(Exit::NeedsPerson);
            }
            _ => feedback.push(answer),
        }
        earlier = Some(proposal);
    }
}

/// Only an issue that was really fetched can be a story's source.
fn with_sources(mut proposal: Proposal, issues: Option<&Issues>) -> Proposal {
    match issues {
        Some(issues) => proposal.doubts.extend(issues.link(&mut proposal.draft)),
        None => proposal.draft.user_stories.iter_mut().for_each(|story| story.source_issue = None),
    }
    proposal
}

fn show(draft: &Draft) {
    for story in &draft.user_stories {
        let after = match story.depends_on.join(", ") {
            none if none.is_empty() => none,
            some => format!(" (after {some})"),
        };
        say::data(&format!("\n{}: {}{after}", story.id, one_line(&story.title, 200)));
        if !story.description.is_empty() {
            say::data(&format!("  {}", one_line(&story.description, 600)));
        }
        for criterion in &story.acceptance_criteria {
            say::data(&format!("  - {}", one_line(criterion, 300)));
        }
    }
    say::data("");
}

/// Makes the proposal the project's plan. The plan before it, and its log, go to the archive.
pub fn adopt(root: &Path, Proposal { draft, doubts }: &Proposal) -> Result<()> {
    let is_json = |path: &std::path::PathBuf| path.extension().is_some_and(|it| it == "json");
    let chosen = Config::load(root, &Overrides::default())?.prd.or_else(|| plan::find_json(root));
    let path = chosen.filter(is_json).unwrap_or_else(|| root.join(plan::FILE_NAME));
    let log_path = path.with_file_name(progress::FILE_NAME);
    let (former, log) = (files::read_optional(&path)?, files::read_optional(&log_path)?);
    if let Some(former) = former {
        let branch = Plan::parse(former.clone(), &path).ok().and_then(|plan| plan.branch);
        let has_log = log.is_some();
        let git = Checkout::open(root)?;
        if let Some(folder) =
            runner::archive(&git, &branch.unwrap_or_default(), &Some(former), &log)?
        {
            say::note(&format!("Archived the former plan in {}", shown_path(&folder)));
        }
        archive::note_branch(root, &draft.branch_name)?;
        if has_log {
            files::write_atomically(&log_path, &progress::header())?;
        }
    }
    files::write_atomically(&path, &draft.to_bytes())?;
    doubts.iter().take(20).for_each(|doubt| say::warning(doubt));
    let stories = count(draft.user_stories.len(), "story", "stories");
    say::note(&format!("Wrote {}: {stories} for {}", shown_path(&path), draft.branch_name));
    say::note("Next: ralph run");
    Ok(())
}
