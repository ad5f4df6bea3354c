//! Droid's own log, the only place where it reports a request that it will repeat.

use ralph_adapter_common::{Json, json};
use ralph_plugin_sdk::provider::Failure;

pub const VARIABLE: &str = "FACTORY_LOG_FILE";
pub const FILE: &str = "droid.log";

/// An entry is `[time] LEVEL: title`, perhaps more lines, and then this and a JSON object.
const CONTEXT: &str = " | Context: ";
const REQUEST_FAILED: &str = "] WARN: [LLM] LLM error";
/// Also written for chores such as telemetry, so it counts only right after a failed request.
const WILL_RETRY: &str = "] WARN: Retry attempt failed";

pub struct Retry {
    pub failure: Failure,
    /// Earlier retries were of another request, which went through.
    pub is_first: bool,
}

#[derive(Default)]
pub struct Log {
    failed: Option<Request>,
}

struct Request {
    attempt: Option<u64>,
    status: Option<u64>,
    wait_milliseconds: Option<u64>,
}

impl Log {
    pub fn line(&mut self, line: &str) -> Option<Retry> {
        let (title, context) = line.split_once(CONTEXT).unwrap_or((line, ""));
        let context = json::parse(context);
        if title.starts_with('[') && !title.ends_with(WILL_RETRY) {
            self.failed = title.ends_with(REQUEST_FAILED).then(|| {
                let [attempt, status, wait_milliseconds] =
                    ["attempt", "statusCode", "retryAfterMs"].map(|key| context[key].as_u64());
                Request { attempt, status, wait_milliseconds }
            });
            return None;
        }
        let Request { attempt, status, wait_milliseconds } =
            self.failed.take_if(|_| context.is_object())?;
        let failure = Failure::classify(status, context["cause"]["message"].text())
            .wait(wait_milliseconds.map(|wait| wait.div_ceil(1000)));
        Some(Retry { failure, is_first: attempt == Some(1) })
    }
}
