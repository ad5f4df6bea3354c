//! The calls of a native tracker or forge.

use serde_json::json;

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
        self.call(Budget::CHECK, json!({ "tasks": [context, query] }), Some(host))
    }

    fn comment(
        &mut self,
        host: &mut Granted,
        context: &Context,
        task: &str,
        text: &str,
    ) -> Result<Answer<()>> {
        self.call(Budget::CHECK, json!({ "comment": [context, task, text] }), Some(host))
    }

    fn find(
        &mut self,
        host: &mut Granted,
        context: &Context,
        branch: &str,
    ) -> Result<Answer<Option<PullRequest>>> {
        self.call(Budget::CHECK, json!({ "find": [context, branch] }), Some(host))
    }

    fn propose(
        &mut self,
        host: &mut Granted,
        context: &Context,
        proposal: &Proposal,
        existing: Option<&PullRequest>,
    ) -> Result<Answer<PullRequest>> {
        self.call(Budget::CHECK, json!({ "propose": [context, proposal, existing] }), Some(host))
    }

    fn by_hand(
        &mut self,
        host: &mut Granted,
        context: &Context,
        proposal: &Proposal,
    ) -> Result<String> {
        self.call(Budget::CHECK, json!({ "by-hand": [context, proposal] }), Some(host))
    }

    fn feedback(
        &mut self,
        host: &mut Granted,
        context: &Context,
        url: &str,
    ) -> Result<Answer<Review>> {
        self.call(Budget::CHECK, json!({ "feedback": [context, url] }), Some(host))
    }

    fn reply(
        &mut self,
        host: &mut Granted,
        context: &Context,
        url: &str,
        discussion: &str,
        text: &str,
    ) -> Result<Answer<()>> {
        self.call(Budget::CHECK, json!({ "reply": [context, url, discussion, text] }), Some(host))
    }
}
