//! Telling what kind of trouble an error message describes.

use ralph_plugin_sdk::adapter::{Conclusion, Exit, Outcome};

use crate::{reset, text};

/// The most bytes of an error that are read and reported.
const MESSAGE_BYTES: usize = 2000;

const LIMITED: Outcome = Outcome::RateLimited(None);

/// Words that say more than the HTTP status does: 429 is also how "no credit" arrives, and 400 an
/// overflow. The first match wins.
const OVERRULING: &[(Outcome, &[&str])] = &[
    (
        Outcome::ContextOverflow,
        &[
            "context_length_exceeded",
            "context length",
            "context window",
            "exceeds the maximum number of tokens",
            "input is too long",
            "input_too_large",
            "prompt budget",
            "prompt is too long",
        ],
    ),
    (LIMITED, &["daily quota", "hit your limit", "usage limit", "usage_limit"]),
    (
        Outcome::Unauthorized,
        &[
            "credit balance",
            "credits are depleted",
            "insufficient balance",
            "insufficient credits",
            "insufficient_quota",
            "out of credits",
            "payment required",
        ],
    ),
];

/// Said of an empty account and of a limit alike. Only a limit comes with a time to try again.
const BILLING: &str = "plan and billing";

/// Words to go by when there is no status, or one that says little.
const SUGGESTIVE: &[(Outcome, &[&str])] = &[
    (
        LIMITED,
        &[
            "exhausted your capacity",
            "has been exhausted",
            "limit reached",
            "quota exceeded",
            "rate limit",
            "rate_limit",
            "ratelimit",
            "resource_exhausted",
            "too many requests",
        ],
    ),
    (
        Outcome::Unauthorized,
        &[
            "/login",
            "api key",
            "api_key",
            "auth method",
            "authenticat",
            "log in",
            "logged in",
            "sign in",
            "unauthorized",
        ],
    ),
    (
        Outcome::Misconfigured,
        &[
            "does not exist or you do not have access",
            "invalid model",
            "is not found for api version",
            "model is not supported",
            "model not found",
            "model_not_found",
            "modelnotfound",
            "unexpected argument",
            "unknown argument",
            "unknown model",
            "unknown option",
        ],
    ),
    (
        Outcome::Transient,
        &[
            "at capacity",
            "cannot connect",
            "connection error",
            "connection refused",
            "connection reset",
            "eai_again",
            "econnrefused",
            "econnreset",
            "enotfound",
            "error sending request",
            "etimedout",
            "fetch failed",
            "high demand",
            "internal error",
            "network error",
            "overloaded",
            "server error",
            "server had an error",
            "server_error",
            "socket hang up",
            "stream disconnected",
            "timed out",
            "unable to connect",
        ],
    ),
];

/// An error that an agent's CLI reported. Never make one from the model's words or a tool's output:
/// those may be about rate limits without meeting one.
#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    pub outcome: Outcome,
    pub message: String,
    /// The seconds to wait, where the CLI gives them apart from the message.
    wait: Option<u64>,
}

impl Failure {
    /// A failure whose kind is known.
    pub fn new(outcome: Outcome, message: &str) -> Self {
        Self { outcome, message: text::shorten(message.trim(), MESSAGE_BYTES), wait: None }
    }

    /// A failure of the kind that its HTTP status and its words tell.
    pub fn classify(status: Option<u64>, message: &str) -> Self {
        let mut failure = Self::new(Outcome::Failed, message);
        let words = failure.message.to_lowercase();
        let find = |table: &[(Outcome, &[&str])]| {
            let found = table.iter().find(|(_, signs)| signs.iter().any(|s| words.contains(s)));
            found.map(|(outcome, _)| *outcome)
        };
        let billing = || match reset::stated(&words, 0, 0) {
            Some(_) => LIMITED,
            None => Outcome::Unauthorized,
        };
        failure.outcome = find(OVERRULING)
            .or_else(|| words.contains(BILLING).then(billing))
            .or_else(|| status.or_else(|| stated_status(&words)).and_then(by_status))
            .or_else(|| find(SUGGESTIVE))
            .unwrap_or(Outcome::Failed);
        failure
    }

    pub fn wait(self, seconds: Option<u64>) -> Self {
        Self { wait: seconds, ..self }
    }

    /// How many times in a row the CLI may meet this before the loop takes over. The CLI's own
    /// retry keeps the turn alive, and can renew a token; only the loop can use a fallback.
    pub(crate) fn patience(&self) -> u32 {
        let words = self.message.to_lowercase();
        let lasting = OVERRULING.iter().flat_map(|(_, signs)| *signs).any(|s| words.contains(s));
        let wait = self.wait.or_else(|| reset::stated(&words, 0, 0));
        match self.outcome {
            Outcome::RateLimited(_) if lasting || wait > Some(60) => 1,
            Outcome::RateLimited(_) => 3,
            Outcome::Unauthorized if lasting || words.contains(BILLING) => 1,
            Outcome::Unauthorized => 2,
            _ => 8,
        }
    }

    /// The conclusion of a turn that ended in this, with a rate limit's reset if one was stated.
    pub fn conclude(self, exit: &Exit) -> Conclusion {
        let outcome = match self.outcome {
            Outcome::RateLimited(None) => Outcome::RateLimited(
                reset::stated(&self.message.to_lowercase(), exit.now, exit.utc_offset_seconds)
                    .or(self.wait.map(|seconds| exit.now.saturating_add(seconds))),
            ),
            known => known,
        };
        Conclusion::new(outcome, self.message)
    }
}

fn by_status(status: u64) -> Option<Outcome> {
    match status {
        401..=403 => Some(Outcome::Unauthorized),
        404 => Some(Outcome::Misconfigured),
        413 => Some(Outcome::ContextOverflow),
        429 => Some(LIMITED),
        408 | 500..=599 => Some(Outcome::Transient),
        _ => None,
    }
}

/// An HTTP status that opens the message or follows a word such as "status".
fn stated_status(words: &str) -> Option<u64> {
    let mut previous = "status";
    words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).find_map(|word| {
        let announced = ["status", "statuscode", "code", "http", "error"].contains(&previous);
        previous = word;
        word.parse().ok().filter(|status| announced && (400..600).contains(status))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_classified() {
        let billing =
            "You exceeded your current quota, please check your plan and billing details.";
        for (status, message, outcome) in [
            (Some(429), "Slow down", LIMITED),
            (Some(429), billing, Outcome::Unauthorized),
            (Some(429), &format!("{billing} Please retry in 31.2s."), LIMITED),
            (Some(403), "You've reached your usage limit for this cycle", LIMITED),
            (Some(400), "prompt is too long: 9 tokens > 8 maximum", Outcome::ContextOverflow),
            (Some(400), "API key not valid.", Outcome::Unauthorized),
            (Some(503), "The authentication service is down", Outcome::Transient),
            (Some(429), "Your prepayment credits are depleted.", Outcome::Unauthorized),
            (None, "402 Pay up", Outcome::Unauthorized),
            (None, "unexpected status 502 Bad Gateway", Outcome::Transient),
            (None, "getaddrinfo ENOTFOUND example.com", Outcome::Transient),
            (None, "error: unknown option '--fast'", Outcome::Misconfigured),
            (None, "panicked at src/main.rs:429:5", Outcome::Failed),
        ] {
            assert_eq!(Failure::classify(status, message).outcome, outcome, "{message}");
        }
    }

    #[test]
    fn a_long_limit_is_not_left_to_the_cli() {
        let limit = || Failure::classify(Some(429), "Slow down");
        assert_eq!(limit().wait(Some(3)).patience(), 3);
        assert_eq!(limit().wait(Some(600)).patience(), 1);
        assert_eq!(Failure::classify(Some(429), "insufficient_quota").patience(), 1);
    }
}
