//! The time that a loop adds to its agent's.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::project::{CHECK, Project};
use super::ralph_tui::RalphTui;
use super::{Bench, side_by_side};
use crate::workspace::link_tools;

const MAX_ADDED_MS: f64 = 250.0;
const TURNS: usize = 20;

/// Runs a loop that must make a commit in each turn, and returns its period.
fn committing(project: &Project, run: impl FnOnce() -> Result<String>) -> Result<f64> {
    let before = project.commits()?;
    let printed = run()?;
    ensure!(project.commits()? == before + TURNS, "a turn made no commit:\n{printed}");
    project.period(TURNS)
}

fn with_ralph(project: &Project) -> Result<f64> {
    committing(project, || project.ralph(&format!("run --max-iterations {TURNS}")))
}

fn repeat(body: &str) -> String {
    format!("n=0; while [ $((n += 1)) -le {TURNS} ]; do {body}; done")
}

fn with_shell(project: &Project) -> Result<f64> {
    let body = format!(
        "agent < prd.json | grep -q COMPLETE && sh -c '{CHECK}' && sed -i '0,/false/s//true/' prd.json \
        && git add --all && git commit --quiet --message \"Story $n\""
    );
    committing(project, || project.shell(&repeat(&body)))
}

fn agent_alone(bench: &Bench) -> Result<f64> {
    let project = Project::new(bench, TURNS)?;
    project.shell(&repeat("agent < prd.json"))?;
    project.period(TURNS)
}

fn with_ralph_tui(bench: &Bench, tui: &RalphTui) -> Result<f64> {
    let project = Project::new(bench, TURNS)?;
    tui.set_up(&project)?;
    committing(&project, || RalphTui::run(&project, "--serial"))
}

fn large_plan(bench: &Bench, stories: usize) -> Result<Project> {
    let project = Project::new(bench, stories)?;
    let entry = |n: u64| {
        let noise = n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        format!(
            "## 2026-01-01 - US-{n}\n- Changed src/{noise:x}.rs, and learned that order matters there.\n---\n"
        )
    };
    project.write("progress.txt", &(1..11_000).map(entry).collect::<String>())?;
    project.commit()?;
    Ok(project)
}

pub fn stories(bench: &mut Bench) -> Result<()> {
    let tui = RalphTui::install()?;
    let [alone, ralph, shell, tui, large] = side_by_side(
        15,
        [
            &|| agent_alone(bench),
            &|| with_ralph(&Project::new(bench, TURNS)?),
            &|| with_shell(&Project::new(bench, TURNS)?),
            &|| with_ralph_tui(bench, &tui),
            &|| with_ralph(&large_plan(bench, 2000)?),
        ],
    )?;
    let [ralph, shell, tui, large] = [ralph, shell, tui, large].map(|period| period - alone);
    let result = format!("{ralph:.1} ms (shell loop {shell:.1} ms, ralph-tui {tui:.1} ms)");
    let target = format!("{MAX_ADDED_MS} ms");
    bench.report("Time added to each of 20 stories", &result, &target, ralph <= MAX_ADDED_MS);
    let measure = "The same with 2,000 stories and a 1 MB `progress.txt`";
    bench.report(measure, &format!("{large:.1} ms"), &target, large <= MAX_ADDED_MS);
    Ok(())
}

pub fn files(bench: &mut Bench) -> Result<()> {
    let project = Project::new(bench, 6 * TURNS)?;
    for number in 0..50_000 {
        project.write(&format!("src/{}/{number}.txt", number / 100), &format!("{number}\n"))?;
    }
    // Git reads again each file that is as new as its index.
    std::thread::sleep(std::time::Duration::from_secs(1));
    project.commit()?;
    project.shell("git gc --quiet")?;
    let [alone, ralph, shell] = side_by_side(
        3,
        [&|| agent_alone(bench), &|| with_ralph(&project), &|| with_shell(&project)],
    )?;
    let [ralph, shell] = [ralph, shell].map(|period| period - alone);
    let result =
        format!("{ralph:.0} ms, {:.2} times the shell loop's {shell:.0} ms", ralph / shell);
    bench.report(
        "The same in a repository of 50,000 files",
        &result,
        "3 times",
        ralph <= 3.0 * shell,
    );
    Ok(())
}

pub fn sandbox(bench: &mut Bench) -> Result<()> {
    let period = |table: &str| {
        let project = Project::new(bench, 1)?;
        link_tools("bwrap", &project.outside.join("bin"))?;
        // Each credential that exists is one more mount.
        for folder in ".ssh .gnupg .aws .kube .docker .config/gh .claude .codex".split(' ') {
            project.write(&format!("../{folder}/dummy"), "")?;
        }
        project.write("../starts", "")?;
        let check = |n| format!("[[verify]]\nrun = 'date +%s%N >> $OUTSIDE/starts # {n}'\n");
        let checks: String = (0..TURNS).map(check).collect();
        project
            .write("ralph.toml", &format!("{checks}[sandbox]\nwritable = ['~/starts']\n{table}"))?;
        project.ralph("verify")?;
        project.period(TURNS)
    };
    let [off, open, listed] = side_by_side(
        5,
        [&|| period(""), &|| period("enabled = true"), &|| period("enabled = true\nnetwork = []")],
    )?;
    let [open, listed] = [open - off, listed - off];
    let result = format!("{open:.0} ms; {listed:.0} ms with a list of hosts");
    bench.report(
        "Time that the sandbox adds to a command",
        &result,
        "100 ms",
        open.max(listed) < 100.0,
    );
    Ok(())
}

pub fn parallel(bench: &mut Bench) -> Result<()> {
    let seconds = |jobs| -> Result<f64> {
        let project = Project { extra: "sleep 2".into(), ..Project::new(bench, 16)? };
        let began = Instant::now();
        project.ralph(&format!("run --jobs {jobs}"))?;
        let took = began.elapsed().as_secs_f64();
        ensure!(project.commits()? == 17, "a story is missing");
        Ok(took)
    };
    let one = seconds(1)?;
    let four = seconds(4)?;
    let result = format!("{four:.1} s against {one:.1} s: {:.2} times sooner", one / four);
    bench.report(
        "16 stories of 2 s, `--jobs 4` against `--jobs 1`",
        &result,
        "3.5 times",
        one / four >= 3.5,
    );
    Ok(())
}

pub fn prompt(bench: &mut Bench) -> Result<()> {
    let size = |project: Project| -> Result<u64> {
        project.ralph("run --max-iterations 1")?;
        Ok(project.outside.join("prompt").metadata()?.len())
    };
    let small = size(large_plan(bench, 20)?)?;
    let large = size(large_plan(bench, 2000)?)?;
    let bare = size(Project::new(bench, 2000)?)?;
    let result = format!("{large} against {small} bytes; {bare} with no progress yet");
    let is_met = large * 4 <= small * 5 && bare < 8000;
    bench.report(
        "The prompt at 2,000 stories against 20",
        &result,
        "1.25 times; under 8 KB",
        is_met,
    );
    Ok(())
}
