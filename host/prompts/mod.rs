//! What agents are told. The templates are files beside this one, and inserted text is never read as a template.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use crate::error::{Context, Result};

/// How to work on a story. A loop's own `.ralph/<name>-prompt.md` takes its place.
pub const STORY_INSTRUCTIONS: &str = include_str!("instructions.md");
pub const STORY: &str = include_str!("story.md");
pub const TASK: &str = include_str!("task.md");
pub const CATCH_UP: &str = include_str!("catch-up.md");
pub const PLAN: &str = include_str!("plan.md");
/// How to take a feature apart. `.ralph/decompose-<name>-prompt.md` takes its place.
pub const SPLITTING_INSTRUCTIONS: &str = include_str!("splitting.md");
pub const SURFACE: &str = include_str!("surface.md");
pub const NODE: &str = include_str!("node.md");
/// What a worker is told after its prompt, in the sandbox.
pub const SANDBOX: &str = include_str!("sandbox.md");
pub const SUMMARY: &str = include_str!("summary.md");

/// Holds the parts that a template may include.
static SHARED: LazyLock<Environment> = LazyLock::new(|| {
    let build = || {
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.add_template("feedback", include_str!("feedback.md"))?;
        environment.add_template("checks", include_str!("checks.md"))?;
        environment.add_template("material", include_str!("material.md"))?;
        environment.add_template("retry", include_str!("retry.md"))?;
        environment.add_template("rules", include_str!("rules.md")).map(|()| environment)
    };
    build().expect("the templates are valid")
});

pub fn render(template: &str, context: impl Serialize) -> Result<String> {
    let text = SHARED.render_str(template, Serde(&context));
    text.map(|text| format!("{}\n", text.trim_end())).context(|| "cannot write the prompt")
}
