//! The records that ralph hands to a plugin, with plain values in them.

use std::fmt::Display;

use crate::adapter::{Access, Exit, Request, Session};
use crate::verifier::{Claim, Output};
use crate::{ExitStatus, ScratchFile};

/// A claim, in the first iteration, that the whole of `task` is done.
pub fn claim(task: &str) -> Claim {
    Claim {
        story: None,
        task: task.into(),
        criteria: Vec::new(),
        message: "<promise>COMPLETE</promise>".into(),
        iteration: 1,
        checks: Vec::new(),
        results: Vec::new(),
        baseline: Vec::new(),
        allow_test_changes: false,
        settings: "{}".into(),
        extras: Vec::new(),
    }
}

/// A request for a new conversation with full access, in `/workspace` with `/scratch` beside it.
pub fn request(prompt: &str) -> Request {
    Request {
        prompt: prompt.into(),
        prompt_file: "/scratch/prompt.md".into(),
        workspace: "/workspace".into(),
        scratch: "/scratch".into(),
        model: None,
        resume: None,
        access: Access::Full,
        args: Vec::new(),
        settings: "{}".into(),
        extras: Vec::new(),
    }
}

/// An agent that exited with `code`, at 2026-01-01T00:00:00Z on a machine that keeps UTC.
pub fn exit(code: i32) -> Exit {
    let status = ExitStatus::Code(code);
    Exit { status, now: 1_767_225_600, utc_offset_seconds: 0, files: Vec::new() }
}

/// What a command gave back, for [`FakeHost::on_command`](super::FakeHost::on_command).
pub fn output(code: i32, stdout: &str, stderr: &str) -> Output {
    let status = ExitStatus::Code(code);
    Output { status, stdout: stdout.into(), stderr: stderr.into(), truncated: false }
}

/// For tests.
impl Claim {
    /// Makes the claim about one story.
    pub fn with_story(mut self, id: &str, criteria: &[&str]) -> Self {
        self.story = Some(id.into());
        self.criteria = criteria.iter().map(|&criterion| criterion.into()).collect();
        self
    }

    /// Sets the shell commands that check the claim.
    pub fn with_checks(mut self, checks: &[&str]) -> Self {
        self.checks = checks.iter().map(|&check| check.into()).collect();
        self
    }

    /// Sets the agent's last message.
    pub fn with_message(mut self, message: &str) -> Self {
        self.message = message.into();
        self
    }

    /// Sets the user's settings: the text of a JSON object, or a `serde_json::Value`.
    pub fn with_settings(mut self, json: impl Display) -> Self {
        self.settings = json.to_string();
        self
    }
}

/// For tests.
impl Request {
    /// Names the model.
    pub fn with_model(mut self, model: &str) -> Self {
        self.model = Some(model.into());
        self
    }

    /// Sets the arguments that the user added.
    pub fn with_args(mut self, args: &[&str]) -> Self {
        self.args = args.iter().map(|&arg| arg.into()).collect();
        self
    }

    /// Asks to go on with a conversation.
    pub fn with_session(mut self, id: &str, memo: Option<&str>) -> Self {
        self.resume = Some(Session { id: id.into(), memo: memo.map(Into::into) });
        self
    }

    /// Sets the user's settings: the text of a JSON object, or a `serde_json::Value`.
    pub fn with_settings(mut self, json: impl Display) -> Self {
        self.settings = json.to_string();
        self
    }
}

/// For tests.
impl Exit {
    /// Adds a file that the agent left in the scratch folder.
    pub fn with_file(mut self, name: &str, contents: &str) -> Self {
        self.files.push(ScratchFile { name: name.into(), contents: contents.into() });
        self
    }
}
