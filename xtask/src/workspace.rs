//! Where things are, and running the commands that every task needs.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// The root of the checkout.
pub fn root() -> PathBuf {
    // Read at run time: one target directory may serve several checkouts.
    let manifest = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    Path::new(&manifest).parent().expect("xtask is inside the workspace").to_owned()
}

pub fn target_directory() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR").map_or_else(|| root().join("target"), PathBuf::from)
}

pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root());
    // What `cargo run` set for xtask would make build scripts that watch it run again.
    let about_xtask =
        |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars_os().filter(|(name, _)| about_xtask(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    command
}

/// Runs a command with its output shown, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}

/// Runs a command and returns what it printed, or fails with its errors.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {}\n{errors}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Links each of `tools`, as this PATH finds it, into `bin`: a PATH that offers only what is named.
pub fn link_tools(tools: &str, bin: &Path) -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    for tool in tools.split_whitespace() {
        let found = env::split_paths(&path).map(|at| at.join(tool)).find(|at| at.is_file());
        let found = found.with_context(|| format!("this needs `{tool}`, which is not on PATH"))?;
        symlink(found, bin.join(tool))?;
    }
    Ok(())
}

/// Copies the files of a folder, and none of the folders in it.
pub fn copy_files(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            fs::write(to.join(entry.file_name()), fs::read(entry.path())?)?;
        }
    }
    Ok(())
}

/// Builds `ralph` with the `dev` or the `release` profile, and returns its path.
pub fn build_ralph(profile: &str) -> Result<PathBuf> {
    run(cargo().args([
        "build",
        "--locked",
        "--workspace",
        "--bin",
        "ralph",
        "--profile",
        profile,
    ]))?;
    Ok(target_directory().join(if profile == "dev" { "debug" } else { profile }).join("ralph"))
}
