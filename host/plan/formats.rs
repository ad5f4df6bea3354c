//! Choosing the reader of a plan: a plan format if one recognises it, and otherwise ralph's own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::document::Document;
use super::external::External;
use super::problem::Findings;
use super::{FILE_NAME, Plan};
use crate::config::{Config, Overrides};
use crate::error::{Error, Result};
use crate::input;
use crate::plugin::contract::plan_format::{Contents, Request};
use crate::plugin::{Kind, Origin, Plugin, Plugins, project};
use crate::text::shown_path;

/// Gives the bytes of the file at an absolute path, if it has that file.
pub type Source<'a> = &'a dyn Fn(&Path) -> Result<Option<Arc<Vec<u8>>>>;

/// A plan as it was read, whether or not it can be run.
pub struct Parsed {
    pub document: Document,
    pub findings: Findings,
    pub files: BTreeMap<PathBuf, Arc<Vec<u8>>>,
    pub external: Option<External>,
}

/// The plan formats of one project, in the order in which they are asked.
pub struct Formats {
    root: PathBuf,
    plugins: Vec<Arc<Plugin>>,
}

impl Parsed {
    /// By ralph's own reader.
    pub fn of_bytes(bytes: Vec<u8>, path: &Path) -> Result<Self> {
        let (document, findings) = Document::read(bytes.clone(), path)?;
        let files = BTreeMap::from([(path.to_owned(), Arc::new(bytes))]);
        Ok(Self { document, findings, files, external: None })
    }

    /// A `prd.json` is ralph's own, so no plugin is loaded for it.
    pub fn open(root: &Path, path: &Path, source: Source) -> Result<Self> {
        if path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(FILE_NAME)) {
            return Self::of_bytes(own_bytes(path, source)?, path);
        }
        let formats = Formats::load(root)?;
        if let Some(parsed) = formats.read(path, source)? {
            return Ok(parsed);
        }
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if path.is_dir() || ["yaml", "yml", "jsonl"].iter().any(|other| extension == *other) {
            let parsed = if path.is_dir() {
                None
            } else {
                let bytes = own_bytes(path, source)?;
                input::decode(&bytes, &shown_path(path))?;
                Self::of_bytes(bytes, path).ok()
            };
            let refusal =
                || Error::new(format!("{} is not a task list that ralph knows", shown_path(path)));
            return parsed.ok_or_else(|| refusal().hint(formats.looked_for()));
        }
        let parsed = Self::of_bytes(own_bytes(path, source)?, path);
        parsed.map_err(|error| error.hint(formats.looked_for()))
    }
}

fn own_bytes(path: &Path, source: Source) -> Result<Vec<u8>> {
    source(path)?.map(Arc::unwrap_or_clone).ok_or_else(|| {
        Error::new(format!("there is no plan at {}", shown_path(path)))
            .hint("put it back, or commit it on this branch")
    })
}

pub fn from_disk(path: &Path) -> Result<Option<Arc<Vec<u8>>>> {
    input::read_bytes(path).map(|bytes| Some(Arc::new(bytes)))
}

impl Formats {
    pub fn load(root: &Path) -> Result<Self> {
        // Whoever needs the configuration reports its faults. A plan can be read without it.
        let config = Config::load(root, &Overrides::default());
        let catalog = Plugins::open(&config.map(|config| config.plugins).unwrap_or_default())?;
        let mut names = catalog.names(Kind::PlanFormat);
        names.sort_by_cached_key(|name| {
            catalog.listed(name).is_ok_and(|listed| listed.origin == Origin::BuiltIn)
        });
        let plugins = names.iter().map(|name| catalog.load(name, Kind::PlanFormat));
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        Ok(Self { root, plugins: plugins.collect::<Result<_>>()? })
    }

    /// What exists at the places where the formats' tools keep their plans.
    pub fn located(&self) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for plugin in &self.plugins {
            for location in plugin.locations()? {
                let found = project::matching(&self.root, &location);
                paths.extend(found.into_iter().map(|path| self.root.join(path)));
            }
        }
        Ok(paths)
    }

    /// `None` if no format recognises it.
    pub fn read(&self, path: &Path, source: Source) -> Result<Option<Parsed>> {
        // Of a plan outside the project, a plugin sees only the folder that holds it.
        let outside = path.parent().filter(|_| !path.starts_with(&self.root));
        let base = outside.unwrap_or(&self.root);
        let name = path.strip_prefix(base).unwrap_or(path).to_string_lossy();
        let mut originals = BTreeMap::new();
        let mut load = |name: &str| {
            let path = base.join(name);
            let given = project::may_be_file(base, name).then(|| source(&path).ok()).flatten();
            let on_disk = project::load(base, name);
            let bytes = given.flatten().or_else(|| {
                matches!(on_disk, Contents::File(_)).then(|| from_disk(&path).ok()?)?
            });
            let Some(bytes) = bytes else { return on_disk };
            originals.insert(path, bytes.clone());
            project::text(bytes.to_vec(), name)
        };
        for plugin in &self.plugins {
            let answer = plugin.read_plan(Request::new(&name, load(&name)), &mut load)?;
            if let Some(read) = answer.map_err(|why| External::refusal(&why))? {
                let external = External { plugin: plugin.clone(), base: base.to_owned(), read };
                return external.into_parsed(&originals).map(Some);
            }
        }
        Ok(None)
    }

    /// The plan at `path`, or `None` if that is no plan in any form.
    pub fn plan_at(&self, path: &Path) -> Option<Result<Plan>> {
        let own = || Parsed::of_bytes(input::read_bytes(path).ok()?, path).ok().map(Ok);
        let parsed =
            self.read(path, &from_disk).transpose().or_else(|| path.is_file().then(own)?)?;
        Some(parsed.and_then(Plan::new))
    }

    pub fn looked_for(&self) -> String {
        let describe = |plugin: &Arc<Plugin>| {
            format!("`{}` ({})", plugin.manifest().name, plugin.manifest().description)
        };
        let formats: Vec<String> = self.plugins.iter().map(describe).collect();
        format!("ralph looked for stories in JSON, for checkboxes, and with {}", formats.join(", "))
    }
}
