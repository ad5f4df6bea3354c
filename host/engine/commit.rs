//! Putting verified work on the branch: the merge queue, the commit and its hooks.

use super::lane::Lane;
use super::site;
use super::{Engine, rules};
use crate::error::{Error, Result};
use crate::git::{Committed, Head, Merged, Oid, Worktree};
use crate::journal::event::{Base, Decision, Event, Failure, Grade};
use crate::journal::{Progress, Started};
use crate::text::{one_line, some_of};
use crate::verify;
use crate::work::{Files, Item, bytes};

pub enum Attempt {
    Landed,
    /// A hook changed the files to these, and nothing is committed.
    Changed(Oid),
    Refused(String),
    Stopped,
}

/// A commit that a hook had changed, taken back until its tree is verified. It is then used as it
/// is, since a hook that stamps each commit would never leave a second one alone.
pub type Stamped = Option<Oid>;

impl Engine<'_> {
    /// In a lane, joins the queue and moves the work onto the branch's newest commit.
    pub(super) fn put_on_tip<'e>(
        &'e self,
        lane: &mut Lane<'e>,
        item: &Item,
        started: &mut Started,
    ) -> Result<Option<Failure>> {
        if !lane.checkout.is_lane {
            return Ok(None);
        }
        let git = lane.git();
        let unresolved: Vec<&String> =
            started.conflicts.iter().filter(|path| has_markers(git, &started.tree, path)).collect();
        if !unresolved.is_empty() {
            lane.queue = None;
            return Ok(Some(rules::failure(&format!(
                "conflict markers are left in {}",
                some_of(&unresolved)
            ))));
        }
        lane.queue.get_or_insert_with(|| self.queue.lock().unwrap());
        let commit = self.tip()?.commit;
        if commit == started.base.commit {
            return Ok(None);
        }
        let landed = self.site.main.git.commits_since(started.base.commit.as_deref())?;
        let landed = some_of(&landed.into_iter().map(|(_, subject)| subject).collect::<Vec<_>>());
        let base = Base { tree: git.tree_of(commit.as_deref())?, commit };
        let merged = git.merge(&started.base.tree, &base.tree, &started.tree)?;
        let cause = self.conflict_cause(git, item, started, &merged, &landed)?;
        *started = Started { base, tree: merged.tree, conflicts: merged.conflicts };
        self.record_started(item, started)?;
        self.load(lane, item, started)?;
        self.recorder.record(Event::Rebased { item: item.id.clone(), onto: landed.clone() })?;
        Ok(cause.as_deref().map(rules::failure))
    }

    /// What to tell the agent of conflicts. A binary or deleted file shows only one side, so then
    /// the story's `own` work is saved.
    fn conflict_cause(
        &self,
        git: &Worktree,
        item: &Item,
        own: &Started,
        merged: &Merged,
        landed: &str,
    ) -> Result<Option<String>> {
        if merged.conflicts.is_empty() {
            return Ok(None);
        }
        let (marked, unmarked): (Vec<_>, Vec<_>) =
            merged.conflicts.iter().partition(|path| has_markers(git, &merged.tree, path));
        let conflicts = some_of(&merged.conflicts);
        let mut cause = format!(
            "other work reached the branch first ({landed}), and conflicts with this in {conflicts}"
        );
        if !marked.is_empty() {
            let names = some_of(&marked);
            cause +=
                &format!(". Both are now in {names}, with conflict markers: keep what each meant");
        }
        if !unmarked.is_empty() {
            let names = some_of(&unmarked);
            let what = format!("the work on {} before it conflicted in {names}", item.id);
            let saved = self.site.save(
                git,
                Some(&item.id),
                &own.tree,
                own.base.commit.as_deref(),
                &what,
            )?;
            cause += &format!(
                ". No markers can show that in {names}, where one side is binary, moved or deleted. The \
                other work's side is in HEAD and this story's in {saved}: compare them, and leave what is right"
            );
        }
        Ok(Some(cause))
    }

    /// The last snapshot of the lane must be `tree`.
    pub(super) fn commit(
        &self,
        lane: &mut Lane,
        item: &Item,
        tree: &str,
        stamped: &mut Stamped,
    ) -> Result<Attempt> {
        let (git, head, progress) = (lane.git(), self.tip()?, self.progress(&item.id));
        self.site.take_in(lane.checkout, None)?;
        let nature = self.site.nature;
        let is_empty = || Ok::<_, Error>(git.tree_of(head.commit.as_deref())? == tree);
        if !nature.commits || (!nature.separate_items && is_empty()?) {
            self.site.finish(item, None, "")?;
            return Ok(Attempt::Landed);
        }
        let (subject, entry) = (
            subject(item, nature.separate_items, self.crew.config.commit_subject.as_deref()),
            entry(&progress),
        );
        let message = message(&subject, &entry, &progress);
        self.recorder.record(Event::Committing {
            item: item.id.clone(),
            head: head.clone(),
            tree: tree.to_owned(),
            subject,
            entry: entry.clone(),
        })?;
        let written = self.site.work().files_when_done(&item.id, &entry)?;
        let (own_head, timeout) = (git.head()?, self.crew.config.limits.check_timeout);
        let committed = lane.checkout.show(written.clone()).and_then(|()| match stamped.take() {
            Some(commit) if git.changes(tree, &commit)?.is_empty() => {
                git.move_head(&Head { commit: Some(commit.clone()), ..own_head.clone() })?;
                Ok(Committed::Made(commit))
            }
            _ => git.commit(&message, &self.committed_files, timeout, &lane.stop),
        });

        let has_hooks = git.has_hooks();
        let restyled = has_hooks && self.adopt_style(lane, item, &written);
        let mut left = tree.to_owned();
        if let Ok(Committed::Made(commit)) = &committed {
            let made = git.tree_of(Some(commit))?;
            left = if has_hooks { git.snapshot(&made)? } else { made.clone() };
            if !has_hooks || (left == made && git.changes(tree, &made)?.is_empty()) {
                git.publish_index()?;
                self.site.deliver(item, &head, commit, &entry, lane.checkout.is_lane)?;
                lane.saw(&left);
                return Ok(Attempt::Landed);
            }
            *stamped = Some(commit.clone());
        }
        if git.head()? != own_head {
            git.clear_stale_locks(&own_head)?;
            git.move_head(&own_head)?;
        }
        self.site.lay_out(lane.checkout)?;
        self.recorder.record(Event::CommitAbandoned { item: item.id.clone() })?;
        if has_hooks {
            left = git.snapshot(tree)?;
        }
        Ok(match committed? {
            Committed::Stopped => Attempt::Stopped,
            Committed::Refused(said) if git.refuses_message(&message, timeout, &lane.stop) => {
                return Err(Error::new(format!(
                    "the commit-msg hook refuses ralph's message: {said}"
                ))
                .hint("set `commit_subject` in ralph.toml to a form that it accepts"));
            }
            Committed::Refused(said) if left == tree && !restyled => Attempt::Refused(format!(
                "a hook refused the commit: {}",
                crate::secrets::mask(&said)
            )),
            _ => Attempt::Changed(left),
        })
    }

    /// Whether a hook reformatted the work's own files, which then keep that format.
    fn adopt_style(&self, lane: &Lane, item: &Item, written: &Files) -> bool {
        let mut restyled = false;
        for (key, written) in written {
            let found = site::read(&lane.git().top.join(key));
            if let (Some(written), Some(found)) = (bytes(written), bytes(&found))
                && written != found
            {
                restyled |= self.site.work().restyle(&item.id, key, written, found);
                lane.checkout.forget_shown();
            }
        }
        restyled
    }
}

fn has_markers(git: &Worktree, tree: &str, path: &str) -> bool {
    let contents = git.file(tree, path.as_ref(), u64::MAX).ok().flatten();
    let is_marker = |line: &[u8]| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ");
    contents.is_some_and(|it| it.split(|&byte| byte == b'\n').any(is_marker))
}

fn subject(item: &Item, is_story: bool, template: Option<&str>) -> String {
    let (usual, columns) =
        if is_story { ("feat: {id} - {title}", 200) } else { ("feat: {title}", 66) };
    let parts = template
        .unwrap_or(usual)
        .split("{title}")
        .map(|it| it.replace("{id}", &one_line(&item.id, 100)));
    one_line(&parts.collect::<Vec<_>>().join(&one_line(&item.title, columns)), 500)
}

/// On what grounds the item is done.
fn entry(progress: &Progress) -> String {
    let passed = progress.verdicts.iter().filter(|verdict| verdict.verdict == Grade::Pass);
    let passed: Vec<String> = passed.map(|verdict| one_line(&verdict.label, 100)).collect();
    if progress.decision == Some(Decision::Done) {
        "Unverified: a person said that it is done.".into()
    } else if verify::confirms(&progress.verdicts) {
        format!("Verified by: {}", passed.join("; "))
    } else {
        "Unverified: no check confirmed it.".into()
    }
}

fn message(subject: &str, entry: &str, progress: &Progress) -> String {
    let folded = progress.agent_commits.iter().map(|it| format!("- {}\n", one_line(it, 200)));
    match folded.collect::<String>() {
        folded if folded.is_empty() => format!("{subject}\n\n{entry}\n"),
        folded => format!("{subject}\n\n{entry}\n\nThe agent's own commits:\n{folded}"),
    }
}
