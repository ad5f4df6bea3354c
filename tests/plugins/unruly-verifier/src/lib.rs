//! A verifier that misbehaves as its settings say, and then passes the claim if it still can.

#[path = "../../mischief.rs"]
mod mischief;

use mischief::{Settings, perform};
use ralph_plugin_sdk::verifier::{Claim, Host, Question, Report, Revision, Tree};
use ralph_plugin_sdk::{Command, Manifest, Result, Verifier, export_verifier};

struct Unruly;

impl Verifier for Unruly {
    type Settings = Settings;

    fn manifest() -> Manifest {
        mischief::manifest()
    }

    fn check(
        host: &mut dyn Host,
        claim: &Claim,
        Settings { act, with }: Settings,
    ) -> Result<Report> {
        Ok(Report::pass(match act.as_str() {
            "run" => host.run(&Command::new(with).arg("check"), None)?.stdout,
            "set" => host.run(&Command::new("scripted").arg("check").env(&with, "1"), None)?.stdout,
            "commands" => {
                for _ in 0..with.parse()? {
                    host.run(&Command::new("scripted"), None)?;
                }
                "unharmed".into()
            }
            "questions" => {
                for _ in 0..with.parse()? {
                    host.ask(&Question::new("", "Is it done?"))?;
                }
                "unharmed".into()
            }
            "read" => {
                let mut found = String::new();
                for path in with.split(',') {
                    for revision in [Revision::Base, Revision::Current] {
                        found +=
                            &format!("{path} {revision:?} {:?}\n", host.read_text(path, revision));
                    }
                }
                found
            }
            "trial-check" => {
                let args: Vec<String> = with.split(',').map(Into::into).collect();
                host.trial_check(&tree(), 0, &args, None)?.stdout
            }
            "trial-run" => {
                let command = Command::new(with).arg("check");
                host.trial_run(&tree(), &command, None)?.stdout
            }
            "scratch" => {
                let path = format!("{}/report", host.scratch_path()?);
                host.run(&Command::new("scripted").args(["check", &path]), None)?;
                let text = host.scratch_text(&with)?;
                format!("{} bytes, ending in {:?}", text.len(), text.lines().last())
            }
            "settings" => return Ok(Report::fail(&claim.settings)),
            "shell" => return Ok(Report::fail(host.run(&Command::shell(with), None)?.stdout)),
            "unwrap" => host.read_text(&with, Revision::Base).expect("nothing fails"),
            "survey" => {
                let files = host.files(&with, Revision::Current)?;
                format!("{files:?}\n{:?}\n{}", host.changes()?, host.diff(&[])?)
            }
            _ => format!("unharmed {}", perform(&act, &with)),
        }))
    }
}

fn tree() -> Tree {
    Tree::new(Revision::Base).overlay(["overlaid.txt"]).write("written.txt", "written\n")
}

export_verifier!(Unruly);
