//! The words that the command line has for the journal's types.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::record::{Decision, OnStuck, ProofMode, Strategy};

impl ValueEnum for Strategy {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Continue, Self::Reset]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (name, help) = match self {
            Self::Continue => ("continue", "Resume the agent's conversation in each iteration"),
            Self::Reset => ("reset", "Start a new conversation in each iteration"),
        };
        Some(PossibleValue::new(name).help(help))
    }
}

impl ValueEnum for Decision {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Done, Self::Skip, Self::Reopen]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (name, help) = match self {
            Self::Done => ("done", "Count the story as done, on your word"),
            Self::Skip => ("skip", "Leave the story out until it is reopened"),
            Self::Reopen => ("reopen", "Work on a done, skipped or blocked story again"),
        };
        Some(PossibleValue::new(name).help(help))
    }
}

impl ValueEnum for ProofMode {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Challenge, Self::Strict, Self::Off]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(match self {
            Self::Challenge => "challenge",
            Self::Strict => "strict",
            Self::Off => "off",
        }))
    }
}

impl ValueEnum for OnStuck {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Ask, Self::Retry, Self::Skip, Self::Stop]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(match self {
            Self::Ask => "ask",
            Self::Retry => "retry",
            Self::Skip => "skip",
            Self::Stop => "stop",
        }))
    }
}
