//! What a run has done and used, against its limits.

use jiff::Timestamp;

use crate::record::{Listed, RunInfo};
use crate::ui::feed::RunStatus;
use crate::ui::line::Tone;
use crate::ui::pulse::clock;
use crate::ui::wording::{self, Tally};

pub struct Measure {
    pub name: &'static str,
    pub text: String,
    /// How full it is, where there is an end to it.
    pub fill: Option<(Tone, f64)>,
}

pub fn measures(
    items: &[Listed],
    status: &RunStatus,
    info: &RunInfo,
    now: Timestamp,
) -> Vec<Measure> {
    let measure = |name, used: Option<f64>, limit: Option<f64>, show: fn(f64) -> String| {
        let shown = used.map_or("–".into(), show);
        let fill = limit.map(|limit| used.unwrap_or(0.0) / limit);
        Measure {
            name,
            text: limit.map_or(shown.clone(), |limit| format!("{shown}/{}", show(limit))),
            fill: fill.map(|fill| (if fill >= 0.8 { Tone::Caution } else { Tone::Accent }, fill)),
        }
    };
    let (state, limits, tally) = (&status.state, info.limits, Tally::listed(items));
    let (usage, whole) = (state.usage(), |number: f64| number.to_string());
    // A resume after a limit allows as many iterations and as much time again.
    let (iterations_before, seconds_before) = state.renewed_at;
    let iterations = limits.iterations.map(|most| most.saturating_add(iterations_before).into());
    let tokens = Some(usage.tokens() as f64).filter(|&tokens| tokens > 0.0);
    let mut done = measure("done", Some(tally.done as f64), Some(tally.total() as f64), whole);
    done.fill = done.fill.map(|(_, fill)| (Tone::Good, fill));
    let done = (tally.total() > 0).then_some(done);
    let used = [
        measure("iterations", Some(state.iterations.into()), iterations, whole),
        measure(
            "time",
            Some(status.seconds(now)),
            limits.seconds.map(|most| most + seconds_before),
            clock,
        ),
        measure("tokens", tokens, limits.tokens.map(|most| most as f64), |it| {
            crate::text::roughly(it as u64)
        }),
        measure("cost", usage.cost_usd(), limits.cost_usd, wording::dollars),
    ];
    done.into_iter().chain(used).collect()
}
