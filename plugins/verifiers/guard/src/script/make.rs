//! Follows a check into the targets of a Makefile or a justfile.

use ralph_plugin_sdk::Result;

use super::shell::Effect;
use super::syntax::{expand, joined_lines};
use super::walk::{Place, Script, Walk, options_and_operands};
use crate::collections::{Map, Set};
use crate::discovery::join;

impl Walk<'_, '_> {
    pub fn make(&mut self, program: &str, arguments: &[String], outer: &Place) -> Result<bool> {
        let (options, mut targets) = options_and_operands(arguments, "-C -f");
        let mut place = outer.clone();
        place.folder = join(&place.folder, options.get("-C").unwrap_or(&""));
        let usual: &[&str] = if program == "just" {
            &["justfile", "Justfile"]
        } else {
            &["GNUmakefile", "makefile", "Makefile"]
        };
        let mut recipes = Recipes::default();
        for name in options.get("-f").map_or(usual, std::slice::from_ref) {
            let path = join(&place.folder, name);
            if let Some(text) = self.read(&path)? {
                recipes.add_makefile(&path, &text);
                break;
            }
        }
        for name in recipes.includes.clone().iter().take(20) {
            let path = join(&place.folder, name);
            recipes.add_makefile(&path, &self.read(&path)?.unwrap_or_default());
        }
        let given = targets
            .extract_if(.., |word| word.contains('='))
            .filter_map(|word| word.split_once('='));
        recipes.variables.extend(given.map(|pair| (pair.0.into(), pair.1.into())));
        if targets.is_empty() {
            targets.extend(
                recipes
                    .variables
                    .get(".DEFAULT_GOAL")
                    .or(recipes.first.as_ref())
                    .map(String::as_str),
            );
        }
        if options.contains_key("-i") || options.contains_key("-n") {
            place.effect = place.effect.max(Effect::Ignored);
        }
        let mut open: Vec<String> = targets.iter().map(|&name| name.into()).collect();
        let mut done = Set::default();
        while let Some(target) = open.pop() {
            let Some(rule) = recipes.rules.get(&target).filter(|_| done.insert(target.clone()))
            else {
                continue;
            };
            let needs = expand(&rule.needs.join(" "), &recipes.variables);
            open.extend(needs.split_whitespace().map(str::to_owned));
            for script in &rule.scripts {
                let text = expand(&script.text, &recipes.variables).replace("$$", "$");
                let may_fail = script.may_fail || recipes.excuses(&target);
                let text = text.trim_start_matches('@').into();
                self.script(&Script { text, may_fail, ..script.clone() }, &place)?;
            }
        }
        Ok(!done.is_empty())
    }
}

#[derive(Clone, Default)]
struct Rule {
    needs: Vec<String>,
    scripts: Vec<Script>,
}

#[derive(Default)]
struct Recipes {
    rules: Map<String, Rule>,
    first: Option<String>,
    variables: Map<String, String>,
    includes: Vec<String>,
}

impl Recipes {
    fn add_makefile(&mut self, path: &str, text: &str) {
        let is_make = !path.to_ascii_lowercase().ends_with("justfile");
        let (mut targets, mut is_first_script) = (Vec::<String>::new(), false);
        for (line, text) in joined_lines(text).into_iter().take(20_000) {
            let trimmed = text.trim();
            if trimmed.is_empty() || trimmed.starts_with('#') {
                continue;
            }
            if text.starts_with('\t') || (!is_make && text.starts_with(' ')) {
                let command = trimmed.trim_start_matches(['@', '-', '+', ' ']);
                let may_fail =
                    trimmed.strip_suffix(command).is_some_and(|prefix| prefix.contains('-'));
                for target in &targets {
                    let scripts = &mut self.rules.entry(target.clone()).or_default().scripts;
                    // A later recipe for a target replaces an earlier one.
                    scripts.retain(|_| !is_first_script);
                    scripts.push(Script {
                        path: path.into(),
                        line,
                        text: command.into(),
                        may_fail,
                    });
                }
                is_first_script = false;
            } else if let Some(names) = trimmed.trim_start_matches('-').strip_prefix("include ") {
                self.includes.extend(names.split_whitespace().map(str::to_owned));
            } else if let Some((name, value)) =
                trimmed.split_once('=').filter(|pair| is_variable(pair.0))
            {
                let known = self
                    .variables
                    .entry(
                        name.trim_end_matches([':', '?', '+', ' ', '\t'])
                            .trim_start_matches("export ")
                            .into(),
                    )
                    .or_default();
                known.retain(|_| name.ends_with('+'));
                known.extend([if known.is_empty() { "" } else { " " }, value.trim()]);
            } else if let Some((names, rest)) = trimmed.split_once(':') {
                let (needs, inline) = rest
                    .split('#')
                    .next()
                    .map_or(("", ""), |text| text.split_once(';').unwrap_or((text, "")));
                let names = names.split_whitespace().take(if is_make { 20 } else { 1 });
                targets = names.map(|name| name.trim_start_matches('@').to_owned()).collect();
                is_first_script = !rest.starts_with(':');
                self.first = self
                    .first
                    .take()
                    .or(targets.first().filter(|name| !name.starts_with('.')).cloned());
                for target in &targets {
                    let rule = self.rules.entry(target.clone()).or_default();
                    rule.needs.extend(needs.split_whitespace().take(200).map(str::to_owned));
                    let script =
                        Script { path: path.into(), line, text: inline.into(), may_fail: false };
                    rule.scripts.extend((!inline.is_empty()).then_some(script));
                }
            }
        }
    }

    /// Whether make was told to carry on after a failure of `target`.
    fn excuses(&self, target: &str) -> bool {
        let flags = self.variables.get("MAKEFLAGS").map_or("", String::as_str);
        flags.split(' ').any(|flag| matches!(flag, "-i" | "--ignore-errors" | "-n" | "--dry-run"))
            || self.rules.get(".IGNORE").is_some_and(|found| {
                found.needs.is_empty() || found.needs.iter().any(|found| found == target)
            })
    }
}

fn is_variable(left_side: &str) -> bool {
    let name = left_side.trim_end_matches([':', '?', '+']).trim().trim_start_matches("export ");
    !name.contains([':', ' '])
}
