//! Works out what one command gets, and the command line that gives it that.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use super::home::{self, Layout, RealHome};
use super::inside::{self, Order};
use super::login::Login;
use super::mounts::{Mount, Mounts};
use super::protected::Protected;
use super::proxy::{self, Proxy};
use super::variables::{self, Changes};
use super::{Area, Guest, Host, Needs, Sandbox, own_cache};
use crate::error::{Context, Result};
use crate::files;
use crate::process::{self, Spec};

/// Without `--die-with-parent`, which would kill a program whose wrapper has ended and so cut its
/// grace short. The supervisor ends all that is left.
const ISOLATION: &str = "--unshare-user --unshare-pid --unshare-ipc --cap-drop ALL --new-session";
/// Where ralph's own program is inside.
const HELPER: &str = "/run/ralph/helper";

/// Asked once, since after an upgrade the system would name a deleted file.
static EXECUTABLE: LazyLock<PathBuf> = LazyLock::new(|| env::current_exe().unwrap_or_default());

/// It must live for as long as the command runs.
pub struct Plan {
    pub logins: Vec<Login>,
    pub protected: Protected,
    /// bubblewrap and its options.
    words: Vec<OsString>,
    layout: Layout,
    forwarded: Vec<Host>,
    /// What the command's own variables may override, and what they may not.
    removals: Changes,
    variables: Changes,
    proxy: Option<Proxy>,
}

impl Plan {
    pub fn new(sandbox: &Sandbox, area: &Area, guest: Option<&Guest>, spec: &Spec) -> Result<Self> {
        let settings = &*sandbox.settings;
        let nothing = Needs::default();
        let needs = guest.map_or(&nothing, |guest| &guest.needs);
        let environment = spec.environment();
        let read = |name: &str| environment.get(&OsString::from(name)).cloned();
        let home = RealHome::new(&sandbox.home, &settings.agents, read);
        let protected = protected(sandbox, area);
        let own_settings = settings_of(needs, &home);

        let mut mounts = Mounts::default();
        hide(&mut mounts, sandbox, &home);
        own_settings.iter().for_each(|(_, real)| mounts.set(real, Mount::ReadOnly));
        open_up(&mut mounts, sandbox, area);
        protected.existing().for_each(|path| mounts.protect(path));
        let mut visible = vec![sandbox.home.clone(), "/etc/resolv.conf".into()];
        visible.extend(env::split_paths(&read("PATH").unwrap_or_default()));
        visible.iter().filter(|path| path.is_absolute()).for_each(|path| mounts.keep_visible(path));
        area.managed.iter().for_each(|path| mounts.pin(path));

        let mut variables = home.variables(|path| mounts.is(path, &Mount::Writable));
        variables.push(("TMPDIR".into(), Some("/tmp".into())));
        let downloads = home::DOWNLOADS.split_whitespace().map(|path| home.path(path.as_ref()));
        let shown = downloads.chain(settings.readable.iter().chain(&settings.writable).cloned());
        let link = |real: PathBuf| Some((home.in_cache(&real.canonicalize().ok()?)?, real));
        let layout = Layout {
            mirrors: home.mirrors(needs),
            hidden: mounts.hidden(),
            settings: own_settings,
            links: shown.filter(|path| path.is_absolute()).filter_map(link).collect(),
        };
        let mut words = vec![sandbox.program.clone().into_os_string()];
        words.extend(ISOLATION.split(' ').map(Into::into));
        words.extend(mounts.into_arguments());
        let mut plan = Self {
            logins: Vec::new(),
            protected,
            words,
            layout,
            forwarded: Vec::new(),
            removals: variables::removals(settings.env.iter().chain(&needs.keys)),
            variables,
            proxy: None,
        };
        plan.bind("--ro-bind", &EXECUTABLE, HELPER.as_ref());
        plan.add_store(sandbox, guest, &home)?;
        if let Some(listed) = &settings.hosts {
            plan.add_proxy(sandbox, listed, needs)?;
        }
        Ok(plan)
    }

    fn add_store(
        &mut self,
        sandbox: &Sandbox,
        guest: Option<&Guest>,
        home: &RealHome,
    ) -> Result<()> {
        let side = if guest.is_none_or(|guest| guest.is_worker) { "work" } else { "review" };
        let cache = sandbox.store.join(side).join("cache");
        files::create_private_folder(&cache)?;
        self.bind("--bind", &cache, home::CACHE.as_ref());
        let Some(Guest { name, needs, .. }) = guest else { return Ok(()) };
        for folder in needs.folders() {
            // Two accounts of one agent must not share a login.
            let owner = format!("{name} {}", home.path(folder).display());
            let state = sandbox.store.join(side).join(&files::sha256(owner.as_bytes())[..16]);
            files::create_private_folder(&state)?;
            self.bind("--bind", &state, &Path::new(home::HOME).join(folder));
            for login in needs.logins.iter().filter(|login| login.parent() == Some(folder)) {
                let login = Login::new(home.path(login), &state, &sandbox.store);
                login.synchronise()?;
                self.logins.push(login);
            }
        }
        Ok(())
    }

    fn add_proxy(&mut self, sandbox: &Sandbox, listed: &[String], needs: &Needs) -> Result<()> {
        let hosts = listed.iter().chain(&needs.hosts).filter_map(|host| Host::parse(host));
        let hosts: Vec<Host> = hosts.collect();
        self.forwarded = hosts.iter().filter(|host| host.is_local()).cloned().collect();
        let warn = sandbox.warn.clone();
        let listed = listed.to_vec();
        let on_refusal = move |entry: String| {
            let wanted: Vec<&String> = listed.iter().chain([&entry]).collect();
            warn(format!(
                "the sandbox refused a connection to {entry}; to allow it, write \
                `network = {wanted:?}` under [sandbox]"
            ));
        };
        let proxy = Proxy::start(hosts, on_refusal).context(|| "cannot start the proxy")?;
        self.words.push("--unshare-net".into());
        self.bind("--ro-bind", &proxy.socket, proxy::SOCKET.as_ref());
        self.variables.extend(variables::for_proxy());
        self.proxy = Some(proxy);
        Ok(())
    }

    fn bind(&mut self, flag: &str, outside: &Path, inside: &Path) {
        self.words.extend([flag.into(), outside.into(), inside.into()]);
    }

    /// `program` is the file that `spec` would run.
    pub fn command(&self, spec: &Spec, program: PathBuf) -> Result<Spec> {
        let order = Order {
            program,
            layout: self.layout.clone(),
            forwarded: self
                .forwarded
                .iter()
                .filter_map(|it| Some((it.name.clone(), it.port?)))
                .collect(),
            has_proxy: self.proxy.is_some(),
        };
        let order = serde_json::to_string(&order).context(|| "cannot describe the sandbox")?;
        let directory = spec.directory.canonicalize().unwrap_or_else(|_| spec.directory.clone());
        let confined = Spec {
            program: process::own_executable().context(|| "cannot find ralph's program")?.into(),
            args: vec![inside::ENTER_FLAG.into()],
            env: [&self.removals[..], &spec.env, &self.variables].concat(),
            ..spec.clone()
        };
        Ok(confined
            .args(&self.words)
            .args(["--chdir".as_ref(), directory.as_os_str()])
            .args(["--", HELPER, inside::INSIDE_FLAG, &order])
            .args([&spec.program])
            .args(&spec.args))
    }
}

/// What is out of sight unless the user says otherwise.
fn hide(mounts: &mut Mounts, sandbox: &Sandbox, home: &RealHome) {
    let temporary = Some(env::temp_dir()).filter(|folder| *folder != sandbox.home);
    for folder in ["/tmp".into(), "/run".into()].into_iter().chain(temporary) {
        mounts.set(&folder, Mount::Private);
    }
    let mut paths: Vec<&Path> = home::CREDENTIALS.split_whitespace().map(Path::new).collect();
    for needs in &sandbox.settings.agents {
        let is_apart = |path: &&Path| !needs.folders().any(|folder| path.starts_with(folder));
        paths.extend(needs.settings.iter().map(PathBuf::as_path).filter(is_apart));
        paths.extend(needs.folders());
    }
    // A variable that moves a folder may have left the old one behind.
    let places = paths.into_iter().flat_map(|path| [home.path(path), sandbox.home.join(path)]);
    // ralph's cache holds the other jobs' worktrees, and the agents' copies of their logins.
    let socket = env::var_os("SSH_AUTH_SOCK")
        .filter(|_| !sandbox.settings.env.iter().any(|name| name == "SSH_AUTH_SOCK"));
    for path in places.chain(own_cache()).chain(socket.map(PathBuf::from)) {
        mounts.set(&path, Mount::Hidden);
    }
}

/// Later rules win, so the user's come after the defaults, and git's after the user's.
fn open_up(mounts: &mut Mounts, sandbox: &Sandbox, area: &Area) {
    let settings = &sandbox.settings;
    for (paths, mount) in
        [(&settings.readable, Mount::ReadOnly), (&settings.writable, Mount::Writable)]
    {
        let outer = paths.iter().filter(|path| path.is_absolute() && !path.starts_with(&area.top));
        outer.for_each(|path| mounts.grant(path, mount.clone()));
    }
    mounts.set(&area.top, if area.is_read_only { Mount::ReadOnly } else { Mount::Writable });
    area.writable.iter().for_each(|path| mounts.set(path, Mount::Writable));
    mounts.keep_visible(&sandbox.project);
    for path in &area.read_only {
        mounts.keep_visible(path);
        mounts.protect(path);
    }
    let hidden = settings.hidden.iter();
    let hidden = hidden.flat_map(|path| [area.root.join(path), sandbox.project.join(path)]);
    hidden.chain(area.hidden.clone()).for_each(|path| mounts.set(&path, Mount::Hidden));
}

fn protected(sandbox: &Sandbox, area: &Area) -> Protected {
    let settings = &sandbox.settings;
    let declared = settings.agents.iter().flat_map(|needs| &needs.project_settings);
    // An agent also looks in the folders above the one that it starts in.
    let folders = || area.root.ancestors().take_while(|folder| folder.starts_with(&area.top));
    let paths = declared.flat_map(|path| folders().map(move |folder| folder.join(path)));
    let is_allowed = |path: &PathBuf| {
        settings
            .writable
            .iter()
            .any(|named| named.is_relative() && path.starts_with(area.root.join(named)))
    };
    let own = settings.protected.iter().map(|path| area.root.join(path));
    // With either of these, git would take the project's folder for a repository of its own.
    let below_top = folders().filter(|folder| *folder != area.top);
    let repositories = below_top.flat_map(|folder| [folder.join(".git"), folder.join("HEAD")]);
    let all = paths.filter(|path| !is_allowed(path)).chain(own).chain(repositories);
    Protected::new(&area.top, all.filter(|_| !area.is_read_only))
}

/// Each of an agent's settings: its path from HOME, and the real one.
fn settings_of(needs: &Needs, home: &RealHome) -> Vec<(PathBuf, PathBuf)> {
    let expand = |path: &PathBuf| match path.parent().filter(|_| path.ends_with("*")) {
        Some(folder) => {
            let entries = fs::read_dir(home.path(folder)).into_iter().flatten().flatten();
            entries.map(|entry| folder.join(entry.file_name())).collect()
        }
        None => vec![path.clone()],
    };
    let with_real = |path: PathBuf| {
        let real = home.path(&path);
        (path, real.canonicalize().unwrap_or(real))
    };
    let paths = needs.settings.iter().flat_map(expand);
    paths.filter(|path| !needs.logins.contains(path)).map(with_real).collect()
}
