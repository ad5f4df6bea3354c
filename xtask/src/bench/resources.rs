//! Start-up, memory, throughput and leaks.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::project::Project;
use super::{Bench, side_by_side};

pub fn start(bench: &mut Bench) -> Result<()> {
    let peak = std::cell::Cell::new(0.0_f64);
    let [delay] = side_by_side(
        9,
        [&|| {
            let project = Project::new(bench, 20)?;
            let began = SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos() as f64;
            project.ralph("run")?;
            peak.set(peak.get().max(project.peak_megabytes()?));
            Ok((project.noted("starts")?[0] - began) / 1e6)
        }],
    )?;
    bench.report(
        "From `ralph run` to the agent's start",
        &format!("{delay:.0} ms"),
        "100 ms",
        delay < 100.0,
    );
    let peak = peak.get();
    bench.report(
        "The host's peak memory over 20 stories",
        &format!("{peak:.1} MB"),
        "30 MB",
        peak < 30.0,
    );
    Ok(())
}

/// 100 MB of what an agent at work prints: words, tool calls and their results.
fn events() -> String {
    let block = |kind: &str, block: Value| {
        let usage = json!({"input_tokens": 1200, "output_tokens": 34});
        json!({"type": kind, "message": {"id": "m", "content": [block], "usage": usage}})
            .to_string()
            + "\n"
    };
    let listing =
        "    let total = items.iter().map(|item| item.price).sum::<u64>(); // \"net\"\n".repeat(25);
    let round = [
        block(
            "assistant",
            json!({"type": "text", "text": "I will read the module, and then change it. ".repeat(4)}),
        ),
        block(
            "assistant",
            json!({"type": "tool_use", "id": "t", "name": "Read", "input": {"file_path": "src/a.rs"}}),
        ),
        block("user", json!({"type": "tool_result", "tool_use_id": "t", "content": listing})),
    ];
    round.concat().repeat(100_000_000 / round.concat().len())
}

pub fn output(bench: &mut Bench) -> Result<()> {
    let mut project = Project::new(bench, 9)?;
    project.write("../events", &events())?;
    let turn_seconds = |project: &Project| -> Result<f64> {
        let printed = project.ralph("run --json --max-iterations 1")?;
        ensure!(printed.contains(r#""verified":true"#), "the final message was not read");
        let ended = printed.lines().find(|line| line.contains(r#""type":"turn_ended""#));
        serde_json::from_str::<Value>(ended.context("no turn")?)?["seconds"]
            .as_f64()
            .context("no time")
    };
    project.extra = "cat ../events ../events ../events".into();
    let [ralph, cat] = side_by_side(
        3,
        [&|| turn_seconds(&project), &|| {
            let began = Instant::now();
            project.shell(&format!("{} > ../copy", project.extra))?;
            Ok(began.elapsed().as_secs_f64())
        }],
    )?;
    let [ralph, cat] = [ralph, cat].map(|seconds| 300.0 / seconds);
    let result = format!("{ralph:.0} MB/s (`cat` to a file: {cat:.0} MB/s)");
    bench.report("Output through an adapter, with logging", &result, "20 MB/s", ralph >= 20.0);

    let long_line = r"head -c 100000000 /dev/zero | tr '\0' '\377'; echo";
    project.extra = format!("{0}; {long_line}; {0}; {0}", project.extra);
    turn_seconds(&project)?;
    let peak = project.peak_megabytes()?;
    let measure = "Peak memory over 1 GB of output, with a 100 MB line of invalid UTF-8";
    bench.report(measure, &format!("{peak:.1} MB"), "50 MB", peak < 50.0);
    Ok(())
}

pub fn leaks(bench: &mut Bench) -> Result<()> {
    let task = "loop Work --strategy reset --max-iterations 2000";
    let (result, early, late) =
        growth(bench, task, "said=working; echo $now > work.txt; rm work-$now.sh")?;
    let is_met = late[0] < early[0] + 1.0 && late[1..] == early[1..];
    bench.report("From iteration 200 to 2,000 of a task", &result, "under 1 MB more", is_met);
    // A plan's state does grow, by a record for each story.
    let (result, early, late) = growth(bench, "run", "")?;
    let is_met = late[0] < 50.0 && late[1..] == early[1..];
    bench.report("From story 200 to story 2,000", &result, "50 MB", is_met);
    Ok(())
}

/// The megabytes, descriptors and child processes at iterations 200 and 2,000, and in words.
fn growth(bench: &Bench, command: &str, extra: &str) -> Result<(String, [f64; 3], [f64; 3])> {
    // The pause lets ralph close what it needed only to start this turn.
    let sample = r#"case $RALPH_ITERATION in 200|2000) sleep 0.3; p=/proc/$RALPH_PID
        { grep RssAnon $p/status; ls $p/fd | wc -l; cat $p/task/*/children | wc -w; } >> "$OUTSIDE/samples";; esac"#;
    let project = Project { extra: format!("{sample}; {extra}"), ..Project::new(bench, 2000)? };
    project.ralph(command)?;
    let samples = project.noted("samples")?;
    let &[early, late] = samples.as_chunks().0 else {
        anyhow::bail!("the run did not reach iteration 2,000");
    };
    let [early, late] = [early, late].map(|[kib, a, b]| [kib * 1024.0 / 1e6, a, b]);
    let result = format!(
        "{:.1} to {:.1} MB, {} to {} descriptors, {} to {} child processes",
        early[0], late[0], early[1], late[1], early[2], late[2]
    );
    Ok((result, early, late))
}
