//! Replaces a plugin with the build that is now at its source.

use std::collections::BTreeSet;
use std::path::PathBuf;

use semver::Version;

use super::catalog::{Listed, Origin, Plugins, built_in};
use super::install::{Download, Installed, Step, User, ask, insert};
use super::source::Source;
use super::store::{Approved, Store};
use crate::error::{Error, Result};
use crate::files;

pub enum Updated {
    Unchanged(Listed),
    To { installed: Installed, pinned_in: Option<PathBuf> },
}

/// The names of the plugins that have a source.
pub fn updatable(plugins: &Plugins) -> BTreeSet<String> {
    let pinned = plugins.pins.values().filter(|pin| pin.source.is_some()).map(|pin| &pin.name);
    let added = plugins.store.plugins.iter().filter(|plugin| plugin.added);
    pinned.chain(added.map(|plugin| &plugin.manifest.name)).cloned().collect()
}

/// Updates the build that `name` means here. Its pin is in one of `pin_files`, the weakest first.
pub fn update(
    plugins: &Plugins,
    name: &str,
    sha256: Option<&str>,
    pin_files: &[PathBuf],
    user: &impl User,
) -> Result<Updated> {
    let pin = plugins.pins.get(name);
    let pinned_digest = pin.and_then(|pin| pin.sha256.as_deref());
    let pinned_source = pin.and_then(|pin| pin.source.clone());
    let is_pinned = pinned_source.is_some() || pinned_digest.is_some();
    let before = match pinned_digest {
        Some(digest) => plugins.store.by_digest(digest),
        None if is_pinned => plugins.store.builds(name).next(),
        None => plugins.store.added(name),
    };
    let source = match (pinned_source, before) {
        (Some(source), _) => source,
        (None, Some(before)) => Source::parse(&before.source)?,
        (None, None) => return Err(without_source(plugins, name)),
    };
    if sha256.is_none() && matches!(&source, Source::Url(url) if url.scheme() == "http") {
        let message =
            format!("plugin `{name}` comes from {source}, which anyone between can alter");
        return Err(Error::new(message).hint(format!(
            "run `ralph plugin update {name} --sha256 HEX` with its author's digest"
        )));
    }

    let download = Download::get(&source, user)?;
    download.check_digest(sha256)?;
    if let Some(same) = before.filter(|before| before.sha256 == download.sha256) {
        return Ok(Updated::Unchanged(same.into()));
    }
    let origin = if is_pinned { Origin::Pinned } else { Origin::Installed };
    let (entry, bytes) = download.load(user)?.into_entry(origin);
    if let Some(pin) = pin {
        pin.check_manifest(&entry.manifest)?;
    }
    if let Some(before) = before {
        check_successor(before, &entry, &source)?;
    }
    let old_digest = pinned_digest.filter(|old| *old != entry.sha256);
    let repinned = old_digest.map(|old| repin(pin_files, old, &entry.sha256)).transpose()?;

    user.consent(&Listed::from(&entry), Step::Update { source: source.to_string() })?;
    let installed = Store::update(|store| {
        ask(store, &entry, user)?;
        insert(store, entry, &bytes)
    })?;
    if let Some((file, contents)) = &repinned {
        files::write_atomically(file, contents)?;
    }
    Ok(Updated::To { installed, pinned_in: repinned.map(|(file, _)| file) })
}

fn without_source(plugins: &Plugins, name: &str) -> Error {
    if built_in(name).is_some() {
        return Error::new(format!("plugin `{name}` is built in"))
            .hint("upgrade ralph to update it");
    }
    plugins.pins.get(name).map_or_else(|| plugins.unknown(name), |pin| pin.unapproved(false))
}

fn check_successor(before: &Approved, next: &Approved, source: &Source) -> Result<()> {
    let version = |plugin: &Approved| Version::parse(&plugin.manifest.version).ok();
    let what = if (next.kind, &next.manifest.name) != (before.kind, &before.manifest.name) {
        format!("another plugin, the {} `{}`", next.kind, next.manifest.name)
    } else if version(next) < version(before) {
        format!(
            "version {}, which is older than {}",
            next.manifest.version, before.manifest.version
        )
    } else {
        return Ok(());
    };
    let name = &before.manifest.name;
    Err(Error::new(format!("cannot update plugin `{name}`: {source} is now {what}"))
        .hint("nothing was installed: if you do want it, use `ralph plugin add`"))
}

/// The file that holds the digest `old`, and its contents with nothing else changed.
fn repin(pin_files: &[PathBuf], old: &str, new: &str) -> Result<(PathBuf, Vec<u8>)> {
    for file in pin_files.iter().rev() {
        let mut contents = files::read_optional(file)?.unwrap_or_default();
        let lowered = contents.to_ascii_lowercase();
        for start in memchr::memmem::find_iter(&lowered, old) {
            contents[start..start + old.len()].copy_from_slice(new.as_bytes());
        }
        if !contents.eq_ignore_ascii_case(&lowered) {
            return Ok((file.clone(), contents));
        }
    }
    Err(Error::new("cannot rewrite the pin, since its file is not saved as UTF-8")
        .hint(format!("set its `sha256` to {new}, then run `ralph plugin sync`")))
}
