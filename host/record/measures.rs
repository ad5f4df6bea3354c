//! Arithmetic and wording for the values that events carry.

use std::fmt;
use std::ops::Add;

use serde::Serialize;

use super::{Conversation, Finding, Grade, Usage, Verdict};

impl Usage {
    /// Every token that went in or came out, cached ones too.
    pub fn tokens(&self) -> u64 {
        let counts = [
            self.input_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
            self.output_tokens,
        ];
        counts.into_iter().flatten().fold(0, u64::saturating_add)
    }

    pub fn cost_usd(&self) -> Option<f64> {
        self.cost_micros.map(|micros| micros as f64 / 1e6)
    }

    /// Whether it has tokens with no price.
    pub fn is_unpriced(&self) -> bool {
        self.cost_is_partial || (self.tokens() > 0 && self.cost_micros.is_none())
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum =
            |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        let cost_micros = sum(self.cost_micros, other.cost_micros);
        Self {
            input_tokens: sum(self.input_tokens, other.input_tokens),
            cache_read_tokens: sum(self.cache_read_tokens, other.cache_read_tokens),
            cache_write_tokens: sum(self.cache_write_tokens, other.cache_write_tokens),
            output_tokens: sum(self.output_tokens, other.output_tokens),
            cost_micros,
            cost_is_partial: cost_micros.is_some() && (self.is_unpriced() || other.is_unpriced()),
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tokens =
            (self.tokens() > 0).then(|| format!("{} tokens", crate::text::roughly(self.tokens())));
        let at_least = if self.cost_is_partial { "at least " } else { "" };
        match (tokens, self.cost_usd()) {
            (Some(tokens), Some(cost)) => write!(formatter, "{tokens}, {at_least}${cost:.2}"),
            (Some(tokens), None) => write!(formatter, "{tokens}, cost not reported"),
            (None, Some(cost)) => write!(formatter, "${cost:.2}"),
            (None, None) => formatter.write_str("usage not reported"),
        }
    }
}

impl Conversation {
    pub fn percent_full(&self) -> u64 {
        self.context_tokens.saturating_mul(100) / self.context_window.max(1)
    }
}

impl Verdict {
    pub fn rejects(&self) -> bool {
        matches!(self.verdict, Grade::Fail | Grade::Partial)
    }

    /// The summary and the findings, a line each.
    pub fn explanation(&self) -> String {
        let findings = self.findings.iter().map(|finding| format!("\n- {finding}"));
        format!("{}{}", self.summary.trim_end(), findings.collect::<String>())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(formatter, "{path}:{line}: {}", self.message),
            (Some(path), None) => write!(formatter, "{path}: {}", self.message),
            (None, _) => formatter.write_str(&self.message),
        }
    }
}

/// The word that JSON has for a case of one of the plain enums.
pub fn word(case: impl Serialize) -> String {
    let value = serde_json::to_value(case).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}

/// "0.4s", "12s", "3m 05s", "2h 10m".
pub fn span(seconds: f64) -> String {
    match seconds as u64 {
        ..10 => format!("{:.1}s", seconds.max(0.0)),
        whole @ ..60 => format!("{whole}s"),
        whole @ ..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        whole => format!("{}h {:02}m", whole / 3600, whole % 3600 / 60),
    }
}
