//! How the stories of one pull request have ended, by the journals.

use super::stories::id_prefix;
use crate::error::Result;
use crate::journal::Store;
use crate::record::{CommitId, Event};
use crate::ui::report::escape;

pub enum Ended {
    /// There is no commit if nothing had to change. `trusted` is by a check or a person.
    Done {
        title: String,
        commit: Option<CommitId>,
        trusted: bool,
    },
    Declined(String),
}

impl Ended {
    pub fn commit(&self) -> Option<&CommitId> {
        match self {
            Self::Done { commit, .. } => commit.as_ref(),
            Self::Declined(_) => None,
        }
    }
}

/// Oldest first.
pub struct Results(Vec<(String, Ended)>);

impl Results {
    pub fn read(store: &Store, url: &str) -> Result<Self> {
        let prefix = id_prefix(url);
        let mut all: Vec<(String, Ended)> = Vec::new();
        for run in store.runs() {
            run.each_record(|record| {
                let (id, ended) = match record.event {
                    Event::Done { item, title, commit, verified, by_person, .. } => {
                        (item, Ended::Done { title, commit, trusted: verified || by_person })
                    }
                    Event::Blocked { item, reason, .. } => (item, Ended::Declined(reason)),
                    Event::Skipped { item, .. } => {
                        (item, Ended::Declined("A person skipped it.".into()))
                    }
                    _ => return,
                };
                if id.starts_with(&prefix) {
                    all.retain(|(earlier, _)| *earlier != id);
                    all.push((id, ended));
                }
            })?;
        }
        Ok(Self(all))
    }

    pub fn of(&self, id: &str) -> Option<&Ended> {
        self.0.iter().find(|(known, _)| known == id).map(|(_, ended)| ended)
    }

    pub fn count_of(&self, family: &str) -> usize {
        self.0.iter().filter(|(id, _)| id.starts_with(family)).count()
    }

    pub fn newest_first(&self) -> impl Iterator<Item = (&str, &Ended)> {
        self.0.iter().rev().map(|(id, ended)| (id.as_str(), ended))
    }

    /// The commits as Markdown, as far as they fit in `room` bytes.
    pub fn list(&self, room: usize) -> String {
        let mut text = "## After the review\n".to_owned();
        for (_, ended) in &self.0 {
            if let Ended::Done { title, commit: Some(commit), .. } = ended {
                let line = format!("\n- {commit} {}", escape::text(title));
                if text.len() + line.len() <= room {
                    text += &line;
                }
            }
        }
        text
    }
}
