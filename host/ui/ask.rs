//! Questions during a run. Each has a recommended answer, which is taken if nobody gives one, so
//! that a question never costs a night.

use std::io::Write;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::stdio::stdin;
use rustix::termios::{QueueSelector, tcflush};

use super::narrator::todo_line;
use super::wording::{self, Tally};
use super::{live, say};
use crate::process::CancelToken;
use crate::record::{Choice, State, span};
use crate::text::printable;

const PATIENCE: Duration = Duration::from_secs(60);

pub fn when_stuck(what: &str, cancel: &CancelToken) -> Choice {
    let choices = [
        "Retry another way",
        "Give a new strategy",
        "Skip it and go on with the rest",
        "Stop, and keep what is done",
    ];
    forget_typed_keys();
    match choose(&format!("{what}. What now?"), &choices, cancel) {
        1 => line("The new strategy: ", Some(patience() * 10), cancel)
            .filter(|text| !text.is_empty())
            .map_or(Choice::Retry, Choice::Strategy),
        2 => Choice::Skip,
        3 => Choice::Stop,
        _ => Choice::Retry,
    }
}

/// Shows where an unfinished run stood.
pub fn whether_to_resume(state: &State) -> bool {
    let Some(info) = &state.info else { return true };
    forget_typed_keys();
    let job = wording::job(&info.job);
    say::note(&format!("Run {} stopped after iteration {}: {job}", info.run, state.iterations));
    say::note(&format!("  {}", Tally::listed(&state.listing())));
    live::print(&state.todos.iter().take(20).map(todo_line).collect::<Vec<_>>());
    choose("Go on with it?", &["Resume", "Reset: begin a new run"], &CancelToken::default()) == 0
}

pub fn planners_questions(questions: &[String], cancel: &CancelToken) -> Vec<Option<String>> {
    forget_typed_keys();
    say::note("\nThe description leaves some things open. An empty answer leaves it to the agent.");
    let ask = |question| {
        line(&format!("\n{question}\n> "), None, cancel).filter(|answer| !answer.is_empty())
    };
    questions.iter().map(ask).collect()
}

/// Keys that were pressed hours ago are no answer.
fn forget_typed_keys() {
    let _ = tcflush(stdin(), QueueSelector::IFlush);
}

fn patience() -> Duration {
    let chosen = std::env::var("RALPH_ANSWER_TIMEOUT").ok();
    chosen.and_then(|text| crate::config::parse_duration(&text).ok()).unwrap_or(PATIENCE)
}

/// The index of a choice. The first is the recommended one.
fn choose(question: &str, choices: &[&str], cancel: &CancelToken) -> usize {
    say::note(&format!("\n{question}"));
    for (number, choice) in (1..).zip(choices) {
        say::note(&format!(
            "  {number}. {choice}{}",
            if number == 1 { " (recommended)" } else { "" }
        ));
    }
    let prompt =
        format!("Choose 1 to {} [1, in {}]: ", choices.len(), span(patience().as_secs_f64()));
    while let Some(answer) = line(&prompt, Some(patience()), cancel).filter(|it| !it.is_empty()) {
        let answer = answer.to_lowercase();
        let is_named = |choice: &&str| answer.len() > 3 && choice.to_lowercase().contains(&answer);
        let numbered = answer.parse().ok().filter(|number| (1..=choices.len()).contains(number));
        if let Some(index) = numbered.map(|number| number - 1).or(choices.iter().position(is_named))
        {
            return index;
        }
    }
    0
}

/// One line from the terminal, unless time runs out, input ends or `stop` comes first.
pub fn line(prompt: &str, patience: Option<Duration>, cancel: &CancelToken) -> Option<String> {
    let _ = write!(std::io::stderr(), "{}", printable(prompt));
    let (began, input) = (Instant::now(), stdin());
    let moment = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
    // A job in the background would be suspended if it read.
    let is_in_front =
        || rustix::termios::tcgetpgrp(input).is_ok_and(|it| it == rustix::process::getpgrp());
    while !cancel.is_requested()
        && patience.is_none_or(|most| began.elapsed() < most)
        && is_in_front()
    {
        if poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&moment))
            .is_ok_and(|ready| ready > 0)
        {
            let mut typed = [0; 4096];
            let length = rustix::io::read(input, &mut typed).ok().filter(|&length| length > 0)?;
            return Some(String::from_utf8_lossy(&typed[..length]).trim().to_owned());
        }
    }
    say::note("");
    None
}
