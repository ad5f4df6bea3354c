//! Qwen's local telemetry, the only place where it says why a request failed. In the protocol it
//! is silent while it retries, for up to an hour, and then calls an empty account a rate limit.

use ralph_adapter_common::{Json, json};
use ralph_plugin_sdk::Command;
use ralph_plugin_sdk::adapter::Request;
use ralph_plugin_sdk::provider::Failure;

const FILE: &str = "telemetry.log";
pub const LINE_PREFIX: &str = "telemetry.log: ";

/// Sends the telemetry to a file that ralph follows, unless the user's `args` send it elsewhere.
pub fn follow(command: Command, request: &Request) -> Command {
    if request.args.iter().any(|arg| arg.starts_with("--") && arg.contains("-telemetry")) {
        return command;
    }
    command
        .args(["--telemetry", "--telemetry-target=local", "--no-telemetry-log-prompts"])
        .args(["--telemetry-outfile", &request.scratch_path(FILE)])
        .follow(FILE)
}

/// Reads records of indented JSON, a line at a time.
#[derive(Default)]
pub struct Telemetry {
    /// The record about a failed request that is being read.
    error: Option<ApiError>,
}

#[derive(Default)]
struct ApiError {
    status: Option<u64>,
    message: String,
}

impl Telemetry {
    pub fn line(&mut self, line: &str) -> Option<Failure> {
        let line = line.trim_start();
        if line.starts_with(r#""event.name": "qwen-code.api_error""#) {
            self.error = Some(ApiError::default());
        }
        let error = self.error.as_mut()?;
        match line.split_once(": ") {
            Some((r#""status_code""#, value)) => error.status = json::parse(value).as_u64(),
            Some((r#""error_message""#, value)) => error.message = json::parse(value).text().into(),
            _ => {}
        }
        let error = self.error.take_if(|_| line.starts_with('}'))?;
        Some(Failure::classify(error.status, &error.message))
    }
}
