//! Which plugin a name means: the one that the project pins, else the user's, else the built-in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use super::contract::{Kind, Manifest};
use super::loaded::Plugin;
use super::permission::Permission;
use super::pin::{Pin, Requirement};
use super::store::{Approved, Store};
use crate::error::{Error, Result};
use crate::files::sha256;

pub(super) struct BuiltIn {
    name: &'static str,
    pub kind: Kind,
    bytes: &'static [u8],
}

static BUILT_INS: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/built_ins.rs"));

pub(super) fn built_in(name: &str) -> Option<&'static BuiltIn> {
    BUILT_INS.iter().find(|plugin| plugin.name == name)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    BuiltIn,
    /// By `ralph plugin add`, for every project.
    Installed,
    /// By `ralph plugin sync`, for the projects that pin it.
    Pinned,
}

/// What is known of a plugin without running a third party's code.
pub struct Listed {
    pub kind: Kind,
    pub manifest: Manifest,
    pub native: bool,
    pub origin: Origin,
    pub sha256: String,
    pub source: Option<String>,
}

impl Listed {
    pub fn permissions(&self) -> Vec<Permission> {
        Permission::of(self.kind, self.native, &self.manifest)
    }

    pub fn replaces_built_in(&self) -> bool {
        self.origin != Origin::BuiltIn && built_in(&self.manifest.name).is_some()
    }
}

impl From<&Approved> for Listed {
    fn from(approved: &Approved) -> Self {
        let Approved { kind, manifest, native, sha256, source, added, .. } = approved.clone();
        let origin = if added { Origin::Installed } else { Origin::Pinned };
        Self { kind, manifest, native, origin, sha256, source: Some(source) }
    }
}

enum Found<'a> {
    BuiltIn(&'static BuiltIn),
    Approved(&'a Approved),
}

pub struct Plugins {
    pub(super) store: Store,
    pub(super) pins: BTreeMap<String, Requirement>,
    loaded: Mutex<BTreeMap<String, Arc<Plugin>>>,
}

impl Plugins {
    pub fn open(pins: &BTreeMap<String, Pin>) -> Result<Self> {
        let pins = pins.iter().map(|(name, pin)| Requirement::parse(name, pin));
        let pins = pins.map(|pin| pin.map(|pin| (pin.name.clone(), pin))).collect::<Result<_>>()?;
        Ok(Self { store: Store::read()?, pins, loaded: Mutex::default() })
    }

    /// Sorted. Loads nothing.
    pub fn names(&self, kind: Kind) -> Vec<String> {
        let built_in =
            BUILT_INS.iter().filter(|plugin| plugin.kind == kind).map(|plugin| plugin.name);
        let approved = self.store.plugins.iter().filter(|plugin| {
            plugin.kind == kind && (plugin.added || self.pins.contains_key(&plugin.manifest.name))
        });
        let names = built_in.chain(approved.map(|plugin| plugin.manifest.name.as_str()));
        names.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
    }

    /// Those of every kind, with the pins that are not met.
    pub fn all_names(&self) -> BTreeSet<String> {
        let known = Kind::all().flat_map(|kind| self.names(kind));
        known.chain(self.pins.keys().cloned()).collect()
    }

    /// The approved builds that no name means in this project.
    pub fn unused(&self) -> Vec<Listed> {
        let in_use = |plugin: &Approved| match self.find(&plugin.manifest.name) {
            Ok(Some(Found::Approved(found))) => found.sha256 == plugin.sha256,
            _ => false,
        };
        self.store.plugins.iter().filter(|plugin| !in_use(plugin)).map(Listed::from).collect()
    }

    pub fn load(&self, name: &str, kind: Kind) -> Result<Arc<Plugin>> {
        let unknown = || unknown(&kind.to_string(), name, &self.names(kind));
        let plugin = self.load_if_known(name)?.ok_or_else(unknown)?;
        if !plugin.kind().serves_as(kind) {
            let is = plugin.kind().with_article();
            let wanted = kind.with_article();
            return Err(Error::new(format!("plugin `{name}` is {is}, not {wanted}"))
                .hint(format!("choose from: {}", self.names(kind).join(", "))));
        }
        Ok(plugin)
    }

    pub fn load_any(&self, name: &str) -> Result<Arc<Plugin>> {
        self.load_if_known(name)?.ok_or_else(|| self.unknown(name))
    }

    /// Fails as `load` would.
    pub fn listed(&self, name: &str) -> Result<Listed> {
        match self.find(name)?.ok_or_else(|| self.unknown(name))? {
            Found::Approved(approved) => self.store.bytes(approved).map(|_| approved.into()),
            Found::BuiltIn(plugin) => Ok(Listed {
                kind: plugin.kind,
                manifest: self.load_any(name)?.manifest().clone(),
                native: false,
                origin: Origin::BuiltIn,
                sha256: sha256(plugin.bytes),
                source: None,
            }),
        }
    }

    fn load_if_known(&self, name: &str) -> Result<Option<Arc<Plugin>>> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plugin) = loaded.get(name) {
            return Ok(Some(plugin.clone()));
        }
        let plugin = Arc::new(match self.find(name)? {
            None => return Ok(None),
            Some(Found::Approved(plugin)) => Plugin::approved(plugin, self.store.bytes(plugin)?)?,
            Some(Found::BuiltIn(plugin)) => {
                Plugin::component(name, &sha256(plugin.bytes), plugin.bytes)?
            }
        });
        self.pins.get(name).map_or(Ok(()), |pin| pin.check_manifest(plugin.manifest()))?;
        loaded.insert(name.to_owned(), plugin.clone());
        Ok(Some(plugin))
    }

    fn find(&self, name: &str) -> Result<Option<Found<'_>>> {
        let added = self.store.added(name).map(Found::Approved);
        let usual = added.or(built_in(name).map(Found::BuiltIn));
        let Some(pin) = self.pins.get(name) else { return Ok(usual) };
        let found = match pin.digest()? {
            None => usual,
            Some(digest) => self.store.by_digest(&digest).map(Found::Approved).or_else(|| {
                built_in(name).filter(|plugin| sha256(plugin.bytes) == digest).map(Found::BuiltIn)
            }),
        };
        match found {
            Some(Found::Approved(plugin)) => pin.check_manifest(&plugin.manifest).map(|()| found),
            Some(Found::BuiltIn(_)) => Ok(found),
            None => Err(pin.unapproved(self.store.builds(name).next().is_some())),
        }
    }

    pub(super) fn unknown(&self, name: &str) -> Error {
        unknown("plugin", name, &Vec::from_iter(self.all_names()))
    }
}

fn unknown(what: &str, name: &str, known: &[String]) -> Error {
    let error = Error::new(format!("there is no {what} called `{name}`"));
    if name.contains('/') || name.ends_with(".wasm") {
        // A path would let a cloned repository run a plugin that the user has not approved.
        return error.hint("install the file or folder with `ralph plugin add`, then use its name");
    }
    error
        .suggest(name, known.iter().map(String::as_str))
        .hint("to install one, run `ralph plugin add FILE`")
}
