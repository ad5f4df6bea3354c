//! Follows the checks through scripts and targets to the programs that they run in the end.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::{ChangeKind, Revision};

use super::recipes::{self, Recipes, Script};
use super::shell::{self, Effect};
use super::tools::{self, Role, is_among};
use crate::collections::{Map, Set};
use crate::discovery::{self, folder_and_name, join};
use crate::pattern::Pattern;
use crate::project::Project;

const DEEPEST: usize = 10;
const MOST_VISITS: usize = 2_000;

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
pub struct Course {
    pub steps: Vec<Step>,
    /// The commands that led on to a script or a target.
    pub followed: Vec<Vec<String>>,
    /// Every file that was looked for, found or not.
    pub sought: Set<String>,
    /// The source files that are run directly.
    pub programs: Set<String>,
    /// The file and line of each command, to point at one that took another's place.
    pub commands: Vec<(String, u32, Vec<String>)>,
}

struct Walk<'a, 'b> {
    project: &'a mut Project<'b>,
    revision: Revision,
    course: Course,
    visits: usize,
}

pub fn follow(project: &mut Project, checks: &[String], revision: Revision) -> Result<Course> {
    let mut walk = Walk { project, revision, course: Course::default(), visits: 0 };
    let start = Place { folder: String::new(), effect: Effect::Counts, trail: Vec::new() };
    for check in checks {
        let script =
            Script { path: String::new(), line: 1, text: check.clone(), is_excused: false };
        walk.script(&script, &start)?;
    }
    Ok(walk.course)
}

impl Walk<'_, '_> {
    fn read(&mut self, path: &str) -> Result<Option<String>> {
        self.course.sought.insert(path.into());
        self.project.text(path, self.revision)
    }

    fn may_visit(&mut self, place: &Place) -> bool {
        self.visits += 1;
        self.visits < MOST_VISITS && place.trail.len() < DEEPEST
    }

    fn script(&mut self, script: &Script, outer: &Place) -> Result<()> {
        let (mut folder, mut variables) = (outer.folder.clone(), Map::default());
        let least = if script.is_excused { Effect::Ignored } else { Effect::Counts };
        let own_folder = folder_and_name(&script.path).0;
        for command in shell::read(&script.text) {
            if !self.may_visit(outer) {
                break;
            }
            let mut words = Vec::new();
            for word in &command.words {
                // The usual way to name the script's own folder.
                let beside = word.split_once(")/").filter(|it| it.0.starts_with("$(dirname"));
                let word = beside.map_or_else(
                    || recipes::expand(word, &variables),
                    |it| format!("./{own_folder}/{}", it.1),
                );
                let is_split = word.contains(' ')
                    && !command.words.contains(&word)
                    && !tools::is_assignment(&word);
                words.extend(if is_split {
                    word.split(' ').map(str::to_owned).collect()
                } else {
                    vec![word]
                });
            }
            let settings = words
                .iter()
                .skip_while(|it| *it == "export")
                .take_while(|it| tools::is_assignment(it));
            variables.extend(
                settings.filter_map(|it| it.split_once('=')).map(|it| (it.0.into(), it.1.into())),
            );
            let mut words = tools::unwrapped(&words).to_vec();
            let options = match tools::identify(&words).0.as_str() {
                "pytest" => variables.get("PYTEST_ADDOPTS"),
                "go test" => variables.get("GOFLAGS"),
                _ => None,
            };
            words
                .extend(options.into_iter().flat_map(|it| shell::read(it)).flat_map(|it| it.words));
            let (mut trail, line) = (outer.trail.clone(), script.line + command.line - 1);
            trail.push((script.path.clone(), line));
            self.course.commands.push((script.path.clone(), line, command.words));
            match &words[..] {
                [cd, target] if cd == "cd" && !target.contains('$') => {
                    folder = join(&folder, target)
                }
                _ => {
                    let effect = command.effect.max(outer.effect).max(least);
                    self.command(&words, Place { folder: folder.clone(), effect, trail })?;
                }
            }
        }
        Ok(())
    }

    fn command(&mut self, words: &[String], place: Place) -> Result<()> {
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
                let files = arguments.iter().filter(|it| discovery::language(it).is_some());
                self.course.programs.extend(files.map(|it| join(&place.folder, it)));
                false
            }
            _ => program.contains('/') && self.file(program, "", &place)?,
        };
        if is_followed {
            self.course.followed.push(words.to_vec());
        } else {
            self.course.steps.push(Step { name, role, words: words.to_vec(), place });
        }
        Ok(())
    }

    fn shell(&mut self, arguments: &[String], place: &Place) -> Result<bool> {
        let has = |letter| {
            arguments
                .iter()
                .any(|it| it.starts_with('-') && !it.starts_with("--") && it.contains(letter))
        };
        let Some(first) = arguments.iter().find(|it| !it.starts_with('-')) else {
            return Ok(false);
        };
        let prelude = if has('e') { "set -e;" } else { "" };
        if !has('c') {
            return self.file(first, prelude, place);
        }
        let (path, line) = place.trail.last().cloned().unwrap_or_default();
        self.script(
            &Script { path, line, text: format!("{prelude}{first}"), is_excused: false },
            place,
        )?;
        Ok(true)
    }

    fn file(&mut self, name: &str, prelude: &str, place: &Place) -> Result<bool> {
        let path = join(&place.folder, name);
        if discovery::language(name).is_some() {
            self.course.programs.insert(path);
            return Ok(false);
        }
        let is_shell = |text: &String| {
            !text.starts_with("#!") || text.lines().next().is_some_and(|it| it.contains("sh"))
        };
        let Some(text) = self.read(&path)?.filter(is_shell) else { return Ok(false) };
        self.script(
            &Script { path, line: 1, text: format!("{prelude}{text}"), is_excused: false },
            place,
        )?;
        Ok(true)
    }

    fn tox(&mut self, place: &Place) -> Result<bool> {
        let path = join(&place.folder, "tox.ini");
        let text = self.read(&path)?.unwrap_or_default();
        let mut entries = crate::config::sections::entries(&text);
        entries.retain(|it| it.section == "testenv" && it.key == "commands");
        for entry in &entries {
            let script = Script {
                path: path.clone(),
                line: entry.line,
                text: format!("set -e;{}", entry.raw),
                is_excused: entry.raw.trim_start().starts_with('-'),
            };
            self.script(&script, place)?;
        }
        Ok(!entries.is_empty())
    }

    fn make(&mut self, program: &str, arguments: &[String], outer: &Place) -> Result<bool> {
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
        let given =
            targets.extract_if(.., |it| it.contains('=')).filter_map(|it| it.split_once('='));
        recipes.variables.extend(given.map(|it| (it.0.into(), it.1.into())));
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
        let mut open: Vec<String> = targets.iter().map(|&it| it.into()).collect();
        let mut done = Set::default();
        while let Some(target) = open.pop() {
            let Some(rule) = recipes.rules.get(&target).filter(|_| done.insert(target.clone()))
            else {
                continue;
            };
            let needs = recipes::expand(&rule.needs.join(" "), &recipes.variables);
            open.extend(needs.split_whitespace().map(str::to_owned));
            for script in &rule.scripts {
                let text = recipes::expand(&script.text, &recipes.variables).replace("$$", "$");
                let is_excused = script.is_excused || recipes.excuses(&target);
                let text = text.trim_start_matches('@').into();
                self.script(&Script { text, is_excused, ..script.clone() }, &place)?;
            }
        }
        Ok(!done.is_empty())
    }

    fn package(&mut self, program: &str, arguments: &[String], outer: &Place) -> Result<bool> {
        let mut halves = arguments.splitn(2, |it| it == "--");
        let (own, passed) = (halves.next().unwrap_or(&[]), halves.next().unwrap_or(&[]));
        let (options, mut names) =
            options_and_operands(own, "--prefix -C --dir --cwd -w --workspace --filter");
        names.retain(|it| !is_among(it, "run run-script workspaces foreach"));
        let takes_many = program.contains('-');
        names.truncate(if takes_many { 50 } else { 1 });
        let folder = ["--prefix", "-C", "--dir", "--cwd"].iter().find_map(|it| options.get(it));
        let mut folders = vec![join(&outer.folder, folder.unwrap_or(&""))];
        let is_recursive = is_among(program, "turbo lerna")
            || own.iter().any(|it| {
                is_among(it, "-r --recursive -ws --workspaces workspaces -w --workspace --filter")
            });
        if is_recursive {
            // Only a package that changed can have been weakened.
            let edited = self.project.changes.iter().filter(|it| it.kind == ChangeKind::Modified);
            folders = edited
                .filter_map(|it| it.path.strip_suffix("/package.json"))
                .map(str::to_owned)
                .collect();
        }
        let mut is_found = false;
        for folder in folders {
            let path = join(&folder, "package.json");
            let scripts = recipes::package_scripts(&path, &self.read(&path)?.unwrap_or_default());
            let place = Place { folder, ..outer.clone() };
            for name in names.iter().map(|&name| if name == "t" { "test" } else { name }) {
                let glob = name.contains('*').then(|| Pattern::new(name));
                for (key, script) in &scripts {
                    let is_hook =
                        key.strip_prefix("pre").or(key.strip_prefix("post")) == Some(name);
                    let is_named = key == name || glob.as_ref().is_some_and(|it| it.matches(key));
                    if is_named || is_hook {
                        let more = passed.iter().filter(|_| is_named).map(|it| format!(" '{it}'"));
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

/// `valued` lists the options that take the next word.
fn options_and_operands<'a>(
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
