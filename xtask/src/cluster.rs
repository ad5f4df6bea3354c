//! Has ralph work on real SSH hosts, on a real Kubernetes and in a rootless container, each of them
//! made on this machine in namespaces of its own. It needs Debian or Ubuntu, and root or sudo.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail};

use crate::workspace::{self, build_ralph, link_tools, output, root};

const USAGE: &str = "usage: cargo xtask cluster [ssh] [kubernetes] [container] [--ralph PATH]";

/// Unlike a home folder, the namespaces' users can read it.
const CACHE: &str = "/var/tmp/ralph-cluster";

/// With what a rig adds, this is all the PATH that ralph gets, so it can find no real agent.
const TOOLS: &str = "cat sh sleep uname";

struct Rig {
    /// Its script in `rig/cluster` has this name too.
    name: &'static str,
    debian: &'static str,
    conda: &'static str,
}

const RIGS: [Rig; 3] = [
    Rig { name: "ssh", debian: "openssh-client openssh-server", conda: "" },
    Rig {
        name: "kubernetes",
        debian: "busybox-static containerd containernetworking-plugins runc",
        conda: "kubernetes-server=1.34.3 kubernetes-node=1.34.3 kubernetes-client=1.34.3 etcd",
    },
    Rig { name: "container", debian: "busybox-static conmon podman runc", conda: "" },
];

pub fn run(arguments: &[String]) -> Result<()> {
    let mut chosen = Vec::new();
    let mut ralph = None;
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        match RIGS.iter().find(|rig| rig.name == argument) {
            Some(rig) => chosen.push(rig),
            None if argument == "--ralph" => ralph = Some(arguments.next().context(USAGE)?.into()),
            None => bail!(USAGE),
        }
    }
    let ralph: PathBuf = ralph.map_or_else(|| build_ralph("dev"), Ok)?;
    fs::create_dir_all(CACHE)?;
    let lock = fs::File::create(Path::new(CACHE).join("lock"))?;
    lock.lock()?;
    for rig in if chosen.is_empty() { RIGS.iter().collect() } else { chosen } {
        let began = Instant::now();
        rig.play(&ralph).with_context(|| format!("its logs are in {CACHE}/{}/work", rig.name))?;
        println!("{}: passed in {} s", rig.name, began.elapsed().as_secs());
    }
    Ok(())
}

impl Rig {
    fn play(&self, ralph: &Path) -> Result<()> {
        let folder = Path::new(CACHE).join(self.name);
        self.install(&folder.join("installed"))?;
        let (bin, scripts) = (folder.join("bin"), folder.join("scripts"));
        output(as_root("rm").arg("-rf").args([&bin, &scripts, &folder.join("work")]))?;
        fs::create_dir(&bin)?;
        link_tools(TOOLS, &bin)?;
        std::os::unix::fs::symlink("/usr/bin/git", bin.join("git"))?;
        fs::copy(ralph, bin.join("ralph"))?;
        workspace::copy_files(&root().join("xtask/rig/cluster"), &scripts)?;
        output(Command::new("chmod").args(["-R", "a+rX"]).arg(&folder))?;
        let mut enter = as_root("/usr/bin/python3");
        enter.arg(scripts.join("namespaces.py")).arg(&folder).arg("bash");
        workspace::run(enter.arg(scripts.join(format!("{}.sh", self.name))).stdin(Stdio::null()))
    }

    /// The packages are only unpacked, so that no service of theirs starts on this machine.
    fn install(&self, folder: &Path) -> Result<()> {
        let (stamp, wanted) = (folder.join("packages"), format!("{} {}", self.debian, self.conda));
        if fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
            return Ok(());
        }
        eprintln!("installing {wanted}");
        let _ = fs::remove_dir_all(folder);
        fs::create_dir_all(folder)?;
        let downloads = tempfile::tempdir()?;
        output(as_root("apt-get").args(["update", "-qq"]))?;
        let simulate = ["install", "--simulate", "--no-install-recommends"];
        let steps = output(Command::new("apt-get").args(simulate).args(self.debian.split(' ')))?;
        let lacking =
            steps.lines().filter_map(|step| step.strip_prefix("Inst ")?.split(' ').next());
        let mut download = Command::new("apt-get");
        download.arg("download").args(self.debian.split(' ')).args(lacking);
        output(download.current_dir(&downloads))?;
        for package in fs::read_dir(&downloads)? {
            output(Command::new("dpkg").arg("-x").arg(package?.path()).arg(folder.join("debian")))?;
        }
        if !self.conda.is_empty() {
            let is_present = |name: &&str| Command::new(name).arg("--version").output().is_ok();
            let conda = ["micromamba", "conda"].into_iter().find(is_present);
            let mut conda = Command::new(conda.context("this needs micromamba or conda")?);
            conda.args(["create", "--yes", "--override-channels", "--channel=conda-forge"]);
            output(conda.arg("--prefix").arg(folder.join("conda")).args(self.conda.split(' ')))?;
        }
        Ok(fs::write(stamp, wanted)?)
    }
}

fn as_root(program: &str) -> Command {
    let is_root = output(Command::new("id").arg("-u")).is_ok_and(|id| id.trim() == "0");
    let mut command = Command::new(if is_root { program } else { "sudo" });
    command.args((!is_root).then_some(program));
    command
}
