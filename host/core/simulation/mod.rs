//! Drives the core alone through seeded schedules, and checks what must hold in every one.

mod executors;
mod repository;
mod world;

use std::time::Duration;

use self::world::{Odds, Story, World};
use super::{AgentInfo, Policy, Stage, WorkPolicy};
use crate::record::{Budget, Event, OnStuck, Outcome, Role, WorkSpec};

/// A generator of numbers that is the same everywhere.
#[derive(Clone)]
pub struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % limit
    }

    fn chance(&mut self, percent: u64) -> bool {
        self.below(100) < percent
    }
}

fn plain_policy(jobs: usize) -> Policy {
    let agent = |name: &str| AgentInfo { name: name.into(), model: None, can_resume: false };
    Policy {
        spec: WorkSpec::Stories { plan: "prd.json".into(), story: None },
        work: WorkPolicy {
            role: Role::Worker,
            commits: true,
            commit_per_item: true,
            resumes_session: false,
        },
        jobs,
        isolated: jobs > 1,
        budget: Budget::default(),
        pause: Duration::ZERO,
        on_stuck: OnStuck::Retry,
        agents: ["usual", "spare", "strong"].map(agent).into(),
        fallback: Vec::new(),
        escalate: Vec::new(),
        later_stages: Vec::new(),
        max_checks: jobs,
        can_resume: true,
        starts_no_agent: false,
        temp_folder: "/tmp".into(),
    }
}

fn random_policy(dice: &mut Dice) -> Policy {
    let jobs = 1 + dice.below(4) as usize;
    let on_stuck =
        [OnStuck::Ask, OnStuck::Retry, OnStuck::Skip, OnStuck::Stop][dice.below(4) as usize];
    Policy {
        budget: Budget {
            iterations: dice.chance(40).then(|| 1 + dice.below(12) as u32),
            tokens: dice.chance(20).then(|| 1 + dice.below(2000)),
            seconds: dice.chance(20).then(|| 200.0 + dice.below(2000) as f64),
            cost_usd: dice.chance(20).then(|| (1 + dice.below(20)) as f64 / 10.0),
        },
        pause: Duration::from_secs(dice.below(3)),
        on_stuck,
        fallback: dice.chance(50).then(|| "spare".into()).into_iter().collect(),
        escalate: dice.chance(50).then(|| "strong".into()).into_iter().collect(),
        later_stages: [Stage::Proofs, Stage::Reviews]
            .into_iter()
            .filter(|_| dice.chance(40))
            .collect(),
        max_checks: 1 + dice.below(jobs as u64) as usize,
        ..plain_policy(jobs)
    }
}

/// Each depends on up to two of those before it, with this chance in percent.
fn random_stories(dice: &mut Dice, count: u64, linked: u64) -> Vec<Story> {
    let story = |number| {
        let count = (0..2).filter(|_| number > 0 && dice.chance(linked)).count();
        Story::new(number, (0..count).map(|_| dice.below(number)).collect())
    };
    (0..count).map(story).collect()
}

#[test]
fn the_rules_hold_through_failures_rate_limits_cancels_and_crashes() {
    let mut seen = std::collections::BTreeSet::new();
    for seed in 0..3000 {
        let mut dice = Dice(seed);
        let count = 1 + dice.below(6);
        let stories = random_stories(&mut dice, count, 20);
        let policy_dice = Dice(dice.below(u64::MAX));
        let mut world = World::new(seed, dice, stories, Odds::ROUGH);
        for _ in 0..4 {
            let Some(ending) = world.run(random_policy(&mut policy_dice.clone())) else { continue };
            seen.insert(crate::record::word(ending.outcome));
            if !ending.resumable {
                break;
            }
        }
        let kinds =
            world.journal.iter().map(|record| serde_json::json!(record.event)["type"].to_string());
        if seed < 300 {
            seen.extend(kinds.map(|kind| kind.replace('"', "")));
        }
    }
    // Otherwise the schedules would prove nothing about these.
    let expected = "complete limit blocked stopped agent_unusable cancelled queued challenged rebased \
        waiting recovering commit_abandoned stuck skipped";
    let missing: Vec<&str> =
        expected.split_whitespace().filter(|kind| !seen.contains(*kind)).collect();
    assert_eq!(missing, [""; 0]);
}

/// In simulated seconds. Turns and checks take two minutes, and the limit is the opening check and
/// then the longer of the critical path and the work for each job.
fn time_over_limit(stories: Vec<Story>, jobs: usize, longest_chain: u64) -> f64 {
    let count = stories.len() as f64;
    let mut world = World::new(0, Dice(0), stories, Odds::CALM);
    let ending = world.run(plain_policy(jobs)).unwrap();
    assert_eq!(ending.outcome, Outcome::Complete);
    let checks =
        world.journal.iter().filter(|record| matches!(record.event, Event::Verdict { .. }));
    assert_eq!(checks.count() as f64, count);
    ending.seconds / (120.0 + 240.0 * (count / jobs as f64).max(longest_chain as f64))
}

#[test]
fn a_thousand_stories_on_64_jobs_finish_near_the_limit() {
    let stories = random_stories(&mut Dice(1), 1000, 15);
    let mut depths: Vec<u64> = Vec::new();
    for story in &stories {
        depths.push(1 + story.needs.iter().map(|&need| depths[need as usize]).max().unwrap_or(0));
    }
    let ratio = time_over_limit(stories, 64, depths.into_iter().max().unwrap());
    assert!((1.0..1.3).contains(&ratio), "{ratio}");
}

#[test]
fn a_chain_at_the_end_of_the_plan_starts_first() {
    let stories =
        (0..12).map(|number| Story::new(number, Vec::from_iter((number > 8).then(|| number - 1))));
    let ratio = time_over_limit(stories.collect(), 4, 4);
    assert!((1.0..1.02).contains(&ratio), "{ratio}");
}
