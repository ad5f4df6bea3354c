//! What the journals of all runs say of one story.

use crate::journal::Store;
use crate::record::{Aim, Event, Listed};

#[derive(Default)]
pub struct Past {
    /// The subjects of the commits that ralph made for it.
    pub subjects: Vec<String>,
    saved_work: Option<String>,
}

/// The ref that keeps the work on `story` which was last set aside.
pub fn saved_reference(store: &Store, story: &Listed) -> Option<String> {
    past(store, story).saved_work
}

pub fn past(store: &Store, story: &Listed) -> Past {
    let Listed { id, title, .. } = story;
    let mut past = Past::default();
    // Another plan may have had a story of the same id.
    let mut is_ours = false;
    let mut is_reverting = false;
    for run in store.runs() {
        // A damaged old journal only costs what it would have told.
        let _ = run.each_record(|record| match record.event {
            Event::ItemStarted { item, title: begun, .. } if item == *id => {
                is_ours = begun == *title;
            }
            Event::IterationStarted { item, .. } if item == *id => is_reverting = false,
            Event::HandoverTaken { item, aim, .. } if item == *id => {
                is_reverting = aim == Some(Aim::Revert);
            }
            _ if !is_ours || is_reverting => {}
            Event::Committing { item, subject, .. } if item == *id => {
                past.subjects.push(subject);
            }
            Event::Done { item, commit: Some(_), .. } if item == *id => past.saved_work = None,
            Event::Saved { item: Some(item), reference, what, .. }
                if item == *id && what.ends_with(&format!("work on {id}")) =>
            {
                past.saved_work = Some(reference);
            }
            _ => {}
        });
    }
    past
}
