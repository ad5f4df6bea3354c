//! Puts all that the sandbox runs where its user can read it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};

use super::CACHE;
use super::vendors::Vendor;
use crate::workspace::{build_ralph, output, root};

/// A copy of `ralph`, `xtask`, `node` or the `rig` folder.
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
    let node = output(Command::new("node").args(["--print", "process.execPath"]))?;
    renew(&copy_of(""))?;
    for (name, source) in [
        ("ralph", ralph),
        ("xtask", env::current_exe()?),
        ("node", node.trim_end().into()),
        ("rig", root().join("xtask/rig")),
    ] {
        output(Command::new("cp").arg("-RL").arg(source).arg(copy_of(name)))?;
    }
    share(&copy_of(""))
}

pub fn agent(vendor: &Vendor) -> Result<()> {
    let folder = package_folder(vendor);
    let finished = folder.join("installed");
    if finished.exists() {
        return Ok(());
    }
    let package = format!("{}@{}", for_this_machine(vendor.package), vendor.version);
    eprintln!("installing {package}");
    renew(&folder)?;
    // Nothing of the vendor's runs outside the sandbox, so neither do its install scripts.
    let flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock"];
    output(Command::new("npm").args(["install", &package, "--prefix"]).arg(&folder).args(flags))?;
    ensure!(program(vendor).exists(), "{package} has no {}", program(vendor).display());
    share(&folder)?;
    Ok(fs::write(finished, "")?)
}

pub fn program(vendor: &Vendor) -> PathBuf {
    let package = for_this_machine(vendor.package);
    package_folder(vendor).join("node_modules").join(package).join(vendor.program)
}

fn package_folder(vendor: &Vendor) -> PathBuf {
    Path::new(CACHE).join("packages").join(format!("{}-{}", vendor.name, vendor.version))
}

fn for_this_machine(package: &str) -> String {
    package.replace("{arch}", if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" })
}

/// Makes `folder` exist and be empty.
pub fn renew(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
        _ => Ok(fs::create_dir_all(folder)?),
    }
}

fn share(folder: &Path) -> Result<()> {
    output(Command::new("chmod").args(["-R", "a+rX"]).arg(folder)).map(drop)
}
