//! Installs ralph as a stranger would, and runs the demo where little is allowed.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use crate::workspace::{cargo, output, root, run as show, target_directory};

const USAGE: &str = "usage: cargo xtask install git|package [--debug]";
const TOOLS: &str = "cat git grep sh tr wc";

pub fn run(arguments: &[String]) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut install = cargo();
    install.args(["install", "--locked", "--root"]).arg(scratch.path()).current_dir(scratch.path());
    install.arg("--target-dir").arg(target_directory());
    match arguments.split_first().context(USAGE)? {
        (_, flags) if flags.iter().any(|flag| flag != "--debug") => bail!(USAGE),
        (source, flags) if source == "git" => {
            let commit =
                output(Command::new("git").args(["rev-parse", "HEAD"]).current_dir(root()))?;
            // A bare copy, since cargo cannot fetch a commit from a shallow clone.
            let copy = scratch.path().join("ralph.git");
            output(Command::new("git").args(["init", "--quiet", "--bare"]).arg(&copy))?;
            let snapshot = format!("{}^{{tree}}", commit.trim());
            let identity = ["-c", "user.name=xtask", "-c", "user.email=xtask@localhost"];
            let mut git = Command::new("git");
            let commit = output(
                git.args(identity)
                    .args(["commit-tree", "-m", "ralph", &snapshot])
                    .current_dir(root()),
            )?;
            let mut push = Command::new("git");
            output(
                push.arg("push")
                    .arg(&copy)
                    .arg(format!("{}:refs/heads/main", commit.trim()))
                    .current_dir(root()),
            )?;
            let url = format!("file://{}", copy.display());
            install.args(["--git", &url, "--branch", "main", "ralph-host"]).args(flags)
        }
        (source, flags) if source == "package" => {
            show(cargo().args(["package", "--locked", "--no-verify", "--allow-dirty"]))?;
            let name = format!("ralph-host-{}", env!("CARGO_PKG_VERSION"));
            let archive = target_directory().join(format!("package/{name}.crate"));
            output(Command::new("tar").arg("-xzf").arg(archive).current_dir(scratch.path()))?;
            install.args(["--path", &name]).args(flags)
        }
        _ => bail!(USAGE),
    };
    show(&mut install)?;
    demo(scratch.path())
}

fn demo(scratch: &Path) -> Result<()> {
    let (bin, path) = (scratch.join("bin"), env::var_os("PATH").unwrap_or_default());
    for tool in TOOLS.split(' ') {
        let found = env::split_paths(&path).map(|at| at.join(tool)).find(|at| at.is_file());
        std::os::unix::fs::symlink(found.with_context(|| format!("no `{tool}`"))?, bin.join(tool))?;
    }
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
