//! The description of a pull request: people's text, and a marked part for each piece of ralph's work.

use std::path::Path;

use super::remote::Remote;
use crate::error::Result;
use crate::files;
use crate::git::Checkout;
use crate::plugin::contract::remote::Proposal;
use crate::record::CommitId;
use crate::secrets::mask;

/// The strictest forge refuses more than 65,536 characters.
const MAX_BYTES: usize = 60_000;

/// What stands between these two lines is ralph's to rewrite.
pub struct Part {
    begin: String,
    end: String,
}

impl Part {
    pub fn plan() -> Self {
        Self {
            begin: "<!-- ralph: what follows is rewritten by each run -->".into(),
            end: "<!-- ralph: end -->".into(),
        }
    }

    /// For work that follows the plan's, and must not replace it.
    pub fn named(name: &str) -> Self {
        Self {
            begin: format!("<!-- ralph: what follows is rewritten for {name} -->"),
            end: format!("<!-- ralph: end of {name} -->"),
        }
    }

    pub fn is_in(&self, body: &str) -> bool {
        body.contains(&self.begin)
    }

    /// `body` with this part replaced or added. `text` is told how many bytes there is room for.
    pub fn put_in(&self, body: &str, text: impl FnOnce(usize) -> String) -> String {
        // The outermost pair of markers counts, so that one quoted within the text does no harm.
        let around = body
            .split_once(&self.begin)
            .and_then(|(before, rest)| Some((before, rest.rsplit_once(&self.end)?.1)));
        let (before, after) = around.unwrap_or((body, ""));
        let room = MAX_BYTES.saturating_sub(before.len() + after.len());
        let own = format!("{}\n\n{}\n\n{}", self.begin, text(room), self.end);
        let parts = [before.trim(), &own, after.trim()].into_iter().filter(|part| !part.is_empty());
        parts.collect::<Vec<_>>().join("\n\n") + "\n"
    }
}

/// The repository's template for a pull request, as `commit` has it. Empty if it has none.
pub fn template(forge: &Remote, checkout: &Checkout, commit: &CommitId) -> Result<String> {
    let tree = checkout.tree_of(Some(commit))?;
    let entries = checkout.entries(&tree)?;
    let mut places = forge.plugin.manifest().extra_words("templates");
    let found = places
        .find_map(|place| entries.keys().find(|path| path.as_os_str().eq_ignore_ascii_case(place)));
    let bytes = found.map(|path| checkout.file(&tree, path)).transpose()?.flatten();
    Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).trim_start_matches('\u{feff}').into())
}

impl Proposal {
    /// The file outlasts ralph, for a command that the user has to run later.
    pub(super) fn set_body(&mut self, body: String) -> Result<()> {
        self.body = mask(&body).into();
        files::write_atomically(Path::new(&self.body_file), self.body.as_bytes())
    }
}
