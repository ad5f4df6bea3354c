//! What a project's `[plugins]` table asks for.

use std::path::Path;

use schemars::JsonSchema;
use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};

use super::contract::Manifest;
use super::source::{Source, is_url, parse_sha256};
use crate::error::{Error, Result};
use crate::files::sha256;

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

impl Pin {
    /// The same pin, with a path in `source` made to start from `root`.
    pub fn below(&self, root: &Path) -> Self {
        let place = |text: &str| {
            if is_url(text) { text.to_owned() } else { root.join(text).to_string_lossy().into() }
        };
        Self { source: filled(&self.source).map(place), ..self.clone() }
    }
}

fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

/// A pin whose every part is well formed.
pub struct Requirement {
    pub name: String,
    pub source: Option<Source>,
    version: Option<VersionReq>,
    pub sha256: Option<String>,
}

impl Requirement {
    pub fn parse(name: &str, pin: &Pin) -> Result<Self> {
        let invalid = |key: &str, why: String, hint: &str| {
            Error::new(format!("`plugins.{name}.{key}` in ralph.toml: {why}")).hint(hint)
        };
        let digest_hint = "`ralph plugin info NAME` and `sha256sum FILE` print it";
        let source = filled(&pin.source).map(Source::parse).transpose();
        let source = source.map_err(|error| invalid("source", error.message, &error.hints[0]))?;
        let version = filled(&pin.version).map(|text| {
            VersionReq::parse(text.strip_prefix('v').unwrap_or(text)).map_err(|error| {
                let why = format!("`{text}` is not a SemVer requirement ({error})");
                invalid("version", why, "write one such as \"^1.2\" or \"=1.2.3\"")
            })
        });
        let sha256 = filled(&pin.sha256).map(parse_sha256).transpose();
        let sha256 = sha256.map_err(|why| invalid("sha256", why, digest_hint))?;
        if let (Some(Source::Url(_)), None) = (&source, &sha256) {
            return Err(invalid("sha256", "a plugin from a URL needs one".into(), digest_hint));
        }
        Ok(Self { name: name.to_lowercase(), source, version: version.transpose()?, sha256 })
    }

    /// The digest of the one file that will do, unless the pin only asks for a version.
    pub fn digest(&self) -> Result<Option<String>> {
        match &self.source {
            Some(source @ Source::Path(path)) if path.exists() || self.sha256.is_none() => {
                let actual = sha256(&source.read().map_err(|error| self.blame(error))?);
                self.check_digest(source, &actual).map(|()| Some(actual))
            }
            _ => Ok(self.sha256.clone()),
        }
    }

    pub fn check_digest(&self, source: &Source, actual: &str) -> Result<()> {
        let Some(pinned) = self.sha256.as_ref().filter(|pinned| *pinned != actual) else {
            return Ok(());
        };
        let name = &self.name;
        Err(Error::new(format!(
            "plugin `{name}` has changed: the sha256 of {source} is {actual}, \
             but ralph.toml pins {pinned}"
        ))
        .hint("restore the file; or, if you trust the new one, run `ralph plugin update`"))
    }

    pub fn check_manifest(&self, manifest: &Manifest) -> Result<()> {
        let name = &self.name;
        let version = &manifest.version;
        if manifest.name != *name {
            let actual = &manifest.name;
            return Err(Error::new(format!(
                "the plugin pinned as `{name}` calls itself `{actual}`"
            ))
            .hint(format!("name it `{actual}` under [plugins] in ralph.toml")));
        }
        let is_met = |wanted: &VersionReq| {
            Version::parse(version).is_ok_and(|actual| wanted.matches(&actual))
        };
        match &self.version {
            Some(wanted) if !is_met(wanted) => Err(Error::new(format!(
                "plugin `{name}` is version {version}, but ralph.toml asks for {wanted}"
            ))
            .hint(format!("install a version that fits, or change `plugins.{name}.version`"))),
            _ => Ok(()),
        }
    }

    /// Names the pin in an error that is about its file.
    pub fn blame(&self, mut error: Error) -> Error {
        error.message = format!("cannot get plugin `{}`: {}", self.name, error.message);
        error
    }

    /// The error for a pin that nothing approved meets.
    pub fn unapproved(&self, has_other_build: bool) -> Error {
        let state = if has_other_build {
            "has changed: you approved another build of it, with another sha256"
        } else {
            "is not installed and approved on this machine"
        };
        let error = Error::new(format!("plugin `{}`, which ralph.toml pins, {state}", self.name));
        error.hint(match &self.source {
            Some(source) => format!("if you trust {source}, run `ralph plugin sync`"),
            None => "the pin has no `source`, so install it with `ralph plugin add FILE`".into(),
        })
    }
}
