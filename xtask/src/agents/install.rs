//! Puts all that the sandbox runs where its user can read it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};

use super::CACHE;
use super::vendors::{Package, Vendor};
use crate::workspace::{build_ralph, output, root};

/// From conda-forge. Some agents need newer ones than a system has.
const RUNTIMES: [&str; 3] = ["nodejs=22", "python=3.12", "pip"];

/// From conda-forge too. Each has a suite of its name.
const FORGE_TOOLS: [(&str, &str); 3] = [("gitea", "1.25.5"), ("gh", "2.102.0"), ("glab", "1.91.0")];

/// A copy of `ralph`, `xtask` or the `rig` folder.
pub fn copy_of(name: &str) -> PathBuf {
    Path::new(CACHE).join("programs").join(name)
}

/// Keeps other checkouts out of the cache until the file is dropped.
pub fn lock() -> Result<File> {
    fs::create_dir_all(CACHE)?;
    let file = File::create(Path::new(CACHE).join("lock"))
        .with_context(|| format!("cannot write in {CACHE}"))?;
    if file.try_lock().is_err() {
        eprintln!("waiting for another run of the trials");
        file.lock()?;
    }
    Ok(file)
}

pub fn programs() -> Result<()> {
    let ralph = build_ralph("dev")?;
    renew(&copy_of(""))?;
    for (name, source) in
        [("ralph", ralph), ("xtask", env::current_exe()?), ("rig", root().join("xtask/rig"))]
    {
        output(Command::new("cp").arg("-RL").arg(source).arg(copy_of(name)))?;
    }
    share(&copy_of(""))
}

/// `node`, `npm` or `python3`.
pub fn runtime(name: &str) -> PathBuf {
    Path::new(CACHE).join("runtimes/bin").join(name)
}

pub fn runtimes() -> Result<()> {
    let folder = Path::new(CACHE).join("runtimes");
    once(&folder, "Node.js and Python", || from_conda_forge(&folder, &RUNTIMES))
}

fn from_conda_forge(folder: &Path, packages: &[&str]) -> Result<()> {
    let is_present = |name: &&str| Command::new(name).arg("--version").output().is_ok();
    let conda = ["micromamba", "conda"].into_iter().find(is_present);
    let mut conda = Command::new(conda.context("the trials need micromamba or conda")?);
    conda.args(["create", "--yes", "--override-channels", "--channel=conda-forge", "--prefix"]);
    output(conda.arg(folder).args(packages)).map(drop)
}

/// `gitea`, `gh` or `glab`.
pub fn forge_tool(name: &str) -> PathBuf {
    forge_tools_folder().join("bin").join(name)
}

/// Installs them, if one of these suites needs one.
pub fn forge_tools(suites: &[&str]) -> Result<()> {
    if FORGE_TOOLS.iter().all(|(name, _)| !suites.contains(name)) {
        return Ok(());
    }
    let folder = forge_tools_folder();
    let packages = FORGE_TOOLS.map(|(name, version)| format!("{name}={version}"));
    let install = || from_conda_forge(&folder, &packages.each_ref().map(String::as_str));
    once(&folder, &packages.join(" "), install)
}

fn forge_tools_folder() -> PathBuf {
    let versions = FORGE_TOOLS.map(|(_, version)| version).join("-");
    Path::new(CACHE).join("packages").join(format!("forges-{versions}"))
}

/// Nothing of the vendor's runs outside the sandbox, so neither do its install scripts.
pub fn agent(vendor: &Vendor) -> Result<()> {
    let folder = package_folder(vendor);
    once(&folder, &format!("{} {}", vendor.name, vendor.version), || {
        match vendor.package {
            Package::Npm(name) => {
                let package = format!("{}@{}", for_this_machine(name), vendor.version);
                let mut npm = Command::new(runtime("node"));
                npm.arg(runtime("npm")).args(["install", &package, "--prefix"]).arg(&folder);
                output(npm.args([
                    "--ignore-scripts",
                    "--no-audit",
                    "--no-fund",
                    "--no-package-lock",
                ]))?;
            }
            Package::PyPi(name) => {
                let package = format!("{name}=={}", vendor.version);
                output(Command::new(runtime("python3")).args(["-m", "venv"]).arg(&folder))?;
                let mut pip = Command::new(folder.join("bin/pip"));
                output(pip.args(["install", "--only-binary=:all:", &package]))?;
            }
        }
        ensure!(program(vendor).exists(), "there is no {}", program(vendor).display());
        Ok(())
    })
}

/// Fills `folder` with `install`, unless an earlier run has.
fn once(folder: &Path, what: &str, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let finished = folder.join("installed");
    if finished.exists() {
        return Ok(());
    }
    eprintln!("installing {what}");
    remove(folder)?;
    install()?;
    share(folder)?;
    Ok(fs::write(finished, "")?)
}

pub fn program(vendor: &Vendor) -> PathBuf {
    let folder = package_folder(vendor);
    match vendor.package {
        Package::Npm(name) => {
            folder.join("node_modules").join(for_this_machine(name)).join(vendor.program)
        }
        Package::PyPi(_) => folder.join(vendor.program),
    }
}

fn package_folder(vendor: &Vendor) -> PathBuf {
    Path::new(CACHE).join("packages").join(format!("{}-{}", vendor.name, vendor.version))
}

fn for_this_machine(package: &str) -> String {
    package.replace("{arch}", if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" })
}

/// Makes `folder` exist and be empty.
pub fn renew(folder: &Path) -> Result<()> {
    remove(folder)?;
    Ok(fs::create_dir_all(folder)?)
}

fn remove(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

fn share(folder: &Path) -> Result<()> {
    output(Command::new("chmod").args(["-R", "a+rX"]).arg(folder)).map(drop)
}
