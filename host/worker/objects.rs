//! Sends the peer the commits and trees that a message names, as far as it lacks them.

use super::channel::{Inbox, Outbox};
use super::protocol::{Assignment, Finished};
use crate::attempt::Step;
use crate::core::TaskResult;
use crate::error::{Error, Result};
use crate::git::{Checkout, Sender};
use crate::process::CancelToken;
use crate::record::{CommitId, TreeId};

/// Older ones add little, since the newer commits have them in their history.
const MAX_REMEMBERED: usize = 64;

/// The objects that both sides have, with all that those lead to.
pub struct Shared {
    git: Checkout,
    peer: Sender,
    ids: Vec<String>,
}

impl Shared {
    pub fn new(git: Checkout, peer: Sender) -> Self {
        Self { git, peer, ids: Vec::new() }
    }

    pub fn send(&mut self, ids: Vec<String>, outbox: &Outbox, cancel: &CancelToken) -> Result<()> {
        let lacking = self.unknown(&ids);
        if !lacking.is_empty() {
            self.git.pack(&lacking, &self.ids, cancel, &|part| outbox.send_pack(part))?;
        }
        self.remember(ids);
        Ok(())
    }

    /// Fails unless all of `ids` are here afterwards, and whole.
    pub fn receive(&mut self, ids: Vec<String>, inbox: &mut Inbox) -> Result<()> {
        let is_id = |id: &String| {
            [40, 64].contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        if !ids.iter().all(is_id) {
            return Err(Error::new("a message names something that is no id of git's"));
        }
        let pack = inbox.take_pack();
        let unpacked = pack.map_or(Ok(()), |pack| self.git.unpack(pack.path(), self.peer));
        unpacked
            .and_then(|()| self.git.ensure_present(&self.unknown(&ids)))
            .map_err(|error| Error::new(format!("the code arrived cut or damaged ({error})")))?;
        self.remember(ids);
        Ok(())
    }

    fn unknown(&self, ids: &[String]) -> Vec<String> {
        ids.iter().filter(|id| !self.ids.contains(id)).cloned().collect()
    }

    fn remember(&mut self, ids: Vec<String>) {
        self.ids.retain(|id| !ids.contains(id));
        self.ids.extend(ids);
        self.ids.drain(..self.ids.len().saturating_sub(MAX_REMEMBERED));
    }
}

pub fn in_assignment(Assignment { request, saved, .. }: &Assignment) -> Vec<String> {
    let (commit, mut trees) = match &request.step {
        Step::OpeningChecks(step) => (&step.tip.commit, Vec::new()),
        Step::Recheck { tip, .. } => (&tip.commit, Vec::new()),
        Step::Turn(step) => (&step.before.head.commit, vec![&step.before.tree]),
        Step::Verify(step) => {
            let candidate = &step.candidate;
            (&candidate.base.commit, vec![&candidate.base.tree, &candidate.tree])
        }
        _ => (&None, Vec::new()),
    };
    trees.extend(request.work.iter().flat_map(|work| [&work.base.tree, &work.tree]));
    ids(commit.iter().chain(saved.values()), trees)
}

pub fn in_answer(finished: &Finished) -> Vec<String> {
    let tree = match &finished.response.result {
        TaskResult::OpeningChecks(checks) => Some(&checks.base.tree),
        TaskResult::Turn(facts) => Some(&facts.files.tree),
        TaskResult::Verified(verified) => Some(&verified.tree),
        _ => None,
    };
    ids(finished.saved.values(), tree)
}

fn ids<'a>(
    commits: impl IntoIterator<Item = &'a CommitId>,
    trees: impl IntoIterator<Item = &'a TreeId>,
) -> Vec<String> {
    let commits = commits.into_iter().map(CommitId::to_string);
    let mut ids: Vec<String> = commits.chain(trees.into_iter().map(TreeId::to_string)).collect();
    ids.sort();
    ids.dedup();
    ids
}
