//! What every plan format should do, tried on made-up files and on its author's samples.

use std::path::Path;

use super::{Check, Checked, Remark, Subject, expect, require};
use crate::plugin::contract::plan_format::{Contents, Request, State};
use crate::plugin::{Plugin, ReadPlan, project};

pub const CHECKS: &[Check] = &[
    ("says where its plans are kept", has_locations),
    ("leaves other files to other formats", leaves_other_files),
    ("copes with empty, odd and unreadable files", copes_with_odd_files),
];

/// Each mark reads the whole plan again.
const MAX_MARKS: usize = 20;

fn has_locations(Subject { plugin, .. }: &Subject) -> Checked {
    let locations = plugin.locations()?;
    locations.iter().try_for_each(|location| {
        let is_inside = location.split('/').all(|name| !["", ".", ".."].contains(&name));
        require(is_inside, format!("`{location}` is not a plain path from the project's folder"))?;
        expect(!location.contains("**"), format!("in `{location}`, ** stands for only one name"))
    })?;
    expect(plugin.manifest().settings.is_empty(), "a plan format is given no settings")?;
    expect(!locations.is_empty(), "it names none, so its users must pass --prd")
}

fn leaves_other_files(Subject { plugin, .. }: &Subject) -> Checked {
    [
        ("NOTES.md", "# Notes\n\n- [ ] Add the table\n- [x] Add the column\n"),
        ("stories.json", r#"{"userStories": [{"id": "US-1", "title": "a", "passes": false}]}"#),
        ("README", "It greets.\n"),
    ]
    .iter()
    .try_for_each(|(path, text)| {
        let read = read_alone(plugin, path, Contents::File((*text).into()))?;
        require(matches!(read, Ok(None)), format!("it claims {path}, which holds: {text}"))
    })
}

fn copes_with_odd_files(Subject { plugin, .. }: &Subject) -> Checked {
    let texts = ["", "\r", "x", "優先 🙂\r\n", "---\n- [", "{\"tasks\": [", &"[".repeat(100_000)];
    let others = [
        Contents::Folder(Vec::new()),
        Contents::Missing,
        Contents::Unreadable("the disk failed".into()),
    ];
    for location in plugin.locations()? {
        let files = texts.iter().map(|&text| Contents::File(text.into()));
        for contents in files.chain(others.clone()) {
            // An error of its own is a fine answer. A crash is not.
            let _ = read_alone(plugin, &location.replace('*', "sample"), contents)?;
        }
    }
    Ok(())
}

fn read_alone(
    plugin: &Plugin,
    path: &str,
    contents: Contents,
) -> Result<Result<Option<ReadPlan>, String>, Remark> {
    Ok(plugin.read_plan(Request::new(path, contents), &mut |_| Contents::Missing)?)
}

pub fn samples(plugin: &Plugin, root: &Path) -> Result<Vec<String>, Remark> {
    let locations = plugin.locations()?;
    let paths: Vec<String> =
        locations.iter().flat_map(|location| project::matching(root, location)).collect();
    require(
        !paths.is_empty(),
        format!("nothing in {} is at one of its locations", root.display()),
    )?;
    Ok(paths)
}

pub fn reads_and_marks(plugin: &Plugin, root: &Path, path: &str) -> Checked {
    let read = |line_end: &str| {
        let mut load = |path: &str| match project::load(root, path) {
            Contents::File(text) => {
                Contents::File(text.replace("\r\n", "\n").replace('\n', line_end))
            }
            other => other,
        };
        let answer = plugin.read_plan(Request::new(path, load(path)), &mut load)?;
        let skipped = || Remark::Skipped("it does not recognise this one".into());
        answer.map_err(Remark::Fault)?.ok_or_else(skipped)
    };
    let unix = read("\n")?;
    let windows = read("\r\n")?;
    require(!unix.plan.stories.is_empty(), "it found no stories")?;
    require(read("\n")?.plan == unix.plan, "a second reading gave another plan")?;
    require(windows.plan.stories == unix.plan.stories, "CRLF line ends give other stories")?;
    for (position, story) in unix.plan.stories.iter().enumerate().take(MAX_MARKS) {
        let done = match story.state {
            State::Open => true,
            State::Done => false,
            State::Cancelled | State::Deferred(_) => continue,
        };
        let marked = plugin.mark(&unix, position, done)?;
        let is_same = marked.plan.stories.iter().zip(&unix.plan.stories).all(|(new, old)| {
            (&new.title, &new.description, &new.criteria, &new.notes)
                == (&old.title, &old.description, &old.criteria, &old.notes)
        });
        require(is_same, format!("marking \"{}\" changed the text of a story", story.title))?;
        let again = plugin.mark(&unix, position, done)?;
        require(again.request == marked.request, "the same mark was written in two ways")?;
        let with_crlf = plugin.mark(&windows, position, done)?;
        let keeps_line_ends = marked
            .request
            .texts()
            .zip(with_crlf.request.texts())
            .all(|((_, unix), (_, windows))| unix.replace('\n', "\r\n") == windows);
        require(keeps_line_ends, "a mark changed the line ends of a file that has CRLF")?;
    }
    Ok(())
}
