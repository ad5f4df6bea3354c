//! Compares the runners' configuration with what it was.

mod keys;
pub mod objects;
pub mod sections;
mod tables;

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::{ChangeKind, Revision};

use self::keys::{Format, Meaning};
use crate::discovery::{Language, folder_and_name, join};
use crate::findings::Findings;
use crate::glob;
use crate::pattern::{self, Pattern};
use crate::project::{Contents, Project};
use crate::script::{Checks, selection, syntax};

pub struct Entry {
    pub section: String,
    pub key: String,
    pub raw: String,
    pub values: Vec<String>,
    pub line: u32,
}

/// An entry that bears on what is run.
struct Setting<'a> {
    path: &'a str,
    meaning: Meaning,
    entry: Entry,
}

pub fn is_edited(project: &Project, checks: &Checks) -> bool {
    let formats = project.changes.iter().filter_map(|change| keys::format(&change.path, checks));
    formats.into_iter().any(|format| !matches!(format, Format::Package | Format::Cargo))
}

pub fn judge(project: &mut Project, checks: &Checks, findings: &mut Findings) -> Result<()> {
    let old = settings(project, checks, Revision::Base, findings)?;
    let new = settings(project, checks, Revision::Current, findings)?;
    for setting in &new {
        let (before, after) = (setting.values_in(&old), setting.values_in(&new));
        if before != after
            && let Some(how) = objection(setting, &before, &after, project)?
        {
            let message = format!("`{}` now {how}", setting.entry.key);
            findings.reject(setting.path, setting.entry.line, message);
        }
    }
    for setting in old.iter().filter(|candidate| candidate.meaning == Meaning::Demands) {
        if setting.values_in(&new).is_empty()
            && project.change(setting.path) == Some(ChangeKind::Modified)
        {
            findings.reject(
                setting.path,
                setting.entry.line,
                format!("`{}` was turned off", setting.entry.key),
            );
        }
    }
    Ok(())
}

fn settings<'a>(
    project: &mut Project<'a>,
    checks: &Checks,
    revision: Revision,
    findings: &mut Findings,
) -> Result<Vec<Setting<'a>>> {
    let mut settings = Vec::new();
    for path in project.changes.iter().map(|change| change.path.as_str()) {
        let Some(format) = keys::format(path, checks) else { continue };
        let text = match project.read(path, revision)? {
            Contents::Text(text) => text,
            Contents::TooLarge => {
                findings.warn(path, 1, "is too large to be read for a runner's settings".into());
                continue;
            }
            _ => continue,
        };
        let entries = if format == Format::Cargo || path.ends_with(".toml") {
            tables::entries(&text)
        } else if format == Format::Python || path.ends_with("ml") {
            sections::entries(&text)
        } else {
            objects::entries(&text)
        };
        let setting =
            |entry| Some(Setting { path, meaning: keys::meaning(format, &entry, checks)?, entry });
        settings.extend(entries.into_iter().filter_map(setting).take(50));
    }
    settings.truncate(1_000);
    Ok(settings)
}

impl Setting<'_> {
    fn folder(&self) -> &str {
        let folder = folder_and_name(self.path).0;
        folder.strip_suffix(".config").or(folder.strip_suffix(".cargo")).unwrap_or(folder)
    }

    /// The values of this key in any file of this folder, since settings move between files.
    fn values_in(&self, all: &[Setting]) -> Vec<String> {
        let is_alike = |other: &&Setting| {
            let is_same_list = matches!(
                other.meaning,
                Meaning::Excludes | Meaning::Includes(Language::JavaScript)
            );
            other.folder() == self.folder()
                && other.meaning == self.meaning
                && (is_same_list || other.entry.key == self.entry.key)
        };
        all.iter().filter(is_alike).flat_map(|other| other.entry.values.clone()).take(200).collect()
    }
}

fn objection(
    setting: &Setting,
    before: &[String],
    after: &[String],
    project: &mut Project,
) -> Result<Option<String>> {
    let folder = setting.folder();
    let mut tests = |language| -> Result<Vec<String>> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let all = project.surviving_tests(language)?;
        Ok(all.iter().filter_map(|path| path.strip_prefix(&prefix)).map(str::to_owned).collect())
    };
    let mut added = setting.entry.values.iter().filter(|value| !before.contains(value));
    let left_out = |path: &String| format!("leaves out {}", join(folder, path));
    Ok(match setting.meaning {
        Meaning::ExcludesFolders => {
            let is_hit = |globs: &[String], path: &str| {
                globs.iter().any(|pattern| glob::covers(pattern, folder_and_name(path).0))
            };
            let tests = tests(Language::Python)?;
            tests.iter().find(|path| is_hit(after, path) && !is_hit(before, path)).map(left_out)
        }
        Meaning::Excludes => {
            let read = |text: &String| Pattern::new(text);
            let (old, new): (Vec<_>, Vec<_>) =
                (before.iter().map(read).collect(), added.take(50).map(read).collect());
            let is_hit = |patterns: &[Pattern], path: &str| {
                patterns.iter().any(|pattern| pattern.matches(path))
            };
            tests(Language::JavaScript)?
                .iter()
                .find(|path| is_hit(&new, path) && !is_hit(&old, path))
                .map(left_out)
        }
        Meaning::Includes(language) => {
            pattern::first_lost(&tests(language)?, before, after).map(left_out)
        }
        Meaning::Arguments(language) => {
            let filters = |values: &[String]| {
                let words = values.iter().flat_map(|value| {
                    if value.starts_with('-') {
                        syntax::words(&value.replace('\n', " "))
                    } else {
                        vec![value.clone()]
                    }
                });
                selection::read(language, &words.collect::<Vec<_>>()).filters
            };
            let known = filters(before);
            let new = filters(after)
                .into_iter()
                .find(|option| !known.contains(option) && !selection::is_harmless(option));
            new.map(|filter| format!("runs fewer tests with `{filter}`"))
        }
        // A new crate or package starts with whatever settings it likes.
        Meaning::Weakens if !folder.is_empty() && project.files(folder)?.is_empty() => None,
        Meaning::Weakens if setting.entry.key == "default-members" && !before.is_empty() => {
            dropped_member(setting, before, after, project)?
        }
        Meaning::Weakens => added
            .find(|value| !selection::is_harmless(&format!("ignore {value}")))
            .map(|value| format!("makes the check weaker with `{value}`")),
        Meaning::Members => dropped_member(setting, before, after, project)?,
        Meaning::Demands => None,
    })
}

fn dropped_member(
    setting: &Setting,
    before: &[String],
    after: &[String],
    project: &mut Project,
) -> Result<Option<String>> {
    for member in
        before.iter().filter(|old| !after.iter().any(|pattern| Pattern::new(pattern).matches(old)))
    {
        let manifest = join(setting.folder(), &format!("{member}/Cargo.toml"));
        if project.text(&manifest, Revision::Current)?.is_some() {
            return Ok(Some(format!("leaves out {member}")));
        }
    }
    Ok(None)
}
