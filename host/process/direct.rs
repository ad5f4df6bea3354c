//! Commands that are trusted to leave nothing behind, and so need no supervisor.

use std::fs::File;
use std::io::{self, BufReader, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::launch::{Detach, reap, spawn};
use super::log;
use super::pipes::{Pipes, Sink, Source, deadline, exclude_other_launches};
use super::spec::{Captured, Ending, Spec};

/// Runs a command to its end and keeps all that it wrote. Ctrl-C does not reach it, and on Linux
/// it gets SIGTERM if ralph dies.
pub fn output(spec: &Spec) -> io::Result<Captured> {
    let (pipes, child) = {
        let _exclusive = exclude_other_launches();
        let (pipes, streams) = Pipes::open(spec.stdin.as_deref())?;
        (pipes, start(spec, streams, Signal::TERM)?)
    };
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    let in_time = read_to_end(child, pipes, spec.timeout, &mut |source, bytes| match source {
        Source::Stdout => stdout.extend_from_slice(bytes),
        Source::Stderr | Source::Followed => stderr.extend_from_slice(bytes),
    });
    if !matches!(in_time, Ok(true)) {
        let _ = kill_process_group(child, Signal::KILL);
    }
    let ending = reap(child)?;
    let ending = if in_time? { ending } else { Ending::TimedOut };
    log::ended(child, ending);
    Ok(Captured { ending, stdout, stderr, truncated: false })
}

/// False if the time ran out first.
fn read_to_end(
    child: Pid,
    mut pipes: Pipes,
    timeout: Option<Duration>,
    sink: &mut Sink,
) -> io::Result<bool> {
    // The pipes close when the child exits, unless a daemon that it started has kept them.
    const DAEMON_CHECK: Duration = Duration::from_millis(50);
    const EXIT_CHECK: Duration = Duration::from_millis(1);
    let limit = deadline(Instant::now(), timeout);
    let exited = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    while waitid(WaitId::Pid(child), exited)?.is_none() {
        let now = Instant::now();
        match limit {
            Some(limit) if now >= limit => return Ok(false),
            None if pipes.are_closed() => break,
            Some(_) if pipes.are_closed() => thread::sleep(EXIT_CHECK),
            _ => _ = pipes.pump([], Some(now + DAEMON_CHECK), sink)?,
        }
    }
    pipes.drain(sink).map(|()| true)
}

fn start(spec: &Spec, streams: [OwnedFd; 3], when_orphaned: Signal) -> io::Result<Pid> {
    spec.validate()?;
    let [stdin, stdout, stderr] = streams;
    let mut command = Command::new(spec.locate()?);
    command.arg0(&spec.program).args(&spec.args).current_dir(spec.absolute_directory()?);
    command.env_clear().envs(spec.environment());
    command.stdin(stdin).stdout(stdout).stderr(stderr);
    let child = spawn(command, Detach::Session, Some(when_orphaned))?;
    log::started(child, spec);
    Ok(child)
}

/// A child that answers requests for as long as this lives.
pub struct Coprocess {
    pub input: PipeWriter,
    pub output: BufReader<PipeReader>,
    parent: ParentThread,
}

impl Coprocess {
    /// Its standard error is discarded.
    pub fn start(spec: &Spec) -> io::Result<Self> {
        let _exclusive = exclude_other_launches();
        Self::launch(spec, File::options().write(true).open("/dev/null")?.into())
    }

    /// Also returns its standard error, which the caller must keep reading.
    pub fn start_with_stderr(spec: &Spec) -> io::Result<(Self, PipeReader)> {
        let _exclusive = exclude_other_launches();
        let (errors, stderr) = io::pipe()?;
        Ok((Self::launch(spec, stderr.into())?, errors))
    }

    fn launch(spec: &Spec, stderr: OwnedFd) -> io::Result<Self> {
        let (stdin, input) = io::pipe()?;
        let (output, stdout) = io::pipe()?;
        let parent =
            ParentThread::start(spec.clone(), [stdin.into(), stdout.into(), stderr], Signal::KILL)?;
        Ok(Self { input, output: BufReader::new(output), parent })
    }

    /// Kills it unless it has already ended, and says how it ended.
    pub fn end(&mut self) -> Option<Ending> {
        self.parent.end(Duration::ZERO)
    }
}

/// A child that cleans up and ends when its input is closed. So if ralph dies, it gets no SIGKILL.
pub struct Piped(ParentThread);

impl Piped {
    /// Also returns its standard input, output and error.
    pub fn start(spec: &Spec) -> io::Result<(Self, PipeWriter, PipeReader, PipeReader)> {
        let _exclusive = exclude_other_launches();
        let (stdin, input) = io::pipe()?;
        let (output, stdout) = io::pipe()?;
        let (errors, stderr) = io::pipe()?;
        let streams = [stdin.into(), stdout.into(), stderr.into()];
        Ok((Self(ParentThread::start(spec.clone(), streams, Signal::TERM)?), input, output, errors))
    }

    /// Kills it unless it ends within `grace`, and says how it ended.
    pub fn end(mut self, grace: Duration) -> Option<Ending> {
        self.0.end(grace)
    }
}

/// The thread that is a coprocess's parent. Linux signals an orphan when the *thread* that started
/// it ends, and the caller's may end long before the coprocess should.
struct ParentThread {
    release: mpsc::Sender<Duration>,
    thread: Option<JoinHandle<Option<Ending>>>,
}

impl ParentThread {
    fn start(spec: Spec, streams: [OwnedFd; 3], when_orphaned: Signal) -> io::Result<Self> {
        let (report, started) = mpsc::channel();
        let (release, released) = mpsc::channel();
        let own_child = move || match start(&spec, streams, when_orphaned) {
            Err(error) => report.send(Err(error)).ok().and(None),
            Ok(child) => {
                let _ = report.send(Ok(()));
                wait_for_exit(child, released.recv().unwrap_or_default());
                let _ = kill_process_group(child, Signal::KILL);
                reap(child).ok().inspect(|&ending| log::ended(child, ending))
            }
        };
        let thread = Some(thread::Builder::new().name("coprocess".into()).spawn(own_child)?);
        let parent = Self { release, thread };
        started.recv().map_err(io::Error::other)?.map(|()| parent)
    }

    fn end(&mut self, grace: Duration) -> Option<Ending> {
        let _ = self.release.send(grace);
        self.thread.take()?.join().ok()?
    }
}

impl Drop for ParentThread {
    fn drop(&mut self) {
        self.end(Duration::ZERO);
    }
}

/// Leaves it unreaped, so that its id still names its group.
fn wait_for_exit(child: Pid, limit: Duration) {
    let began = Instant::now();
    let exited = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    while began.elapsed() < limit && matches!(waitid(WaitId::Pid(child), exited), Ok(None)) {
        thread::sleep(Duration::from_millis(10));
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, Write};
    use std::path::Path;

    use rustix::process::test_kill_process;

    use super::*;

    fn shell(script: &str) -> Spec {
        Spec::shell(script, Path::new("/"))
    }

    #[test]
    fn both_streams_and_the_ending_are_reported() {
        let ran = output(&shell("echo $WORD $PWD; echo b >&2; exit 3").env("WORD", "a")).unwrap();
        assert_eq!((&ran.stdout[..], &ran.stderr[..]), (&b"a /\n"[..], &b"b\n"[..]));
        assert_eq!(ran.ending, Ending::Exited(3));
        let ending = output(&shell("kill -PIPE $$")).unwrap().ending;
        assert_eq!(ending.to_string(), "was killed by SIGPIPE");
    }

    #[test]
    fn large_input_never_blocks_whether_or_not_it_is_read() {
        let input: Vec<u8> = (0..=250).cycle().take(3 << 20).collect();
        assert!(output(&shell("cat").stdin(input.clone())).unwrap().stdout == input);
        assert!(output(&shell("true").stdin(input)).unwrap().ending.success());
        assert!(output(&shell("cat").stdin("")).unwrap().ending.success());
    }

    #[test]
    fn a_daemon_that_keeps_the_pipes_is_not_waited_for() {
        // It lives until the pipe is closed on it.
        let ran = output(&shell("while echo >&2; do sleep 1; done & echo done")).unwrap();
        assert_eq!(ran.stdout, b"done\n");
    }

    #[test]
    fn a_timeout_ends_it() {
        for script in ["sleep 600", "exec sleep 600 >&- 2>&-"] {
            let ran = output(&shell(script).timeout(Duration::from_millis(20))).unwrap();
            assert_eq!(ran.ending, Ending::TimedOut);
        }
    }

    #[test]
    fn a_failure_to_start_names_its_cause() {
        let cause = |spec: Spec| output(&spec).unwrap_err().to_string();
        assert!(cause(Spec::shell("true", Path::new("/no/such"))).contains("enter /no/such"));
        assert!(cause(shell("a\0b")).contains("NUL"));
        assert!(cause(shell(&"#".repeat(4 << 20))).contains("too long"));
    }

    #[test]
    fn a_coprocess_outlives_the_thread_that_started_it_and_ends_when_dropped() {
        let start = || Coprocess::start(&shell("read word; echo $word $$; exec sleep 600"));
        let mut coprocess = thread::spawn(start).join().unwrap().unwrap();
        writeln!(coprocess.input, "hello").unwrap();
        let mut answer = String::new();
        coprocess.output.read_line(&mut answer).unwrap();
        let pid = answer.strip_prefix("hello ").unwrap().trim().parse().unwrap();
        drop(coprocess);
        assert!(test_kill_process(Pid::from_raw(pid).unwrap()).is_err());
    }
}
