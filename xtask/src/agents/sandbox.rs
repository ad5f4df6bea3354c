//! The way into the rig's sandbox, from both sides.

use std::os::unix::fs::{chown, symlink};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

use super::project::Project;
use super::trials::Suite;
use super::{CACHE, install, model};

/// The flag with which this program starts itself in the sandbox.
pub const INSIDE: &str = "--inside";

/// Only keeps a fault from hanging the run.
const DEADLINE: Duration = Duration::from_secs(300);

/// PATH offers only these and the suite's own agents, so that no other agent can be found.
const TOOLS: &str = "awk basename bash cat chmod cp cut date dirname env find git grep head id ls \
    mkdir mktemp mv printf ps readlink rm sed sh sleep sort tail touch tr uname wc";

const NOBODY: u32 = 65534;

const GIT_CONFIG: &str = "[user]\nname = Test\nemail = test@example.com\n";

fn suite_folder(suite: &Suite) -> PathBuf {
    Path::new(CACHE).join("trials").join(suite.name)
}

/// Runs one trial in a new sandbox. Its folder is kept until it is next tried.
pub fn enter(suite: &Suite, trial: &str) -> Result<()> {
    let shared = suite_folder(suite);
    let folder = shared.join(trial);
    set_up(suite, &folder)?;
    share_compiled_components(&shared.join("cache/ralph"))?;
    let paths = [
        ("PATH", folder.join("bin")),
        ("HOME", folder.join("home")),
        ("TMPDIR", folder.join("tmp")),
        ("SHELL", folder.join("bin/bash")),
        // Copilot takes seconds to unpack itself there.
        ("XDG_CACHE_HOME", shared.join("cache")),
    ];
    let settings = suite.vendors.iter().flat_map(|vendor| vendor.env);
    let ran = Command::new("/bin/sh")
        .arg(install::copy_of("rig/sandbox.sh"))
        .arg(&shared)
        .args(paths.map(|(name, path)| format!("{name}={}", path.display())))
        .args(settings.map(|(name, value)| format!("{name}={}", model::with_url(value, &folder))))
        .args(["LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1"])
        .arg(install::copy_of("xtask"))
        .args(["agents", INSIDE, suite.name, trial])
        .current_dir(&folder)
        .env_clear()
        .stdin(Stdio::null())
        .output()?;
    let errors = String::from_utf8_lossy(&ran.stderr);
    ensure!(ran.status.success(), "{}\nits files are in {}", errors.trim_end(), folder.display());
    Ok(())
}

/// Otherwise each suite would compile them all again.
fn share_compiled_components(cache: &Path) -> Result<()> {
    let compiled = Path::new(CACHE).join("compiled");
    fs::create_dir_all(&compiled)?;
    // Only root can give it away, and only root's trials run as another user.
    let _ = chown(&compiled, Some(NOBODY), None);
    fs::create_dir_all(cache)?;
    let link = cache.join("compiled-v1");
    if !link.exists() {
        symlink(compiled, link)?;
    }
    Ok(())
}

fn set_up(suite: &Suite, folder: &Path) -> Result<()> {
    install::renew(folder)?;
    for name in ["bin", "home", "project", "tmp"] {
        fs::create_dir(folder.join(name))?;
    }
    let link = |name: &str, program: &Path| symlink(program, folder.join("bin").join(name));
    for tool in TOOLS.split_whitespace().chain(model::is_confined(folder).then_some("bwrap")) {
        let places = ["/usr/bin", "/bin"].map(|place| Path::new(place).join(tool));
        let found = places.iter().find(|place| place.is_file());
        link(tool, found.with_context(|| format!("the trials need `{tool}`"))?)?;
    }
    link("node", &install::runtime("node"))?;
    link("ralph", &install::copy_of("ralph"))?;
    fs::write(folder.join("home/.gitconfig"), GIT_CONFIG)?;
    for vendor in suite.vendors {
        link(vendor.command, &install::program(vendor))?;
        for (path, text) in vendor.config {
            let path = folder.join("home").join(path);
            fs::create_dir_all(path.parent().context("a file has a folder")?)?;
            fs::write(path, model::with_url(text, folder))?;
        }
    }
    Ok(())
}

/// Plays a trial, inside. All that it starts ends with the sandbox.
pub fn play(suite: &Suite, trial: &str) -> Result<()> {
    let folder = suite_folder(suite).join(trial);
    // By hand, this would hand the developer's own environment to an agent.
    let is_inside = std::env::var_os("HOME").is_some_and(|home| home == folder.join("home"));
    ensure!(is_inside, "{INSIDE} is for the sandbox alone");
    thread::spawn(|| {
        thread::sleep(DEADLINE);
        eprintln!("it did not end in {} s", DEADLINE.as_secs());
        process::exit(1);
    });
    suite.trial(trial)?(&Project::new(folder)?, suite.vendors)
}
