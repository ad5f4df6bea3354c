//! The calls of a tracker or a forge that is a component.

use super::Running;
use crate::error::Result;
use crate::plugin::budget::Budget;
use crate::plugin::contract::remote::{Context, Proposal, PullRequest, Review, Task};
use crate::plugin::remote::{Answer, RemoteCalls};
use crate::plugin::services::Granted;

impl RemoteCalls for Running {
    fn tasks(
        &mut self,
        host: &mut Granted,
        context: &Context,
        query: &str,
    ) -> Result<Answer<Vec<Task>>> {
        let export = self.tasks_export()?;
        let arguments = (context, query);
        Ok(self
            .sandbox
            .run(Budget::CHECK, Some(host), |store| export.call_async(store, arguments))?
            .0)
    }

    fn comment(
        &mut self,
        host: &mut Granted,
        context: &Context,
        task: &str,
        text: &str,
    ) -> Result<Answer<()>> {
        let export = self.comment_export()?;
        let arguments = (context, task, text);
        Ok(self
            .sandbox
            .run(Budget::CHECK, Some(host), |store| export.call_async(store, arguments))?
            .0)
    }

    fn find(
        &mut self,
        host: &mut Granted,
        context: &Context,
        branch: &str,
    ) -> Result<Answer<Option<PullRequest>>> {
        let export = self.find_export()?;
        let arguments = (context, branch);
        Ok(self
            .sandbox
            .run(Budget::CHECK, Some(host), |store| export.call_async(store, arguments))?
            .0)
    }

    fn propose(
        &mut self,
        host: &mut Granted,
        context: &Context,
        proposal: &Proposal,
        existing: Option<&PullRequest>,
    ) -> Result<Answer<PullRequest>> {
        let export = self.propose_export()?;
        let arguments = (context, proposal, existing);
        Ok(self
            .sandbox
            .run(Budget::CHECK, Some(host), |store| export.call_async(store, arguments))?
            .0)
    }

    fn by_hand(
        &mut self,
        host: &mut Granted,
        context: &Context,
        proposal: &Proposal,
    ) -> Result<String> {
        let export = self.by_hand_export()?;
        let arguments = (context, proposal);
        Ok(self
            .sandbox
            .run(Budget::CHECK, Some(host), |store| export.call_async(store, arguments))?
            .0)
    }

    fn feedback(
        &mut self,
        host: &mut Granted,
        context: &Context,
        url: &str,
    ) -> Result<Answer<Review>> {
        let export = self.feedback_export()?;
        let arguments = (context, url);
        Ok(self
            .sandbox
            .run(Budget::CHECK, Some(host), |store| export.call_async(store, arguments))?
            .0)
    }

    fn reply(
        &mut self,
        host: &mut Granted,
        context: &Context,
        url: &str,
        discussion: &str,
        text: &str,
    ) -> Result<Answer<()>> {
        let export = self.reply_export()?;
        let arguments = (context, url, discussion, text);
        Ok(self
            .sandbox
            .run(Budget::CHECK, Some(host), |store| export.call_async(store, arguments))?
            .0)
    }
}
