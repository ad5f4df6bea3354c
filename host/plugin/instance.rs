//! What a component and a native library have in common.
//!
//! An error from here is a fault of the plugin, worded to follow its name: "ran out of time".
//! The inner `Result<_, String>` of a call is the plugin's own answer.

use super::contract::plan_format::{self, Reading, Rewrite};
use super::contract::{
    Channel, Claim, Command, Conclusion, Event, Exit, Manifest, Report, Request,
};
use super::dialogue::Dialogue;
use super::log::Log;
use super::remote::RemoteCalls;
use super::services::Granted;
use crate::error::{Error, Result};

pub trait Code: Send + Sync {
    fn instantiate(&self, log: Log) -> Result<Box<dyn Instance>>;
}

/// Never called again after a fault.
pub trait Instance: RemoteCalls + Send {
    fn dialogue(&mut self) -> &mut Dialogue;
    fn describe(&mut self) -> Result<Manifest>;
    fn build_command(&mut self, request: &Request) -> Result<Result<Command, String>>;
    fn start_parser(&mut self, request: &Request) -> Result<()>;
    fn feed(&mut self, channel: Channel, lines: &[&str]) -> Result<Vec<Event>>;
    fn finish(&mut self, exit: &Exit) -> Result<Conclusion>;
    fn check(&mut self, claim: &Claim, services: &mut Granted) -> Result<Result<Report, String>>;
    fn locations(&mut self) -> Result<Vec<String>>;
    fn read_plan(&mut self, request: &plan_format::Request) -> Result<Result<Reading, String>>;
    fn mark(
        &mut self,
        request: &plan_format::Request,
        story: u32,
        done: bool,
    ) -> Result<Result<Vec<Rewrite>, String>>;
}

pub fn crash(cause: &str, last_output: &str) -> Error {
    Error::new(if last_output.is_empty() {
        cause.into()
    } else {
        format!("{cause}: {last_output}")
    })
    .hint("this is a fault in the plugin: tell its author")
}
