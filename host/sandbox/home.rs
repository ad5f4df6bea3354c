//! The HOME of a sandboxed command. It is made anew each time, of links to what the user's holds,
//! with the project's caches and the agent's own state in place of the user's.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::Needs;
use super::variables::Changes;

pub const HOME: &str = "/run/ralph/home";
pub const CACHE: &str = "/run/ralph/cache";

/// The usual homes of credentials, and ralph's own configuration, which may hold keys.
pub const CREDENTIALS: &str = ".ssh .gnupg .netrc .git-credentials .git-credential-cache \
    .config/git/credentials .cache/git .config/gh .config/hub .config/glab-cli .config/tea \
    .config/github-copilot .aws .azure .config/gcloud .kube .docker .config/containers/auth.json \
    .oci .config/doctl .fly .terraform.d .vault-token .pgpass .my.cnf .pypirc .gem/credentials \
    .cargo/credentials .cargo/credentials.toml .cache/huggingface/token .password-store \
    .local/share/keyrings .local/share/kwalletd .1password .config/op .mozilla .thunderbird \
    .config/google-chrome .config/chromium .config/BraveSoftware .Xauthority .bash_history \
    .zsh_history .local/share/fish/fish_history .config/ralph";

/// What tools write, and run later. The project gets its own.
const CACHE_FOLDERS: &str = ".cache .npm .local/share/pnpm/store .yarn/berry .bun/install/cache \
    .cargo/registry .cargo/git go/pkg .nuget/packages";
/// Jobs that share cargo's cache must share its locks.
const CACHE_FILES: &str = ".cargo/.package-cache .cargo/.package-cache-mutate .cargo/.global-cache";
/// Browsers for tests, which take too long to fetch again.
pub const DOWNLOADS: &str = ".cache/ms-playwright .cache/puppeteer .cache/Cypress";

/// The variables that move a folder of HOME elsewhere. The deepest folder comes first.
const MOVED: [(&str, &str); 15] = [
    (".cache/cargo-target", "CARGO_TARGET_DIR"),
    (".cache/go-build", "GOCACHE"),
    (".cache/pip", "PIP_CACHE_DIR"),
    (".cache/uv", "UV_CACHE_DIR"),
    (".cache", "XDG_CACHE_HOME"),
    (".cargo", "CARGO_HOME"),
    (".config", "XDG_CONFIG_HOME"),
    (".local/share/pnpm", "PNPM_HOME"),
    (".local/share", "XDG_DATA_HOME"),
    (".local/state", "XDG_STATE_HOME"),
    (".npm", "npm_config_cache"),
    (".npm", "NPM_CONFIG_CACHE"),
    ("go/pkg/mod", "GOMODCACHE"),
    ("go", "GOPATH"),
    (".nuget/packages", "NUGET_PACKAGES"),
];

/// The user's home folder, and the parts of it that variables have moved.
pub struct RealHome {
    folder: PathBuf,
    moved: Vec<(PathBuf, String, PathBuf)>,
}

impl RealHome {
    pub fn new(folder: &Path, agents: &[Needs], read: impl Fn(&str) -> Option<OsString>) -> Self {
        let declared = agents.iter().flat_map(|needs| &needs.state);
        let declared = declared.filter_map(|(path, name)| Some((&**path, name.as_deref()?)));
        let usual = MOVED.into_iter().map(|(path, name)| (Path::new(path), name));
        let moved = declared.chain(usual).filter_map(|(path, name)| {
            let to = Some(PathBuf::from(read(name)?)).filter(|to| to.is_absolute())?;
            Some((path.to_owned(), name.to_owned(), to))
        });
        Self { folder: folder.to_owned(), moved: moved.collect() }
    }

    /// Where a path from HOME really is.
    pub fn path(&self, path: &Path) -> PathBuf {
        let moved = |(from, _, to): &(PathBuf, _, PathBuf)| {
            Some(to.iter().chain(path.strip_prefix(from).ok()?).collect())
        };
        self.moved.iter().find_map(moved).unwrap_or_else(|| self.folder.join(path))
    }

    /// The other way, for a path in one of the user's caches.
    pub fn in_cache(&self, real: &Path) -> Option<PathBuf> {
        CACHE_FOLDERS.split_whitespace().map(Path::new).find_map(|cache| {
            let rest = real.strip_prefix(self.path(cache).canonicalize().ok()?).ok()?;
            Some(cache.iter().chain(rest).collect())
        })
    }

    /// Points the variables at the stand-in, but for those whose folder `is_writable` as it is.
    pub fn variables(&self, is_writable: impl Fn(&Path) -> bool) -> Changes {
        let moved = self.moved.iter().filter(|(.., to)| !is_writable(to));
        let moved = moved.map(|(path, name, _)| (&**name, Path::new(HOME).join(path)));
        let all = moved.chain([("HOME", HOME.into())]);
        all.map(|(name, path)| (name.into(), Some(path.into()))).collect()
    }

    /// Each folder of the stand-in that is to be made of links, and the real one.
    pub fn mirrors(&self, agent: &Needs) -> Vec<(PathBuf, PathBuf)> {
        let own: Vec<&Path> = caches().chain(agent.folders()).collect();
        let replaced = own.iter().copied().chain(agent.settings.iter().map(PathBuf::as_path));
        let moved = self.moved.iter().map(|(path, ..)| &**path);
        let folders: BTreeSet<&Path> = (replaced.flat_map(|path| path.ancestors().skip(1)))
            .chain(moved.flat_map(Path::ancestors))
            .filter(|folder| !own.iter().any(|own| folder.starts_with(own)))
            .collect();
        folders.into_iter().map(|folder| (folder.to_owned(), self.path(folder))).collect()
    }
}

fn caches<'a>() -> impl Iterator<Item = &'a Path> {
    CACHE_FOLDERS.split_whitespace().chain(CACHE_FILES.split_whitespace()).map(Path::new)
}

/// Pairs are of a path from the stand-in and a real one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    pub mirrors: Vec<(PathBuf, PathBuf)>,
    /// The real paths that get no link.
    pub hidden: Vec<PathBuf>,
    /// A folder is linked. A file is copied, since an agent may rewrite its settings.
    pub settings: Vec<(PathBuf, PathBuf)>,
    /// The parts of the user's caches that show through the project's.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Layout {
    /// Runs inside the sandbox, where a link that an earlier command planted can do no harm.
    pub fn build(&self) -> io::Result<()> {
        let home = Path::new(HOME);
        for (folder, _) in &self.mirrors {
            fs::create_dir_all(home.join(folder))?;
        }
        // A cache or a setting that an earlier command spoiled is no reason to stop all later ones.
        for folder in CACHE_FOLDERS.split_whitespace().chain([".cargo"]) {
            let _ = fs::create_dir_all(Path::new(CACHE).join(folder));
        }
        for cache in caches() {
            let _ = symlink(Path::new(CACHE).join(cache), home.join(cache));
        }
        for (path, real) in &self.links {
            let _ = replace(&home.join(path), |new| symlink(real, new));
        }
        for (path, real) in &self.settings {
            let path = home.join(path);
            let _ = match real.metadata() {
                Ok(found) if found.is_file() => replace(&path, |new| fs::copy(real, new).map(drop)),
                Ok(_) => replace(&path, |new| symlink(real, new)),
                Err(_) => fs::remove_file(path),
            };
        }
        for (folder, real) in &self.mirrors {
            let entries = real.canonicalize().and_then(fs::read_dir).into_iter().flatten();
            for entry in entries.flatten().filter(|entry| !self.hidden.contains(&entry.path())) {
                // It fails where the stand-in has something of its own.
                let _ = symlink(entry.path(), home.join(folder).join(entry.file_name()));
            }
        }
        Ok(())
    }
}

/// In one step, since another job's agent may be reading the old one.
fn replace(path: &Path, make: impl FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        fs::remove_dir_all(path)?;
    }
    Ok(tempfile::Builder::new().make_in(folder, make)?.persist(path)?)
}
