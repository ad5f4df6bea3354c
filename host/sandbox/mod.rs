//! Confines agents, and the code that they write, with the system's bubblewrap.
//!
//! A command sees the machine read-only, less what is hidden, with a HOME that stands in for the
//! user's. It can write its workspace, a private `/tmp` and the project's caches.

mod home;
mod hosts;
mod inside;
mod login;
mod mounts;
mod needs;
mod outside;
mod plan;
mod protected;
mod proxy;
mod variables;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

pub use self::hosts::Host;
pub use self::inside::serve_if_helper;
pub use self::needs::{EXTRAS, Needs};
pub use self::outside::{distrust, is_distrusting, outside};
use self::plan::Plan;
pub use self::protected::REJECTED_SUFFIX;
use crate::error::{Error, Result};
use crate::files;
use crate::process::{self, CancelToken, Spec};
use crate::text::one_line;

const PROBE_TIMEOUT: Duration = Duration::from_mins(1);
/// A command may ask for any number of hosts.
const MAX_WARNINGS: usize = 30;

/// What the user and the adapters ask for. A path is as it was typed, so that `~` means the home
/// folder of the machine that does the work.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub env: Vec<String>,
    /// `None` leaves the network open.
    pub hosts: Option<Vec<String>>,
    /// Of every adapter, in use or not.
    pub agents: Vec<Needs>,
    /// Paths from the project's folder, whose contents would run outside at some later start.
    pub protected: Vec<PathBuf>,
}

/// The checkout in which a command works.
#[derive(Clone, Default)]
pub struct Area {
    pub top: PathBuf,
    /// The project's folder: `top`, or one below it.
    pub root: PathBuf,
    pub is_read_only: bool,
    pub writable: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Files whose folders must stay where they are, since ralph writes there from outside.
    pub managed: Vec<PathBuf>,
}

/// The agent that a command starts.
pub struct Guest<'a> {
    pub name: &'a str,
    pub needs: Needs,
    /// A reviewer or a planner shares no state and no cache with those whose work it reads.
    pub is_worker: bool,
}

pub type Warn = Arc<dyn Fn(String) + Send + Sync>;

#[derive(Clone)]
pub struct Sandbox {
    /// Its paths that lead out of the project are absolute.
    settings: Arc<Settings>,
    program: PathBuf,
    /// The user's own copy of the project.
    project: PathBuf,
    home: PathBuf,
    /// Holds the project's caches and its agents' state.
    store: PathBuf,
    warn: Warn,
}

pub struct Ran<T> {
    pub value: T,
    /// Why a change of the command's was taken back.
    pub rejection: Option<String>,
}

impl Sandbox {
    /// `repository` is git's common directory, which tells one project from another.
    pub fn new(settings: &Settings, project: &Path, repository: &Path, warn: Warn) -> Result<Self> {
        let program = find_bubblewrap()?;
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let (home, store) = home.zip(store_of(repository)).ok_or_else(|| {
            cannot_start("there is no home folder").hint("set HOME to a folder of yours")
        })?;
        files::create_private_folder(&store)?;
        let mut settings = settings.clone();
        for path in [&mut settings.writable, &mut settings.readable, &mut settings.hidden]
            .into_iter()
            .flatten()
        {
            *path = resolve(path, &home, project);
        }
        let said = Mutex::new(BTreeSet::new());
        let warn_once = move |message: String| {
            let mut said = said.lock().unwrap();
            if said.len() < MAX_WARNINGS && said.insert(message.clone()) {
                warn(message);
            }
        };
        Ok(Self {
            settings: Arc::new(settings),
            program,
            project: project.to_owned(),
            home,
            store,
            warn: Arc::new(warn_once),
        })
    }

    /// The settings' paths outside the project that lead nowhere, and so have no effect.
    pub fn missing_paths(&self) -> Vec<&Path> {
        let Settings { writable, readable, hidden, .. } = &*self.settings;
        let paths = writable.iter().chain(readable).chain(hidden).map(PathBuf::as_path);
        paths.filter(|path| path.is_absolute() && !path.exists()).collect()
    }

    /// Fails, with the fix, unless a command can run in `area`.
    pub fn probe(&self, area: &Area) -> Result<()> {
        let spec = Spec::shell(":", &area.root).timeout(PROBE_TIMEOUT);
        let capture = |spec: &Spec| process::capture(spec, &CancelToken::default(), 2000);
        let ran = self.run(area, None, &spec, capture);
        let ran = ran.map_err(|error| cannot_start(&error.to_string()))?.value;
        if ran.ending.success() {
            return Ok(());
        }
        let said = one_line(String::from_utf8_lossy(&ran.stderr).trim(), 500);
        let cause = if said.is_empty() { format!("bwrap {}", ran.ending) } else { said };
        let restriction = std::fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
        let is_apparmor = restriction.is_ok_and(|value| value.starts_with(b"1"));
        Err(cannot_start(&cause).hint(namespace_hint(is_apparmor)).hint(WITHOUT))
    }

    /// Calls `start` with the command that runs `spec` inside. `start` must wait for its end.
    pub fn run<T>(
        &self,
        area: &Area,
        guest: Option<&Guest>,
        spec: &Spec,
        start: impl FnOnce(&Spec) -> io::Result<T>,
    ) -> io::Result<Ran<T>> {
        let program = spec.locate()?;
        let as_io = |error: Error| io::Error::other(error.message);
        let plan = Plan::new(self, area, guest, spec).map_err(as_io)?;
        let confined = plan.command(spec, program).map_err(as_io)?;
        let value = login::keep_in_step(&plan.logins, &*self.warn, || start(&confined));
        let rejection = plan.protected.take_back().map_err(as_io)?;
        rejection.iter().for_each(|why| (self.warn)(why.clone()));
        Ok(Ran { value: value?, rejection })
    }
}

/// Where the sandbox keeps what lasts from one command to the next.
pub fn store_of(repository: &Path) -> Option<PathBuf> {
    let id = files::sha256(repository.as_os_str().as_encoded_bytes());
    Some(own_cache()?.join("sandbox").join(&id[..16]))
}

fn own_cache() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("ralph"))
}

/// A path in the project stays relative, since each worktree has its own copy.
fn resolve(typed: &Path, home: &Path, project: &Path) -> PathBuf {
    let path = match typed.strip_prefix("~") {
        Ok(rest) => home.join(rest),
        Err(_) if needs::is_plain(typed) => return typed.to_owned(),
        Err(_) => project.join(typed),
    };
    match path.strip_prefix(project) {
        Ok(inner) if needs::is_plain(inner) => inner.to_owned(),
        _ => path.canonicalize().unwrap_or(path),
    }
}

const WITHOUT: &str = "or do without the sandbox: --no-sandbox";

fn cannot_start(cause: &str) -> Error {
    Error::new(format!("the sandbox cannot start: {cause}"))
}

fn find_bubblewrap() -> Result<PathBuf> {
    if !cfg!(target_os = "linux") {
        return Err(cannot_start("it is available only on Linux")
            .hint("leave it off, and make a container a worker under [[workers]]")
            .hint(WITHOUT));
    }
    outside(Spec::new("bwrap", Path::new("/"))).locate().map_err(|missing| {
        cannot_start(&missing.to_string())
            .hint("install the package bubblewrap, as with `sudo apt install bubblewrap`")
            .hint(WITHOUT)
    })
}

fn namespace_hint(is_apparmor: bool) -> &'static str {
    if is_apparmor {
        "AppArmor keeps bwrap from making namespaces. Load Ubuntu's profile for it: \
        `sudo apt install apparmor-profiles && sudo ln -s \
        /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && \
        sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`"
    } else {
        "bwrap needs unprivileged user namespaces, which a container or the sysctl \
        user.max_user_namespaces may forbid"
    }
}
