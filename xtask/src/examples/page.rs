//! Runs the commands of a Markdown page.
//!
//! Its `sh` blocks run in one shell. A `text` block shows part of what the block before it prints.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::trial::Trial;

const NEXT_STEP: &str = "=== the next block ===";

#[derive(Debug, Default, PartialEq)]
struct Step {
    commands: String,
    shown: Vec<String>,
}

pub fn follow(trial: &Trial, page: &Path, folder: &Path) -> Result<()> {
    let steps = steps(&fs::read_to_string(page)?);
    ensure!(!steps.is_empty(), "{} has no commands", page.display());
    let commands: Vec<&str> = steps.iter().map(|step| step.commands.as_str()).collect();
    let printed = trial.shell(&commands.join(&format!("echo '{NEXT_STEP}'\n")), folder)?;
    fs::write(trial.folder.join("page.log"), &printed)?;
    compare(&steps, &printed).with_context(|| format!("{} is out of date", page.display()))
}

fn steps(markdown: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    let mut lines = markdown.lines();
    while let Some(language) = lines.find_map(|line| line.strip_prefix("```")) {
        let block = lines.by_ref().take_while(|&line| line != "```").collect::<Vec<_>>();
        match (language, steps.last_mut()) {
            ("sh", _) => steps.push(Step { commands: block.join("\n") + "\n", shown: Vec::new() }),
            ("text", Some(step)) => step.shown.extend(block.iter().map(|&line| line.into())),
            _ => {}
        }
    }
    steps
}

/// Each line that is shown must have been printed, in order. `...` stands for anything.
fn compare(steps: &[Step], printed: &str) -> Result<()> {
    let outputs: Vec<&str> = printed.split(NEXT_STEP).collect();
    ensure!(outputs.len() == steps.len(), "the shell ended early:\n{printed}");
    for (step, output) in steps.iter().zip(outputs) {
        let mut rest = output;
        for piece in step.shown.iter().flat_map(|line| line.split("...")).map(str::trim) {
            let missing =
                || format!("`{piece}` is not in the output of\n{}{output}", step.commands);
            rest = rest.split_once(piece).with_context(missing)?.1;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = "```sh\none\n```\nIt says:\n```text\na ... b\nc\n```\n\
        ```toml\nx = 1\n```\n```sh\ntwo\nthree\n```\n";

    #[test]
    fn output_belongs_to_the_commands_before_it() {
        let first = Step { commands: "one\n".into(), shown: vec!["a ... b".into(), "c".into()] };
        let second = Step { commands: "two\nthree\n".into(), ..Step::default() };
        assert_eq!(steps(PAGE), [first, second]);
    }

    #[test]
    fn what_is_shown_must_be_printed_in_order_by_its_own_block() {
        let matches =
            |printed: &str| compare(&steps(PAGE), &printed.replace('|', NEXT_STEP)).is_ok();
        assert!(matches("a, then b\nmore\nc\n|"));
        for printed in ["c\na b\n|", "a b\n|c\n", "a b\nc\n"] {
            assert!(!matches(printed), "{printed}");
        }
    }
}
