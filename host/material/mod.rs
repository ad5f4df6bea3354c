//! What a feature is decomposed from: web pages, files and text.

mod crawl;
mod page;
mod passages;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use url::Url;

pub use self::crawl::shown;
use crate::error::{Context, Error, Result};
use crate::ui::say;
use crate::{files, input};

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

pub fn as_url(input: &str) -> Option<Url> {
    let url = Url::parse(input).ok().filter(|_| !input.contains(char::is_whitespace))?;
    matches!(url.scheme(), "http" | "https").then_some(url)
}

impl Material {
    /// Reports what it cannot read, and fails only if that is everything.
    pub fn gather(inputs: &[String]) -> Result<Self> {
        let (mut documents, mut words) = (Vec::new(), Vec::new());
        for given in inputs.iter().filter(|given| as_url(given).is_none()) {
            match input::named_file(given) {
                Some(path) => {
                    let text = page::text_of_file(path, &input::read_text(path)?)?;
                    documents.push(Document { origin: path.display().to_string(), text });
                }
                None => words.push(given.as_str()),
            }
        }
        documents
            .insert(0, Document { origin: "the user's description".into(), text: words.join(" ") });
        let crawled = crawl::crawl(inputs.iter().filter_map(|given| as_url(given)).collect());
        crawled.unread.iter().for_each(|why| say::warning(why));
        documents.extend(crawled.documents);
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

    /// Another tool's decomposition has none, and goes by its capability surface.
    pub fn load(root: &Path, name: &str) -> Result<Self> {
        let path = Self::path(root, name);
        let Some(bytes) = files::read_optional(&path)? else { return Ok(Self::default()) };
        let material =
            serde_json::from_slice(&bytes).context(|| format!("cannot read {}", path.display()));
        material
            .map_err(|error| error.hint("remove it, and give `ralph decompose` its inputs again"))
    }
}
