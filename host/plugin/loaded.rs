//! A plugin that is ready to be called. Each call, and each parser, gets a new instance.

use serde_json::{Map, Value};

use super::contract::{
    Channel, Claim, Command, Conclusion, Event, Exit, Kind, Level, Manifest, Report, Request,
};
use super::instance::{Code, Instance};
use super::log::Log;
use super::native::Library;
use super::services::{Granted, Services};
use super::store::Approved;
use super::{manifest, settings, wasm};
use crate::error::{Error, Result};
use crate::text::without_middle;

pub struct Plugin {
    kind: Kind,
    manifest: Manifest,
    native: bool,
    code: Box<dyn Code>,
}

impl Plugin {
    /// `label` names it in an error until it has named itself. `sha256` is the digest of `bytes`.
    pub fn component(label: &str, sha256: &str, bytes: &[u8]) -> Result<Self> {
        let component =
            wasm::Component::load(sha256, bytes).map_err(|fault| blame(label, fault))?;
        Self::describe(label, component.kind, false, Box::new(component))
    }

    /// Runs the library's code, with no sandbox.
    pub fn library(label: &str, bytes: &[u8]) -> Result<Self> {
        let library = Library(bytes.to_owned());
        let kind = library.kind().map_err(|fault| blame(label, fault))?;
        Self::describe(label, kind, true, Box::new(library))
    }

    /// Held to the manifest that the user saw, whatever it would say of itself today.
    pub(super) fn approved(approved: &Approved, bytes: Vec<u8>) -> Result<Self> {
        let Approved { kind, manifest, native, sha256, .. } = approved.clone();
        let code: Box<dyn Code> = if native {
            Box::new(Library(bytes))
        } else {
            let component = wasm::Component::load(&sha256, &bytes);
            Box::new(component.map_err(|fault| blame(&manifest.name, fault))?)
        };
        Ok(Self { kind, manifest, native, code })
    }

    fn describe(label: &str, kind: Kind, native: bool, code: Box<dyn Code>) -> Result<Self> {
        let manifest = code
            .instantiate(Log::default())
            .and_then(|mut instance| instance.describe())
            .and_then(|manifest| manifest::validate(&manifest).map(|()| manifest))
            .map_err(|fault| blame(label, fault))?;
        Ok(Self { kind, manifest, native, code })
    }

    pub(super) fn instance(&self, log: Log) -> Result<Box<dyn Instance>> {
        self.code.instantiate(log)
    }

    /// Whether its code runs with no sandbox.
    pub fn is_native(&self) -> bool {
        self.native
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub fn has(&self, feature: &str) -> bool {
        self.manifest.features.iter().any(|listed| listed == feature)
    }

    /// The error comes with the key that it is about.
    pub fn check_settings(&self, settings: &Map<String, Value>) -> Result<(), (String, Error)> {
        settings::check(&self.manifest, settings)
    }

    /// The user's settings as the plugin gets them. Both are the text of a JSON object.
    pub(super) fn with_defaults(&self, given: &str) -> String {
        let given = serde_json::from_str(given).unwrap_or_default();
        Value::from(settings::with_defaults(&self.manifest, given)).to_string()
    }

    /// Refuses a command that goes beyond what the manifest declares.
    pub fn permit(&self, command: &Command, settings: &Map<String, Value>) -> Result<()> {
        manifest::permit(&self.manifest, self.kind, command, settings)
            .map_err(|fault| blame(&self.manifest.name, fault))
    }

    pub fn build_command(&self, request: &Request) -> Result<Command> {
        let request =
            Request { settings: self.with_defaults(&request.settings), ..request.clone() };
        let built =
            self.instance(Log::default()).and_then(|mut instance| instance.build_command(&request));
        self.answer(built, "cannot start its agent")
    }

    pub fn parser(&self, request: &Request) -> Result<Parser> {
        let name = self.manifest.name.clone();
        let log = Log::default();
        let mut instance = self.instance(log.clone()).map_err(|fault| blame(&name, fault))?;
        instance.dialogue().is_open = self.has("dialogue");
        let mut parser = Parser { name, log, instance: Ok(instance) };
        let request =
            Request { settings: self.with_defaults(&request.settings), ..request.clone() };
        parser.call(|instance| instance.start_parser(&request))?;
        Ok(parser)
    }

    pub fn check(&self, claim: &Claim, services: &mut dyn Services) -> Result<Report> {
        let log = Log::default();
        let mut granted = Granted::new(self, &claim.settings, services, log.clone());
        granted.checks = &claim.checks;
        let filled = Claim { settings: self.with_defaults(&claim.settings), ..claim.clone() };
        let report =
            self.instance(log).and_then(|mut instance| instance.check(&filled, &mut granted));
        granted.pass_on_log();
        self.answer(report, "reached no verdict")
    }

    fn answer<T>(&self, result: Result<Result<T, String>>, failed: &str) -> Result<T> {
        let refusal = |why: String| Error::new(format!("{failed}: {}", without_middle(&why, 4000)));
        result
            .and_then(|answer| answer.map_err(refusal))
            .map_err(|fault| blame(&self.manifest.name, fault))
    }
}

/// Reads the output of one turn.
pub struct Parser {
    name: String,
    log: Log,
    /// A fault takes the instance's place, and answers every later call.
    instance: Result<Box<dyn Instance>>,
}

impl Parser {
    pub fn feed(&mut self, channel: Channel, lines: &[&str]) -> Result<Vec<Event>> {
        self.call(|instance| instance.feed(channel, lines))
    }

    pub fn finish(&mut self, exit: &Exit) -> Result<Conclusion> {
        self.call(|instance| instance.finish(exit))
    }

    /// The lines that the adapter has queued for its agent since this was last called, without
    /// their endings. Starting the parser and `feed` may both add some.
    pub fn take_lines(&mut self) -> Vec<String> {
        self.instance.as_mut().map(|instance| instance.dialogue().take_lines()).unwrap_or_default()
    }

    /// The line that asks the agent to stop, if the adapter has set one.
    pub fn stop_line(&mut self) -> Option<String> {
        self.instance.as_mut().ok()?.dialogue().stop_line().map(Into::into)
    }

    /// What the adapter has logged since this was last called.
    pub fn take_log(&mut self) -> Vec<(Level, String)> {
        self.log.take()
    }

    fn call<T>(&mut self, call: impl FnOnce(&mut dyn Instance) -> Result<T>) -> Result<T> {
        let instance = self.instance.as_mut().map_err(|fault| fault.clone())?;
        call(instance.as_mut())
            .map_err(|fault| blame(&self.name, fault))
            .inspect_err(|fault| self.instance = Err(fault.clone()))
    }
}

pub(super) fn blame(name: &str, fault: Error) -> Error {
    Error { message: format!("plugin `{name}` {}", fault.message), ..fault }
}
