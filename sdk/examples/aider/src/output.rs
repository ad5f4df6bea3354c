//! The few lines of aider's output that have a fixed form.

use ralph_plugin_sdk::adapter::{Outcome, Usage};

/// The model's last reply in the log that `--llm-history-file` writes. Empty if the call failed.
pub fn last_reply(conversation: &str) -> String {
    let Some((_, response)) = conversation.rsplit_once("\nLLM RESPONSE ") else {
        return String::new();
    };
    let lines = response.lines().skip(1).map_while(|line| line.strip_prefix("ASSISTANT "));
    lines.collect::<Vec<_>>().join("\n").trim().into()
}

/// What the loop should do, if this line reports a failure and no reply follows.
pub fn failure(line: &str) -> Option<Outcome> {
    if line.starts_with("No LLM model was specified") {
        return Some(Outcome::Unauthorized);
    }
    if line.starts_with("aider: error:") {
        return Some(Outcome::Misconfigured);
    }
    if line.starts_with("Model ") && line.ends_with("has hit a token limit!") {
        return Some(Outcome::ContextOverflow);
    }
    let (exception, detail) = line.strip_prefix("litellm.")?.split_once(':')?;
    if detail.contains("exceeded your current quota") || detail.contains("credit balance") {
        return Some(Outcome::Unauthorized);
    }
    Some(match exception {
        "AuthenticationError" => Outcome::Unauthorized,
        "RateLimitError" => Outcome::RateLimited(None),
        "BadRequestError" | "NotFoundError" => Outcome::Misconfigured,
        "APIConnectionError"
        | "APIError"
        | "BadGatewayError"
        | "InternalServerError"
        | "ServiceUnavailableError"
        | "Timeout" => Outcome::Transient,
        _ => Outcome::Failed,
    })
}

/// Adds a line such as `Tokens: 1.2k sent, 34 received. Cost: $0.01 message, $0.03 session.` to
/// the turn's totals. False for any other line.
pub fn add_usage(line: &str, usage: &mut Usage) -> bool {
    if !line.starts_with("Tokens: ") && !line.starts_with("Cost: $") {
        return false;
    }
    let before = |label: &str| {
        let word = line.split_once(label)?.0.rsplit([' ', '$']).next()?;
        let (digits, scale) = word.strip_suffix('k').map_or((word, 1.0), |digits| (digits, 1e3));
        Some(digits.parse::<f64>().ok()? * scale)
    };
    let add = |total: &mut Option<u64>, tokens: Option<f64>| {
        if let Some(tokens) = tokens {
            *total = Some(total.unwrap_or(0).saturating_add(tokens.round() as u64));
        }
    };
    let written = before(" cache write");
    let hit = before(" cache hit");
    let cached = written.unwrap_or(0.0) + hit.unwrap_or(0.0);
    add(&mut usage.input_tokens, before(" sent").map(|sent| sent - cached));
    add(&mut usage.cache_write_tokens, written);
    add(&mut usage.cache_read_tokens, hit);
    add(&mut usage.output_tokens, before(" received"));
    if let Some(dollars) = before(" session") {
        usage.cost_micros = Some((dollars * 1e6).round() as u64);
    }
    true
}
