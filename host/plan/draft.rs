//! The canonical `prd.json`: the one form in which ralph writes a new plan.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Kind;

/// A plan for ralph: small stories, each of which one iteration can finish.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "prd.json")]
pub struct Draft {
    #[serde(default)]
    pub project: String,
    /// The branch to work on, such as ralph/task-priority. Empty: the current one.
    #[serde(default)]
    pub branch_name: String,
    /// What the feature is, as a whole.
    #[serde(default)]
    pub description: String,
    /// The text that the plan was made from. Each story's prompt has it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub spec: String,
    #[schemars(length(min = 1))]
    pub user_stories: Vec<DraftStory>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Story")]
pub struct DraftStory {
    /// Unique in the plan, such as US-001.
    pub id: String,
    pub title: String,
    /// Who wants what and why, in two or three sentences.
    #[serde(default)]
    pub description: String,
    /// Statements that can each be found true or false.
    #[serde(default)]
    pub acceptance_criteria: Vec<String>,
    /// Lower is sooner.
    #[serde(default)]
    #[schemars(with = "f64")]
    pub priority: u32,
    /// ralph sets this once it has verified the story.
    #[serde(default)]
    pub passes: bool,
    /// Advice for whoever works on the story. Agents may edit it.
    #[serde(default)]
    pub notes: String,
    /// The ids of the stories that must be done first.
    #[serde(default)]
    pub depends_on: Vec<String>,
    /// A shell command that must succeed for this story, beside the project's checks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// Lets this story change or remove existing tests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_test_changes: bool,
    /// feature, fix, refactor, docs, test, chore, or check for a step that only verifies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub kind: Option<Kind>,
    /// The agent that works on this story, by its name in ralph.toml.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_with: Option<String>,
    /// The issue that it serves, such as #12. The pull request closes it when all its stories are done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_issue: Option<String>,
}

impl Draft {
    pub fn to_bytes(&self) -> Vec<u8> {
        format!("{:#}\n", serde_json::json!(self)).into_bytes()
    }
}

pub fn schema() -> schemars::Schema {
    schemars::schema_for!(Draft)
}
