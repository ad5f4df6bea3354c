//! Reads a shell script as its commands, and tells whose failure would go unnoticed.

use super::tools;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// If it fails, the check does.
    Counts,
    /// The script may end successfully before it.
    Avoidable,
    Ignored,
    Unreached,
}

pub struct Command {
    pub words: Vec<String>,
    pub line: u32,
    pub effect: Effect,
    /// The operator after it. A newline is `;`.
    joint: &'static str,
}

const JOINTS: [&str; 7] = ["&&", "||", ";", "|", "&", "(", ")"];

fn split(script: &str) -> Vec<Command> {
    let (mut commands, mut words, mut word) = (Vec::<Command>::new(), Vec::new(), None::<String>);
    let (mut line, mut first_line, mut quote, mut substitutions) = (1, 1, None, 0);
    let mut rest = script;
    loop {
        let letter = rest.chars().next();
        let mut length = letter.map_or(0, char::len_utf8);
        let is_redirection =
            word.as_ref().is_some_and(|it| it.ends_with('>')) || rest.starts_with("&>");
        let joint = JOINTS.into_iter().find(|it| rest.starts_with(it) && !is_redirection);
        let joint = joint.or(matches!(letter, None | Some('\n')).then_some(";"));
        if words.is_empty() && word.is_none() {
            first_line = line;
        }
        match (letter, joint) {
            (Some('\\'), _) if quote != Some('\'') => {
                let escaped = rest.chars().nth(1);
                length += escaped.map_or(0, char::len_utf8);
                escaped
                    .filter(|&it| it != '\n')
                    .into_iter()
                    .for_each(|it| word.get_or_insert_default().push(it));
            }
            (Some(_), _) if letter == quote => quote = None,
            (Some(letter), _) if quote.is_some() => word.get_or_insert_default().push(letter),
            (Some(letter), _)
                if substitutions > 0
                    || (letter == '(' && word.as_ref().is_some_and(|it| it.ends_with('$'))) =>
            {
                substitutions += i32::from(letter == '(') - i32::from(letter == ')');
                word.get_or_insert_default().push(letter);
            }
            (Some('"' | '\''), _) => (quote, word) = (letter, word.or(Some(String::new()))),
            (Some('#'), _) if word.is_none() => length = rest.find('\n').unwrap_or(rest.len()),
            (_, Some(joint)) => {
                length = length.max(joint.len()).min(rest.len());
                words.extend(word.take());
                if !words.is_empty() {
                    let words = std::mem::take(&mut words);
                    commands.push(Command {
                        words,
                        line: first_line,
                        effect: Effect::Counts,
                        joint,
                    });
                } else if let Some(last) = commands.last_mut().filter(|it| it.joint == ")") {
                    last.joint = joint;
                }
            }
            (Some(letter), _) if !letter.is_whitespace() => {
                word.get_or_insert_default().push(letter)
            }
            _ => words.extend(word.take()),
        }
        if letter.is_none() {
            return commands;
        }
        let (read, later) = rest.split_at_checked(length).unwrap_or((rest, ""));
        (line, rest) = (line + read.matches('\n').count() as u32, later);
    }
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

pub fn read(script: &str) -> Vec<Command> {
    let mut commands = split(script);
    commands.truncate(5_000);
    let shebang = script.lines().next().filter(|it| it.starts_with("#!")).unwrap_or("");
    let mut state = State { stops_on_error: shebang.contains(" -e"), ..State::default() };
    let keeps_status = script.contains("$?") || script.contains("PIPESTATUS");
    for at in 0..commands.len() {
        let is_condition = state.take_keywords(&mut commands[at].words);
        let previous = at.checked_sub(1).map(|at| &commands[at]);
        let is_cut_off = previous.is_some_and(|it| match it.joint {
            "||" => matches!(it.program(), "true" | ":" | "echo"),
            joint => joint == "&&" && it.program() == "false",
        });
        commands[at].effect = if state.has_ended || is_cut_off || state.blocks.contains(&false) {
            Effect::Unreached
        } else if state.is_trapped
            || (!is_condition && state.ignores(&commands[at..], keeps_status))
        {
            Effect::Ignored
        } else if state.may_have_ended {
            Effect::Avoidable
        } else {
            Effect::Counts
        };
        let is_chained = at.checked_sub(1).is_some_and(|at| {
            let previous = &commands[at];
            previous.joint == "||" || (previous.joint == "&&" && previous.program() != "echo")
        });
        state.obey(&commands[at], is_chained);
    }
    commands.retain(|command| !command.words.is_empty());
    commands
}

impl Command {
    fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }
}

impl State {
    /// Takes the keywords off a command. True if it is the condition of a block.
    fn take_keywords(&mut self, words: &mut Vec<String>) -> bool {
        let mut is_condition = false;
        let mut taken = 0;
        while let Some(word) = words.get(taken) {
            let is_false = words.get(taken + 1).is_some_and(|it| it == "false");
            match word.as_str() {
                "if" | "while" | "until" => {
                    is_condition = true;
                    self.blocks.push(!is_false);
                }
                "for" | "case" | "function" => {
                    self.blocks.extend(
                        (word != "function" || words.last().is_some_and(|it| it == "{"))
                            .then_some(true),
                    );
                    taken = words.len() - 1;
                }
                "{" => self.blocks.push(true),
                "else" | "elif" => self.blocks.last_mut().into_iter().for_each(|it| *it = true),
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
        let end = commands
            .iter()
            .take(100)
            .position(|it| matches!(it.joint, ";" | "&" | ")"))
            .unwrap_or(0);
        let (list, later) = commands.split_at(end + 1);
        if let Some(at) = list.iter().position(|it| it.joint == "||") {
            let mut rescue = commands.iter().skip(at + 1).take(end - at);
            return rescue.all(|it| {
                tools::always_succeeds(&it.words)
                    && !it.words.iter().any(|word| word.contains(['=', '{']))
            });
        }
        let is_handled = |it: &Command| matches!(it.program(), "wait" | "then");
        let is_lost = match commands[0].joint {
            "|" => {
                !self.pipes_fail
                    && later.len() < commands.len()
                    && commands.get(1).is_some_and(|it| it.program() != "grep")
            }
            _ if list[end].joint == "&" => !later.iter().any(is_handled),
            _ => false,
        };
        let is_overridden = !self.stops_on_error
            && self.blocks.is_empty()
            && later.first().is_some_and(|it| !is_handled(it));
        let ends_script = commands[0].program() == "exec" || commands[0].program() == "exit";
        let drops_status = later.last().is_some_and(|it| it.words == ["exit", "0"])
            && !later.iter().any(|it| it.program() == "exit" && it.words != ["exit", "0"]);
        (is_lost || is_overridden) && !ends_script && (!keeps_status || drops_status)
    }

    fn obey(&mut self, command: &Command, is_chained: bool) {
        let has = |test: &dyn Fn(&str) -> bool| command.words.iter().skip(1).any(|word| test(word));
        match command.program() {
            "set" => {
                let turns = |sign| has(&|it| it.starts_with(sign) && it.contains('e'));
                let is_off = has(&|it| it.starts_with('+'));
                if turns('-') || turns('+') || has(&|it| it == "errexit") {
                    self.stops_on_error = turns('-') || !is_off;
                }
                if has(&|it| it == "pipefail") {
                    self.pipes_fail = !is_off;
                }
            }
            "trap" => self.is_trapped |= has(&|it| it == "exit 0"),
            "exit" if tools::always_succeeds(&command.words) && command.joint != ")" => {
                self.may_have_ended = true;
                self.has_ended |= self.blocks.is_empty() && !is_chained;
            }
            _ => {}
        }
    }
}
