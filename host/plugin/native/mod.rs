//! Plugins that are shared libraries. Each instance is a child process, so a crash or a hang ends
//! only that. Nothing else confines it. `sdk/src/native.rs` defines the messages.

mod helper;
mod remote;
mod wire;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::helper::serve_if_helper;
use self::wire::Wire;
use super::budget::Budget;
use super::contract::plan_format::{self, Reading, Rewrite};
use super::contract::{
    Channel, Claim, Command, Conclusion, Event, Exit, HostError, Kind, Level, Manifest, Question,
    Report, Request, Revision, Tree,
};
use super::dialogue::Dialogue;
use super::instance::{Code, Instance, crash};
use super::log::Log;
use super::services::Granted;
use crate::error::{Error, Result};
use crate::text::{one_line, without_middle};

/// The file's contents, so that what is loaded is what was hashed.
pub struct Library(pub Vec<u8>);

impl Library {
    pub fn kind(&self) -> Result<Kind> {
        self.start(Log::default())?.call(Budget::DESCRIBE, json!({ "kind": [] }), None)
    }

    fn start(&self, log: Log) -> Result<Running> {
        let mut wire = Wire::start(log.clone())?;
        wire.send(self.0.len().to_string().as_bytes());
        wire.send(&self.0);
        let refusal = wire.receive(Budget::DESCRIBE, &mut Budget::DESCRIBE.clock()?);
        let refusal = match refusal {
            Ok(line) if line.is_empty() => {
                return Ok(Running { wire, log, dialogue: Dialogue::default() });
            }
            Ok(line) => one_line(&String::from_utf8_lossy(&line), 400),
            Err(fault) => format!("it {fault}"),
        };
        Err(Error::new(format!("cannot be loaded: {refusal}"))
            .hint("a native plugin is a cdylib made with ralph's SDK, built for this machine"))
    }
}

impl Code for Library {
    fn instantiate(&self, log: Log) -> Result<Box<dyn Instance>> {
        Ok(Box::new(self.start(log)?))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Message {
    Return((Value,)),
    Panic((String,)),
    Log(Level, String),
    Files(String, Revision),
    Read(String, Revision),
    Changes(),
    Diff((Vec<String>,)),
    Run(Command, Option<u32>),
    Ask((Question,)),
    Send((String,)),
    OnStop((String,)),
    ScratchPath(),
    ScratchRead(String, u64, u32),
    TrialRun(Tree, Command, Option<u32>),
    TrialCheck(Tree, u32, Vec<String>, Option<u32>),
}

struct Running {
    wire: Wire,
    log: Log,
    dialogue: Dialogue,
}

impl Running {
    fn call<T: DeserializeOwned>(
        &mut self,
        budget: Budget,
        call: Value,
        mut services: Option<&mut Granted>,
    ) -> Result<T> {
        self.log.begin_call();
        let mut clock = budget.clock()?;
        let mut returned = None;
        self.wire.send(&encode(call));
        loop {
            let line = self.wire.receive(budget, &mut clock)?;
            if line.is_empty() {
                let value = returned.ok_or_else(|| crash("returned without answering", ""))?;
                return serde_json::from_value(value).map_err(mismatch);
            }
            let message = serde_json::from_slice(&line).map_err(mismatch)?;
            let answer = match (message, services.as_deref_mut()) {
                (Message::Return((value,)), _) => {
                    returned = Some(value);
                    encode(())
                }
                (Message::Panic((why,)), _) => {
                    return Err(crash("panicked", &without_middle(&why, 1500)));
                }
                (Message::Log(level, text), _) => encode(self.log.write(level, &text)?),
                (Message::Send((line,)), _) => encode(self.dialogue.send(line)?),
                (Message::OnStop((line,)), _) => encode(self.dialogue.on_stop(line)?),
                (_, None) => encode(Err::<(), _>(HostError::outside_check())),
                (Message::Files(directory, revision), Some(host)) => {
                    encode(host.workspace(|services| services.files(&directory, revision))?)
                }
                (Message::Read(path, revision), Some(host)) => {
                    encode(host.workspace(|services| services.read(&path, revision))?)
                }
                (Message::Changes(), Some(host)) => {
                    encode(host.workspace(|services| services.changes())?)
                }
                (Message::Diff((paths,)), Some(host)) => {
                    encode(host.workspace(|services| services.diff(&paths))?)
                }
                (Message::Run(command, timeout), Some(host)) => {
                    encode(host.run(&command, timeout)?)
                }
                (Message::Ask((question,)), Some(host)) => encode(host.ask(&question)?),
                (Message::ScratchPath(), Some(host)) => {
                    encode(host.workspace(|services| services.scratch_path())?)
                }
                (Message::ScratchRead(name, offset, length), Some(host)) => {
                    encode(host.scratch_read(&name, offset, length)?)
                }
                (Message::TrialRun(tree, command, timeout), Some(host)) => {
                    encode(host.trial_run(&tree, &command, timeout)?)
                }
                (Message::TrialCheck(tree, index, args, timeout), Some(host)) => {
                    encode(host.trial_check(&tree, index, &args, timeout)?)
                }
            };
            self.wire.send(&answer);
        }
    }
}

fn encode(value: impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&value).expect("the contract's types are plain data")
}

fn mismatch(error: serde_json::Error) -> Error {
    Error::new(format!("does not fit the contract: {}", one_line(&error.to_string(), 300)))
        .hint("build it again with this ralph's SDK, or upgrade ralph")
}

impl Instance for Running {
    fn dialogue(&mut self) -> &mut Dialogue {
        &mut self.dialogue
    }

    fn describe(&mut self) -> Result<Manifest> {
        self.call(Budget::DESCRIBE, json!({ "describe": [] }), None)
    }

    fn build_command(&mut self, request: &Request) -> Result<Result<Command, String>> {
        self.call(Budget::ADAPTER, json!({ "build-command": [request] }), None)
    }

    fn start_parser(&mut self, request: &Request) -> Result<()> {
        self.call(Budget::ADAPTER, json!({ "parser": [request] }), None)
    }

    fn feed(&mut self, channel: Channel, lines: &[&str]) -> Result<Vec<Event>> {
        self.call(Budget::ADAPTER, json!({ "feed": [channel, lines] }), None)
    }

    fn finish(&mut self, exit: &Exit) -> Result<Conclusion> {
        self.call(Budget::ADAPTER, json!({ "finish": [exit] }), None)
    }

    fn check(&mut self, claim: &Claim, services: &mut Granted) -> Result<Result<Report, String>> {
        self.call(Budget::CHECK, json!({ "check": [claim] }), Some(services))
    }

    fn locations(&mut self) -> Result<Vec<String>> {
        self.call(Budget::DESCRIBE, json!({ "locations": [] }), None)
    }

    fn read_plan(&mut self, request: &plan_format::Request) -> Result<Result<Reading, String>> {
        self.call(Budget::PLAN, json!({ "read": [request] }), None)
    }

    fn mark(
        &mut self,
        request: &plan_format::Request,
        story: u32,
        done: bool,
    ) -> Result<Result<Vec<Rewrite>, String>> {
        self.call(Budget::PLAN, json!({ "mark": [request, story, done] }), None)
    }
}
