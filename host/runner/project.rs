//! Opening the project for a run: its work and its tools, and the checkout or the branch made ready.

use std::path::PathBuf;
use std::sync::Arc;

use super::own_branch;
use super::start::Start;
use super::{plan_branch, resume};
use crate::attempt::stored_plan::{self, BranchWork};
use crate::attempt::{self, SET_ASIDE, isolation, managed_files};
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::files::PARTIAL_PREFIX;
use crate::git::{Change, Checkout};
use crate::journal::{RunFolder, Store};
use crate::paths::{Contents, Files, OWN_FOLDERS};
use crate::record::{Event, Head, Role, State, TreeId, WorkSpec};
use crate::sandbox::{REJECTED_SUFFIX, Sandbox, is_distrusting};
use crate::story_actions::false_marks;
use crate::text::{shown_path, some_of};
use crate::toolset::Toolset;
use crate::verify;
use crate::work::{self, Stories, Work};

/// The checkout, once it is on the plan's branch, and the work that it holds.
pub struct Project {
    pub git: Checkout,
    pub work: Box<dyn Work>,
    pub tools: Toolset,
    pub stories: Option<Stories>,
    /// The files, if they hold uncommitted work that is not the run's.
    pub stray: Option<TreeId>,
    /// What `ralph init` left uncommitted, if worktrees must bring it into a commit.
    pub own_changes: Vec<Change>,
    /// `ralph.toml`.
    pub config_file: Contents,
    /// For a run with a branch of its own: where the checkout was, and its copies of the work's files.
    pub users: Option<(Head, Files)>,
    /// What the journal must know of the false marks that were found.
    pub doubts: Option<Event>,
}

impl Start<'_> {
    /// Reads the checkout, and changes nothing in it.
    pub fn open_on_branch(
        &self,
        git: Checkout,
        branch: &str,
        unfinished: Option<&(RunFolder, State)>,
    ) -> Result<Project> {
        let spec = &self.launch.spec;
        let paths = git.paths();
        let earlier = unfinished.map(|(_, state)| state);
        let backup =
            |key: &_| managed_files::read(&managed_files::copy_path(&unfinished?.0.backups(), key));
        // `ralph resume` and `ralph story` name no plan, and the checkout may be on any branch by now.
        let newest = self.store.newest_run().filter(|_| self.launch.resume == Some(true));
        let started_from = newest.and_then(|run| run.state().ok()?.info?.started_from);
        let start = stored_plan::starting_point(&git, branch, earlier.is_some())?;
        let (mut work, stories, seen) = if let WorkSpec::Stories { plan, story } = spec {
            let gathered = BranchWork::gather(&git, spec, &start, started_from.as_ref())?;
            let source = |key: &_| gathered.read(&git, key);
            let stories = Stories::open(&paths, plan, story.clone(), &source)?;
            stories.ensure_ready()?;
            stories.plan.warnings.iter().for_each(|warning| self.screen.warn(warning.clone()));
            (work::open(spec, &paths, &source, earlier)?, Some(stories), gathered.seen)
        } else {
            (work::open(spec, &paths, &|key| Ok(backup(key)), earlier)?, None, Files::new())
        };

        let doubts = self.open_false_marks(&git, &mut *work)?;

        let key = paths.key(config::FILE_NAME);
        let is_users = started_from
            .as_ref()
            .map_or(Ok(true), |head| stored_plan::is_users_copy(&git, head, &key))?;
        let in_checkout = paths.read(&key)?.filter(|_| is_users);
        let (config, config_file) = match backup(&key).filter(|_| in_checkout.is_none()) {
            Some(kept) => {
                let text = crate::input::decode(&kept, config::FILE_NAME)?;
                (Config::from_text(&git.root, &text, &self.launch.flags)?, Some(kept))
            }
            None => (Config::load(&git.root, &self.launch.flags)?, paths.read(&key)?),
        };
        let mut tools = self.tools_for(&git, &*work, config)?;
        let git = git.leaving_out(work::managed_keys(&paths, &*work));
        copy_to_worktrees(&mut tools, uncommitted_references(&git, stories.as_ref())?);
        if earlier.is_some() || self.launch.request.is_some() || !work.backlog().is_complete {
            own_branch::ensure_config_has_edits(&git, branch, &start, &config_file)?;
            if stories.is_some() {
                self.tell_if_stacked(&git, branch, &tools)?;
            }
            own_branch::enter(&git, branch, &start)?;
        }
        exclude_own_files(&git)?;
        if earlier.is_none() {
            git.note_ignored()?;
            self.tell_of_uncommitted(&git)?;
            if let Some(head) = git.resolve("HEAD")?
                && !git.is_ancestor(&head, &start)?
            {
                self.screen.note(format!(
                    "The run goes on with {branch}, which lacks your newest commits. \
                    `ralph catch-up` there brings it up to date."
                ));
            }
        }
        let users = Some((started_from.map_or_else(|| git.head(), Ok)?, seen));
        Ok(Project {
            git,
            work,
            tools,
            stories,
            stray: None,
            own_changes: Vec::new(),
            config_file,
            users,
            doubts,
        })
    }

    fn open_false_marks(&self, git: &Checkout, work: &mut dyn Work) -> Result<Option<Event>> {
        let WorkSpec::Stories { plan, .. } = &self.launch.spec else { return Ok(None) };
        let marks = false_marks::find(git, None, &git.root.join(plan), work)?;
        let doubts = false_marks::doubts(&marks);
        false_marks::reopen(work, marks).into_iter().for_each(|warning| self.screen.warn(warning));
        Ok(doubts)
    }

    fn tell_if_stacked(&self, git: &Checkout, branch: &str, tools: &Toolset) -> Result<()> {
        let warning = plan_branch::note_if_stacked(git, branch, &tools.config.base_branch())?;
        warning.into_iter().for_each(|warning| self.screen.warn(warning));
        Ok(())
    }

    fn tell_of_uncommitted(&self, git: &Checkout) -> Result<()> {
        let mut paths = git.changed_files()?;
        paths.retain(|path| !git.is_left_out(path));
        if !paths.is_empty() {
            let names =
                some_of(&paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>());
            self.screen.note(format!("The run does not see your uncommitted changes to {names}."));
        }
        Ok(())
    }

    pub fn open_in_place(
        &self,
        git: Checkout,
        given: Option<Box<dyn Work>>,
        stories: Option<Stories>,
        unfinished: Option<&(RunFolder, State)>,
    ) -> Result<Project> {
        let paths = git.paths();
        let earlier = unfinished.map(|(_, state)| state);
        let open = || work::open(&self.launch.spec, &paths, &|key| paths.read(key), earlier);
        let mut work = given.map_or_else(open, Ok)?;
        let doubts = self.open_false_marks(&git, &mut *work)?;
        let tools = self.load_tools(&git, &*work)?;
        if let Some(operation) = git.unfinished_operation()? {
            return Err(Error::new(format!("a {operation} is under way in this checkout"))
                .hint(format!("finish it, or give it up with `git {operation} --abort`")));
        }
        let git = git.leaving_out(work::managed_keys(&paths, &*work));
        let git = git.leaving_out(self.launch.left_out.clone());
        let mut tree = self.first_snapshot(&git, unfinished.is_some())?;
        let output = own_output(&git, git.changes(&git.head_tree()?, &tree)?);
        if !output.is_empty() {
            git.exclude_logs(output)?;
            tree = git.snapshot(&git.head_tree()?)?;
        }
        let config_file = paths.read(&paths.key(config::FILE_NAME))?;
        let mut project = Project {
            git,
            work,
            tools,
            stories,
            stray: None,
            own_changes: Vec::new(),
            config_file,
            users: None,
            doubts,
        };
        let has_stray = self.has_stray_work(&project, &tree, unfinished)?;
        project.stray = has_stray.then_some(tree);

        let Some(stories) = &project.stories else { return Ok(project) };
        if let Some(branch) = &stories.plan.branch
            && let Some(holder) = Store::of(&project.git.clone().with_given_branch(branch)).holder()
        {
            return Err(Error::new(format!(
                "a loop is already running on {branch}, in a worktree: process {}",
                holder.pid
            ))
            .hint("follow it with `ralph watch`, or end it with `ralph cancel`"));
        }
        own_branch::refuse_outdated_plan(&project.git, stories)?;
        let head = project.git.head()?;
        if let Some(branch) = &stories.plan.branch {
            self.tell_if_stacked(&project.git, branch, &project.tools)?;
        }
        if let Some(folder) = plan_branch::enter(&project.git, &self.store, stories)? {
            self.screen.note(format!("Archived the former plan in {}", shown_path(&folder)));
        }
        let is_replaced =
            stories.files().iter().any(|(key, was)| paths.read(key).is_ok_and(|now| now != *was));
        if is_replaced {
            project.work = open()?;
            project.git = project.git.leaving_out(work::managed_keys(&paths, &*project.work));
        }
        let now = project.git.head()?;
        if is_replaced || now != head {
            let doubts = self.open_false_marks(&project.git, &mut *project.work)?;
            project.doubts = doubts.or(project.doubts);
        }
        if now.commit != head.commit {
            project.tools = self.load_tools(&project.git, &*project.work)?;
            project.config_file = paths.read(&paths.key(config::FILE_NAME))?;
            project.stray =
                has_stray.then(|| project.git.snapshot(&project.git.head_tree()?)).transpose()?;
        }
        if uses_worktrees(&project.tools, &*project.work, &project.git)? {
            project.own_changes = self.own_changes(&project.git)?;
            // A copy is left out of every commit, so the user's uncommitted work must not be one.
            let mut ignored = uncommitted_references(&project.git, Some(stories))?;
            let seen_by_git = project.git.committable(ignored.clone())?;
            ignored.retain(|key| !seen_by_git.contains(key));
            copy_to_worktrees(&mut project.tools, ignored);
        }
        stories.plan.warnings.iter().for_each(|warning| self.screen.warn(warning.clone()));
        Ok(project)
    }

    fn own_changes(&self, git: &Checkout) -> Result<Vec<Change>> {
        let tree = git.snapshot(&git.head_tree()?)?;
        let stray = plan_branch::stray_changes(git, &tree, self.is_own_change)?;
        let mut own = git.changes(&git.head_tree()?, &tree)?;
        own.retain(|change| stray.iter().all(|other| other.path != change.path));
        Ok(own)
    }

    fn load_tools(&self, git: &Checkout, work: &dyn Work) -> Result<Toolset> {
        self.tools_for(git, work, Config::load(&git.root, &self.launch.flags)?)
    }

    fn tools_for(&self, git: &Checkout, work: &dyn Work, config: Config) -> Result<Toolset> {
        let policy = work.policy();
        let backlog = work.backlog();
        let tools = Toolset::with_config(config, policy.role, &backlog.agents())?;
        match &tools.sandbox {
            Some(settings) => {
                let tried = git.clone().with_sandbox(Some(settings), Arc::new(drop))?.sandbox;
                for path in tried.iter().flat_map(Sandbox::missing_paths) {
                    self.screen
                        .warn(format!("[sandbox] names {}, which does not exist", path.display()));
                }
            }
            None => git.trust_again()?,
        }
        if !backlog.is_complete {
            let is_remote = uses_workers(&tools, work);
            if is_remote {
                crate::worker::ensure_code_can_travel(git)?;
            }
            let is_needed =
                |role| !is_remote && (role != Role::Worker || !self.launch.starts_no_agent);
            for (agent, role) in tools.everyone(policy.role).filter(|(_, role)| is_needed(*role)) {
                agent.ensure_usable(&git.root, attempt::access(role))?;
            }
            if policy.commits {
                git.ensure_identity()?;
            }
            ensure_worktrees_work(git, &tools, work)?;
        }
        Ok(tools)
    }

    /// Also settles what the run's snapshots will see.
    fn first_snapshot(&self, git: &Checkout, is_resumed: bool) -> Result<TreeId> {
        exclude_own_files(git)?;
        let flagged = git.clear_index_flags()?;
        if !flagged.is_empty() {
            let names =
                some_of(&flagged.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>());
            self.screen.warn(format!(
                "git is set to ignore changes to {names}, so an agent's edits there may be checked and not \
                committed; `git ls-files -v` shows such flags"
            ));
        }
        if is_resumed {
            git.reuse_snapshot_index()?;
            return git.snapshot(&git.head_tree()?);
        }
        git.reset_snapshot_index()?;
        git.note_ignored()?;
        let snapshot = git.full_snapshot(&git.head_tree()?)?;
        if !snapshot.empty_repositories.is_empty() {
            git.exclude_artifacts(snapshot.empty_repositories)?;
        }
        Ok(snapshot.tree)
    }

    /// Whether there is uncommitted work that is not this run's own. A plan refuses to start then,
    /// unless it is told to.
    fn has_stray_work(
        &self,
        project: &Project,
        tree: &TreeId,
        unfinished: Option<&(RunFolder, State)>,
    ) -> Result<bool> {
        let Project { git, work, tools, .. } = project;
        let policy = work.policy();
        let uses_worktrees = uses_worktrees(tools, &**work, git)?;
        let is_ours = unfinished.is_some_and(|(run, _)| {
            let state = self.store.state_with_inbox(run).unwrap_or_default();
            let was_isolated = state.info.as_ref().is_some_and(|info| info.isolated);
            let is_as_found = state.origin.as_ref().is_some_and(|origin| origin.tree == *tree);
            let has_work = state.under_way().iter().any(|(id, _)| {
                resume::goes_on(&state, &**work, id)
                    && !resume::is_renumbered(&state.listed, &**work, id)
            });
            // A run in worktrees goes on beside whatever the user is doing.
            !policy.commit_per_item || is_as_found || has_work || (was_isolated && uses_worktrees)
        });
        // Whoever hands work over has looked at the files already.
        let is_ours = is_ours || self.launch.request.is_some();
        if is_ours || policy.role != Role::Worker || work.backlog().is_complete {
            return Ok(false);
        }
        let mut stray = plan_branch::stray_changes(git, tree, self.is_own_change)?;
        // No worktree will ever see a file that is only here.
        stray.retain(|change| !uses_worktrees || change.old.is_some());
        if policy.commit_per_item && !self.launch.allow_dirty && !stray.is_empty() {
            return Err(Error::new(format!(
                "there is uncommitted work: {}",
                Change::names(&stray)
            ))
            .hint("commit or stash it, or have git ignore it")
            .hint(
                "if it is your work on a story, `ralph story done ID --verify` commits it as that",
            )
            .hint(
                "or pass --allow-dirty: it is then saved under a ref, and stays among the files",
            ));
        }
        Ok(!stray.is_empty())
    }
}

/// The files that the prompts name, or that lie in a folder that they name, and that no commit has.
fn uncommitted_references(git: &Checkout, stories: Option<&Stories>) -> Result<Vec<PathBuf>> {
    let paths = git.paths();
    let references = stories.iter().flat_map(|stories| stories.plan.references());
    let mut found = Vec::new();
    for key in references.map(|path| paths.key(path)).filter(|key| key.is_relative()) {
        found.extend(git.untracked_files(&[config::Workspace::reference_pattern(&key)])?);
    }
    found.retain(|key| !git.is_left_out(key));
    Ok(found)
}

fn copy_to_worktrees(tools: &mut Toolset, references: Vec<PathBuf>) {
    let patterns = references.iter().map(|key| config::Workspace::reference_pattern(key));
    tools.config.workspace.copy.extend(patterns);
}

fn ensure_worktrees_work(git: &Checkout, tools: &Toolset, work: &dyn Work) -> Result<()> {
    let is_parallel = uses_worktrees(tools, work, git)?;
    if is_parallel {
        // An older git would fail only once two stories were paid for.
        let empty = git.tree_of(None)?;
        git.merge(&empty, &empty, &empty).map_err(|error| error.hint("or run with --jobs 1"))?;
    }
    if is_parallel || git.given_branch.is_some() {
        let mut commands = verify::commands(&tools.verifiers);
        commands
            .extend(work.backlog().open.iter().filter_map(|open| work.goal(&open.item.id).check));
        isolation::refuse_absolute_paths(git, &commands)?;
    }
    Ok(())
}

/// The new files among `changes` to which ralph's output goes, as with `ralph run >log`.
fn own_output(git: &Checkout, changes: Vec<Change>) -> Vec<PathBuf> {
    let streams = [rustix::fs::fstat(std::io::stdout()), rustix::fs::fstat(std::io::stderr())];
    let is_output = |path: &PathBuf| {
        let Ok(file) = rustix::fs::lstat(git.top.join(path)) else { return false };
        streams.iter().flatten().any(|out| (out.st_dev, out.st_ino) == (file.st_dev, file.st_ino))
    };
    let new = changes.into_iter().filter(|change| change.old.is_none());
    new.map(|change| change.path).filter(is_output).collect()
}

fn exclude_own_files(git: &Checkout) -> Result<()> {
    let mut own = OWN_FOLDERS.map(String::from).to_vec();
    own.extend([format!("{PARTIAL_PREFIX}*"), SET_ASIDE.into(), "nohup.out".into()]);
    own.extend(is_distrusting().then(|| format!("*{REJECTED_SUFFIX}")));
    git.exclude(&own)
}

/// Only the stories of a plan can go to another machine.
pub fn uses_workers(tools: &Toolset, work: &dyn Work) -> bool {
    !tools.config.workers.is_empty() && work.policy().commit_per_item
}

/// Whether the stories leave the checkout, even if the run has no branch of its own.
pub fn uses_worktrees(tools: &Toolset, work: &dyn Work, git: &Checkout) -> Result<bool> {
    Ok(uses_workers(tools, work) || jobs(tools, work, git)? > 1)
}

pub fn jobs(tools: &Toolset, work: &dyn Work, git: &Checkout) -> Result<usize> {
    let wanted = tools.config.parallel.jobs.min(work.backlog().items.len());
    // Worktrees are made from a commit.
    let is_possible = wanted > 1 && work.policy().commit_per_item && git.tip()?.commit.is_some();
    Ok(if is_possible { wanted } else { 1 })
}
