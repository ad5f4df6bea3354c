//! Whole plans with slow turns and slow checks, against the least time that they could take.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;

use super::project::Project;
use super::ralph_tui::RalphTui;
use super::{Bench, median, side_by_side};

const TURN_SECONDS: f64 = 2.0;
const CHECK_SECONDS: f64 = 2.0;
const ORACLE_SECONDS: f64 = 3.0;
const STORY_SECONDS: f64 = TURN_SECONDS + CHECK_SECONDS;
const ROUNDS: usize = 3;

/// The first turn of every fifth story leaves a file that fails the check.
const FAIL_ONE_IN_FIVE: &str = r#"case $RALPH_STORY in *[05])
    if [ -e "$OUTSIDE/$RALPH_STORY" ]; then rm "broken-$RALPH_STORY"
    else : > "$OUTSIDE/$RALPH_STORY"; echo broken=yes > "broken-$RALPH_STORY"; fi;; esac"#;

/// A test that fails without the story's work.
const ADD_A_TEST: &str = r#"echo ". ./work-$now.sh && [ \$part = $now ]" > "tests/test_$now.sh""#;
const RUN_TESTS: &str = "for test in tests/*.sh; do sh $test || exit 1; done";

/// Fields 14 to 17 of `stat` are the CPU time of a process and of the children that it has waited for.
const NOTE_CPU: &str = r#"cut -d " " -f 14-17 /proc/$RALPH_PID/stat > "$OUTSIDE/cpu""#;
const WORKER: &str = r#"ralph worker; cut -d " " -f 14-17 /proc/$$/stat >> "$OUTSIDE/workers-cpu""#;
const TICKS_PER_SECOND: f64 = 100.0;

/// What decides the least time that a plan could take.
struct Shape {
    jobs: usize,
    /// Seconds of turns, checks and reviews in the whole plan.
    total_work: f64,
    /// The same for the longest chain of steps that must follow one another.
    critical_path: f64,
}

impl Shape {
    fn limit(&self) -> f64 {
        CHECK_SECONDS + self.critical_path.max(self.total_work / self.jobs as f64)
    }

    /// `factor` times the limit is the target.
    fn report(&self, bench: &mut Bench, measure: &str, seconds: f64, aside: &str, factor: f64) {
        let limit = self.limit();
        let result = format!("{seconds:.1} s, {:.2} times its limit of {limit} s", seconds / limit);
        let measure = format!("{measure}, {} jobs", self.jobs);
        let target = factor * limit;
        bench.report(&measure, &(result + aside), &format!("{target:.1} s"), seconds <= target);
    }
}

pub fn independent(bench: &mut Bench) -> Result<()> {
    let shape = Shape { jobs: 8, total_work: 16.0 * STORY_SECONDS, critical_path: STORY_SECONDS };
    let tui = RalphTui::install()?;
    let with_ralph = || run_plan(&slow_project(bench, 16, "true")?, 16, 16, shape.jobs, "");
    let with_ralph_tui = || {
        let project = slow_project(bench, 16, "true")?;
        tui.set_up(&project)?;
        let flags = format!("--parallel {} --direct-merge", shape.jobs);
        let (seconds, printed) = timed(|| RalphTui::run(&project, &flags))?;
        let merged = project.shell("git ls-files 'work-*'")?.lines().count();
        ensure!(merged == 16, "ralph-tui merged {merged} of 16 stories:\n{printed}");
        Ok(seconds)
    };
    let [seconds, tui] = side_by_side(ROUNDS, [&with_ralph, &with_ralph_tui])?;
    let aside = format!(" (ralph-tui, which verifies nothing: {tui:.1} s)");
    shape.report(bench, "16 independent stories", seconds, &aside, 1.3);
    Ok(())
}

pub fn oracle(bench: &mut Bench) -> Result<()> {
    let story = STORY_SECONDS + ORACLE_SECONDS;
    let shape = Shape { jobs: 8, total_work: 8.0 * story, critical_path: story };
    let criterion =
        json!({"criterion": "It is listed", "met": true, "evidence": "prd.json:1 lists it"});
    let approval = json!({"verdict": "A", "criteria": [criterion], "missing": []}).to_string();
    let approval = approval.replace('"', "\\\"");
    let run = || {
        let mut project = slow_project(bench, 8, "true")?;
        project.extra = format!(
            "if [ $RALPH_ROLE = oracle ]; then sleep {ORACLE_SECONDS}; said='{approval}'; else {}; fi",
            project.extra
        );
        project.edit_stories(|_, story| story["acceptanceCriteria"] = json!(["It is listed"]))?;
        project.commit()?;
        run_plan(&project, 8, 16, shape.jobs, "--oracle")
    };
    let [seconds] = side_by_side(ROUNDS, [&run])?;
    shape.report(bench, "8 stories and an Oracle that takes 3 s", seconds, "", 1.3);
    Ok(())
}

pub fn chain(bench: &mut Bench) -> Result<()> {
    let shape =
        Shape { jobs: 4, total_work: 12.0 * STORY_SECONDS, critical_path: 4.0 * STORY_SECONDS };
    let run = || {
        let project = slow_project(bench, 12, "true")?;
        project.edit_stories(|number, story| {
            story["priority"] = json!(1);
            if number > 9 {
                story["dependsOn"] = json!([format!("US-{:04}", number - 1)]);
            }
        })?;
        project.commit()?;
        run_plan(&project, 12, 12, shape.jobs, "")
    };
    let [seconds] = side_by_side(ROUNDS, [&run])?;
    shape.report(bench, "12 stories of equal priority, the last four a chain", seconds, "", 1.3);
    Ok(())
}

pub fn failures(bench: &mut Bench) -> Result<()> {
    let shape =
        Shape { jobs: 8, total_work: 24.0 * STORY_SECONDS, critical_path: 2.0 * STORY_SECONDS };
    let run = || {
        let mut project = slow_project(bench, 20, "! ls broken-*")?;
        project.extra += &format!("; {FAIL_ONE_IN_FIVE}");
        run_plan(&project, 20, 24, shape.jobs, "")
    };
    let [seconds] = side_by_side(ROUNDS, [&run])?;
    shape.report(bench, "20 stories, of which one in five fails its first check", seconds, "", 1.5);
    Ok(())
}

pub fn proofs(bench: &mut Bench) -> Result<()> {
    for (stories, jobs) in [(4, 1), (16, 8)] {
        let run = |mode: &str, expected: usize| {
            let mut project = slow_project(bench, stories, RUN_TESTS)?;
            project.extra += &format!("; {ADD_A_TEST}");
            project.write("tests/test_plan.sh", "test -f prd.json\n")?;
            project.commit()?;
            let seconds = run_plan(&project, stories, stories, jobs, &format!("--proof {mode}"))?;
            let status: serde_json::Value = serde_json::from_str(&project.ralph("status --json")?)?;
            let done = status["stories"].as_array().into_iter().flatten();
            let proved = done.filter(|story| story["evidence"] == "proved").count();
            ensure!(proved == expected, "--proof {mode} proved {proved} stories, not {expected}");
            Ok(seconds)
        };
        let [off, on] = side_by_side(ROUNDS, [&|| run("off", 0), &|| run("challenge", stories)])?;
        let measure = format!("Time that proofs add to {stories} stories, `--jobs {jobs}`");
        let result = format!("{:.1} s: {on:.1} s against {off:.1} s", on - off);
        bench.report(&measure, &result, "none", true);
    }
    Ok(())
}

pub fn workers(bench: &mut Bench) -> Result<()> {
    const STORIES: usize = 32;
    let shape =
        Shape { jobs: 8, total_work: STORIES as f64 * STORY_SECONDS, critical_path: STORY_SECONDS };
    let mut rounds = [const { Vec::new() }; 4];
    for _ in 0..ROUNDS {
        let project = slow_project(bench, STORIES, "true")?;
        let config = std::fs::read_to_string(project.root.join("ralph.toml"))?;
        let config = config.replace("/peak\"'", &format!("/peak\"; {NOTE_CPU}'"));
        let entry = format!("[[workers]]\ncommand = 'sh ../worker'\njobs = {}\n", shape.jobs);
        project.write("ralph.toml", &(config + &entry))?;
        project.write("../worker", WORKER)?;
        project.commit()?;
        let seconds = run_plan(&project, STORIES, STORIES, shape.jobs, "")?;
        let ticks = |name| project.noted(name).map(|ticks| ticks.iter().sum::<f64>());
        let cpu = |ticks: f64| ticks / TICKS_PER_SECOND / STORIES as f64;
        let on_workers = ticks("workers-cpu")?;
        let figures =
            [seconds, cpu(ticks("cpu")? - on_workers), cpu(on_workers), project.peak_megabytes()?];
        rounds.iter_mut().zip(figures).for_each(|(all, figure)| all.push(figure));
    }
    let [seconds, coordinator, worker, megabytes] = rounds.map(median);
    shape.report(bench, "32 stories on workers", seconds, "", 1.5);
    let result = format!(
        "{coordinator:.2} s of CPU for each story (its worker: {worker:.2} s), and {megabytes:.0} MB"
    );
    bench.report("What the coordinator of those 8 workers uses", &result, "none", true);
    Ok(())
}

/// A project whose turns are slow, and whose `check` is too.
fn slow_project(bench: &Bench, stories: usize, check: &str) -> Result<Project> {
    let extra = format!("sleep {TURN_SECONDS}");
    let project = Project { extra, ..Project::new(bench, stories)? };
    project.set_check(&format!("sleep {CHECK_SECONDS}; {check}"))?;
    project.commit()?;
    Ok(project)
}

/// The seconds that ralph takes to commit all the `stories`, which must take it `turns` turns.
fn run_plan(
    project: &Project,
    stories: usize,
    turns: usize,
    jobs: usize,
    flags: &str,
) -> Result<f64> {
    let before = project.commits()?;
    let (seconds, printed) = timed(|| project.ralph(&format!("run --jobs {jobs} {flags}")))?;
    ensure!(project.commits()? == before + stories, "a story is missing:\n{printed}");
    let started = project.noted("starts")?.len();
    ensure!(started == turns, "the agent ran {started} times, not {turns}:\n{printed}");
    Ok(seconds)
}

fn timed(run: impl FnOnce() -> Result<String>) -> Result<(f64, String)> {
    let began = Instant::now();
    let printed = run()?;
    Ok((began.elapsed().as_secs_f64(), printed))
}
