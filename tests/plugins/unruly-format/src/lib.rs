//! Reads `*.cards`: one story a line, with `+` in front once it is done. The file's name says how
//! the plugin misbehaves.

use ralph_plugin_sdk::plan_format::{Plan, Project, Rewrite, State, Story};
use ralph_plugin_sdk::{Manifest, PlanFormat, Result};

struct Unruly;

impl PlanFormat for Unruly {
    const LOCATIONS: &[&str] = &["*.cards"];

    fn manifest() -> Manifest {
        Manifest::new("unruly", "1.0.0", "Reads cards")
    }

    fn read(project: &Project, path: &str) -> Result<Option<Plan>> {
        let Some(act) = path.strip_suffix(".cards") else { return Ok(None) };
        let mut plan = Plan::new("cards", [path]);
        for (line, number) in project.require(path)?.lines().zip(1..) {
            let title = line.trim_start_matches('+');
            let state = if title == line { State::Open } else { State::Done };
            let story = Story::new(format!("Card {title}"), path, number);
            plan.stories.push(Story { id: title.into(), state, ..story });
        }
        match act {
            "panic" => panic!("on request"),
            "claim-unread" => plan.files.push("README.md".into()),
            "read-outside" => _ = project.require("../home/.gitconfig")?,
            "need-forever" => {
                _ = (0..).find(|n| {
                    project
                        .require(&format!("../{n}"))
                        .is_err_and(|why| why.to_string().contains("no file"))
                })
            }
            _ => {}
        }
        Ok(Some(plan))
    }

    fn mark(project: &Project, path: &str, story: usize, done: bool) -> Result<Vec<Rewrite>> {
        let mark = |(position, line): (usize, &str)| {
            if position != story && path != "mark-all.cards" {
                return line.to_owned();
            }
            format!("{}{}", if done { "+" } else { "" }, line.trim_start_matches('+'))
        };
        let text = project.require(path)?.split_inclusive('\n').enumerate().map(mark).collect();
        let path = if path == "write-elsewhere.cards" { "README.md" } else { path };
        Ok(vec![Rewrite::new(path, text)])
    }
}

ralph_plugin_sdk::export_plan_format!(Unruly);
