//! A plan of sections such as `## Stage 2: Name`, each with a status line.

use ralph_plugin_sdk::plan_format::{Plan, State, Story, Warning};

use crate::markdown::status::{self, Status};
use crate::markdown::unit::{self, Body};
use crate::markdown::{Document, Section};
use crate::source::{Edit, Found, Source, note};
use crate::wording;

pub const FILE_NAME: &str = "implementation_plan.md";

struct Stage<'a> {
    section: Section<'a>,
    id: String,
    title: &'a str,
    status: Option<Status<'a>>,
}

pub fn read(source: &Source, document: &Document) -> Option<Found> {
    let has_boxes = document.checkboxes(document.all()).next().is_some();
    // Elsewhere, numbered headings alone may be any prose.
    let needs_status = has_boxes || source.name() != FILE_NAME;
    let stages = stages(document, needs_status)?;
    // With phases or steps, the checkboxes are the tasks and the status only sums them up.
    if has_boxes && !stages.iter().all(|stage| stage.id.starts_with("Stage")) {
        return None;
    }
    let (stories, bodies): (Vec<Story>, Vec<Body>) =
        stages.iter().zip(0..).map(|(stage, order)| story_of(document, stage, order)).unzip();
    let mut found = Found::new(Plan {
        title: document.title().map(Into::into),
        notes: document.notes_around(&Vec::from_iter(stages.iter().map(|stage| &stage.section))),
        warnings: left_out(document, &stages, &stories),
        stories,
        ..Plan::new("stages", [source.path])
    });
    for ((stage, story), body) in stages.iter().zip(&found.plan.stories).zip(&bodies) {
        found.plan.warnings.extend(unit::nested_stories(document, &stage.section, &stage.id));
        found.plan.warnings.extend(stage.status.as_ref().and_then(|status| status.doubt(document)));
        if story.state == State::Open {
            found.plan.warnings.extend(body.warnings(document));
        }
        if stage.status.is_none() && story.state == State::Open {
            let message = format!("{} has no status line, so it is taken to be open", story.id);
            found.plan.warnings.push(Warning::new(message, source.path, story.line as usize));
        }
    }
    let Some(mark) = source.mark else { return Some(found) };
    let stage = &stages[mark.story];
    let written = stages.iter().filter_map(|stage| stage.status.as_ref());
    let mut written = written.filter_map(|status| status.value.split([',', ';']).next());
    let is_done = |value: &&str| status::is_short(value) && wording::state(value) == State::Done;
    let done = written.find(is_done).unwrap_or(status::DONE);
    let word = if mark.done { done } else { status::OPEN };
    found.edit(
        source.path,
        [status::set(document, stage.section.heading, stage.status.as_ref(), word)],
    );
    let boxes =
        bodies[mark.story].boxes.iter().filter_map(|&position| document.lines[position].checkbox());
    let changed = boxes.filter(|checkbox| checkbox.is_ticked() != mark.done);
    let tick = if mark.done { "x" } else { " " };
    found.edit(source.path, changed.map(|checkbox| Edit::new(checkbox.span, tick)));
    Some(found)
}

/// Whether a section is a stage or a phase that does not say that it is done.
pub fn is_open_stage(document: &Document, section: &Section) -> bool {
    let status = Status::find(document, section.body.clone());
    heading().is_match(section.name) && status::state_of(section, status.as_ref()) == State::Open
}

fn heading() -> &'static regex_lite::Regex {
    regex!(
        r"(?i)^\W*(Stage|Phase|Step|Milestone|Task|Sprint|阶段|ステージ|フェーズ|단계)[\s#]*",
        r"([A-Z]?\d+(?:\.\d+)*[a-z]?|\b[A-Z]\b)[\s*:：.)—–-]*(.*)"
    )
}

fn is_numbered(name: &str) -> bool {
    heading().is_match(name) || regex!(r"^\W*\d+\.\d").is_match(name)
}

/// Whether it has numbered parts, and each says that it is done.
fn has_only_done_parts(document: &Document, stage: &Section) -> bool {
    let is_part = |&position: &usize| {
        document.lines[position].heading().is_some_and(|(_, name)| is_numbered(name))
    };
    let mut starts: Vec<usize> = stage.body.clone().filter(is_part).collect();
    starts.push(stage.body.end);
    let is_done = |part: &[usize]| {
        Status::find(document, part[0]..part[1]).is_some_and(|status| status.state() == State::Done)
    };
    starts.len() > 1 && starts.windows(2).all(is_done)
}

/// The numbered sections of the level at which the most have a status line. If none has, and
/// none needs one, those of the highest level.
fn stages<'a>(document: &Document<'a>, needs_status: bool) -> Option<Vec<Stage<'a>>> {
    let stage = |section: Section<'a>| {
        let found = heading().captures(section.name)?;
        let title = Some(found.get(3)?.as_str()).filter(|title| !title.is_empty());
        let lines = section.body.clone();
        // A status under a numbered heading of its own is that one's.
        let is_inner = |&position: &usize| {
            document.lines[position].heading().is_some_and(|(_, name)| is_numbered(name))
        };
        let own = lines.start..lines.clone().find(is_inner).unwrap_or(lines.end);
        Some(Stage {
            id: format!("{}-{}", &found[1], &found[2]),
            title: title.unwrap_or(section.name),
            status: Status::find(document, own),
            section,
        })
    };
    let mut stages: Vec<Stage> = document.sections().into_iter().filter_map(stage).collect();
    let count = |level: &usize| {
        stages
            .iter()
            .filter(|stage| stage.section.level == *level && stage.status.is_some())
            .count()
    };
    let with_status = (1..=6).filter(|level| count(level) > 0).max_by_key(count);
    let highest = stages.iter().map(|stage| stage.section.level).min().filter(|_| !needs_status);
    let level = with_status.or(highest)?;
    stages.retain(|stage| stage.section.level == level);
    // Headings that do not count from the start are notes on stages that are listed elsewhere.
    let is_first = |stage: &Stage| regex!(r"-([A-Z]?0*[01]\b|A)").is_match(&stage.id);
    (with_status.is_some() || stages.len() > 1 && is_first(&stages[0])).then_some(stages)
}

fn is_outside(stages: &[Stage], section: &Section) -> bool {
    let next = stages.partition_point(|stage| stage.section.body.end <= section.heading);
    stages.get(next).is_none_or(|stage| stage.section.heading >= section.body.end)
}

fn story_of(document: &Document, stage: &Stage, order: u32) -> (Story, Body) {
    let lines = stage.section.body.clone();
    let label = |position: &usize| {
        let line = &document.lines[*position];
        line.item_text().is_none() && !line.text.is_empty() && line.indent == 0
    };
    let names_criteria = |at: usize| document.lines[at].text.to_lowercase().contains("criteria");
    let labels: Vec<_> = lines.clone().filter(label).map(|at| (at, names_criteria(at))).collect();
    let is_criterion = |position: usize| {
        let above = &labels[..labels.partition_point(|&(at, _)| at < position)];
        above.last().is_some_and(|&(_, names_criteria)| names_criteria)
    };
    let status = stage.status.as_ref();
    let text = lines.clone().filter(|&at| status.is_none_or(|status| status.position != at));
    let body = Body::of(document, text, is_criterion);
    let mut criteria = body.criteria.clone();
    let inline =
        regex!(r"(?im)^\W*(?:Success|Acceptance) Criteria\W*?:[*_ ]*(\S.*(?:\n[^-*#\n].*)*)");
    let written =
        inline.captures(&body.description).map(|found| found[1].trim_matches('*').to_owned());
    criteria
        .extend(written.filter(|criterion| !criterion.is_empty() && !criterion.starts_with('\n')));
    let state = match status {
        None if has_only_done_parts(document, &stage.section) => State::Done,
        _ => status::state_of(&stage.section, status),
    };
    let story = Story {
        id: stage.id.clone(),
        description: body.description.clone(),
        criteria,
        state: wording::unless(state, wording::reason_not_to_run_under(stage.title)),
        kind: wording::kind(stage.title),
        stage: Some(order),
        notes: status.and_then(|status| note("Status", status.remark())).into_iter().collect(),
        ..Story::new(stage.title, document.path, document.lines[stage.section.heading].number)
    };
    (story, body)
}

/// Open checkboxes and statuses that are in no stage or in one that is done, and numbered sections
/// that have no stage in them.
fn left_out(document: &Document, stages: &[Stage], stories: &[Story]) -> Vec<Warning> {
    let first = stages[0].section.heading;
    let warn = |position: usize| {
        let line = &document.lines[position];
        let next = stages.partition_point(|stage| stage.section.body.end <= position);
        let is_inside = stages.get(next).is_some_and(|stage| stage.section.heading <= position);
        // A status above all the stages is that of the plan itself.
        let status = Status::at(document, position).filter(|_| position > first);
        let is_open = status.is_some_and(|status| status.state() == State::Open);
        let why = if is_inside { "its stage is done" } else { "it is in no stage" };
        let is_passed_over = !is_inside || stories[next].state == State::Done;
        (is_passed_over && (is_open || line.shows_open_box()))
            .then(|| document.not_run(position, why))
    };
    let mut sections = document.sections();
    sections.retain(|section| {
        heading().is_match(section.name)
            && section.level < stages[0].section.level
            && is_outside(stages, section)
            && Status::find(document, section.body.clone()).is_none()
            && status::state_of(section, None) == State::Open
    });
    let why = "it has no sections with a status, as the others have";
    let sections = sections.iter().map(|section| document.not_run(section.heading, why));
    document.all().filter_map(warn).chain(sections).collect()
}
