//! Follows a check into the scripts of a `package.json`.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::ChangeKind;

use super::tools::{self, Role};
use super::walk::{Place, Script, Walk, options_and_operands};
use crate::collections::Set;
use crate::config::{Entry, objects};
use crate::discovery::join;
use crate::pattern::Pattern;
use crate::words::is_among;

impl Walk<'_, '_> {
    pub fn package(&mut self, program: &str, arguments: &[String], outer: &Place) -> Result<bool> {
        let mut halves = arguments.splitn(2, |word| word == "--");
        let (own, mut passed) = (halves.next().unwrap_or(&[]), halves.next().unwrap_or(&[]));
        let (options, mut names) =
            options_and_operands(own, "--prefix -C --dir --cwd -w --workspace --filter");
        names.retain(|word| !is_among(word, "run run-script workspaces foreach"));
        let takes_many = program.contains('-');
        names.truncate(if takes_many { 50 } else { 1 });
        // These hand on all that follows the script's name, with no `--`.
        if passed.is_empty() && is_among(program, "yarn pnpm bun") {
            let named = own.iter().position(|word| names.first() == Some(&word.as_str()));
            passed = named.map_or(&[], |at| &own[at + 1..]);
        }
        let folder = ["--prefix", "-C", "--dir", "--cwd"].iter().find_map(|flag| options.get(flag));
        let mut folders = vec![join(&outer.folder, folder.unwrap_or(&""))];
        let is_recursive = is_among(program, "turbo lerna")
            || own.iter().any(|word| {
                is_among(word, "-r --recursive -ws --workspaces workspaces -w --workspace --filter")
            });
        if is_recursive {
            // Only a package that changed can have been weakened.
            let edited =
                self.project.changes.iter().filter(|change| change.kind == ChangeKind::Modified);
            folders = edited
                .filter_map(|change| change.path.strip_suffix("/package.json"))
                .map(str::to_owned)
                .collect();
        }
        let mut is_found = false;
        for folder in folders {
            let path = join(&folder, "package.json");
            let scripts = scripts(&path, &self.read(&path)?.unwrap_or_default());
            let place = Place { folder, ..outer.clone() };
            for name in names.iter().map(|&name| if name == "t" { "test" } else { name }) {
                let glob = name.contains('*').then(|| Pattern::new(name));
                for (key, script) in &scripts {
                    let is_hook =
                        key.strip_prefix("pre").or(key.strip_prefix("post")) == Some(name);
                    let is_named =
                        key == name || glob.as_ref().is_some_and(|pattern| pattern.matches(key));
                    if is_named || is_hook {
                        let more =
                            passed.iter().filter(|_| is_named).map(|word| format!(" '{word}'"));
                        let text = script.text.clone() + &more.collect::<String>();
                        self.script(&Script { text, ..script.clone() }, &place)?;
                    }
                    is_found |= is_named;
                }
            }
        }
        // `yarn jest` runs the program if there is no such script.
        if !is_found
            && tools::identify(arguments).1 != Role::Unknown
            && !is_recursive
            && names != ["test"]
            && !arguments.is_empty()
        {
            self.command(arguments, outer.clone())?;
            return Ok(true);
        }
        Ok((is_found || options.contains_key("--if-present")) && !is_recursive)
    }
}

fn scripts(path: &str, text: &str) -> Vec<(String, Script)> {
    let mut entries = objects::entries(text);
    entries.retain(|entry| entry.section == "scripts");
    let script = |Entry { key, raw, line, .. }| {
        let text = serde_json::from_str(&raw).ok()?;
        Some((key, Script { path: path.into(), line, text, may_fail: false }))
    };
    // Of two scripts with one name, the later counts.
    let mut seen = Set::default();
    entries
        .into_iter()
        .rev()
        .filter(|entry| seen.insert(entry.key.clone()))
        .filter_map(script)
        .collect()
}
