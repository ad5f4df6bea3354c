//! Reads `todo.txt`: one story a line, and `x ` in front of those that are done.

use ralph_plugin_sdk::plan_format::{Plan, Project, Rewrite, State, Story};
use ralph_plugin_sdk::{Error, Manifest, PlanFormat, Result};

const NAME: &str = "__NAME__";
const DONE: &str = "x ";

struct Format;

impl PlanFormat for Format {
    const LOCATIONS: &[&str] = &["todo.txt"];

    fn manifest() -> Manifest {
        let description = env!("CARGO_PKG_DESCRIPTION");
        Manifest::new(NAME, env!("CARGO_PKG_VERSION"), description)
    }

    fn read(project: &Project, path: &str) -> Result<Option<Plan>> {
        // ralph shows every plan to this plugin, so claim only what is surely yours.
        if !path.to_lowercase().ends_with("todo.txt") {
            return Ok(None);
        }
        let mut plan = Plan::new("todo.txt", [path]);
        for (index, line) in project.require(path)?.lines().enumerate() {
            let title = line.strip_prefix(DONE).unwrap_or(line).trim();
            let mut story = Story::new(title, path, index + 1);
            if line.starts_with(DONE) {
                story.state = State::Done;
            }
            if !title.is_empty() {
                plan.stories.push(story);
            }
        }
        Ok(Some(plan))
    }

    fn mark(project: &Project, path: &str, story: usize, done: bool) -> Result<Vec<Rewrite>> {
        let plan = Self::read(project, path)?.ok_or(Error::new("this is no todo.txt"))?;
        let index = plan.stories[story].line as usize - 1;
        // Each line keeps its own ending, so that no other byte changes.
        let mut lines: Vec<&str> = project.require(path)?.split_inclusive('\n').collect();
        lines[index] = lines[index].strip_prefix(DONE).unwrap_or(lines[index]);
        if done {
            lines.insert(index, DONE);
        }
        Ok(vec![Rewrite::new(path, lines.concat())])
    }
}

ralph_plugin_sdk::export_plan_format!(Format);

#[cfg(test)]
mod tests {
    use ralph_plugin_sdk::testing::FakeProject;

    use super::*;

    #[test]
    fn each_line_is_a_story() -> Result<()> {
        let project = FakeProject::new().file("todo.txt", "x Add login\n\nAdd logout\n");
        let plan = project
            .read::<Format>("todo.txt")?
            .ok_or(Error::new("no plan"))?;
        assert_eq!(plan.stories[0].state, State::Done);
        assert_eq!(plan.stories[1], Story::new("Add logout", "todo.txt", 3));
        Ok(())
    }

    #[test]
    fn a_mark_changes_no_other_byte() -> Result<()> {
        let mut project = FakeProject::new().file("todo.txt", "x One\r\n\r\nTwo");
        project.mark::<Format>("todo.txt", 1, true)?;
        project.mark::<Format>("todo.txt", 0, false)?;
        assert_eq!(project.text("todo.txt"), "One\r\n\r\nx Two");
        Ok(())
    }
}
