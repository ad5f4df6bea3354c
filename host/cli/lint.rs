//! `ralph lint`.

use std::path::PathBuf;

use serde_json::json;

use crate::config::{Config, Overrides, project_root};
use crate::error::{Exit, Result};
use crate::plan::{self, Problem};
use crate::text::{count, shown_path};
use crate::ui::say;

#[derive(clap::Args)]
pub struct Args {
    /// The plan: a prd.json, a checklist, or another tool's file or folder [default: the project's]
    #[arg(long, value_name = "PATH")]
    prd: Option<PathBuf>,
    /// Print the problems as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let root = project_root()?;
    let chosen = match args.prd {
        Some(path) => Some(path),
        None => Config::load(&root, &Overrides::default())?.prd,
    };
    let path = plan::find(&root, chosen.as_deref())?;
    let problems = plan::lint(&root, &path)?;
    let errors = problems.iter().filter(|problem| problem.is_error).count();
    let (file, warnings) = (shown_path(&path), problems.len() - errors);
    if args.json {
        let problems: Vec<_> = problems.iter().map(as_json).collect();
        say::json(
            &json!({"file": file, "errors": errors, "warnings": warnings, "problems": problems}),
        );
    } else if problems.is_empty() {
        say::data(&format!("{file}: no problems"));
    } else {
        for problem @ Problem { message, hint, .. } in &problems {
            let place = problem.place(&file);
            say::data(&format!("{place}: {}: {message}\n  hint: {hint}", severity(problem)));
        }
        let (errors, warnings) =
            (count(errors, "error", "errors"), count(warnings, "warning", "warnings"));
        say::data(&format!("{file}: {errors}, {warnings}"));
    }
    Ok(if errors == 0 { Exit::Done } else { Exit::Incomplete })
}

fn severity(problem: &Problem) -> &'static str {
    if problem.is_error { "error" } else { "warning" }
}

fn as_json(problem: &Problem) -> serde_json::Value {
    let Problem { rule, line, story, message, hint, .. } = problem;
    let mut object = json!({
        "severity": severity(problem), "rule": rule, "line": line, "story": story,
        "message": message, "hint": hint,
    });
    if let Some(file) = &problem.file {
        object["file"] = shown_path(file).into();
    }
    object
}
