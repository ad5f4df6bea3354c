//! Looks for evidence that a story was done, and not only that nothing broke.

mod assertions;
mod change;
mod comments;
mod context;
mod criteria;
mod fixtures;
mod hidden;
mod inline;
mod narrowing;
mod new_tests;
mod old_tests;
mod outcome;
mod policy;
mod shortcuts;
mod test_support;
#[cfg(test)]
mod tests;
mod trial;
mod uncommitted;

use ralph_plugin_sdk::verifier::{Claim, Host, Report};
use ralph_plugin_sdk::{DetailedSetting, Manifest, Result, Verifier, export_verifier, feature};

use self::change::Change;
use self::context::Context;
use self::policy::Facts;
use self::trial::Trials;

pub struct Proof;

#[derive(serde::Deserialize)]
pub struct Settings {
    #[serde(default)]
    mode: Mode,
}

#[derive(Clone, Copy, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Challenge,
    Strict,
    /// Only the hidden tests run.
    Off,
}

impl Verifier for Proof {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let description = "Runs the new tests on the old code, and the old tests on the new code";
        let help = "What becomes of a claim without proof. With \"off\", only hidden tests run";
        Manifest::new("proof", env!("CARGO_PKG_VERSION"), description)
            .feature(feature::TRIAL)
            .detailed_setting(DetailedSetting::choice("mode", ["challenge", "strict", "off"], help))
    }

    fn check(host: &mut dyn Host, claim: &Claim, Settings { mode }: Settings) -> Result<Report> {
        let context = Context::new(claim);
        let mut trials = Trials::new(host, &context);
        let about_hidden = match hidden::run(&mut trials)? {
            hidden::Outcome::Rejected(rejection) => return Ok(rejection),
            hidden::Outcome::Passed(warning) => warning,
        };
        let skips_hidden_tests = trials.skips_hidden_tests;
        if mode == Mode::Off {
            return Ok(Report::skip("Proofs are off.").warnings(about_hidden));
        }
        let change = Change::read(host, claim)?;
        let uncommitted = uncommitted::find(host, &context, &change)?;
        if !uncommitted.is_empty() {
            let summary = "The work depends on files that a commit will not hold, so it would \
                fail in any other checkout.";
            return Ok(Report::fail(summary).findings(uncommitted));
        }
        let trials = &mut Trials::new(host, &context);
        trials.skips_hidden_tests = skips_hidden_tests;
        let changed_behaviour = old_tests::run(trials, &change)?;
        let proof = new_tests::prove(trials, &change, changed_behaviour.as_ref())?;
        let has_tests = context.has_tests(host)?;
        let facts = Facts { change: &change, has_tests, proof, changed_behaviour };
        let mut report = policy::decide(mode, &context, facts);
        report.warnings.splice(..0, about_hidden);
        let unchecked = criteria::unchecked(host, claim);
        if !unchecked.is_empty() {
            report.extras.push(("unchecked".into(), unchecked.join("\n")));
        }
        Ok(report)
    }
}

export_verifier!(Proof);
