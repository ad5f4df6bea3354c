//! What a feature is decomposed from: web pages, folders, files and text.

mod crawl;
mod fetch;
mod html;
mod local;
mod nesting;
mod passages;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use url::Url;

pub use self::local::named_path;
use crate::error::{Context, Error, Result};
use crate::files;

/// The limit for all web pages together, and for each folder.
const MAX_TOTAL_BYTES: usize = 20 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Material {
    version: u32,
    documents: Vec<Document>,
}

#[derive(Serialize, Deserialize)]
struct Document {
    origin: String,
    text: String,
}

/// What the user is told while the material is gathered.
pub enum Notice {
    Reading(String),
    /// What was not read, and why.
    Skipped(String),
}

pub fn as_url(input: &str) -> Option<Url> {
    Url::parse(input).ok().filter(|url| fetch::is_http(url) && !input.contains(char::is_whitespace))
}

/// A password must reach neither a prompt nor a file.
pub fn without_password(address: &Url) -> String {
    let mut address = address.clone();
    let _ = address.set_username("");
    let _ = address.set_password(None);
    address.into()
}

impl Material {
    /// A page that cannot be read is only a notice, unless nothing else gave any text.
    pub fn gather(inputs: &[String], notify: &mut dyn FnMut(Notice)) -> Result<Self> {
        let mut addresses = Vec::new();
        let mut documents = Vec::new();
        let mut words = Vec::new();
        for given in inputs {
            if let Some(address) = as_url(given) {
                addresses.push(address);
            } else if let Some(path) = named_path(given) {
                documents.extend(local::read(path, notify)?);
            } else {
                words.push(given.as_str());
            }
        }
        let description =
            Document { origin: "the user's description".into(), text: words.join(" ") };
        documents.insert(0, description);
        documents.extend(crawl::crawl(addresses, notify));
        documents.retain(|document| !document.text.trim().is_empty());
        if documents.is_empty() {
            return Err(Error::new("there is nothing to decompose: no input gave any text")
                .hint("check the addresses, or save the pages and give them as files"));
        }
        Ok(Self { version: 1, documents })
    }

    pub fn is_empty(&self) -> bool {
        self.documents.is_empty()
    }

    fn path(root: &Path, name: &str) -> PathBuf {
        root.join(format!(".ralph/decompose-{name}-material.json"))
    }

    pub fn store(&self, root: &Path, name: &str) -> Result<()> {
        files::write_atomically(
            &Self::path(root, name),
            serde_json::json!(self).to_string().as_bytes(),
        )
    }

    /// Another tool's decomposition has none, so only its capability surface is used.
    pub fn load(root: &Path, name: &str) -> Result<Self> {
        let path = Self::path(root, name);
        let Some(bytes) = files::read_optional(&path)? else { return Ok(Self::default()) };
        let material =
            serde_json::from_slice(&bytes).context(|| format!("cannot read {}", path.display()));
        material
            .map_err(|error| error.hint("remove it, and give `ralph decompose` its inputs again"))
    }
}
