//! What a story's commit, and its entry in the progress log, say.

use crate::record::{Decision, Evidence, Grade, Item, ItemState, word};
use crate::text::one_line;

pub struct CommitMessage {
    pub subject: String,
    /// On what grounds the item is done.
    pub entry: String,
    pub whole: String,
}

impl CommitMessage {
    /// `template` is the user's `commit_subject`.
    pub fn new(item: &Item, known: &ItemState, is_story: bool, template: Option<&str>) -> Self {
        let subject = subject(item, is_story, template);
        let by_person = known.decision == Some(Decision::Done);
        let evidence = if by_person { Evidence::None } else { Evidence::of(&known.verdicts) };
        let passed = known.verdicts.iter().filter(|verdict| verdict.verdict == Grade::Pass);
        let passed: Vec<String> = passed.map(|verdict| one_line(&verdict.label, 100)).collect();
        let entry = match evidence {
            _ if by_person => "Unverified: a person said that it is done.".into(),
            Evidence::None => "Unverified: no check confirmed it.".into(),
            _ => format!("Verified by: {}", passed.join("; ")),
        };

        let mut paragraphs = vec![subject.clone(), entry.clone()];
        if !known.agent_commits.is_empty() {
            let lines =
                known.agent_commits.iter().map(|subject| format!("\n- {}", one_line(subject, 200)));
            paragraphs.push(format!("The agent's own commits:{}", lines.collect::<String>()));
        }
        let story = if is_story {
            format!("Ralph-Story: {}\n", one_line(&item.id, 200))
        } else {
            String::new()
        };
        paragraphs.push(format!("{story}Ralph-Evidence: {}\n", word(evidence)));
        Self { subject, entry, whole: paragraphs.join("\n\n") }
    }
}

fn subject(item: &Item, is_story: bool, template: Option<&str>) -> String {
    let (usual, columns) =
        if is_story { ("feat: {id} - {title}", 200) } else { ("feat: {title}", 66) };
    // The title goes in last, since it may itself hold "{id}".
    let id = one_line(&item.id, 100);
    let parts: Vec<String> =
        template.unwrap_or(usual).split("{title}").map(|part| part.replace("{id}", &id)).collect();
    one_line(&parts.join(&one_line(&item.title, columns)), 500)
}
