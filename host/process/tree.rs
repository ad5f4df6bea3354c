//! Finding and signalling the processes that belong to one supervisor, and no others.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};
use std::{iter, thread};

use rustix::process::{Pid, Signal, getpid};

use super::protocol::KILL_TIMEOUT;
use super::table::{self, Process};

/// Names the tree in the environment of all its members.
pub const LABEL_VARIABLE: &str = "RALPH_PROCESS_TREE";

/// How long git gets to remove its lock files when all else is killed at once.
const GIT_GRACE: Duration = Duration::from_millis(100);

/// A value for `LABEL_VARIABLE` that no other tree on this machine has had.
pub fn new_label() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    format!("{}-{time:x}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

pub fn is_ancestor(pid: u32) -> bool {
    const MAX_DEPTH: usize = 4096;
    let parent = |&child: &Pid| table::find(child)?.parent;
    let mut ancestors = iter::successors(parent(&getpid()), parent).take(MAX_DEPTH);
    ancestors.any(|ancestor| u32::try_from(ancestor.as_raw_pid()) == Ok(pid))
}

/// All that a supervisor has started, without the supervisor itself.
pub struct Tree {
    supervisor: Pid,
    /// The entry to look for in environments, if descent alone will not do.
    trace: Option<String>,
}

impl Tree {
    /// The exact tree of a live subreaper.
    pub fn by_descent(supervisor: Pid) -> Self {
        Self { supervisor, trace: None }
    }

    /// For a supervisor that loses its orphans, being dead or no subreaper. They are known by
    /// their session or their environment; one that has changed both is missed.
    pub fn by_traces(supervisor: Pid, label: &str) -> Self {
        Self { supervisor, trace: Some(format!("{LABEL_VARIABLE}={label}")) }
    }

    /// Whether a member lives that the supervisor may not know of.
    pub fn has_orphans(&self) -> bool {
        self.trace.is_some() && self.members().iter().any(|member| !member.is_dead)
    }

    pub fn terminate(&self) {
        self.members().iter().for_each(ask_to_end);
    }

    /// Returns when all are dead, or after `KILL_TIMEOUT`.
    pub fn kill(&self) {
        let started = Instant::now();
        let mut asked = Vec::new();
        let mut quiet_rounds = 0;
        // A list is no snapshot: a process can fork and exit while it is being read.
        while quiet_rounds < 2 && started.elapsed() < KILL_TIMEOUT {
            let members = self.members();
            for member in &members {
                if !member.is_git || started.elapsed() > GIT_GRACE {
                    table::signal(member, Signal::KILL);
                } else if !asked.contains(&member.pid) {
                    asked.push(member.pid);
                    ask_to_end(member);
                }
            }
            if members.iter().all(|member| member.is_dead) {
                quiet_rounds += 1;
            } else {
                quiet_rounds = 0;
                thread::sleep(Duration::from_millis(1));
            }
        }
    }

    fn members(&self) -> Vec<Process> {
        select(table::list(), self.supervisor, |process| {
            self.trace.as_ref().is_some_and(|trace| {
                process.session == Some(self.supervisor)
                    || table::environment(process.pid)
                        .split(|&byte| byte == 0)
                        .any(|entry| entry == trace.as_bytes())
            })
        })
    }
}

fn ask_to_end(process: &Process) {
    table::signal(process, Signal::TERM);
    // A suspended process would not act on it.
    table::signal(process, Signal::CONT);
}

/// The descendants of `root`, and the traced processes with theirs. Parents come before their
/// children, so that a script is killed before it can start its next command.
fn select(mut all: Vec<Process>, root: Pid, is_traced: impl Fn(&Process) -> bool) -> Vec<Process> {
    let born = all.iter().find(|process| process.pid == root).map_or(0, |root| root.started);
    all.retain(|process| process.pid != root && process.started >= born);
    all.sort_by_key(|process| process.started);
    let is_first = |process: &mut Process| process.parent == Some(root) || is_traced(process);
    let mut members: Vec<Process> = all.extract_if(.., is_first).collect();
    let mut next = 0;
    while let Some(&Process { pid, started, .. }) = members.get(next) {
        // One that is older than its parent had another parent with the same id.
        let is_child = |other: &mut Process| other.parent == Some(pid) && other.started >= started;
        members.extend(all.extract_if(.., is_child));
        next += 1;
    }
    members
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row is a process's id, its parent's, and when it started. The root is 10.
    fn selected(rows: &[(i32, i32, u64)], traced: i32) -> Vec<i32> {
        let process = |&(pid, parent, started): &(i32, i32, u64)| Process {
            pid: Pid::from_raw(pid).unwrap(),
            parent: Pid::from_raw(parent),
            session: None,
            started,
            is_dead: false,
            is_git: false,
        };
        let all = rows.iter().map(process).collect();
        let members =
            select(all, Pid::from_raw(10).unwrap(), |process| process.pid.as_raw_pid() == traced);
        members.iter().map(|member| member.pid.as_raw_pid()).collect()
    }

    #[test]
    fn descendants_are_selected_parents_first_and_nobody_else() {
        let rows = [(1, 0, 0), (3, 12, 6), (9, 1, 4), (10, 9, 5), (11, 9, 6), (12, 10, 6)];
        assert_eq!(selected(&rows, 0), [12, 3]);
    }

    #[test]
    fn a_traced_orphan_brings_its_descendants() {
        assert_eq!(selected(&[(10, 9, 5), (20, 1, 6), (21, 20, 7), (22, 1, 7)], 20), [20, 21]);
    }

    #[test]
    fn a_reused_id_adopts_nobody() {
        assert_eq!(selected(&[(10, 9, 5), (11, 10, 9), (12, 11, 7), (13, 10, 2)], 0), [11]);
    }

    #[test]
    fn a_parent_is_an_ancestor_and_the_process_itself_is_not() {
        assert!(is_ancestor(std::os::unix::process::parent_id()));
        assert!(!is_ancestor(std::process::id()));
    }
}
