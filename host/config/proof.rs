//! The `[proof]` table, and the verifier that it sets up.

use std::path::PathBuf;

use serde_json::Map;

use super::project::up_to_repository_top;
use super::{Config, Verifier, filled};
use crate::error::{Error, Result};
use crate::plugin::{Kind, Plugins};
use crate::record::{PROOF, ProofMode, word};

impl Config {
    pub fn proof_mode(&self) -> ProofMode {
        self.flags.proof.or(self.file.proof.mode).unwrap_or(ProofMode::Challenge)
    }

    /// The folder of hidden tests, if one is set.
    pub fn hidden_tests(&self) -> Result<Option<PathBuf>> {
        let Some(typed) = filled(&self.file.proof.hidden) else { return Ok(None) };
        let refuse = |problem: &str, fix: &str| {
            let error = Error::new(format!("the hidden tests' folder `{typed}` {problem}"));
            Err(self.places.blame("proof.hidden", error.hint(fix)))
        };
        let Some(folder) = self.root.join(&typed).canonicalize().ok().filter(|path| path.is_dir())
        else {
            return refuse("is not a folder", "give its path from the folder of ralph.toml");
        };
        let top = up_to_repository_top(&self.root).last().and_then(|top| top.canonicalize().ok());
        if top.is_some_and(|top| folder.starts_with(top)) {
            return refuse(
                "is inside the project, where agents read",
                "move it out of the repository",
            );
        }
        Ok(Some(folder))
    }

    /// `others` are the rest of the verifiers.
    pub(super) fn proof_verifier(
        &self,
        plugins: &Plugins,
        others: &[Verifier],
    ) -> Result<Option<Verifier>> {
        let mode = match self.proof_mode() {
            ProofMode::Off if filled(&self.file.proof.hidden).is_none() => return Ok(None),
            // Whatever is done then has been reviewed, which is enough.
            ProofMode::Strict if others.iter().any(|other| other.oracle.is_some()) => {
                ProofMode::Challenge
            }
            mode => mode,
        };
        if others.iter().any(|other| other.name() == PROOF) {
            return Ok(None);
        }
        let settings = Map::from_iter([("mode".to_owned(), word(mode).into())]);
        Verifier::new(plugins.load(PROOF, Kind::Verifier)?, settings, None).map(Some)
    }
}
