//! Finds the files that evidence cites, and tells whether they exist.

use ralph_plugin_sdk::HostError;
use ralph_plugin_sdk::verifier::{Host, Revision};

/// Endings that make a word a file's name, rather than a field, a host or a version.
const EXTENSIONS: &str = "bash c cc cfg cjs cpp cs css csv cts dart ex exs go h hpp html ini java \
    js json jsonc jsx kt lua md mdx mjs mts php proto py pyi rb rs rst scala scss sh sql svelte \
    swift toml ts tsx txt vue wit xml yaml yml zig";
const PRODUCTS: &str = "node next nuxt vue react express nest three chart d3 ember angular";
const DENIALS: [&str; 6] = ["no", "not", "never", "without", "absent", "nonexistent"];

struct Citation<'a> {
    path: &'a str,
    has_line: bool,
}

pub struct Workspace<'a> {
    diff: &'a str,
    /// Both revisions' files, listed when first needed.
    files: Option<Vec<String>>,
}

impl<'a> Workspace<'a> {
    pub fn new(diff: &'a str) -> Self {
        Self { diff, files: None }
    }

    /// The first file that `evidence` cites and that is in neither revision.
    pub fn absent_file(&mut self, host: &mut dyn Host, evidence: &str) -> Option<String> {
        let is_break = |character: char| {
            character.is_whitespace() || "`\"'“”‘’,;|=—–、。，：（）「」".contains(character)
        };
        let words: Vec<&str> = evidence.split(is_break).filter(|word| !word.is_empty()).collect();
        for (index, word) in words.iter().enumerate() {
            let Some(Citation { path, has_line }) = citation(word) else { continue };
            // Without a line it may be a route, a name in the code, or a file said not to be there.
            let nearby = &words[index.saturating_sub(1)..words.len().min(index + 3)];
            let is_mention = !has_line
                && (path.starts_with(['/', '~'])
                    || self.diff.contains(path)
                    || nearby.iter().any(|word| DENIALS.contains(&word.to_lowercase().as_str())));
            // The workspace's own path may have a space in it.
            let is_absolute =
                words[index.saturating_sub(2)..=index].iter().any(|word| word.starts_with('/'));
            if !is_mention && !self.exists(host, path, is_absolute) {
                return Some(path.into());
            }
        }
        None
    }

    fn exists(&mut self, host: &mut dyn Host, cited: &str, is_absolute: bool) -> bool {
        const REVISIONS: [Revision; 2] = [Revision::Current, Revision::Base];
        let prefixes = ["./", "a/", "b/", ".../", "…/"];
        let bare = prefixes.iter().find_map(|prefix| cited.strip_prefix(prefix)).unwrap_or(cited);
        let files = self.files.get_or_insert_with(|| {
            let listings = REVISIONS.map(|revision| host.files("", revision).unwrap_or_default());
            listings.concat()
        });
        let is_listed = files.iter().any(|file| {
            // Only the last part of a path with a space or a bracket in it was taken for the path.
            let is_whole = |start: &str| start.ends_with(['/', ' ', '(']) || start.is_empty();
            file.strip_suffix(bare).is_some_and(is_whole)
                || (is_absolute && cited.strip_suffix(file).is_some_and(|root| root.ends_with('/')))
        });
        // The listing of a very large project may have been refused.
        let mut is_readable =
            |revision| matches!(host.read(bare, revision), Ok(_) | Err(HostError::TooLarge(_)));
        is_listed || REVISIONS.into_iter().any(&mut is_readable)
    }
}

fn citation(word: &str) -> Option<Citation<'_>> {
    // The target of a Markdown link.
    let word = word.rsplit("](").next()?.trim_start_matches(['(', '[', '*', '<']);
    let word = word.strip_prefix("file://").unwrap_or(word);
    if word.contains("://") || word.contains(['{', '<', '$', '@']) {
        return None;
    }
    let (path, place) = word.split_once([':', '#']).unwrap_or((word, ""));
    let has_line = place.trim_start_matches('L').starts_with(|first: char| first.is_ascii_digit());
    let path = path.trim_end_matches(|last: char| !last.is_ascii_alphanumeric() && last != '(');
    let name = path.rsplit('/').next()?;
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let among =
        |list: &str, word: &str| list.split(' ').any(|item| item.eq_ignore_ascii_case(word));
    let is_file = (among(EXTENSIONS, extension) && !stem.is_empty())
        || (has_line && path.contains('/') && name.contains(char::is_alphabetic));
    let is_product = !has_line && extension == "js" && among(PRODUCTS, stem);
    let host = path.split_once('/').map_or("", |(host, _)| host);
    let is_address = [".com", ".org", ".io", ".dev", ".net"].iter().any(|end| host.ends_with(end));
    let is_code = name.contains('(') || path.contains('*');
    (is_file && !is_product && !is_address && !is_code).then_some(Citation { path, has_line })
}
