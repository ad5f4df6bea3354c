//! `ralph follow`.

use std::fs::File;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::flags::AgentFlags;
use crate::config::{Config, Limits, Overrides, parse_duration, project_root};
use crate::error::{Context, Error, Exit, Result};
use crate::files;
use crate::finish::{Failure, Follower, Next};
use crate::journal::Store;
use crate::process::{self, CancelToken};
use crate::record::{Outcome, State};
use crate::runner::Launch;
use crate::ui::say;

/// A forge that falters so often in a row is taken to be out of reach.
const MAX_FAILURES: u32 = 30;

#[derive(clap::Args)]
pub struct Args {
    /// How long to wait between two looks at the pull request
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    interval: Duration,
    /// End as soon as there is nothing to do, in place of waiting for more
    #[arg(long)]
    once: bool,
    /// Work though there is uncommitted work, which is saved under a ref first
    #[arg(long)]
    allow_dirty: bool,
    #[command(flatten)]
    flags: AgentFlags,
}

pub fn run(args: Args) -> Result<Exit> {
    let root = project_root()?;
    let mut flags =
        args.flags.over(Overrides { pull_request: Some(false), ..Overrides::default() });
    let config = Config::load(&root, &flags)?;
    let mut watch = Watch::start(&args, config.limits.clone())?;

    let cancel = watch.cancel.clone();
    let mut follower = match watch.persist(|| Follower::start(&config, &cancel))? {
        Ok(follower) => follower,
        Err(exit) => return Ok(exit),
    };
    let store = follower.store.clone();
    let _only_follower = lock(&store)?;
    let given_branch = follower.checkout.given_branch.clone();
    flags.worktree = Some(given_branch.is_some());
    let branch = follower.checkout.tip()?.branch;
    if let Some((info, _)) = follower.run_of_plan().filter(|(info, _)| info.head.branch == branch) {
        flags.standing_checks = super::reverify::story_checks(&follower.checkout, &store, &info)?;
    }
    say::note(&format!("Following {}", follower.url));
    // Set by a run that stopped early. What it did finish is still pushed and answered.
    let mut stopped_with = None;
    loop {
        let next = match watch.persist(|| follower.look())? {
            Ok(next) => next,
            Err(exit) => return Ok(exit),
        };
        let ended = match (next, stopped_with) {
            (Next::Merged, _) => Some(end("The pull request is merged.", Exit::Done)),
            (Next::Closed, _) => Some(end("The pull request is closed.", Exit::Done)),
            (_, Some(exit)) => Some(exit),
            (Next::Wait, _) if args.once => Some(end("There is nothing more to do.", Exit::Done)),
            (Next::Wait, _) => watch.wait(Duration::ZERO),
            (Next::Work { spec, resume }, _) => {
                let Some(flags) = watch.within_limits(&flags) else { return Ok(limit_reached()) };
                let left_out = follower.uncommitted_plan_files()?;
                let launch = Launch {
                    resume: Some(resume),
                    left_out,
                    allow_dirty: args.allow_dirty,
                    ..Launch::new(&root, spec, flags)
                };
                let exit = super::running::run_on(
                    &root,
                    given_branch.as_deref(),
                    args.flags.json,
                    || Ok(launch),
                )?;
                let state =
                    store.newest_run().map(|run| run.state()).transpose()?.unwrap_or_default();
                watch.charge(&state);
                let outcome = state.ending.map(|ending| ending.outcome);
                let has_settled = matches!(outcome, Some(Outcome::Complete | Outcome::Blocked));
                // A run that had no turn would be given the same stories for ever.
                stopped_with = (!has_settled || state.iterations == 0).then_some(exit);
                watch.signal.get().copied()
            }
        };
        if let Some(exit) = ended {
            return Ok(exit);
        }
    }
}

fn end(why: &str, exit: Exit) -> Exit {
    say::note(why);
    exit
}

fn limit_reached() -> Exit {
    end("A limit is reached. To go on, run `ralph follow` again.", Exit::Incomplete)
}

/// Two at once would each answer the same comment.
fn lock(store: &Store) -> Result<File> {
    files::create_private_folder(&store.folder)?;
    let path = store.folder.join("follow.lock");
    let file = File::create(&path).context(|| format!("cannot create {}", path.display()))?;
    file.try_lock()
        .map_err(|_| Error::new("`ralph follow` is running in this checkout already"))?;
    Ok(file)
}

/// The waiting, and the limits, which hold for all the runs together.
struct Watch {
    interval: Duration,
    once: bool,
    /// What is left of each, but for time.
    limits: Limits,
    began: Instant,
    cancel: CancelToken,
    signal: Arc<OnceLock<Exit>>,
}

impl Watch {
    fn start(args: &Args, limits: Limits) -> Result<Self> {
        let watch = Self {
            interval: args.interval.max(Duration::from_secs(1)),
            once: args.once,
            limits,
            began: Instant::now(),
            cancel: CancelToken::default(),
            signal: Arc::default(),
        };
        let cancel = watch.cancel.clone();
        let signal = watch.signal.clone();
        let on_signal = move |number| {
            let _ = signal.set(if number == libc::SIGINT {
                Exit::Interrupted
            } else {
                Exit::Terminated
            });
            cancel.kill();
        };
        process::on_signal(on_signal).context(|| "cannot listen for signals")?;
        Ok(watch)
    }

    fn time_left(&self) -> Option<Duration> {
        self.limits.max_time.map(|limit| limit.saturating_sub(self.began.elapsed()))
    }

    /// Returns how to exit, if a signal or the time limit came meanwhile.
    fn wait(&self, at_least: Duration) -> Option<Exit> {
        let wanted = self.interval.max(at_least);
        self.cancel.sleep(self.time_left().map_or(wanted, |left| left.min(wanted)));
        self.signal
            .get()
            .copied()
            .or_else(|| (self.time_left() == Some(Duration::ZERO)).then(limit_reached))
    }

    /// Waits out rate limits and outages.
    fn persist<T>(&self, mut call: impl FnMut() -> Result<T, Failure>) -> Result<Result<T, Exit>> {
        let mut failures = 0;
        loop {
            let Failure { error, retry_after } = match call() {
                Ok(answer) => return Ok(Ok(answer)),
                Err(failure) => failure,
            };
            if let Some(&exit) = self.signal.get() {
                return Ok(Err(exit));
            }
            failures += 1;
            let Some(pause) = retry_after.filter(|_| !self.once && failures < MAX_FAILURES) else {
                return Err(error);
            };
            say::warning(&format!("{error}; trying again later"));
            if let Some(exit) = self.wait(pause) {
                return Ok(Err(exit));
            }
        }
    }

    /// The flags of the next run. `None` if a limit is used up.
    fn within_limits(&self, flags: &Overrides) -> Option<Overrides> {
        let Limits { max_iterations, max_cost, max_tokens, .. } = self.limits;
        let max_time = self.time_left();
        let is_used_up = max_iterations == Some(0)
            || max_tokens == Some(0)
            || max_cost.is_some_and(|left| left <= 0.0)
            || max_time == Some(Duration::ZERO);
        (!is_used_up).then(|| Overrides {
            max_iterations,
            max_cost,
            max_tokens,
            max_time,
            ..flags.clone()
        })
    }

    fn charge(&mut self, run: &State) {
        let usage = run.usage();
        let Limits { max_iterations, max_cost, max_tokens, .. } = &mut self.limits;
        *max_iterations = max_iterations.map(|left| left.saturating_sub(run.iterations));
        *max_cost = max_cost.map(|left| left - usage.cost_usd().unwrap_or(0.0));
        *max_tokens = max_tokens.map(|left| left.saturating_sub(usage.tokens()));
    }
}
