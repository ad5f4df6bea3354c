//! HEAD, branches, history, and the refs under which ralph saves work.

use super::{Checkout, answer, text};
use crate::error::{Error, Result};
use crate::record::{CommitId, Head, TreeId};

pub const PINS: &str = "refs/ralph-pins/";

impl Checkout {
    pub fn head(&self) -> Result<Head> {
        let both = ["rev-parse", "--revs-only", "HEAD^{commit}", "--symbolic-full-name", "HEAD"];
        Ok(match self.run(both)?.split_once('\n') {
            Some((commit, name)) => Head {
                branch: name.strip_prefix("refs/heads/").map(str::to_owned),
                commit: Some(CommitId::new(commit)),
            },
            // That names no branch which has no commit yet.
            None => Head { branch: self.branch()?, commit: self.resolve("HEAD")? },
        })
    }

    /// The branch that is checked out.
    pub fn branch(&self) -> Result<Option<String>> {
        let name = answer(&self.command(["symbolic-ref", "--quiet", "HEAD"]))?;
        Ok(name.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned())))
    }

    /// The commit that a revision names, if it names one.
    pub fn resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        let ask = self.command(["rev-parse", "--quiet", "--verify", "--end-of-options"]);
        Ok(answer(&ask.args([format!("{revision}^{{commit}}")]))?.map(CommitId::new))
    }

    pub fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        self.resolve(&format!("refs/heads/{branch}"))
    }

    /// Where the branch of `head` is by now. For a detached one, that is wherever HEAD is.
    pub fn newest_of(&self, head: &Head) -> Result<Option<CommitId>> {
        head.branch.as_ref().map_or_else(|| self.resolve("HEAD"), |name| self.branch_tip(name))
    }

    /// The tree of a commit. No commit has the empty tree.
    pub fn tree_of(&self, commit: Option<&CommitId>) -> Result<TreeId> {
        let tree = match commit {
            Some(commit) => self.run(["rev-parse", "--verify", &format!("{commit}^{{tree}}")])?,
            None => self.run(["mktree"])?,
        };
        Ok(TreeId::new(tree))
    }

    /// `tree`, or if `git gc` has removed that, the tree of `commit`.
    pub fn tree_or_that_of(&self, tree: &TreeId, commit: Option<&CommitId>) -> Result<TreeId> {
        let is_there = answer(&self.command(["cat-file", "-e", tree.as_str()]))?.is_some();
        if is_there { Ok(tree.clone()) } else { self.tree_of(commit) }
    }

    pub fn head_tree(&self) -> Result<TreeId> {
        let tree = answer(&self.command(["rev-parse", "--quiet", "--verify", "HEAD^{tree}"]))?;
        tree.map_or_else(|| self.tree_of(None), |tree| Ok(TreeId::new(tree)))
    }

    /// The newest commit that both have in their history.
    pub fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
        Ok(answer(&self.command(["merge-base"]).args([one, other]))?.map(CommitId::new))
    }

    /// The newest commit of `tip` that any of `others` has.
    pub fn fork_point(&self, tip: &CommitId, others: &[CommitId]) -> Result<Option<CommitId>> {
        Ok(answer(&self.command(["merge-base"]).args([tip]).args(others))?.map(CommitId::new))
    }

    /// Whether `commit` is `tip` or is in its history.
    pub fn is_ancestor(&self, commit: &CommitId, tip: &CommitId) -> Result<bool> {
        Ok(answer(&self.command(["merge-base", "--is-ancestor"]).args([commit, tip]))?.is_some())
    }

    /// The commits after `since` up to `tip` along first parents, oldest first, with their subjects.
    pub fn commits_between(
        &self,
        since: Option<&CommitId>,
        tip: Option<&CommitId>,
    ) -> Result<Vec<(CommitId, String)>> {
        let Some(tip) = tip else { return Ok(Vec::new()) };
        let range = since.map_or(tip.to_string(), |since| format!("{since}..{tip}"));
        let options =
            ["log", "--no-show-signature", "--first-parent", "--reverse", "--format=%H %s"];
        let listed = self.run(options.into_iter().chain([range.as_str(), "--"]))?;
        let commits = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(commits.map(|(id, subject)| (CommitId::new(id), subject.into())).collect())
    }

    /// The commit that `switch` would check out, if the branch is not new.
    pub fn destination(&self, branch: &str) -> Result<Option<CommitId>> {
        let on_origin = self.resolve(&format!("refs/remotes/origin/{branch}"))?;
        let Some(tip) = self.branch_tip(branch)?.or(on_origin) else { return Ok(None) };
        let is_behind = match self.resolve("HEAD")? {
            Some(head) => self.is_ancestor(&tip, &head)?,
            None => false,
        };
        Ok((!is_behind).then_some(tip))
    }

    /// Checks a branch out, making it at HEAD unless it or origin's has commits that HEAD lacks.
    pub fn switch(&self, branch: &str) -> Result<()> {
        // Before 2.44, git would move a branch that another worktree is on.
        if let Some(other) = self.checkout_using(branch)? {
            let other = other.display();
            return Err(Error::new(format!("the branch {branch} is checked out in {other}"))
                .hint("run ralph there, or change `branchName` in the plan"));
        }
        let destination = self.destination(branch)?;
        if destination.is_some()
            && let Head { branch: None, commit: Some(commit) } = self.head()?
            && self.is_unreachable(&commit)
        {
            let message =
                format!("going to {branch} would leave the commits of the detached HEAD behind");
            return Err(Error::new(message).hint("keep them with `git branch NAME`"));
        }
        let flag = if destination.is_some() { "--guess" } else { "--force-create" };
        let switch = ["switch", "--quiet", "--no-recurse-submodules", "--no-overwrite-ignore"];
        text(&self.command(switch).args([flag, branch])).map(drop).map_err(|error| {
            error.hint(format!("switch to {branch} yourself, or change `branchName` in the plan"))
        })
    }

    /// Moves the branch of `from`, or a detached HEAD, unless someone has moved it meanwhile. The
    /// files and the index stay as they are.
    pub fn move_branch(&self, from: &Head, to: Option<&CommitId>) -> Result<()> {
        let name = from.branch.as_ref().map_or("HEAD".into(), |name| format!("refs/heads/{name}"));
        let old = from.commit.as_ref().map_or("", CommitId::as_str);
        let update = self.command(["update-ref", "-m", "ralph", "--no-deref"]);
        let update = match to {
            Some(to) => update.args([&name, to.as_str(), old]),
            None => update.args(["-d", &name, old]),
        };
        text(&update).map(drop)
    }

    /// Makes HEAD name `head`'s branch, or detaches it at `head`'s commit. No branch moves.
    pub fn point_head_at(&self, head: &Head) -> Result<()> {
        match (&head.branch, &head.commit) {
            (Some(branch), _) => {
                self.run(["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")])
            }
            (None, commit) => {
                let commit = commit.as_ref().map_or("", CommitId::as_str);
                self.run(["update-ref", "-m", "ralph", "--no-deref", "HEAD", commit])
            }
        }
        .map(drop)
    }

    /// Keeps `tree` for good as a commit on `parent`, under `refs/ralph/<name>`. Returns that ref.
    pub fn save(
        &self,
        name: &str,
        tree: &TreeId,
        parent: Option<&CommitId>,
        why: &str,
    ) -> Result<String> {
        let commit = self.loose_commit(tree, parent, why)?;
        let reference = format!("refs/ralph/{name}-{}", &commit.as_str()[..8]);
        self.run(["update-ref", &reference, commit.as_str()])?;
        Ok(reference)
    }

    /// Keeps `git gc` from removing trees that only ralph's own files name, until `unpin`.
    pub fn pin(&self, name: &str, trees: &[&TreeId]) -> Result<()> {
        let entries =
            trees.iter().enumerate().map(|(at, tree)| format!("040000 tree {tree}\t{at}\n"));
        let all = text(&self.command(["mktree", "--missing"]).stdin(entries.collect::<String>()))?;
        self.run(["update-ref", &format!("{PINS}{name}"), &all]).map(drop)
    }

    pub fn unpin(&self, name: &str) -> Result<()> {
        self.run(["update-ref", "-d", &format!("{PINS}{name}")]).map(drop)
    }

    /// A commit on no branch, made without hooks, a signature or the user's name.
    pub fn loose_commit(
        &self,
        tree: &TreeId,
        parent: Option<&CommitId>,
        message: &str,
    ) -> Result<CommitId> {
        let mut commit = self.command(["commit-tree", "--no-gpg-sign", tree.as_str()]);
        for role in ["AUTHOR", "COMMITTER"] {
            commit = commit.env(format!("GIT_{role}_NAME"), "ralph");
            commit = commit.env(format!("GIT_{role}_EMAIL"), "ralph@localhost");
        }
        let commit = commit.args(parent.into_iter().flat_map(|parent| ["-p", parent.as_str()]));
        text(&commit.stdin(format!("{}\n", message.replace('\0', "")))).map(CommitId::new)
    }
}
