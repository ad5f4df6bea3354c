//! Adapters translate between the loop and one agent's command line.

use serde::de::DeserializeOwned;

pub use crate::bindings::adapter::exports::ralph::plugin::adapter::{
    Access, Channel, Conclusion, Event, Exit, Outcome, Request, Session, ToolCall, ToolResult,
    Usage,
};
use crate::{Command, Manifest, Result};

/// Says how to start an agent, and reads the output of one turn. It does no I/O of its own.
///
/// ```
/// use ralph_plugin_sdk::adapter::{Channel, Conclusion, Event, Exit, Outcome, Request};
/// use ralph_plugin_sdk::testing::{command, exit, replay, request};
/// use ralph_plugin_sdk::{Adapter, Command, Manifest, NoSettings, Result};
///
/// struct Parrot {
///     reply: String,
/// }
///
/// impl Adapter for Parrot {
///     type Settings = NoSettings;
///
///     fn manifest() -> Manifest {
///         Manifest::new("parrot", "1.0.0", "Drives the parrot agent").command(["parrot"])
///     }
///
///     fn command(request: &Request, _: NoSettings) -> Result<Command> {
///         let command = Command::new("parrot").option("--model", request.model.as_deref());
///         Ok(command.args(&request.args).stdin(&request.prompt))
///     }
///
///     fn start(_: &Request) -> Self {
///         Self { reply: String::new() }
///     }
///
///     fn line(&mut self, _: Channel, line: &str, events: &mut Vec<Event>) {
///         // Only the agent's own last words may hold a claim, never what its tools printed.
///         match line.strip_prefix("reply: ") {
///             Some(reply) => {
///                 self.reply = reply.into();
///                 events.push(Event::Text(format!("{reply}\n")));
///             }
///             None => events.push(Event::Notice(line.into())),
///         }
///     }
///
///     fn finish(self, exit: &Exit) -> Conclusion {
///         if exit.status.success() {
///             Conclusion::new(Outcome::Finished, self.reply)
///         } else {
///             Conclusion::new(Outcome::Failed, format!("parrot {}", exit.status))
///         }
///     }
/// }
///
/// let request = request("Say hello.").with_model("grey");
/// assert_eq!(command::<Parrot>(&request)?.args, ["--model", "grey"]);
///
/// let turn = replay::<Parrot>(&request, "tool: ls\nreply: Hello.\n", "", &exit(0));
/// assert_eq!(turn.conclusion.outcome, Outcome::Finished);
/// assert_eq!(turn.conclusion.message, "Hello.");
/// # Ok::<(), ralph_plugin_sdk::Error>(())
/// ```
pub trait Adapter: Sized + 'static {
    /// The keys that the user sets in `ralph.toml`, as the manifest declares them.
    type Settings: DeserializeOwned;

    /// Names the plugin and says what it needs.
    fn manifest() -> Manifest;

    /// The command that runs one turn. An error tells the user what is misconfigured.
    fn command(request: &Request, settings: Self::Settings) -> Result<Command>;

    /// Begins to read the output of one turn.
    fn start(request: &Request) -> Self;

    /// Reads one line, without its ending. No line, however strange, may panic.
    fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>);

    /// Says how the turn ended, after the last line.
    fn finish(self, exit: &Exit) -> Conclusion;
}

impl Request {
    /// The absolute path of a file in this turn's scratch folder.
    pub fn scratch_path(&self, name: &str) -> String {
        format!("{}/{name}", self.scratch)
    }

    /// The id of the conversation to go on with.
    pub fn session_id(&self) -> Option<&str> {
        self.resume.as_ref().map(|session| session.id.as_str())
    }
}

impl Exit {
    /// The contents of a file that the command asked to collect.
    pub fn file(&self, name: &str) -> Option<&str> {
        let file = self.files.iter().find(|file| file.name == name)?;
        Some(&file.contents)
    }
}

impl Conclusion {
    /// For [`Outcome::Finished`], `message` is the agent's last one; otherwise what went wrong.
    pub fn new(outcome: Outcome, message: impl Into<String>) -> Self {
        Self {
            outcome,
            message: message.into(),
            events: Vec::new(),
            memo: None,
            extras: Vec::new(),
        }
    }

    /// Adds an event that was known only at the end.
    pub fn event(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }

    /// Leaves a note for the next turn of this conversation.
    pub fn memo(mut self, memo: impl Into<String>) -> Self {
        self.memo = Some(memo.into());
        self
    }
}

#[allow(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Usage {
    fn default() -> Self {
        Self {
            input_tokens: None,
            cache_read_tokens: None,
            cache_write_tokens: None,
            output_tokens: None,
            cost_micros: None,
            context_tokens: None,
            context_window: None,
            extras: Vec::new(),
        }
    }
}
