//! Scripted commands for a tracker or a forge.

use std::cell::RefCell;
use std::rc::Rc;

use super::declared::{Declared, command_line};
use crate::remote::export::connect;
use crate::remote::{self, Commands, Context, Proposal, Repository, Trouble};
use crate::verifier::Output;
use crate::{Command, HostError, Tracker};

/// A project whose origin is `https://example.com/owner/name`, with no settings.
pub fn context() -> Context {
    let origin = Repository {
        scheme: "https".into(),
        host: "example.com".into(),
        path: "owner/name".into(),
    };
    Context { origin: Some(origin), upstream: None, settings: "{}".into(), extras: Vec::new() }
}

/// A proposal to merge `branch` into `main`.
pub fn proposal(branch: &str) -> Proposal {
    Proposal {
        branch: branch.into(),
        base: "main".into(),
        title: "A title".into(),
        body: "A body".into(),
        body_file: "/scratch/body.md".into(),
        draft: false,
        extras: Vec::new(),
    }
}

/// Answers the commands of a [`Tracker`] or a [`Forge`](crate::Forge), and keeps them.
#[derive(Debug, Clone, Default)]
pub struct FakeCommands {
    outputs: Vec<(String, Output)>,
    ran: Rc<RefCell<Vec<Command>>>,
    declared: Option<Declared>,
}

impl FakeCommands {
    /// No program is installed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Answers every command whose words, joined by spaces, hold `text`. The last given wins.
    pub fn on(mut self, text: &str, output: Output) -> Self {
        self.outputs.push((text.into(), output));
        self
    }

    /// The plugin, which may run only what its manifest declares.
    pub fn connect<T: Tracker>(&self, context: Context) -> remote::Result<T> {
        let declared = Declared::new(T::manifest(), &context.settings);
        let declared = declared.map_err(|error| Trouble::Failed(error.to_string()))?;
        let context = Context { settings: declared.with_defaults(), ..context };
        connect(Box::new(Self { declared: Some(declared), ..self.clone() }), context)
    }

    /// The commands that were asked for, in order.
    pub fn ran(&self) -> Vec<Command> {
        self.ran.borrow().clone()
    }
}

impl Commands for FakeCommands {
    fn run(&self, command: &Command) -> Result<Output, HostError> {
        self.ran.borrow_mut().push(command.clone());
        if let Some(declared) = &self.declared {
            declared.command(command).map_err(HostError::Denied)?;
        }
        let line = command_line(command);
        let scripted = self.outputs.iter().rfind(|(text, _)| line.contains(text));
        let missing = || HostError::NotFound(format!("no output is scripted for `{line}`"));
        scripted.map(|(_, output)| output.clone()).ok_or_else(missing)
    }
}
