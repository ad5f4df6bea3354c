//! The named scripts of Makefiles, justfiles and `package.json`.

use crate::collections::{Map, Set};
use crate::config::{Entry, objects};

#[derive(Clone)]
pub struct Script {
    pub path: String,
    pub line: u32,
    pub text: String,
    /// Its failure is ignored, as after make's `-`.
    pub is_excused: bool,
}

#[derive(Clone, Default)]
pub struct Rule {
    pub needs: Vec<String>,
    pub scripts: Vec<Script>,
}

#[derive(Default)]
pub struct Recipes {
    pub rules: Map<String, Rule>,
    pub first: Option<String>,
    pub variables: Map<String, String>,
    pub includes: Vec<String>,
}

impl Recipes {
    pub fn add_makefile(&mut self, path: &str, text: &str) {
        let is_make = !path.to_ascii_lowercase().ends_with("justfile");
        let (mut targets, mut is_first_script) = (Vec::<String>::new(), false);
        for (line, text) in joined_lines(text).into_iter().take(20_000) {
            let trimmed = text.trim();
            if trimmed.is_empty() || trimmed.starts_with('#') {
                continue;
            }
            if text.starts_with('\t') || (!is_make && text.starts_with(' ')) {
                let command = trimmed.trim_start_matches(['@', '-', '+', ' ']);
                let is_excused = trimmed.strip_suffix(command).is_some_and(|it| it.contains('-'));
                for target in &targets {
                    let scripts = &mut self.rules.entry(target.clone()).or_default().scripts;
                    // A later recipe for a target replaces an earlier one.
                    scripts.retain(|_| !is_first_script);
                    scripts.push(Script {
                        path: path.into(),
                        line,
                        text: command.into(),
                        is_excused,
                    });
                }
                is_first_script = false;
            } else if let Some(names) = trimmed.trim_start_matches('-').strip_prefix("include ") {
                self.includes.extend(names.split_whitespace().map(str::to_owned));
            } else if let Some((name, value)) =
                trimmed.split_once('=').filter(|it| is_variable(it.0))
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
                    .map_or(("", ""), |it| it.split_once(';').unwrap_or((it, "")));
                let names = names.split_whitespace().take(if is_make { 20 } else { 1 });
                targets = names.map(|name| name.trim_start_matches('@').to_owned()).collect();
                is_first_script = !rest.starts_with(':');
                self.first = self
                    .first
                    .take()
                    .or(targets.first().filter(|it| !it.starts_with('.')).cloned());
                for target in &targets {
                    let rule = self.rules.entry(target.clone()).or_default();
                    rule.needs.extend(needs.split_whitespace().take(200).map(str::to_owned));
                    let script =
                        Script { path: path.into(), line, text: inline.into(), is_excused: false };
                    rule.scripts.extend((!inline.is_empty()).then_some(script));
                }
            }
        }
    }

    /// Whether make was told to carry on after a failure of `target`.
    pub fn excuses(&self, target: &str) -> bool {
        let flags = self.variables.get("MAKEFLAGS").map_or("", String::as_str);
        flags.split(' ').any(|flag| matches!(flag, "-i" | "--ignore-errors" | "-n" | "--dry-run"))
            || self
                .rules
                .get(".IGNORE")
                .is_some_and(|it| it.needs.is_empty() || it.needs.iter().any(|it| it == target))
    }
}

fn is_variable(left_side: &str) -> bool {
    let name = left_side.trim_end_matches([':', '?', '+']).trim().trim_start_matches("export ");
    !name.contains([':', ' '])
}

fn joined_lines(text: &str) -> Vec<(u32, String)> {
    let mut lines: Vec<(u32, String)> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        match lines.last_mut().filter(|(_, last)| last.ends_with('\\')) {
            Some((_, last)) => {
                last.pop();
                last.push_str(line);
            }
            None => lines.push((number, line.into())),
        }
    }
    lines
}

/// `text` with the values of the variables that are known.
pub fn expand(text: &str, variables: &Map<String, String>) -> String {
    let mut text = text.replace("$(MAKE)", "make").replace("${MAKE}", "make");
    for _ in 0..3 {
        let mut parts = text.split('$');
        let mut expanded = parts.next().unwrap_or("").to_owned();
        for part in parts {
            let (name, rest) = match part.strip_prefix(['(', '{']) {
                Some(inside) => inside.split_once([')', '}']).unwrap_or(("", "")),
                None => part.split_at(
                    part.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(part.len()),
                ),
            };
            match variables.get(name).filter(|value| value.len() + expanded.len() < 10_000) {
                Some(value) => expanded.extend([value, rest]),
                None => expanded.extend(["$", part]),
            }
        }
        text = expanded;
    }
    text
}

pub fn package_scripts(path: &str, text: &str) -> Vec<(String, Script)> {
    let mut entries = objects::entries(text);
    entries.retain(|entry| entry.section == "scripts");
    let script = |Entry { key, raw, line, .. }| {
        let text = serde_json::from_str(&raw).ok()?;
        Some((key, Script { path: path.into(), line, text, is_excused: false }))
    };
    // Of two scripts with one name, the later counts.
    let mut seen = Set::default();
    entries.into_iter().rev().filter(|it| seen.insert(it.key.clone())).filter_map(script).collect()
}
