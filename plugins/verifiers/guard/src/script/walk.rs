//! Follows the checks through scripts and targets to the programs that they run in the end.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::Revision;

use super::shell::{self, Effect};
use super::syntax::{self, expand};
use super::tools::{self, Role};
use crate::collections::{Map, Set};
use crate::discovery::{self, folder_and_name, join};
use crate::project::Project;
use crate::words::is_among;

const MAX_DEPTH: usize = 10;
const MAX_VISITS: usize = 2_000;

#[derive(Clone)]
pub struct Script {
    pub path: String,
    pub line: u32,
    pub text: String,
    /// Its failure is ignored, as after make's `-`.
    pub may_fail: bool,
}

/// One program that a check runs.
pub struct Step {
    pub name: String,
    pub role: Role,
    pub words: Vec<String>,
    pub place: Place,
}

#[derive(Clone)]
pub struct Place {
    pub folder: String,
    pub effect: Effect,
    /// The file and line of each script on the way here, outermost first.
    pub trail: Vec<(String, u32)>,
}

#[derive(Default)]
pub struct Trace {
    pub steps: Vec<Step>,
    /// The commands that led on to a script or a target.
    pub followed: Vec<Vec<String>>,
    /// Every file that was looked for, found or not.
    pub sought: Set<String>,
    /// The source files that are run directly.
    pub programs: Set<String>,
    /// The file and line of each command, to point at one that took another's place.
    pub commands: Vec<(String, u32)>,
}

pub struct Walk<'a, 'b> {
    pub project: &'a mut Project<'b>,
    revision: Revision,
    trace: Trace,
    visits: usize,
}

pub fn follow(project: &mut Project, checks: &[String], revision: Revision) -> Result<Trace> {
    let mut walk = Walk { project, revision, trace: Trace::default(), visits: 0 };
    let start = Place { folder: String::new(), effect: Effect::Counts, trail: Vec::new() };
    for check in checks {
        let script = Script { path: String::new(), line: 1, text: check.clone(), may_fail: false };
        walk.script(&script, &start)?;
    }
    Ok(walk.trace)
}

impl Walk<'_, '_> {
    pub fn read(&mut self, path: &str) -> Result<Option<String>> {
        self.trace.sought.insert(path.into());
        self.project.text(path, self.revision)
    }

    fn may_visit(&mut self, place: &Place) -> bool {
        self.visits += 1;
        self.visits < MAX_VISITS && place.trail.len() < MAX_DEPTH
    }

    pub fn script(&mut self, script: &Script, outer: &Place) -> Result<()> {
        let (mut folder, mut variables) = (outer.folder.clone(), Map::default());
        let (mut subshell, mut folder_outside) = (0, folder.clone());
        let least = if script.may_fail { Effect::Ignored } else { Effect::Counts };
        let own_folder = folder_and_name(&script.path).0;
        for (command, effect) in shell::read(&script.text) {
            if !self.may_visit(outer) {
                break;
            }
            // A `cd` lasts only as long as its subshell.
            match std::mem::replace(&mut subshell, command.subshell) {
                0 => folder_outside.clone_from(&folder),
                last if last != subshell => folder.clone_from(&folder_outside),
                _ => {}
            }
            let words = resolve(&command.words, own_folder, &mut variables);
            let (mut trail, line) = (outer.trail.clone(), script.line + command.line - 1);
            trail.push((script.path.clone(), line));
            self.trace.commands.push((script.path.clone(), line));
            match &words[..] {
                [cd, target] if cd == "cd" && !target.contains('$') => {
                    folder = join(&folder, target)
                }
                _ => {
                    let effect = effect.max(outer.effect).max(least);
                    self.command(&words, Place { folder: folder.clone(), effect, trail })?;
                }
            }
        }
        Ok(())
    }

    pub fn command(&mut self, words: &[String], place: Place) -> Result<()> {
        let Some((program, arguments)) = words.split_first() else { return Ok(()) };
        let (name, role) = tools::identify(words);
        let is_followed = match name.as_str() {
            _ if role != Role::Unknown => false,
            "make" | "gmake" | "just" => self.make(&name, arguments, &place)?,
            "npm" | "pnpm" | "yarn" | "bun" | "run-s" | "run-p" | "npm-run-all" | "turbo"
            | "lerna" => self.package(&name, arguments, &place)?,
            "sh" | "bash" | "zsh" | "dash" | "." | "source" => self.shell(arguments, &place)?,
            "tox" => self.tox(&place)?,
            _ if name.starts_with("python") || is_among(&name, "node tsx ts-node deno go") => {
                let files = arguments.iter().filter(|file| discovery::language(file).is_some());
                self.trace.programs.extend(files.map(|file| join(&place.folder, file)));
                false
            }
            _ => program.contains('/') && self.file(program, "", &place)?,
        };
        if is_followed {
            self.trace.followed.push(words.to_vec());
        } else {
            self.trace.steps.push(Step { name, role, words: words.to_vec(), place });
        }
        Ok(())
    }

    fn shell(&mut self, arguments: &[String], place: &Place) -> Result<bool> {
        let has = |letter| {
            arguments.iter().any(|word| {
                word.starts_with('-') && !word.starts_with("--") && word.contains(letter)
            })
        };
        let Some(first) = arguments.iter().find(|word| !word.starts_with('-')) else {
            return Ok(false);
        };
        let prelude = if has('e') { "set -e;" } else { "" };
        if !has('c') {
            return self.file(first, prelude, place);
        }
        let (path, line) = place.trail.last().cloned().unwrap_or_default();
        self.script(
            &Script { path, line, text: format!("{prelude}{first}"), may_fail: false },
            place,
        )?;
        Ok(true)
    }

    fn file(&mut self, name: &str, prelude: &str, place: &Place) -> Result<bool> {
        let path = join(&place.folder, name);
        if discovery::language(name).is_some() {
            self.trace.programs.insert(path);
            return Ok(false);
        }
        let is_shell = |text: &String| {
            !text.starts_with("#!") || text.lines().next().is_some_and(|line| line.contains("sh"))
        };
        let Some(text) = self.read(&path)?.filter(is_shell) else { return Ok(false) };
        self.script(
            &Script { path, line: 1, text: format!("{prelude}{text}"), may_fail: false },
            place,
        )?;
        Ok(true)
    }
}

/// The words of the program that a command runs. Notes the variables that it sets.
fn resolve(
    written: &[String],
    own_folder: &str,
    variables: &mut Map<String, String>,
) -> Vec<String> {
    let mut words = Vec::new();
    for word in written {
        let expanded = match word.split_once(")/") {
            // The usual way to name the script's own folder.
            Some((start, rest)) if start.starts_with("$(dirname") => {
                format!("./{own_folder}/{rest}")
            }
            _ => expand(word, variables),
        };
        if expanded != *word && !tools::is_assignment(&expanded) {
            words.extend(expanded.split(' ').map(str::to_owned));
        } else {
            words.push(expanded);
        }
    }
    let settings = words
        .iter()
        .skip_while(|word| *word == "export")
        .take_while(|word| tools::is_assignment(word));
    variables.extend(
        settings
            .filter_map(|setting| setting.split_once('='))
            .map(|setting| (setting.0.into(), setting.1.into())),
    );
    let mut words = tools::unwrapped(&words).to_vec();
    let options = match tools::identify(&words).0.as_str() {
        "pytest" => variables.get("PYTEST_ADDOPTS"),
        "go test" => variables.get("GOFLAGS"),
        _ => None,
    };
    words.extend(options.into_iter().flat_map(|text| syntax::words(text)));
    words
}

/// `valued` lists the options that take the next word.
pub fn options_and_operands<'a>(
    arguments: &'a [String],
    valued: &str,
) -> (Map<&'a str, &'a str>, Vec<&'a str>) {
    let (mut options, mut operands) = (Map::default(), Vec::new());
    let mut rest = arguments.iter().map(String::as_str);
    while let Some(word) = rest.next() {
        if !word.starts_with('-') {
            operands.push(word);
        } else if let Some((option, value)) = word.split_once('=') {
            options.insert(option, value);
        } else {
            options
                .insert(word, if is_among(word, valued) { rest.next().unwrap_or("") } else { "" });
        }
    }
    (options, operands)
}
