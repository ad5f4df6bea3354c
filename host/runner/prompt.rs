//! Gathers what an agent is to be told.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::config::Config;
use crate::error::Result;
use crate::record::{Choice, Failure, ProofMode, Role, State};
use crate::text::{closing_words, shown_path, without_middle};
use crate::toolset::Toolset;
use crate::work::{Briefing, Work};
use crate::{input, paths, prompts, verify};

const FAILING_CHECK_BYTES: usize = 2000;
const MAX_EARLIER_FAILURES: usize = 3;
const LAST_MESSAGE_BYTES: usize = 3000;

/// The loop's own prompt file, which need not exist. The planner has none.
pub fn instructions_path(config: &Config, role: Role) -> Option<PathBuf> {
    let name = config.name.as_ref().filter(|_| role != Role::Planner)?;
    Some(paths::prompt_path(&config.root, name))
}

pub fn missing_instructions(config: &Config, role: Role) -> Option<String> {
    let path =
        instructions_path(config, role).filter(|path| role == Role::Worker && !path.exists())?;
    Some(format!("there is no {}, so the built-in instructions are used", shown_path(&path)))
}

pub fn read_instructions(config: &Config, role: Role) -> Result<Option<String>> {
    let path = instructions_path(config, role).filter(|path| path.exists());
    path.map(|path| input::read_text(&path)).transpose()
}

/// The newest failures before the last one, without repeats.
fn earlier(failures: &[Failure]) -> Vec<String> {
    let mut seen = HashSet::new();
    let distinct = failures.iter().rev().filter(|failure| seen.insert(&failure.fingerprint));
    let earlier = distinct.skip(1).filter(|failure| !failure.is_free).take(MAX_EARLIER_FAILURES);
    earlier.map(|failure| without_middle(&failure.reason, FAILING_CHECK_BYTES)).collect()
}

pub struct Prompter<'a> {
    pub tools: &'a Toolset,
    pub work: &'a dyn Work,
    pub state: &'a State,
    pub instructions: Option<&'a str>,
}

impl Prompter<'_> {
    /// `is_resumed` if the agent remembers its earlier turns.
    pub fn prompt(&self, item: &str, iteration: u32, is_resumed: bool) -> Result<String> {
        let Self { tools, work, state, .. } = self;
        let known = state.item(item);
        let mut checks =
            [verify::commands(&tools.verifiers), state.detected_checks.clone()].concat();
        let own = work.goal(item).check;
        checks.extend(own.filter(|own| !checks.contains(own)));
        // A later failure has newer output.
        let has_newer = known.failures.last().is_some_and(|failure| failure.verifier.is_some());
        let failing =
            state.baseline.iter().filter(|verdict| verdict.rejects() && !has_newer && !is_resumed);
        let warned = state.baseline.iter().filter(|verdict| checks.contains(&verdict.label));
        let warned = warned.filter(|verdict| !verdict.rejects() && !is_resumed);
        let check_warnings = warned.filter_map(|verdict| {
            Some(format!("`{}`: {}", verdict.label, verdict.warnings.first()?))
        });
        let summary = match &state.summary {
            Some((after, text)) if after + 1 == iteration => Some(text.clone()),
            _ if is_resumed || iteration == 1 => None,
            _ => work.summary(state, iteration - 1)?,
        };
        let briefing = Briefing {
            iteration,
            instructions: self.instructions.map(str::to_owned),
            check_warnings: check_warnings.collect(),
            checks,
            failing_checks: failing
                .map(|verdict| without_middle(&verdict.explanation(), FAILING_CHECK_BYTES))
                .collect(),
            wants_proof: tools.config.proof_mode() != ProofMode::Off
                && state.baseline.iter().any(|verdict| verdict.tests_run > Some(0)),
            reviewed: tools.verifiers.iter().any(|verifier| verifier.oracle.is_some()),
            failure: known.failures.last().map(|failure| failure.reason.clone()),
            earlier_failures: if tools.escalate.is_empty() {
                Vec::new()
            } else {
                earlier(&known.failures)
            },
            under_way: known.work.is_some_and(|work| work.tree != work.base.tree),
            stuck: known.choice.is_some(),
            strategy: if let Some(Choice::Strategy(text)) = known.choice {
                Some(text)
            } else {
                None
            },
            repairs: known.repairs,
            hints: state.hints_for(item),
            last_message: Some(closing_words(&known.last_message, LAST_MESSAGE_BYTES))
                .filter(|words| !words.is_empty() && !is_resumed),
            redo: known.handover.redo,
            resumed: is_resumed,
            summary,
        };
        let prompt = work.prompt(item, &briefing)?;
        match tools.sandbox.as_ref().filter(|_| work.policy().role == Role::Worker && !is_resumed) {
            Some(sandbox) => {
                let facts = serde_json::json!({ "has_allow_list": sandbox.hosts.is_some() });
                Ok(format!("{prompt}\n{}", prompts::render(prompts::SANDBOX, facts)?))
            }
            None => Ok(prompt),
        }
    }
}
