//! Telling what kind of trouble an error message describes.

use super::reset::Reset;
use crate::adapter::{Conclusion, Exit, Outcome};

/// How much of an error is read and reported.
const MAX_MESSAGE_BYTES: usize = 2000;

const LIMITED: Outcome = Outcome::RateLimited(None);

/// Words that say more than the HTTP status does: 429 is also how "no credit" arrives, and 400 an
/// overflow. The first match wins.
const DECISIVE_WORDS: &[(Outcome, &[&str])] = &[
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
            "prompt token count of",
        ],
    ),
    (LIMITED, &["daily quota", "exhausted your capacity", "usage limit", "usage_limit"]),
    (
        Outcome::Unauthorized,
        &[
            "account is on hold",
            "credit balance",
            "credits are depleted",
            "credits required",
            "disabled by your admin",
            "have no quota",
            "insufficient balance",
            "insufficient credits",
            "insufficient_quota",
            "missing environment variable",
            "organization has been disabled",
            "out of credits",
            "payment required",
            "upgrade to plus",
        ],
    ),
];

/// Said of an empty account and of a limit alike. Only a limit comes with a time to try again.
const BILLING_WORDS: &[&str] =
    &["out of extra usage", "plan and billing", "spend cap", "spend limit", "spending limit"];

/// Words to go by when there is no status, or one that says little.
const WEAK_WORDS: &[(Outcome, &[&str])] = &[
    (
        LIMITED,
        &[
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
            "no capacity",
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
///
/// Where the CLI gives the error a type of its own, go by that with [`Failure::new`]. Wording
/// changes more often.
#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    /// What the loop should do about it.
    pub outcome: Outcome,
    /// The error's words, shortened.
    pub message: String,
    wait_seconds: Option<u64>,
}

impl Failure {
    /// A failure whose kind is known.
    pub fn new(outcome: Outcome, message: &str) -> Self {
        let whole = message.trim();
        let kept = &whole[..whole.floor_char_boundary(MAX_MESSAGE_BYTES)];
        let ellipsis = if kept.len() < whole.len() { "…" } else { "" };
        Self { outcome, message: [kept, ellipsis].concat(), wait_seconds: None }
    }

    /// A failure of the kind that its HTTP status and its words tell, or else [`Outcome::Failed`].
    pub fn classify(status: Option<u64>, message: &str) -> Self {
        let mut failure = Self::new(Outcome::Failed, message);
        let words = failure.message.to_lowercase();
        failure.outcome = by_decisive_words(&words)
            .or_else(|| status.or_else(|| stated_status(&words)).and_then(by_status))
            .or_else(|| look_up(WEAK_WORDS, &words))
            .unwrap_or(Outcome::Failed);
        failure
    }

    /// Sets how long to wait, where the CLI gives that apart from the message.
    pub fn wait(self, seconds: Option<u64>) -> Self {
        Self { wait_seconds: seconds, ..self }
    }

    /// How many times in a row the CLI may meet this before the adapter should end the turn. The
    /// CLI's own retry keeps the turn alive, and can renew a token. Only ralph can use a fallback.
    pub fn max_attempts(&self) -> u32 {
        let will_last = by_decisive_words(&self.message.to_lowercase()).is_some();
        let is_long_wait = match (self.wait_seconds, Reset::read(&self.message)) {
            (Some(seconds), _) => seconds > 60,
            (None, Some(Reset::AfterSeconds(seconds))) => seconds > 60,
            (None, reset) => reset.is_some(),
        };
        match self.outcome {
            Outcome::RateLimited(_) if is_long_wait => 1,
            Outcome::RateLimited(_) if will_last && Reset::read(&self.message).is_none() => 1,
            Outcome::RateLimited(_) => 3,
            Outcome::Unauthorized if will_last => 1,
            Outcome::Unauthorized => 2,
            _ => 8,
        }
    }

    /// The conclusion of a turn that ended in this, with a rate limit's reset if one was stated.
    pub fn conclude(self, exit: &Exit) -> Conclusion {
        let mut conclusion = Conclusion::new(self.outcome, &self.message);
        if self.outcome == LIMITED {
            let reset = Reset::read(&self.message);
            let stated = reset.as_ref().and_then(|reset| reset.unix_time(exit));
            let waited = self.wait_seconds.map(|seconds| exit.now.saturating_add(seconds));
            conclusion.outcome = Outcome::RateLimited(stated.or(waited));
            let in_zone = reset.and_then(|reset| reset.in_named_zone(exit));
            conclusion.extras.extend(in_zone.map(|time| ("reset".into(), time)));
        }
        conclusion
    }
}

fn look_up(table: &[(Outcome, &[&str])], words: &str) -> Option<Outcome> {
    let found = table.iter().find(|(_, signs)| signs.iter().any(|sign| words.contains(sign)));
    found.map(|(outcome, _)| *outcome)
}

fn by_decisive_words(words: &str) -> Option<Outcome> {
    look_up(DECISIVE_WORDS, words).or_else(|| {
        if BILLING_WORDS.iter().any(|sign| words.contains(sign)) {
            return Some(Reset::read(words).map_or(Outcome::Unauthorized, |_| LIMITED));
        }
        // Subscriptions keep gaining limits: "hit your limit", "hit your weekly Opus limit".
        let (_, rest) = words.split_once("hit your ")?;
        rest.split_whitespace().take(4).any(|word| word.starts_with("limit")).then_some(LIMITED)
    })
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
            (Some(400), "You're out of extra usage. Add more", Outcome::Unauthorized),
            (None, "You're out of extra usage · resets 11pm (UTC)", LIMITED),
            (None, "You've hit your weekly Opus limit", LIMITED),
            (None, "You've hit your org's monthly spend limit", Outcome::Unauthorized),
            (None, "You hit your spend cap set in your workspace.", Outcome::Unauthorized),
            (Some(400), "This organization has been disabled.", Outcome::Unauthorized),
            (Some(429), "Usage credits required for 1M context", Outcome::Unauthorized),
            (Some(429), "Your allocation has been disabled by your admin", Outcome::Unauthorized),
            (None, "To use Codex with your ChatGPT plan, upgrade to Plus", Outcome::Unauthorized),
            (None, "You've hit your usage limit. Upgrade to Plus to go on", LIMITED),
            (None, "Missing environment variable: `AZURE_KEY`.", Outcome::Unauthorized),
            (None, "No capacity available for model m on the server", Outcome::Transient),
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
        let attempts = |message| Failure::classify(Some(429), message).max_attempts();
        assert_eq!(attempts("Check your plan and billing details. Please retry in 3s."), 3);
        assert_eq!(attempts("Slow down until it resets at 3pm"), 1);
        assert_eq!(attempts("The usage limit has been reached"), 1);
        let limit = || Failure::classify(Some(429), "Slow down");
        assert_eq!(limit().wait(Some(3)).max_attempts(), 3);
        assert_eq!(limit().wait(Some(600)).max_attempts(), 1);
        assert_eq!(Failure::classify(Some(429), "insufficient_quota").max_attempts(), 1);
    }
}
