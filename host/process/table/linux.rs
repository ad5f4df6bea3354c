//! The process table, from /proc.

use std::fs::{self, File};
use std::io::Read;

use rustix::process::Pid;

use super::Process;

pub fn ids() -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| parse_id(entry.file_name().to_str()?)).collect()
}

pub fn find(pid: Pid) -> Option<Process> {
    let mut stat = [0; 1024];
    let mut file = File::open(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
    let length = file.read(&mut stat).ok()?;
    parse_stat(pid, &String::from_utf8_lossy(&stat[..length]))
}

/// The variables that the process started with, each followed by a NUL.
pub fn environment(pid: Pid) -> Vec<u8> {
    fs::read(format!("/proc/{}/environ", pid.as_raw_pid())).unwrap_or_default()
}

fn parse_id(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse::<i32>().ok()?.max(0))
}

/// The fields are listed in proc_pid_stat(5).
fn parse_stat(pid: Pid, stat: &str) -> Option<Process> {
    // The name may hold anything, parentheses included.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<&str> = rest.splitn(21, ' ').collect();
    let [state, parent, _group, session, .., threads, _timer, started, _rest] = fields[..] else {
        return None;
    };
    Some(Process {
        pid,
        parent: parse_id(parent),
        session: parse_id(session),
        started: started.parse().ok()?,
        // A process whose first thread has ended shows as a zombie while the others run.
        is_dead: matches!(state, "Z" | "X") && matches!(threads, "0" | "1"),
        is_git: name == "git",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_fields() {
        let stat = "7 (a) Z 1 (b) S 5 7 6 0 -1 4194304 90 0 0 0 0 0 0 0 20 0 1 0 4242 8 9\n";
        let process = parse_stat(Pid::from_raw(7).unwrap(), stat).unwrap();
        assert_eq!((process.parent, process.session), (Pid::from_raw(5), Pid::from_raw(6)));
        assert_eq!((process.started, process.is_dead), (4242, false));
    }
}
