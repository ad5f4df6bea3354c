//! Telling a provider's error from an agent that merely writes about one.
//!
//! Plain text does not say who is speaking. A line counts only if it is the error and nothing else:
//! labels such as `Error:`, and then a provider's own phrase or status.

use ralph_adapter_common::text;
use ralph_plugin_sdk::adapter::Outcome;
use ralph_plugin_sdk::provider::Failure;

const MAX_LINE_BYTES: usize = 600;

const PHRASES: &[&str] = &[
    "401 unauthorized",
    "402 payment required",
    "429 too many requests",
    "api key not valid",
    "authentication failed",
    "claude ai usage limit reached",
    "context length exceeded",
    "context window exceeded",
    "context_length_exceeded",
    "credit balance is too low",
    "incorrect api key provided",
    "insufficient credits",
    "insufficient_quota",
    "invalid api key",
    "not logged in",
    "prompt is too long",
    "quota exceeded",
    "rate limit exceeded",
    "rate limit reached",
    "rate limited",
    "rate_limit_error",
    "rate_limit_exceeded",
    "too many requests",
    "unauthorized",
    "usage limit reached",
    "you exceeded your current quota",
    "you're out of extra usage",
];

/// Sentences that go on with figures.
const OPENINGS: &[&str] =
    &["this model's maximum context length is", "your credit balance is too low"];

/// Each is followed by the name of a limit, such as "weekly limit" or "spend cap".
const LIMIT_OPENINGS: &[&str] = &["you hit your ", "you have hit your ", "you've hit your "];

/// The exceptions of the providers' client libraries.
const EXCEPTIONS: &[(&str, Outcome)] = &[
    ("ratelimiterror", Outcome::RateLimited(None)),
    ("authenticationerror", Outcome::Unauthorized),
    ("contextwindowexceedederror", Outcome::ContextOverflow),
];

/// The last `count` lines that are not blank, the very last first.
fn last_lines(output: &str, count: usize) -> impl Iterator<Item = String> {
    let lines = output.lines().rev().map(str::trim).filter(|line| !line.is_empty());
    lines.take(count).map(|line| text::shorten(line, MAX_LINE_BYTES))
}

/// The end of `output`, for a message.
pub fn quote(output: &str) -> String {
    let mut lines: Vec<_> = last_lines(output, 5).collect();
    lines.reverse();
    lines.join("\n")
}

/// The provider's error that the command ended on, if it plainly did.
pub fn provider_error(stdout: &str, stderr: &str) -> Option<Failure> {
    let mut after = String::new();
    // A line or two of advice may follow the error, and may say when to try again.
    let on_stderr = last_lines(stderr, 3).find_map(|line| {
        after = format!("{line}\n{after}");
        recognise(&line).map(|outcome| Failure::new(outcome, &after))
    });
    on_stderr.or_else(|| {
        let line = last_lines(stdout, 1).next()?;
        recognise(&line).map(|outcome| Failure::new(outcome, &line))
    })
}

/// The provider's error, if the command said nothing else. Some exit with 0 all the same.
pub fn only_provider_error(stdout: &str, stderr: &str) -> Option<Failure> {
    if stdout.is_empty() {
        return provider_error("", stderr);
    }
    let is_one_line = !stdout.contains('\n') && !stdout.contains("<promise>");
    provider_error(stdout, "").filter(|_| is_one_line)
}

fn recognise(line: &str) -> Option<Outcome> {
    let line = line.to_lowercase().replace('’', "'");
    let classified = || match Failure::classify(None, &line).outcome {
        outcome @ (Outcome::RateLimited(_) | Outcome::Unauthorized | Outcome::ContextOverflow) => {
            Some(outcome)
        }
        _ => None,
    };
    let mut rest = line.as_str();
    let mut labelled = false;
    for position in 0..4 {
        rest = rest.trim_start_matches([' ', '[', '✗', '✖', '❌']);
        let status = rest.strip_prefix("http ").or(Some(rest).filter(|_| labelled));
        let has_status = status.is_some_and(|status| {
            ["401", "402", "429"].iter().any(|code| status.starts_with(code))
                && !status[3..].starts_with(|c: char| c.is_ascii_digit())
        });
        if is_phrase(rest) || (has_status && (labelled || is_phrase(&rest[5..]))) {
            return classified();
        }
        let (label, after) = rest.split_once([':', ']'])?;
        if let Some((_, outcome)) = EXCEPTIONS.iter().find(|(name, _)| label.ends_with(name)) {
            return (!label.contains(' ')).then(|| classified().unwrap_or(*outcome));
        }
        labelled = is_error_label(label);
        // The name of a program may come first, if an error follows it.
        let names_program = position == 0
            && !label.contains(' ')
            && after.split_once(':').is_some_and(|(next, _)| is_error_label(next.trim()));
        if !labelled && !names_program {
            return None;
        }
        rest = after;
    }
    None
}

fn is_error_label(label: &str) -> bool {
    let known = ["error", "error code", "exception", "fatal", "request failed"];
    known.iter().any(|ending| label.ends_with(ending))
        && label.split(' ').count() <= 3
        && !["assert", "test", "expect"].iter().any(|word| label.contains(word))
}

/// Whether `text` begins with a provider's phrase that is not the subject of a longer sentence.
fn is_phrase(text: &str) -> bool {
    let stands_alone = |rest: &str| {
        let rest = rest.trim_start();
        !rest.starts_with(char::is_alphanumeric)
            || ["for ", "please ", "retry ", "try again"].iter().any(|word| rest.starts_with(word))
    };
    let names_limit = |rest: &str| {
        let found = ["limit", "cap"].iter().find_map(|noun| rest.split_once(noun));
        found.is_some_and(|(name, rest)| name.split(' ').count() <= 4 && stands_alone(rest))
    };
    LIMIT_OPENINGS.iter().filter_map(|opening| text.strip_prefix(opening)).any(names_limit)
        || PHRASES.iter().filter_map(|phrase| text.strip_prefix(phrase)).any(stands_alone)
        || OPENINGS.iter().any(|opening| text.starts_with(opening))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_providers_error_is_recognised() {
        let limited = Outcome::RateLimited(None);
        for (line, outcome) in [
            ("Error: 429 Too Many Requests", limited),
            ("HTTP 429 Too Many Requests", limited),
            ("Rate limit exceeded. Try again in 5s.", limited),
            ("agent: error: rate limit reached for requests", limited),
            (r#"API Error: 429 {"type":"error"}"#, limited),
            ("[ERROR] You’ve hit your usage limit.", limited),
            ("You've hit your session limit · resets 11pm (UTC)", limited),
            ("You've hit your weekly Opus limit", limited),
            ("You're out of extra usage · resets 11pm (UTC)", limited),
            ("You hit your spend cap.", Outcome::Unauthorized),
            ("litellm.RateLimitError: slow down", limited),
            ("openai.RateLimitError: Error code: 429 - insufficient_quota", Outcome::Unauthorized),
            ("Invalid API key · Please run /login", Outcome::Unauthorized),
            ("error: 401 Unauthorized", Outcome::Unauthorized),
            ("Error: prompt is too long: 9 tokens > 8 maximum", Outcome::ContextOverflow),
        ] {
            assert_eq!(recognise(line), Some(outcome), "{line}");
        }
    }

    #[test]
    fn writing_about_one_is_not() {
        for line in [
            "I added a retry for 429 Too Many Requests.",
            "Rate limit exceeded errors are now retried",
            "You've hit your limit is now shown in red",
            "429 handling is in place",
            "HTTP 429 is retried with a backoff",
            "feat: rate limit exceeded",
            "AssertionError: 429 != 200",
            "FAILED test_limits.py::test_429 - RateLimitError: rate limit exceeded",
            "error: could not compile the rate limit module",
            "error: 4290 lines",
            "    raise RateLimitError: 429",
            r#"return Err("429 Too Many Requests");"#,
        ] {
            assert_eq!(recognise(line), None, "{line}");
        }
    }

    #[test]
    fn after_a_good_exit_an_error_counts_only_if_nothing_else_was_said() {
        let limit = "You've hit your limit";
        assert!(only_provider_error(limit, "").is_some());
        assert!(only_provider_error("", limit).is_some());
        assert_eq!(only_provider_error(&format!("The banner now says:\n{limit}"), ""), None);
        assert_eq!(only_provider_error("Done.", limit), None);
    }

    #[test]
    fn only_the_last_words_count() {
        assert_eq!(provider_error("Error: 429 Too Many Requests\nThe test failed.", ""), None);
        let failure = provider_error("", "Error: 429\nTry again in 5s\n").unwrap();
        assert_eq!(failure.message, "Error: 429\nTry again in 5s");
    }
}
