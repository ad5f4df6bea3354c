//! What to run, and how it ended.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;
use std::{env, fmt, io};

use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};

/// A command and its limits.
#[derive(Clone, Default)]
pub struct Spec {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub directory: PathBuf,
    /// Changes to the inherited environment, in order. `None` removes the variable.
    pub env: Vec<(OsString, Option<OsString>)>,
    pub stdin: Option<Vec<u8>>,
    pub timeout: Option<Duration>,
    /// How long it may go without any output.
    pub idle_timeout: Option<Duration>,
    /// A file whose growth is output too, but does not reset `idle_timeout`.
    pub follow: Option<PathBuf>,
    /// If ralph has died, the supervisor runs this program with these arguments, once the command
    /// and its descendants are gone.
    pub on_orphan: Vec<OsString>,
    /// A temporary folder that the supervisor removes if ralph has died and cannot.
    pub scratch: Option<PathBuf>,
}

impl Spec {
    pub fn new(program: impl AsRef<OsStr>, directory: &Path) -> Self {
        Self { program: program.as_ref().into(), directory: directory.into(), ..Self::default() }
    }

    pub fn shell(script: &str, directory: &Path) -> Self {
        Self::new("/bin/sh", directory).args(["-c", script])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().into(), Some(value.as_ref().into())));
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(bytes.into());
        self
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// The file that would be run. A `PATH` in `env` takes the place of ralph's own.
    pub fn locate(&self) -> io::Result<PathBuf> {
        let path = self.env.iter().rfind(|(name, _)| name == "PATH");
        let path = path.and_then(|(_, value)| value.clone()).or_else(|| env::var_os("PATH"));
        search(&self.program, path, &self.directory).ok_or_else(|| {
            let program = self.program.display();
            let cause = if !has_slash(&self.program) {
                "was not found on PATH"
            } else if self.directory.join(&self.program).exists() {
                "is not executable"
            } else {
                "was not found"
            };
            io::Error::new(io::ErrorKind::NotFound, format!("`{program}` {cause}"))
        })
    }

    /// The program's name and its arguments.
    pub(super) fn argv(&self) -> impl Iterator<Item = &OsString> {
        [&self.program].into_iter().chain(&self.args)
    }

    /// Finds what would keep it from starting, where the system's own error would not say why.
    pub(super) fn validate(&self) -> io::Result<()> {
        if let Err(error) = self.absolute_directory()?.join(".").metadata() {
            let directory = self.directory.display();
            return Err(io::Error::other(format!("cannot enter {directory}: {error}")));
        }
        let variables = self.env.iter().flat_map(|(name, value)| [name].into_iter().chain(value));
        if self.argv().chain(variables).any(|text| text.as_bytes().contains(&0)) {
            let cause = "an argument or a variable holds a NUL character";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        Ok(())
    }

    /// An empty `directory` means the current one.
    pub(super) fn absolute_directory(&self) -> io::Result<PathBuf> {
        std::path::absolute(Path::new(".").join(&self.directory))
    }

    /// The whole environment that the command gets.
    pub fn environment(&self) -> BTreeMap<OsString, OsString> {
        let mut environment: BTreeMap<_, _> = env::vars_os().collect();
        // Some programs read this variable instead of asking for their directory.
        if self.directory.is_absolute() {
            environment.insert("PWD".into(), self.directory.clone().into());
        }
        for (name, value) in &self.env {
            match value {
                Some(value) => environment.insert(name.clone(), value.clone()),
                None => environment.remove(name),
            };
        }
        environment
    }
}

/// An executable on `PATH`, or relative to `directory` if its name has a slash.
pub fn find_program(name: &str, directory: &Path) -> Option<PathBuf> {
    Spec::new(name, directory).locate().ok()
}

/// A path that starts this very program. On Linux it does so even after an upgrade replaced it.
pub fn own_executable() -> io::Result<PathBuf> {
    let running = Path::new("/proc/self/exe");
    if running.exists() { Ok(running.into()) } else { env::current_exe() }
}

fn has_slash(name: &OsStr) -> bool {
    name.as_bytes().contains(&b'/')
}

fn search(name: &OsStr, path: Option<OsString>, directory: &Path) -> Option<PathBuf> {
    let runnable = |file: PathBuf| {
        let found = file.is_file() && access(&file, Access::EXEC_OK).is_ok();
        found.then(|| std::path::absolute(file).ok()).flatten()
    };
    if has_slash(name) {
        return runnable(directory.join(name));
    }
    let path = path.unwrap_or_else(|| "/usr/bin:/bin".into());
    env::split_paths(&path).find_map(|folder| runnable(directory.join(folder).join(name)))
}

/// Why a command is no longer running.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Idle,
    /// Its output was complete, but it did not exit.
    Lingered,
    /// Whoever read its output gave up on it, perhaps before it started.
    Abandoned,
    /// Its `CancelToken` ended it.
    Stopped,
}

impl Ending {
    pub fn success(self) -> bool {
        self == Self::Exited(0)
    }

    pub(super) fn from_wait_status(status: rustix::process::WaitStatus) -> Self {
        let status = ExitStatus::from_raw(status.as_raw());
        status.code().map_or_else(|| Self::Signalled(status.signal().unwrap_or(0)), Self::Exited)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(code) => write!(formatter, "exited with code {code}"),
            Self::Signalled(signal) => match signal_hook::low_level::signal_name(signal) {
                Some(name) => write!(formatter, "was killed by {name}"),
                None => write!(formatter, "was killed by signal {signal}"),
            },
            Self::TimedOut => formatter.write_str("timed out"),
            Self::Idle => formatter.write_str("was silent for too long"),
            Self::Lingered => formatter.write_str("did not exit when it had finished"),
            Self::Abandoned => formatter.write_str("was given up"),
            Self::Stopped => formatter.write_str("was stopped"),
        }
    }
}

/// A command that has ended, with what it wrote.
#[derive(Debug)]
pub struct Captured {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// The middle of `stdout` or `stderr` was left out.
    pub truncated: bool,
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn only_an_executable_file_is_a_program() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        for folder in ["folder/tool", "plain", "good"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        fs::write(root.join("plain/tool"), "").unwrap();
        fs::write(root.join("good/tool"), "").unwrap();
        fs::set_permissions(root.join("good/tool"), fs::Permissions::from_mode(0o755)).unwrap();

        let on = |path: &str| Spec::new("tool", root).env("PATH", path).locate();
        assert_eq!(on("folder:plain:good").unwrap(), root.join("good/tool"));
        assert_eq!(on("folder:plain").unwrap_err().to_string(), "`tool` was not found on PATH");
        assert_eq!(find_program("./good/tool", root), Some(root.join("good/tool")));
        let plain = Spec::new("plain/tool", root).locate();
        assert_eq!(plain.unwrap_err().to_string(), "`plain/tool` is not executable");
    }
}
