//! The doctor's findings on workers. It starts one of each entry, as a run would.

use super::finding::{Finding, Status};
use crate::config::{Config, Worker};
use crate::error::Error;
use crate::git::Checkout;
use crate::record::Role;
use crate::text::count;
use crate::toolset::Toolset;
use crate::worker;

pub fn examine(config: &Config, git: &Checkout) -> Vec<Finding> {
    let tools = worker::ensure_code_can_travel(git)
        .and_then(|_| Toolset::with_config(config.clone(), Role::Worker, &[]));
    let tools = match tools {
        Ok(tools) => tools,
        Err(error) => return vec![Finding::error("worker", error)],
    };
    let try_one = |entry: &Worker| match worker::probe(entry, &tools, git) {
        Ok(()) => {
            let (label, jobs) = (entry.label(), count(entry.jobs, "job", "jobs"));
            let message = format!("{label} has this ralph, the plugins and the agents; {jobs}");
            Finding::new("worker", Status::Ok, message)
        }
        Err(error) => {
            let message = format!("{}: {error}", entry.label());
            Finding::error("worker", Error { message, ..error })
        }
    };
    std::thread::scope(|scope| {
        let tries: Vec<_> = config.workers.iter().map(|it| scope.spawn(|| try_one(it))).collect();
        tries.into_iter().map(|tried| tried.join().expect("no try panics")).collect()
    })
}
