//! One turn of an adapter, without its agent.

use super::declared::Declared;
use crate::adapter::{Access, Channel, Conclusion, Event, Exit, Request, Usage};
use crate::types::parse_settings;
use crate::{Adapter, Command, Error, Result, feature};

/// The command that ralph would start for `request`, or why it would start none.
pub fn command<A: Adapter>(request: &Request) -> Result<Command> {
    let declared = Declared::new(A::manifest(), &request.settings)?;
    if request.resume.is_some() {
        declared.feature(feature::RESUME).map_err(Error::new)?;
    }
    if request.access == Access::ReadOnly {
        declared.feature(feature::READ_ONLY).map_err(Error::new)?;
    }
    let request = &Request { settings: declared.with_defaults(), ..request.clone() };
    let command = A::command(request, parse_settings(&request.settings)?)?;
    declared.command(&command).map_err(Error::new)?;
    Ok(command)
}

/// Has an adapter read what its agent printed: all of `stdout`, then all of `stderr`.
///
/// # Panics
///
/// If the adapter uses `dialogue` without declaring that feature.
pub fn replay<A: Adapter>(request: &Request, stdout: &str, stderr: &str, exit: &Exit) -> Replay {
    #[cfg(feature = "contract-1.1")]
    crate::dialogue::SAID.take();
    let declared = Declared::new(A::manifest(), &request.settings);
    let settings = declared.map_or(request.settings.clone(), |declared| declared.with_defaults());
    let mut adapter = A::start(&Request { settings, ..request.clone() });
    let mut events = Vec::new();
    for (channel, text) in [(Channel::Stdout, stdout), (Channel::Stderr, stderr)] {
        text.lines().for_each(|line| adapter.line(channel, line, &mut events));
    }
    let conclusion = adapter.finish(exit);
    events.extend(conclusion.events.iter().cloned());
    #[cfg(feature = "contract-1.1")]
    let crate::dialogue::Said { sent, on_stop } = crate::dialogue::SAID.take();
    #[cfg(not(feature = "contract-1.1"))]
    let (sent, on_stop) = (Vec::new(), None);
    let is_silent = sent.is_empty() && on_stop.is_none();
    let may_speak = A::manifest().features.iter().any(|feature| feature == "dialogue");
    assert!(is_silent || may_speak, "the manifest does not declare the feature `dialogue`");
    Replay { events, conclusion, sent, on_stop }
}

/// What an adapter made of one turn.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Replay {
    /// Every event in order, with those of the conclusion last.
    pub events: Vec<Event>,
    /// How the turn ended.
    pub conclusion: Conclusion,
    /// The lines that it sent to its agent through `dialogue`, in order.
    pub sent: Vec<String>,
    /// The last line that it set for asking the agent to stop.
    pub on_stop: Option<String>,
}

impl Replay {
    /// The agent's words, joined as ralph shows them.
    pub fn text(&self) -> String {
        let pieces = self.events.iter().filter_map(|event| match event {
            Event::Text(text) => Some(text.as_str()),
            _ => None,
        });
        pieces.collect()
    }

    /// The last report of usage, which is the one that counts.
    pub fn usage(&self) -> Option<&Usage> {
        self.events.iter().rev().find_map(|event| match event {
            Event::Usage(usage) => Some(usage),
            _ => None,
        })
    }

    /// The id that would resume the conversation.
    pub fn session(&self) -> Option<&str> {
        self.events.iter().rev().find_map(|event| match event {
            Event::Session(id) => Some(id.as_str()),
            _ => None,
        })
    }
}
