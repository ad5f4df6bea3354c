//! Gets a plugin's bytes from a path or a URL.

use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;

use super::budget::MEBIBYTE;
use super::store::is_sha256;
use crate::error::{Context, Error, Result};
use crate::text::one_line;

/// A Python component, the largest usual kind, has about 20 MB.
const MAX_BYTES: usize = 128 * MEBIBYTE;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub enum Source {
    Path(PathBuf),
    Url(Url),
}

impl Source {
    pub fn parse(text: &str) -> Result<Self> {
        if !is_url(text) {
            return Ok(Self::Path(text.into()));
        }
        let refuse = |why: String| {
            Error::new(format!("the URL cannot be used: {why}"))
                .hint("give a path, or a URL that begins with https://")
        };
        let url = Url::parse(text).map_err(|error| refuse(error.to_string()))?;
        match (url.scheme(), url.to_file_path()) {
            ("http" | "https", _) => Ok(Self::Url(url)),
            ("file", Ok(path)) => Ok(Self::Path(path)),
            (scheme, _) => Err(refuse(format!("ralph does not fetch from {scheme}://"))),
        }
    }

    /// Where it is, in a form that means the same in any folder.
    pub fn absolute(&self) -> String {
        match self {
            Self::Path(path) => {
                fs::canonicalize(path).unwrap_or(path.clone()).display().to_string()
            }
            Self::Url(_) => self.to_string(),
        }
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let reader = match self {
            Self::Path(path) => open(path)?,
            Self::Url(url) => download(url).context(|| format!("cannot download {self}"))?,
        };
        let read = reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        read.context(|| format!("cannot read {self}"))?;
        if bytes.len() > MAX_BYTES {
            let limit = MAX_BYTES / MEBIBYTE;
            return Err(Error::new(format!("{self} is larger than the limit of {limit} MiB"))
                .hint("check that this is the plugin, built for release"));
        }
        Ok(bytes)
    }
}

/// Leaves out the parts of a URL that may hold a secret.
impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(formatter),
            Self::Url(url) => {
                write!(formatter, "{}{}", url.origin().ascii_serialization(), url.path())
            }
        }
    }
}

pub fn is_url(text: &str) -> bool {
    text.contains("://")
}

/// A digest in the form that ralph keeps, from any of the forms that tools print.
pub fn parse_sha256(text: &str) -> Result<String, String> {
    let digest = text.trim().to_ascii_lowercase();
    let digest = digest.strip_prefix("sha256:").unwrap_or(&digest);
    if !is_sha256(digest) {
        return Err(format!("a SHA-256 is 64 hexadecimal digits, not `{}`", one_line(text, 80)));
    }
    Ok(digest.to_owned())
}

fn open(path: &Path) -> Result<Box<dyn Read>> {
    let hint = "name the plugin's .wasm file, which `ralph plugin build` writes";
    let cannot_read = || format!("cannot read {}", path.display());
    // Opening a pipe would wait for a writer.
    if !fs::metadata(path).context(cannot_read).map_err(|error| error.hint(hint))?.is_file() {
        return Err(Error::new(format!("{} is not a file", path.display())).hint(hint));
    }
    Ok(Box::new(File::open(path).context(cannot_read)?))
}

fn download(url: &Url) -> Result<Box<dyn Read>, ureq::Error> {
    let config = crate::http::config()
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(DOWNLOAD_TIMEOUT));
    Ok(Box::new(config.build().new_agent().get(url.as_str()).call()?.into_body().into_reader()))
}
