//! The kinds of plugin, and the facts that tell them apart.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::permission::Permission;

/// A kind's name is that of the interface which it exports. Its world is `NAME-plugin`, and its
/// built-ins are in `plugins/NAMEs`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Adapter,
    Verifier,
    PlanFormat,
    Tracker,
    Forge,
}

pub struct Facts {
    pub name: &'static str,
    pub with_article: &'static str,
    /// What every plugin of this kind may do.
    pub permission: Permission,
    /// The features that ralph knows.
    pub features: &'static [&'static str],
    /// Keys of its table in ralph.toml that are ralph's, so that no setting can have their name.
    pub reserved_keys: &'static [&'static str],
}

impl Kind {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied()
    }

    pub fn facts(self) -> Facts {
        match self {
            Self::Adapter => Facts {
                name: "adapter",
                with_article: "an adapter",
                permission: Permission::DriveAgent,
                features: &["resume", "read-only", "cost", "dialogue"],
                reserved_keys: &["adapter", "model", "args", "env"],
            },
            Self::Verifier => Facts {
                name: "verifier",
                with_article: "a verifier",
                permission: Permission::ReadProject,
                features: &["baseline", "oracle", "trial"],
                reserved_keys: &["plugin"],
            },
            Self::PlanFormat => Facts {
                name: "plan-format",
                with_article: "a plan format",
                permission: Permission::ReadPlans,
                features: &[],
                reserved_keys: &[],
            },
            Self::Tracker => Facts {
                name: "tracker",
                with_article: "a tracker",
                permission: Permission::UseIssues,
                features: &[],
                reserved_keys: &[],
            },
            Self::Forge => Facts {
                name: "forge",
                with_article: "a forge",
                permission: Permission::UsePullRequests,
                features: &[],
                reserved_keys: &[],
            },
        }
    }

    /// Whether a plugin of this kind can do the work of the other. Every forge is a tracker too.
    pub fn serves_as(self, other: Self) -> bool {
        self == other || (self, other) == (Self::Forge, Self::Tracker)
    }

    pub(super) fn with_article(self) -> &'static str {
        self.facts().with_article
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.facts().name)
    }
}
