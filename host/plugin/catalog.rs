//! Which plugin a name means: the one that the project pins, else the user's, else the built-in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::contract::Kind;
use super::loaded::Plugin;
use super::store::Store;
use crate::error::{Error, Result};
use crate::files::sha256;

struct BuiltIn {
    name: &'static str,
    kind: Kind,
    bytes: &'static [u8],
}

static BUILT_INS: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/built_ins.rs"));

/// Which build of a plugin a project needs. A pin approves nothing: `ralph plugin sync` does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// Where `ralph plugin sync` gets it: a path from the project's root, or a URL.
    pub source: Option<String>,
    /// A SemVer requirement, such as `^1.2`.
    pub version: Option<String>,
    /// The SHA-256 of its file, in hexadecimal. Needed for a URL.
    pub sha256: Option<String>,
}

pub struct Plugins {
    store: Store,
    loaded: Mutex<BTreeMap<String, Arc<Plugin>>>,
}

impl Plugins {
    pub fn open(_pins: &BTreeMap<String, Pin>) -> Result<Self> {
        Ok(Self { store: Store::read()?, loaded: Mutex::default() })
    }

    /// Sorted. Loads nothing.
    pub fn names(&self, kind: Kind) -> Vec<String> {
        let built_in = BUILT_INS.iter().filter(|it| it.kind == kind).map(|it| it.name.to_owned());
        built_in.collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn load(&self, name: &str, kind: Kind) -> Result<Arc<Plugin>> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let plugin = match (loaded.get(name), BUILT_INS.iter().find(|it| it.name == name)) {
            (Some(plugin), _) => plugin.clone(),
            (None, Some(it)) => Arc::new(Plugin::component(name, &sha256(it.bytes), it.bytes)?),
            (None, None) => {
                let known = self.names(kind);
                return Err(Error::new(format!("there is no {kind} called `{name}`"))
                    .suggest(name, known.iter().map(String::as_str))
                    .hint("to install one, run `ralph plugin add FILE`"));
            }
        };
        loaded.insert(name.to_owned(), plugin.clone());
        if plugin.kind() != kind {
            let (is, wanted) = (plugin.kind().with_article(), kind.with_article());
            return Err(Error::new(format!("plugin `{name}` is {is}, not {wanted}"))
                .hint(format!("choose from: {}", self.names(kind).join(", "))));
        }
        Ok(plugin)
    }
}
