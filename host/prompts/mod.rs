//! What agents are told. The templates are files beside this one, and text put into them stays text.

use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use crate::error::{Context, Result};

/// How to work on a story. A loop's own `.ralph/<name>-prompt.md` takes its place.
pub const STORY_INSTRUCTIONS: &str = include_str!("instructions.md");
pub const STORY: &str = include_str!("story.md");
pub const TASK: &str = include_str!("task.md");
pub const SUMMARY: &str = include_str!("summary.md");

/// Any template may include `feedback`: what happened to the last attempt, and what people said.
pub fn render(template: &str, context: impl Serialize) -> Result<String> {
    let render = || {
        let mut environment = Environment::new();
        environment.set_trim_blocks(true);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.add_template("feedback", include_str!("feedback.md"))?;
        environment.add_template("checks", include_str!("checks.md"))?;
        environment.render_str(template, minijinja::Value::from_serialize(&context))
    };
    render().map(|text| format!("{}\n", text.trim_end())).context(|| "cannot write the prompt")
}
