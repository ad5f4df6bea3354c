//! Changes which plugins the user has approved. Each change happens whole or not at all.

use super::catalog::{Listed, Origin, Plugins, built_in};
use super::loaded::Plugin;
use super::permission::Permission;
use super::pin::Requirement;
use super::source::Source;
use super::store::{Approved, Store};
use super::wasm::is_library;
use crate::error::{Error, Result};
use crate::files::sha256;

/// What an installation needs from the person who asked for it.
pub trait User {
    /// Whether native code may be run.
    fn allows_native(&self) -> bool;
    /// Does `work`, which may take many seconds.
    fn wait<T>(&self, doing: &str, work: impl FnOnce() -> T) -> T;
    /// An error is a refusal.
    fn consent(&self, plugin: &Listed, step: Step) -> Result<()>;
}

/// What adding a file does not imply by itself.
pub enum Step {
    ReplaceBuiltIn,
    /// A build that the user has not seen, from where an earlier one came.
    Update {
        source: String,
    },
    AllowMore {
        before: String,
        more: Vec<Permission>,
    },
}

pub struct Installed {
    pub plugin: Listed,
    /// False if it was already there.
    pub is_new: bool,
}

/// A file of which nothing has been compiled or run, so that its digest can be checked first.
pub struct Download {
    source: Source,
    bytes: Vec<u8>,
    pub(super) sha256: String,
}

impl Download {
    pub fn get(source: &Source, user: &impl User) -> Result<Self> {
        let bytes = match source {
            Source::Path(_) => source.read()?,
            Source::Url(_) => user.wait(&format!("Downloading {source}"), || source.read())?,
        };
        Ok(Self { source: source.clone(), sha256: sha256(&bytes), bytes })
    }

    pub(super) fn check_digest(&self, wanted: Option<&str>) -> Result<()> {
        let Self { source, sha256, .. } = self;
        match wanted {
            Some(wanted) if wanted != sha256 => {
                Err(Error::new(format!("the sha256 of {source} is {sha256}, not {wanted}"))
                    .hint("nothing was installed: check the digest with the plugin's author"))
            }
            _ => Ok(()),
        }
    }

    pub fn load(self, user: &impl User) -> Result<Candidate> {
        let Self { source, bytes, sha256 } = self;
        let label = source.to_string();
        let plugin = if user.allows_native() && is_library(&bytes) {
            Plugin::library(&label, &bytes)?
        } else {
            let doing = format!("Compiling {source} ({:.1} MB)", bytes.len() as f64 / 1e6);
            user.wait(&doing, || Plugin::component(&label, &sha256, &bytes))?
        };
        Ok(Candidate { plugin, bytes, sha256, source: source.absolute() })
    }
}

/// A file that has proved to be a plugin.
pub struct Candidate {
    pub plugin: Plugin,
    bytes: Vec<u8>,
    sha256: String,
    source: String,
}

impl Candidate {
    pub(super) fn into_entry(self, origin: Origin) -> (Approved, Vec<u8>) {
        let Self { plugin, bytes, sha256, source } = self;
        let entry = Approved {
            sha256,
            kind: plugin.kind(),
            native: plugin.is_native(),
            source,
            added: origin == Origin::Installed,
            synced: origin == Origin::Pinned,
            manifest: plugin.manifest().clone(),
        };
        (entry, bytes)
    }
}

/// Installs a plugin for every project.
pub fn add(source: &Source, sha256: Option<&str>, user: &impl User) -> Result<Installed> {
    if let (Source::Url(_), None) = (source, sha256) {
        return Err(Error::new("a plugin from a URL needs --sha256")
            .hint("pass the digest that its author publishes, or download it and add the file"));
    }
    let download = Download::get(source, user)?;
    download.check_digest(sha256)?;
    let (entry, bytes) = download.load(user)?.into_entry(Origin::Installed);
    Store::update(|store| {
        ask(store, &entry, user)?;
        insert(store, entry, &bytes)
    })
}

/// Installs what the project pins. Those that it pins by version alone must already be there.
pub fn sync(plugins: &Plugins, user: &impl User) -> Result<Vec<Installed>> {
    let mut settled = Vec::new();
    let mut entries = Vec::new();
    for pin in plugins.pins.values() {
        match (plugins.listed(&pin.name), &pin.source) {
            (Ok(plugin), _) => match plugins.store.by_digest(&plugin.sha256) {
                // Marked, so that it outlasts a later `plugin add` of another build.
                Some(entry) if !entry.synced && pin.digest()?.is_some() => {
                    let marked = Approved { added: false, synced: true, ..entry.clone() };
                    entries.push((marked, plugins.store.bytes(entry)?));
                }
                _ => settled.push(Installed { plugin, is_new: false }),
            },
            (Err(_), Some(source)) => entries.push(fetch_pinned(pin, source, user)?),
            (Err(unmet), None) => return Err(unmet),
        }
    }
    if !entries.is_empty() {
        Store::update(|store| {
            entries.iter().try_for_each(|(entry, _)| ask(store, entry, user))?;
            for (entry, bytes) in entries {
                settled.push(insert(store, entry, &bytes)?);
            }
            Ok(())
        })?;
    }
    Ok(settled)
}

fn fetch_pinned(
    pin: &Requirement,
    source: &Source,
    user: &impl User,
) -> Result<(Approved, Vec<u8>)> {
    let download = Download::get(source, user).map_err(|error| pin.blame(error))?;
    pin.check_digest(source, &download.sha256)?;
    let candidate = download.load(user).map_err(|error| pin.blame(error))?;
    pin.check_manifest(candidate.plugin.manifest())?;
    Ok(candidate.into_entry(Origin::Pinned))
}

/// Withdraws the approval of every build of a plugin, and returns them.
pub fn remove(name: &str) -> Result<Vec<Listed>> {
    let builds = |store: &Store| store.builds(name).map(Listed::from).collect::<Vec<_>>();
    let store = Store::read()?;
    if !builds(&store).is_empty() {
        return Store::update(|store| {
            let removed = builds(store);
            store.plugins.retain(|plugin| plugin.manifest.name != name);
            Ok(removed)
        });
    }
    Err(match built_in(name) {
        Some(_) => Error::new(format!("plugin `{name}` is built in, so it cannot be removed"))
            .hint("to use another in its place, run `ralph plugin add FILE --replace`"),
        None => Error::new(format!("no plugin called `{name}` is installed"))
            .suggest(name, store.plugins.iter().map(|plugin| plugin.manifest.name.as_str())),
    })
}

/// Asked under the store's lock, so that the answer is about what is really replaced.
pub(super) fn ask(store: &Store, entry: &Approved, user: &impl User) -> Result<()> {
    let name = &entry.manifest.name;
    let plugin = Listed::from(entry);
    let is_approved = store.by_digest(&entry.sha256).is_some();
    if let Some(own) = built_in(name) {
        if own.kind != entry.kind {
            let own = own.kind.with_article();
            let is = entry.kind.with_article();
            let message = format!("plugin `{name}` is {is}, but the built-in `{name}` is {own}");
            return Err(Error::new(message).hint("its author must give it another name"));
        }
        // A replacement for one project says nothing about all the others, nor the reverse.
        let is_replaced = if entry.added { store.added(name).is_some() } else { is_approved };
        if !is_replaced {
            user.consent(&plugin, Step::ReplaceBuiltIn)?;
        }
    }
    let before = store.added(name).filter(|_| entry.added).or(store.builds(name).next());
    let Some(before) = before.filter(|_| !is_approved) else { return Ok(()) };
    let granted = Listed::from(before).permissions();
    let mut more = plugin.permissions();
    more.retain(|wanted| !granted.iter().any(|granted| granted.covers(wanted)));
    if more.is_empty() {
        return Ok(());
    }
    user.consent(&plugin, Step::AllowMore { before: before.manifest.version.clone(), more })
}

pub(super) fn insert(store: &mut Store, entry: Approved, bytes: &[u8]) -> Result<Installed> {
    let before = store.by_digest(&entry.sha256);
    let is_new = !before.is_some_and(|old| (old.added || !entry.added) && store.bytes(old).is_ok());
    let plugin = Listed::from(&entry);
    store.insert(entry, bytes).map(|()| Installed { plugin, is_new })
}
