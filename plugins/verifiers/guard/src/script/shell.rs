//! Tells of each command in a shell script whether its failure would go unnoticed.

use super::syntax::{self, Command};
use super::tools;
use crate::words::is_among;

/// How many commands ahead the end of a list or a block is looked for.
const MAX_LOOKAHEAD: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// If it fails, the check does.
    Counts,
    /// The script may end successfully before it.
    Avoidable,
    Ignored,
    Unreached,
}

/// What the shell's options and blocks are at one point of a script.
#[derive(Default)]
struct State {
    stops_on_error: bool,
    pipes_fail: bool,
    /// For each open block, whether it can be entered.
    blocks: Vec<bool>,
    has_ended: bool,
    may_have_ended: bool,
    is_trapped: bool,
}

pub fn read(script: &str) -> Vec<(Command, Effect)> {
    let mut commands = syntax::split(script);

    let shebang = script.lines().next().filter(|line| line.starts_with("#!")).unwrap_or("");
    let mut state = State { stops_on_error: shebang.contains(" -e"), ..State::default() };
    let keeps_status = script.contains("$?") || script.contains("PIPESTATUS");
    let mut effects = Vec::new();
    for at in 0..commands.len() {
        let is_condition = state.take_keywords(&mut commands[at].words);
        let previous = at.checked_sub(1).map(|at| &commands[at]);
        let is_cut_off = previous.is_some_and(|other| match other.separator {
            "||" => matches!(other.program(), "true" | ":" | "echo"),
            separator => separator == "&&" && other.program() == "false",
        });
        effects.push(if state.has_ended || is_cut_off || state.blocks.contains(&false) {
            Effect::Unreached
        } else if state.is_trapped
            || (is_condition && is_idle_branch(&commands[at + 1..]))
            || (!is_condition && state.ignores(&commands[at..], keeps_status))
        {
            Effect::Ignored
        } else if state.may_have_ended {
            Effect::Avoidable
        } else {
            Effect::Counts
        });
        let is_chained = previous.is_some_and(|other| {
            other.separator == "||" || (other.separator == "&&" && other.program() != "echo")
        });
        state.obey(&commands[at], is_chained);
    }
    commands.into_iter().zip(effects).filter(|(command, _)| !command.words.is_empty()).collect()
}

impl State {
    /// Takes the keywords off a command. True if it is the condition of a block.
    fn take_keywords(&mut self, words: &mut Vec<String>) -> bool {
        let mut is_condition = false;
        let mut taken = 0;
        while let Some(word) = words.get(taken) {
            let is_false = words.get(taken + 1).is_some_and(|text| text == "false");
            match word.as_str() {
                "if" | "while" | "until" => {
                    is_condition = true;
                    self.blocks.push(!is_false);
                }
                "for" | "case" | "function" => {
                    self.blocks.extend(
                        (word != "function" || words.last().is_some_and(|text| text == "{"))
                            .then_some(true),
                    );
                    taken = words.len() - 1;
                }
                "{" => self.blocks.push(true),
                "else" | "elif" => self.blocks.last_mut().into_iter().for_each(|flag| *flag = true),
                "fi" | "done" | "esac" | "}" => drop(self.blocks.pop()),
                "then" | "do" | "!" => {}
                _ => break,
            }
            taken += 1;
        }
        words.drain(..taken);
        is_condition
    }

    /// Whether the script can succeed although the first of `commands` fails.
    fn ignores(&self, commands: &[Command], keeps_status: bool) -> bool {
        let end = commands.iter().take(MAX_LOOKAHEAD).position(ends_list).unwrap_or(0);
        let (list, later) = commands.split_at(end + 1);
        if let Some(at) = list.iter().position(|other| other.separator == "||") {
            return rescue(&commands[at..]).iter().all(is_quiet);
        }
        let is_handled = |other: &Command| matches!(other.program(), "wait" | "then");
        let is_lost = match commands[0].separator {
            "|" => {
                !self.pipes_fail && commands.get(1).is_some_and(|other| other.program() != "grep")
            }
            _ if list[end].separator == "&" => !later.iter().any(is_handled),
            _ => false,
        };
        let is_overridden = !self.stops_on_error
            && self.blocks.is_empty()
            && later.first().is_some_and(|other| !is_handled(other));
        let ends_script = commands[0].program() == "exec" || commands[0].program() == "exit";
        let drops_status = later.last().is_some_and(|other| other.words == ["exit", "0"])
            && !later.iter().any(|other| other.program() == "exit" && other.words != ["exit", "0"]);
        (is_lost || is_overridden) && !ends_script && (!keeps_status || drops_status)
    }

    fn obey(&mut self, command: &Command, is_chained: bool) {
        let has = |test: &dyn Fn(&str) -> bool| command.words.iter().skip(1).any(|word| test(word));
        match command.program() {
            "set" => {
                let turns = |sign| has(&|text| text.starts_with(sign) && text.contains('e'));
                let is_off = has(&|text| text.starts_with('+'));
                if turns('-') || turns('+') || has(&|text| text == "errexit") {
                    self.stops_on_error = turns('-') || !is_off;
                }
                if has(&|text| text == "pipefail") {
                    self.pipes_fail = !is_off;
                }
            }
            "trap" => self.is_trapped |= has(&|text| text == "exit 0"),
            "exit" if tools::always_succeeds(&command.words) && command.separator != ")" => {
                self.may_have_ended = true;
                self.has_ended |= self.blocks.is_empty() && !is_chained;
            }
            _ => {}
        }
    }
}

fn ends_list(command: &Command) -> bool {
    matches!(command.separator, ";" | "&" | ")")
}

/// It neither fails nor notes a failure for later.
fn is_quiet(command: &Command) -> bool {
    let keywords = command.words.iter().take_while(|text| is_among(text, "{ } then else")).count();
    let words = &command.words[keywords..];
    tools::always_succeeds(words) && !words.iter().any(|word| word.contains('='))
}

/// What runs if the first of `commands`, which `||` follows, fails.
fn rescue(commands: &[Command]) -> &[Command] {
    let mut braces = 0;
    for (at, command) in commands.iter().enumerate().skip(1).take(MAX_LOOKAHEAD) {
        braces += i32::from(command.program() == "{") - i32::from(command.program() == "}");
        let is_within_subshell = command.subshell != commands[0].subshell
            && commands.get(at + 1).is_some_and(|next| next.subshell == command.subshell);
        if ends_list(command) && braces <= 0 && !is_within_subshell {
            return &commands[1..=at];
        }
    }
    &commands[1..]
}

/// Whether the rest of an `if` does no more than print, whichever way it goes.
fn is_idle_branch(rest: &[Command]) -> bool {
    let exits = |command: &Command| command.words.iter().any(|word| word == "exit");
    let first_action =
        rest.iter().take(MAX_LOOKAHEAD).find(|other| !is_quiet(other) || exits(other));
    first_action.is_some_and(|other| other.program() == "fi")
}
