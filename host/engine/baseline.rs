//! The project's checks: finding them, and running them before any work.

use std::collections::BTreeSet;

use super::Engine;
use super::landing::{Case, Judgement};
use super::lane::Lane;
use crate::error::Result;
use crate::git::Oid;
use crate::journal::event::{Base, Event};
use crate::text::some_of;
use crate::verify;
use crate::work::Goal;

impl Engine<'_> {
    /// Runs the checks on the project as it was found. Returns the files as they left them.
    pub(super) fn take_baseline(&self, tree: Oid) -> Result<Oid> {
        self.detect_checks()?;
        let (crew, detected) =
            (self.crew, self.recorder.state(|state| state.detected_checks.clone()));
        let verifiers = verify::with_checks(&crew.plugins, &crew.verifiers, &detected, None)?;
        let case = Case { item: None, goal: &Goal::default(), message: "", base: &tree, verifiers };
        let wanted: Vec<_> = case.verifiers.iter().filter(|it| it.plugin.has("baseline")).collect();
        let mut lane = Lane::new(1, &self.site.main);
        lane.stop = self.brake.stop.clone();
        let mut verdicts = Vec::new();
        if let Judgement::Interrupted =
            self.run_verifiers(&lane, &case, &tree, &wanted, &mut verdicts)?
        {
            return Ok(tree);
        }
        let after = if wanted.is_empty() { tree.clone() } else { self.without_leavings(&tree)? };
        let failing: Vec<String> =
            verdicts.iter().filter(|it| it.rejects()).map(|it| format!("`{}`", it.label)).collect();
        let base = Base { commit: self.tip()?.commit, tree: after.clone() };
        self.recorder.record(Event::Baseline { base, verdicts })?;
        if !failing.is_empty() && self.site.nature.separate_items {
            let failing = some_of(&failing);
            self.recorder.warn(
                None,
                format!("{failing} already fails, and no story is done until it passes"),
            )?;
        }
        if case.verifiers.iter().all(|verifier| verifier.name() == crate::config::GUARD) {
            let message = "no check is configured or detected, so work is unverified until there is \
                one; give one with --check COMMAND";
            let folder = self.setting.folder.display().to_string();
            self.recorder.warn(
                None,
                match folder.as_str() {
                    "" => message.into(),
                    _ => format!(
                        "{message}, or start ralph further up if {folder} is not the project"
                    ),
                },
            )?;
        }
        Ok(after)
    }

    /// The files after the checks ran on `tree`. What they added is no work, then or later.
    fn without_leavings(&self, tree: &str) -> Result<Oid> {
        let git = &self.site.main.git;
        let after = git.snapshot(tree)?;
        let added = git.changes(tree, &after)?.into_iter().filter(|change| change.old.is_none());
        let leavings: BTreeSet<_> =
            added.map(|change| git.output_around(tree, &change.path)).collect();
        if leavings.is_empty() {
            return Ok(after);
        }
        let names =
            some_of(&leavings.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>());
        self.recorder.notice(format!(
            "the checks wrote {names}, which git does not ignore; commits leave that out"
        ))?;
        git.disregard(leavings.into_iter().collect())?;
        git.snapshot(tree)
    }

    /// Once found, the project's checks hold for the run, whatever an agent does to their files.
    pub(super) fn detect_checks(&self) -> Result<()> {
        if !self.recorder.state(|state| state.detected_checks.is_empty()) {
            return Ok(());
        }
        let commands = verify::detect(&self.crew.verifiers, &self.site.main.git.root);
        if commands.is_empty() {
            Ok(())
        } else {
            self.recorder.record(Event::ChecksDetected { commands })
        }
    }
}
