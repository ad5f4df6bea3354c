//! A plan that a plugin reads and marks. ralph holds it to the same rules as a plan of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::document::{Document, Entry, Format, Head, Need};
use super::formats::Parsed;
use super::problem::{Findings, Place, Rule};
use super::{Kind, Mark, Story, links};
use crate::error::{Error, Result};
use crate::input::encoding::{BYTE_ORDER_MARK, decode_exactly};
use crate::plugin::contract::plan_format::{self as given, Contents, Note, State};
use crate::plugin::{Plugin, ReadPlan, project};
use crate::text::{one_line, shown_path, without_middle};

const MAX_NOTE_BYTES: usize = 16 * 1024;
const MAX_STAGE_LINKS: usize = 1_000_000;

type Files = BTreeMap<PathBuf, Arc<Vec<u8>>>;

#[derive(Clone)]
pub struct External {
    pub plugin: Arc<Plugin>,
    /// The folder that the plugin's paths start from.
    pub base: PathBuf,
    /// Later readings see the project as the first did, so an agent cannot change a story by
    /// editing a file that it quotes.
    pub read: ReadPlan,
}

impl External {
    pub fn refusal(why: &str) -> Error {
        Error::new(why).hint("fix that, or name another plan with --prd PATH")
    }

    pub fn marked(&self, files: &Files, position: usize, done: bool) -> Result<Parsed> {
        let read = self.plugin.mark(&self.read, position, done)?;
        let old: BTreeMap<&str, &str> = self.read.request.texts().collect();
        let mut files = files.clone();
        for (name, text) in read.request.texts().filter(|(name, text)| old.get(name) != Some(text))
        {
            if let Some(bytes) = files.get_mut(&self.base.join(name)) {
                let (old, encoding) = decode_exactly(bytes.to_vec(), name)?;
                let start = &old[..old.len() - old.trim_start_matches(BYTE_ORDER_MARK).len()];
                *bytes = Arc::new(encoding.encode(format!("{start}{text}")));
            }
        }
        self.with_reading(read).into_parsed(&files)
    }

    /// The plan if one of its files had these bytes.
    pub fn with_file(&self, files: &Files, path: &Path, bytes: Vec<u8>) -> Result<Parsed> {
        let name = path.strip_prefix(&self.base).unwrap_or(path).to_string_lossy();
        let mut request = self.read.request.clone();
        request.set(&name, project::text(bytes.clone(), &name));
        let answer = self.plugin.read_plan(request, &mut |_| Contents::Missing)?;
        let read = answer.map_err(|why| Self::refusal(&why))?;
        let read = read.ok_or_else(|| Self::refusal(&format!("{name} is no longer a plan")))?;
        let mut files = files.clone();
        files.insert(path.to_owned(), Arc::new(bytes));
        self.with_reading(read).into_parsed(&files)
    }

    fn with_reading(&self, read: ReadPlan) -> Self {
        Self { plugin: self.plugin.clone(), base: self.base.clone(), read }
    }

    /// `originals` has the bytes of the plan's files, and perhaps of others.
    pub fn into_parsed(self, originals: &Files) -> Result<Parsed> {
        let plan = &self.read.plan;
        let path = self.base.join(&self.read.request.path);
        if plan.stories.is_empty() {
            let error = super::empty_plan(&shown_path(&path));
            let hints = plan.warnings.iter().take(3).map(|warning| &warning.message);
            return Err(hints
                .fold(error, Error::hint)
                .hint(format!("it was read as {}", plan.format)));
        }
        // Problems are placed by a position in this list, which has the stories first.
        let stories = plan.stories.iter().map(|story| (&story.path, story.line));
        let places =
            stories.chain(plan.warnings.iter().map(|warning| (&warning.path, warning.line)));
        let place = |(path, line)| Place { file: self.base.join(path), line: line as usize };
        let mut findings = Findings::at(places.map(place).collect());
        let head = Head {
            project: plan.title.clone(),
            notes: labelled(&plan.notes),
            references: plan.references.iter().map(|name| self.base.join(name)).collect(),
            ..Head::default()
        };
        let entries = plan.stories.iter().enumerate().map(entry_of).collect();
        let mut document = Document::linked(&path, Format::External, head, entries, &mut findings)?;
        link_stages(&plan.stories, &mut document)?;
        links::report_cycles(&document, &mut findings);
        for (position, (story, entry)) in plan.stories.iter().zip(&document.entries).enumerate() {
            if let State::Deferred(why) = &story.state {
                let id = &entry.story.id;
                let message = format!("{id} is not run: {}", one_line(why, 200));
                findings.add(
                    Rule::NotRun,
                    position,
                    Some(id),
                    message,
                    "to have it run, change that",
                );
            }
        }
        for (warning, at) in plan.warnings.iter().zip(plan.stories.len()..) {
            let hint = format!("the plan was read as {}: check that this is meant", plan.format);
            findings.add(Rule::NotRun, at, None, one_line(&warning.message, 300), &hint);
        }
        let paths = plan.files.iter().map(|name| self.base.join(name));
        let files = paths.filter_map(|path| Some((path.clone(), originals.get(&path)?.clone())));
        Ok(Parsed { document, findings, files: files.collect(), external: Some(self) })
    }
}

fn labelled(notes: &[Note]) -> Vec<(String, String)> {
    let cut =
        |note: &Note| (one_line(&note.label, 100), without_middle(&note.text, MAX_NOTE_BYTES));
    notes.iter().map(cut).collect()
}

fn entry_of((position, given): (usize, &given::Story)) -> Entry {
    let mark = match given.state {
        State::Open => Mark::Open,
        State::Done => Mark::Done,
        State::Cancelled | State::Deferred(_) => Mark::Cancelled,
    };
    let story = Story {
        title: given.title.trim().to_owned(),
        description: given.description.clone(),
        criteria: given.criteria.clone(),
        mark,
        kind: given.kind.as_deref().and_then(Kind::parse),
        kind_is_guessed: given.extras.iter().any(|(name, _)| name == "kind-is-guessed"),
        extra: labelled(&given.notes),
        ..Story::default()
    };
    // A cycle among finished stories holds nothing up.
    let needs = given.depends_on.iter().filter(|_| mark == Mark::Open);
    Entry {
        story: Arc::new(story),
        span: position..position,
        written_id: Some(one_line(&given.id, 120)).filter(|id| !id.is_empty()),
        needs: needs
            .map(|id| Need { name: id.clone(), at: position, may_be_prose: false })
            .collect(),
        criteria_at: vec![position; given.criteria.len()],
        ..Entry::default()
    }
}

/// Has each open story depend on the open stories of the nearest lower stage that has any.
fn link_stages(stories: &[given::Story], document: &mut Document) -> Result<()> {
    let mut stages: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
    for (position, story) in stories.iter().enumerate() {
        if let (Some(stage), State::Open) = (story.stage, &story.state) {
            stages.entry(stage).or_default().push(position);
        }
    }
    let pairs = || stages.values().zip(stages.values().skip(1));
    let origin = shown_path(&document.path);
    if pairs().map(|(earlier, later)| earlier.len() * later.len()).sum::<usize>() > MAX_STAGE_LINKS
    {
        let message = format!("{origin} has more than the limit of {MAX_STAGE_LINKS} dependencies");
        return Err(Error::new(message).hint("split it into several plans"));
    }
    for (earlier, later) in pairs() {
        let ids: Vec<String> =
            earlier.iter().map(|&at| document.entries[at].story.id.clone()).collect();
        for &position in later {
            let story = Arc::make_mut(&mut document.entries[position].story);
            story.follows =
                ids.iter().filter(|id| !story.depends_on.contains(id)).cloned().collect();
            story.depends_on.extend_from_slice(&story.follows);
        }
    }
    Ok(())
}
