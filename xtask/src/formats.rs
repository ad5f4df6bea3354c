//! Has ralph work on a sample plan of each tool, and the real tool say what is done.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::workspace::{build_ralph, link_tools, output, root};

const USAGE: &str = "usage: cargo xtask formats [--ralph PATH]";

/// Holds the tools between runs. Unlike a home folder, the sandbox's user can read it.
const CACHE: &str = "/var/tmp/ralph-formats";

const CONFIG: &str = r#"agent = "scripted"
[agents.scripted]
adapter = "custom"
command = 'cat "$PROMPT_FILE" > "$RALPH_STORY.txt"; echo "<promise>DONE</promise>"'
[limits]
pause = "0s"
"#;

type Ids = BTreeSet<String>;

struct Tool {
    package: &'static str,
    version: &'static str,
    program: &'static str,
    /// What npm leaves out.
    omit: &'static str,
    /// The folder in the samples that holds its plan.
    sample: &'static str,
    /// The ids of what the tool takes for done.
    done: fn(&Trial) -> Result<Ids>,
    /// What that should be at first, and after each further iteration.
    steps: &'static [&'static str],
}

const TOOLS: [Tool; 3] = [
    Tool {
        package: "@fission-ai/openspec",
        version: "1.13.2",
        program: "openspec",
        omit: "dev",
        sample: "openspec",
        done: openspec,
        steps: &["1.1", "1.1 1.2", "1.1 1.2 2.1"],
    },
    Tool {
        package: "task-master-ai",
        version: "0.43.1",
        program: "task-master",
        // Whole agents, among other things.
        omit: "optional",
        sample: ".taskmaster",
        done: task_master,
        steps: &["1 1.1", "1 1.1 3.1", "1 1.1 3 3.1 3.2"],
    },
    Tool {
        package: "backlog.md",
        version: "1.52.0",
        program: "backlog",
        omit: "dev",
        sample: "backlog",
        done: backlog,
        steps: &["task-001", "task-001 task-002"],
    },
];

pub fn run(arguments: &[String]) -> Result<()> {
    let ralph = match arguments {
        [] => build_ralph("dev")?,
        [flag, path] if flag == "--ralph" => path.into(),
        _ => bail!(USAGE),
    };
    let bin = Path::new(CACHE).join("bin");
    renew(&bin)?;
    link_tools("git sh cat", &bin)?;
    let node = output(Command::new("node").args(["--print", "process.execPath"]))?;
    fs::copy(node.trim_end(), bin.join("node"))?;
    fs::copy(ralph, bin.join("ralph"))?;
    for tool in &TOOLS {
        symlink(install(tool)?, bin.join(tool.program))?;
        let trial = Trial::new(tool)?;
        agree(tool, &trial).with_context(|| format!("see {}", trial.folder.display()))?;
        eprintln!("{} {}: agrees", tool.package, tool.version);
    }
    Ok(())
}

fn agree(tool: &Tool, trial: &Trial) -> Result<()> {
    for (iteration, expected) in tool.steps.iter().enumerate() {
        if iteration > 0 {
            // It exits with 1 while there is work left. A tool may have left files of its own.
            trial.shell("ralph run --reset --allow-dirty --max-iterations 1 || [ $? = 1 ]")?;
        }
        let done = Vec::from_iter((tool.done)(trial)?).join(" ");
        ensure!(done == *expected, "{} has {done} as done, not {expected}", tool.package);
        let status = trial.json("ralph status --json")?;
        for story in list(&status["stories"]) {
            let id = text(&story["id"]);
            let agrees = (story["state"] == "done") == done.split(' ').any(|done| done == id);
            ensure!(agrees, "{} has {done} as done, and ralph says {story}", tool.package);
        }
    }
    Ok(())
}

fn openspec(trial: &Trial) -> Result<Ids> {
    let report = trial.json("openspec instructions apply --change add-moon-phase --json")?;
    let done = list(&report["tasks"]).iter().filter(|task| task["done"] == true);
    Ok(done
        .filter_map(|task| task["description"].as_str()?.split(' ').next())
        .map(Into::into)
        .collect())
}

fn task_master(trial: &Trial) -> Result<Ids> {
    let report = trial.json("task-master list --with-subtasks --json")?;
    let mut done = Ids::new();
    for task in list(&report["tasks"]) {
        let id = text(&task["id"]);
        let subtasks = list(&task["subtasks"]).iter().filter(|subtask| subtask["status"] == "done");
        done.extend(subtasks.map(|subtask| format!("{id}.{}", text(&subtask["id"]))));
        done.extend((task["status"] == "done").then_some(id));
    }
    Ok(done)
}

fn backlog(trial: &Trial) -> Result<Ids> {
    let report = trial.shell("backlog task list --status Done --plain")?.to_lowercase();
    Ok(report.split_whitespace().filter(|word| word.starts_with("task-")).map(Into::into).collect())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// The path of the tool's program. Its install scripts are not run.
fn install(tool: &Tool) -> Result<PathBuf> {
    let package = format!("{}@{}", tool.package, tool.version);
    let folder = Path::new(CACHE).join("packages").join(package.replace('/', "-"));
    if !folder.join("installed").exists() {
        eprintln!("installing {package}");
        renew(&folder)?;
        let flags = [
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--no-package-lock",
            "--omit",
            tool.omit,
        ];
        output(
            Command::new("npm").args(["install", &package, "--prefix"]).arg(&folder).args(flags),
        )?;
        output(Command::new("chmod").args(["-R", "a+rX"]).arg(&folder))?;
        fs::write(folder.join("installed"), "")?;
    }
    Ok(folder.join("node_modules/.bin").join(tool.program))
}

fn renew(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::create_dir_all(folder)?)
}

/// A project that holds one tool's sample.
struct Trial {
    folder: PathBuf,
}

impl Trial {
    fn new(tool: &Tool) -> Result<Self> {
        let folder = Path::new(CACHE).join("trials").join(tool.sample.trim_start_matches('.'));
        let project = folder.join("project");
        renew(&folder)?;
        fs::create_dir(&project)?;
        let sample = root().join("plugins/plan-formats/task-files/samples").join(tool.sample);
        output(Command::new("cp").arg("-R").arg(sample).arg(&project))?;
        fs::write(project.join("ralph.toml"), CONFIG)?;
        fs::write(folder.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n")?;
        let trial = Self { folder };
        trial.shell("git init --quiet && git add --all && git commit --quiet --message plan")?;
        Ok(trial)
    }

    /// Runs `script` with no network and nothing of this machine's environment.
    fn shell(&self, script: &str) -> Result<String> {
        output(
            Command::new("/bin/sh")
                .arg(root().join("xtask/rig/sandbox.sh"))
                .arg(&self.folder)
                .args([format!("PATH={CACHE}/bin"), format!("HOME={}", self.folder.display())])
                .args(["LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1", "CI=1", "DO_NOT_TRACK=1"])
                .args(["/bin/sh", "-c", script])
                .current_dir(self.folder.join("project"))
                .env_clear()
                .stdin(Stdio::null()),
        )
    }

    /// The first object that `script` prints. A tool may print notices around it.
    fn json(&self, script: &str) -> Result<Value> {
        let printed = self.shell(script)?;
        let object = &printed[printed.find('{').unwrap_or_default()..];
        let first = serde_json::Deserializer::from_str(object).into_iter().next();
        first.and_then(Result::ok).with_context(|| format!("`{script}` printed:\n{printed}"))
    }
}
