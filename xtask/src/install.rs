//! Installs ralph as a new user would, and runs the demo with little memory and no writable HOME.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::workspace::{cargo, link_tools, output, root, run as show, target_directory};

const USAGE: &str = "usage: cargo xtask install git|package [--debug]";
const TOOLS: &str = "cat git grep sh tr wc";

pub fn run(arguments: &[String]) -> Result<()> {
    let (source, flags) = arguments.split_first().context(USAGE)?;
    ensure!(flags.iter().all(|flag| flag == "--debug"), USAGE);
    let scratch = tempfile::tempdir()?;
    let scratch = scratch.path();
    let mut install = cargo();
    install.args(["install", "--locked", "--root"]).arg(scratch).current_dir(scratch);
    install.arg("--target-dir").arg(target_directory()).args(flags);
    match source.as_str() {
        "git" => install.args(["--git", &bare_copy(scratch)?, "--branch", "main", "ralph-host"]),
        "package" => install.args(["--path", &unpacked(scratch)?]),
        _ => bail!(USAGE),
    };
    show(&mut install)?;
    demo(scratch)
}

/// The URL of a repository that holds HEAD's files, since cargo cannot fetch from a shallow clone.
fn bare_copy(scratch: &Path) -> Result<String> {
    let git = |arguments: &[&str]| {
        let identity = ["-c", "user.name=xtask", "-c", "user.email=xtask@localhost"];
        output(Command::new("git").args(identity).args(arguments).current_dir(root()))
    };
    let copy = scratch.join("ralph.git").display().to_string();
    git(&["init", "--quiet", "--bare", &copy])?;
    let commit = git(&["commit-tree", "-m", "ralph", "HEAD^{tree}"])?;
    git(&["push", &copy, &format!("{}:refs/heads/main", commit.trim())])?;
    Ok(format!("file://{copy}"))
}

/// The name of the folder in `scratch` that the package is unpacked into.
fn unpacked(scratch: &Path) -> Result<String> {
    show(cargo().args(["package", "--locked", "--no-verify", "--allow-dirty"]))?;
    let name = format!("ralph-host-{}", env!("CARGO_PKG_VERSION"));
    let archive = target_directory().join(format!("package/{name}.crate"));
    output(Command::new("tar").arg("-xzf").arg(archive).current_dir(scratch))?;
    Ok(name)
}

fn demo(scratch: &Path) -> Result<()> {
    let bin = scratch.join("bin");
    link_tools(TOOLS, &bin)?;
    fs::create_dir(scratch.join("tmp"))?;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "ulimit -v 2000000 && exec ralph demo"]).current_dir(scratch).env_clear();
    // Not even root can write below this HOME.
    shell.env("PATH", bin).env("HOME", "/dev/null").env("TMPDIR", scratch.join("tmp"));
    let printed = output(&mut shell)?;
    ensure!(printed.contains("claim rejected") && printed.contains("Complete"), "{printed}");
    eprintln!("The installed ralph ran the demo.");
    Ok(())
}
