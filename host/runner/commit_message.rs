//! What a story's commit, and its entry in the progress log, say.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use crate::attempt::Setup;
use crate::error::{Error, Result};
use crate::process::CancelToken;
use crate::record::{Caveats, Decision, Evidence, Grade, Item, ItemState, Phase, word};
use crate::secrets::mask;
use crate::text::{closing_words, one_line};

const HOOK_TRIAL_TIMEOUT: Duration = Duration::from_secs(30);
const BODY_BYTES: usize = 4000;
const BODY_COLUMNS: usize = 72;

pub struct CommitMessage {
    pub subject: String,
    /// On what grounds the item is done.
    pub entry: String,
    pub whole: String,
}

impl CommitMessage {
    /// Fails if the `commit-msg` hook would refuse the commit of `item`, before any turn is paid for.
    pub fn try_on_hook(setup: &Setup, item: &Item) -> Result<()> {
        let Setup { checkout: git, policy, tools, .. } = setup;
        if !policy.commits
            || !git.has_hooks()?
            || git.has_hooks_turned_off()
            || !git.keeps_messages()
        {
            return Ok(());
        }
        let template = tools.config.commit_subject.as_deref();
        let sample = Self::new(item, &ItemState::default(), policy.commit_per_item, template);
        let git = git.clone().with_sandbox(tools.sandbox.as_ref(), std::sync::Arc::new(drop))?;
        if !git.refuses_message(&sample.whole, Some(HOOK_TRIAL_TIMEOUT), &CancelToken::default()) {
            return Ok(());
        }
        Err(Error::new(format!("the commit-msg hook refuses ralph's message: {}", sample.subject))
            .hint("set `commit_subject` in ralph.toml to a form that it accepts"))
    }

    /// Plans in other files may have a story of the same id and title.
    pub fn name_plan(&mut self, key: &Path) {
        if key.is_relative() && key != Path::new("prd.json") {
            self.whole += &format!("Ralph-Plan: {}\n", one_line(&key.to_string_lossy(), 500));
        }
    }

    /// `template` is the user's `commit_subject`.
    pub fn new(item: &Item, known: &ItemState, is_story: bool, template: Option<&str>) -> Self {
        let is_revert = known.handover.is_reverting();
        let subject = subject(item, is_story, is_revert, template);
        let by_person = known.decision == Some(Decision::Done);
        let evidence = if by_person { Evidence::None } else { Evidence::of(&known.verdicts) };
        let passed = known.verdicts.iter().filter(|verdict| verdict.verdict == Grade::Pass);
        let passed: Vec<String> = passed.map(|verdict| one_line(&verdict.label, 100)).collect();
        let entry = match evidence {
            _ if by_person => "Unverified: a person said that it is done.".into(),
            Evidence::None => "Unverified: no check confirmed it.".into(),
            _ => format!("Verified by: {}", passed.join("; ")),
        };

        let mut paragraphs = vec![subject.clone()];
        if let Some(what) = Caveats::of(&known.verdicts).changes_behaviour {
            paragraphs.push(body(&format!("This changes existing behaviour: {what}.")));
        }
        if let Phase::Claimed(message) = &known.phase {
            paragraphs.extend(Some(body(message)).filter(|body| !body.is_empty()));
        }
        if let Some(redo) = &known.handover.redo {
            paragraphs.push(body(&format!("Done again, after this feedback: {}", redo.feedback)));
        }
        paragraphs.push(entry.clone());
        if !known.agent_commits.is_empty() {
            let lines = known
                .agent_commits
                .iter()
                .map(|subject| format!("\n- {}", closing_no_issue(&one_line(subject, 200))));
            paragraphs.push(format!("The agent's own commits:{}", lines.collect::<String>()));
        }
        let story = if is_story {
            let key = if is_revert { "Ralph-Revert" } else { "Ralph-Story" };
            format!("{key}: {}\n", one_line(&item.id, 200))
        } else {
            String::new()
        };
        paragraphs.push(format!("{story}Ralph-Evidence: {}\n", word(evidence)));
        Self { subject, entry, whole: paragraphs.join("\n\n") }
    }
}

/// Wrapped, since hooks often limit the length of a message's lines.
fn body(text: &str) -> String {
    let options = textwrap::Options::new(BODY_COLUMNS)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&closing_no_issue(&closing_words(&mask(text), BODY_BYTES)), options)
}

/// A forge would close the issue of "Fixes #1", though another of its stories may be blocked.
fn closing_no_issue(text: &str) -> String {
    static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
        let verb = r"(?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|implement(?:s|ed|ing)?";
        let issue = r"(?:issues?\s+)?(?:[\w./-]*#|GH-|\S+/issues/)\d+";
        Regex::new(&format!(r"(?i)\b({verb}):?\s+({issue})")).expect("the pattern is valid")
    });
    CLOSES.replace_all(text, "$1 (see $2)").into_owned()
}

fn subject(item: &Item, is_story: bool, is_revert: bool, template: Option<&str>) -> String {
    if is_revert && template.is_none() {
        return subject(item, is_story, false, Some("revert: {id} - {title}"));
    } else if is_revert {
        let item = Item { id: item.id.clone(), title: format!("revert {}", item.title) };
        return subject(&item, is_story, false, template);
    }
    let (usual, columns) =
        if is_story { ("feat: {id} - {title}", 200) } else { ("feat: {title}", 66) };
    // The title goes in last, since it may itself hold "{id}".
    let id = one_line(&item.id, 100);
    let parts: Vec<String> =
        template.unwrap_or(usual).split("{title}").map(|part| part.replace("{id}", &id)).collect();
    one_line(&parts.join(&one_line(&item.title, columns)), 500)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agents_summary_closes_no_issue() {
        for (said, written) in [
            ("Added x. Fixes #1.", "Added x. Fixes (see #1)."),
            ("closes: a/b#2, resolved issue GH-3", "closes (see a/b#2), resolved (see issue GH-3)"),
            ("Fix https://host/a/b/issues/4", "Fix (see https://host/a/b/issues/4)"),
            ("Fixes the total, as #5 asks", "Fixes the total, as #5 asks"),
        ] {
            assert_eq!(body(said), written);
        }
    }
}
