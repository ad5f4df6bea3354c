//! A Backlog.md folder: one file a task, with its fields in front matter.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use ralph_plugin_sdk::plan_format::{Plan, State, Story, Warning};
use ralph_plugin_sdk::{Error, Result};

use crate::data::{self, Node};
use crate::graph::{self, Task};
use crate::markdown::Document;
use crate::markdown::unit::Body;
use crate::source::{Edit, Found, Source, join, note, parent};
use crate::wording;

struct File {
    path: String,
    text: String,
    title: String,
    fields: Node,
    body_at: usize,
}

/// The columns of the project's board. The last is for tasks that are done.
struct Statuses {
    open: String,
    done: String,
}

pub fn read(source: &Source) -> Result<Option<Found>> {
    let inner = join(source.path, "tasks");
    let folder = if source.project.folder(&inner).is_some() { &inner } else { source.path };
    let names = source.project.folder(folder).unwrap_or_default();
    let is_task = |name: &&String| name.ends_with(".md") && !name.eq_ignore_ascii_case("readme.md");
    let mut plan = Plan::new("Backlog.md", [""; 0]);
    let mut files = Vec::new();
    let mut refusal = None;
    for path in names.iter().filter(is_task).map(|name| join(folder, name)) {
        match file_at(source, &path) {
            Ok(file) => files.push(file),
            Err(why) if may_be_open(source, &path) => refusal = refusal.or(Some(why)),
            Err(why) => plan.warnings.push(Warning::new(format!("it is not run: {why}"), &path, 1)),
        }
    }
    if files.iter().all(|file| file.fields.get("status").is_none()) {
        return Ok(None);
    }
    refusal.map_or(Ok(()), Err)?;
    for path in names.iter().filter(|name| !name.contains('.')).map(|name| join(folder, name)) {
        if source.project.folder(&path).is_some_and(|names| names.iter().any(|name| is_task(&name)))
        {
            plan.warnings.push(Warning::new("the tasks in this subfolder are not run", &path, 1));
        }
    }
    let statuses = statuses(source, parent(folder));
    files.sort_by_cached_key(|file| order(&file.fields));
    let mut tasks: Vec<Task> = files.iter().map(|file| task_of(file, &statuses)).collect();
    resolve_ids(source, parent(folder), &mut tasks);
    plan.files = files.iter().map(|file| file.path.clone()).collect();
    graph::add_stories(&mut plan, &tasks);
    let open = files.iter().zip(&tasks).filter(|(_, task)| task.story.state == State::Open);
    plan.warnings.extend(open.flat_map(|(file, _)| left_out(file)));

    let mut found = Found::new(plan);
    let Some(mark) = source.mark else { return Ok(Some(found)) };
    let file = &files[mark.story];
    let status = if mark.done { &statuses.done } else { &statuses.open };
    found.edit(&file.path, [file.fields.set(&file.text, "status", status)]);
    let document = Document::parse(&file.path, &file.text[file.body_at..]);
    let boxes = listed(&document).boxes;
    for checkbox in boxes.iter().filter_map(|&position| document.lines[position].checkbox()) {
        let span = file.body_at + checkbox.span.start..file.body_at + checkbox.span.end;
        let tick = Edit::new(span, if mark.done { "x" } else { " " });
        found.edit(&file.path, (checkbox.is_ticked() != mark.done).then_some(tick));
    }
    Ok(Some(found))
}

/// Whether a file that cannot be read may be a task that is still to do.
fn may_be_open(source: &Source, path: &str) -> bool {
    source.text(path).is_none_or(|text| {
        let status = text.lines().find_map(|line| line.strip_prefix("status:"));
        text.trim_start().starts_with("---")
            && status.is_none_or(|status| wording::state(status) == State::Open)
    })
}

fn file_at(source: &Source, path: &str) -> Result<File> {
    source.project.require(path)?;
    let text = source.text(path).unwrap_or_default();
    let start = text.len() - text.trim_start().trim_start_matches('-').len();
    let length = text[start..].find("\n---").filter(|_| text.trim_start().starts_with("---"));
    let length = length.ok_or_else(|| Error::new(format!("{path} has no front matter")))? + 1;
    let front = &text[start..start + length];
    let mut fields = data::yaml(front, start);
    let mut title = None;
    if fields.is_err() {
        // People write `assignee: @name` and `title: Fix: login`, which YAML does not allow.
        let mut masked = front.replace(" @", " _").replace("[@", "[_");
        let plain = regex!(r#"(?m)^title: +([^\s"'>|][^\r\n]*)"#).captures(front);
        if let Some(plain) = plain.and_then(|found| found.get(1)) {
            masked.replace_range(plain.range(), &"_".repeat(plain.len()));
            title = Some(plain.as_str().trim());
        }
        fields = data::yaml(&masked, start);
    }
    let fields = fields.map_err(|fault| fault.within(path, &text))?;
    if fields.text_of("id").is_empty() || fields.text_of("title").is_empty() {
        return Err(Error::new(format!("{path} needs an `id` and a `title`")));
    }
    let title = title.unwrap_or(fields.text_of("title")).to_owned();
    Ok(File { path: path.to_owned(), body_at: start + length + "---".len(), text, title, fields })
}

fn statuses(source: &Source, backlog: &str) -> Statuses {
    let paths = [
        join(backlog, "config.yml"),
        join(backlog, "config.yaml"),
        join(parent(backlog), "backlog.config.yml"),
    ];
    let config = paths.iter().find_map(|path| source.text(path)).unwrap_or_default();
    let mut all =
        data::yaml(&config, 0).map(|config| config.texts_of("statuses")).unwrap_or_default();
    // People add columns such as "Won't Do" after "Done".
    let done = all.iter().position(|status| wording::state(status) == State::Done);
    let done = done.map(|position| all.remove(position)).or_else(|| all.pop());
    let open = all.into_iter().find(|status| wording::state(status) == State::Open);
    Statuses { open: open.unwrap_or("To Do".into()), done: done.unwrap_or("Done".into()) }
}

/// The order of the board: by ordinal, then priority, then number.
fn order(fields: &Node) -> (u64, u8, Vec<u64>) {
    let ordinal = fields.text_of("ordinal").parse().map_or(u64::MAX, |ordinal: f64| ordinal as u64);
    let priority = fields.text_of("priority").to_lowercase();
    let rank = ["high", "medium", "low"].into_iter().position(|word| word == priority);
    (ordinal, rank.unwrap_or(3) as u8, numbers(fields.text_of("id")))
}

/// `task-007.1`, `TASK-7.1` and `7.1` are the same task.
fn numbers(id: &str) -> Vec<u64> {
    id.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

fn resolve_ids(source: &Source, backlog: &str, tasks: &mut [Task]) {
    let ids: HashMap<Vec<u64>, String> =
        tasks.iter().map(|task| (numbers(&task.story.id), task.story.id.clone())).collect();
    let folders = ["completed", "archive/tasks"].map(|name| join(backlog, name));
    let names = folders.iter().flat_map(|folder| source.project.folder(folder).unwrap_or_default());
    let closed: HashSet<Vec<u64>> =
        names.map(|name| numbers(name.split(' ').next().unwrap_or_default())).collect();
    for task in tasks {
        let needs = &mut task.story.depends_on;
        needs.retain(|id| ids.contains_key(&numbers(id)) || !closed.contains(&numbers(id)));
        for id in needs.iter_mut().chain(&mut task.parent) {
            if let Some(written) = ids.get(&numbers(id)) {
                id.clone_from(written);
            }
        }
    }
}

/// The lines of the sections whose checkboxes say what done means.
fn criteria(document: &Document) -> impl Iterator<Item = Range<usize>> {
    let sections = document.sections().into_iter().filter(|section| section.level == 2);
    sections.filter(|section| is_criteria(section.name)).map(|section| section.body)
}

fn listed(document: &Document) -> Body {
    let mut all = Body::default();
    for lines in criteria(document) {
        let body = Body::of(document, lines, |_| true);
        all.description = format!("{}\n\n{}", all.description, body.description).trim().to_owned();
        all.criteria.extend(body.criteria);
        all.boxes.extend(body.boxes);
        all.left_out.extend(body.left_out);
    }
    all
}

/// A warning for each criterion that is no work for an agent.
fn left_out(file: &File) -> Vec<Warning> {
    let document = Document::parse(&file.path, &file.text[file.body_at..]);
    let lines_above = file.text[..file.body_at].matches('\n').count() as u32;
    let mut warnings = listed(&document).warnings(&document);
    warnings.iter_mut().for_each(|warning| warning.line += lines_above);
    warnings
}

fn is_criteria(heading: &str) -> bool {
    let heading = heading.to_lowercase();
    heading.starts_with("acceptance criteria") || heading.starts_with("definition of done")
}

fn task_of(file: &File, statuses: &Statuses) -> Task {
    let document = Document::parse(&file.path, &file.text[file.body_at..]);
    let sections: Vec<Range<usize>> = criteria(&document).collect();
    let is_criteria =
        |at: &usize| sections.iter().any(|lines| lines.contains(&(at + 1)) || lines.contains(at));
    let is_label = |at: &usize| document.lines[*at].text == "## Description";
    let rest = document.all().filter(|at| !is_criteria(at) && !is_label(at));
    let listed = listed(&document);
    let unnumbered = |criterion: &String| regex!(r"^#\d+ ").replace(criterion, "").into_owned();
    let title = &file.title;
    let status = file.fields.text_of("status");
    let references = ["references", "documentation"].map(|key| file.fields.texts_of(key)).concat();
    let story = Story {
        id: file.fields.text_of("id").to_owned(),
        description: [document.quote(rest), listed.description].join("\n\n").trim().to_owned(),
        criteria: listed.criteria.iter().map(unnumbered).collect(),
        state: match wording::state(status) {
            _ if status.eq_ignore_ascii_case(&statuses.done) => State::Done,
            State::Open
                if regex!("(?i)draft|review|icebox").is_match(status)
                    && status != statuses.open =>
            {
                wording::deferred_by_status(status)
            }
            state => state,
        },
        kind: wording::kind(title),
        depends_on: file.fields.texts_of("dependencies"),
        notes: note("References", &references.join(", ")).into_iter().collect(),
        ..Story::new(title, &file.path, 1)
    };
    let parent =
        ["parent_task_id", "parent"].iter().find_map(|key| file.fields.texts_of(key).pop());
    Task { story, parent, is_container: false }
}
