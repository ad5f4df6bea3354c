mod checklist;
mod editing;
mod open_work;
mod progress;
mod reading;
mod reconciling;
mod sample;

use std::path::Path;

use proptest::test_runner::{Config, RngSeed};

use super::{Mark, Plan};

#[track_caller]
fn parse_as(name: &str, text: &str) -> Plan {
    Plan::parse(text.into(), Path::new(name)).unwrap_or_else(|error| panic!("{error} in:\n{text}"))
}

#[track_caller]
fn parse(text: &str) -> Plan {
    parse_as("prd.json", text)
}

#[track_caller]
fn refusal(name: &str, text: &str) -> String {
    let error = Plan::parse(text.into(), Path::new(name)).err().expect(text);
    assert!(!error.hints.is_empty(), "{error}");
    error.message
}

fn text(plan: &Plan) -> &str {
    std::str::from_utf8(plan.bytes()).unwrap()
}

fn ids(plan: &Plan) -> Vec<&str> {
    plan.stories.iter().map(|story| story.id.as_str()).collect()
}

fn marks(plan: &Plan) -> Vec<Mark> {
    plan.stories.iter().map(|story| story.mark).collect()
}

/// The file after its last story has been set.
fn with_last_set(mut plan: Plan, done: bool) -> String {
    let id = plan.stories.last().unwrap().id.clone();
    plan.set_done(&id, done).unwrap();
    text(&plan).to_owned()
}

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 200,
        ..Config::default()
    }
}
