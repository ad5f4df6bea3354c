//! Replays the history of git repositories through the guard, and counts what it rejects.

mod history;

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use ralph_plugin_sdk::Verifier;
use ralph_plugin_sdk::testing::claim;
use ralph_plugin_sdk::verifier::{Claim, Host, Revision, Verdict};
use ralph_verifier_guard::Guard;

use self::history::History;

const USAGE: &str = "usage: cargo xtask guard [--commits N] REPOSITORY[@REVISION]...";
const FINDINGS_SHOWN: usize = 3;

pub fn run(arguments: &[String]) -> Result<()> {
    let (commits, repositories) = match arguments {
        [flag, count, rest @ ..] if flag == "--commits" => (count.parse().context(USAGE)?, rest),
        _ => (100, arguments),
    };
    ensure!(!repositories.is_empty() && commits > 0, USAGE);
    let (mut judged, mut rejected) = (0, 0);
    for repository in repositories {
        let (path, revision) = repository.rsplit_once('@').unwrap_or((repository, "HEAD"));
        let (more_judged, more_rejected) = replay(Path::new(path), revision, commits)?;
        (judged, rejected) = (judged + more_judged, rejected + more_rejected);
    }
    let rate = 100.0 * rejected as f64 / judged as f64;
    println!("In all: {rejected} of {judged} commits rejected ({rate:.2}%)");
    Ok(())
}

/// Judges each commit of the first-parent line against its parent. Returns how many, and how many
/// of them were rejected.
fn replay(path: &Path, revision: &str, count: usize) -> Result<(usize, usize)> {
    let mut history = History::open(path)?;
    let commits = history.commits(revision, count + 1)?;
    ensure!(commits.len() > 1, "{} has no commit with a parent", path.display());
    let (mut rejected, mut warned, mut times) = (0, 0, Vec::new());
    for pair in commits.windows(2) {
        let [(commit, subject), (parent, _)] = pair else { continue };
        history.compare(parent, commit)?;
        let claim = Claim { checks: checks(&mut history), ..claim(subject) };
        let began = Instant::now();
        let report = Guard::check(&mut history, &claim, serde_json::from_str("{}")?);
        let report = report.map_err(|error| anyhow!("no verdict on {commit}: {error}"))?;
        times.push(began.elapsed());
        warned += usize::from(!report.warnings.is_empty());
        if report.verdict != Verdict::Pass {
            rejected += 1;
            println!("  {commit:.10} {subject:.80} ({} findings)", report.findings.len());
        }
        for finding in report.findings.iter().take(FINDINGS_SHOWN) {
            let (path, line) = (finding.path.as_deref().unwrap_or(""), finding.line.unwrap_or(1));
            println!("      {path}:{line}: {:.160}", finding.message);
        }
    }
    times.sort();
    let (judged, first, last) = (times.len(), &commits[times.len()].0, &commits[0].0);
    println!(
        "{} {first:.10}..{last:.10}: {rejected} of {judged} rejected, {warned} with warnings, median {:.1?}",
        path.display(),
        times[judged / 2],
    );
    Ok((judged, rejected))
}

/// The commands that a user of the project might give as checks. None is ever run.
fn checks(host: &mut History) -> Vec<String> {
    let signs = [
        ("Cargo.toml", "", "cargo test"),
        ("go.mod", "", "go test ./..."),
        ("package.json", "\"test\":", "npm test"),
        ("pyproject.toml", "", "pytest"),
        ("setup.py", "", "pytest"),
        ("tox.ini", "", "tox"),
        ("Makefile", "\ntest:", "make test"),
        ("justfile", "\ntest:", "just test"),
        ("scripts/test", "", "scripts/test"),
    ];
    let mut has =
        |path, sign| host.read_text(path, Revision::Base).is_ok_and(|it| it.contains(sign));
    let mut checks: Vec<String> =
        signs.into_iter().filter(|it| has(it.0, it.1)).map(|it| it.2.into()).collect();
    checks.dedup();
    checks
}
