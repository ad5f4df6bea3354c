//! What sort of change a story is.

mod guess;

use serde::{Deserialize, Serialize};

use crate::input::fold;

/// It decides what evidence a story needs, so only a plan's author or the planner may set it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Feature,
    Fix,
    Refactor,
    Docs,
    Test,
    Chore,
    /// A step that only verifies, and may change nothing.
    Check,
}

impl Kind {
    const ALL: [Self; 7] = [
        Self::Feature,
        Self::Fix,
        Self::Refactor,
        Self::Docs,
        Self::Test,
        Self::Chore,
        Self::Check,
    ];

    /// Ignores letter case and spaces. Any other word is not a kind.
    pub fn parse(word: &str) -> Option<Self> {
        let word = fold(word);
        Self::ALL.into_iter().find(|kind| kind.as_str() == word)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Feature => "feature",
            Self::Fix => "fix",
            Self::Refactor => "refactor",
            Self::Docs => "docs",
            Self::Test => "test",
            Self::Chore => "chore",
            Self::Check => "check",
        }
    }
}
