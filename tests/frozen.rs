//! What a release stored still opens. The files in `frozen/` are never regenerated.

use std::fs;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::support::Project;
use crate::support::loops::assert_holds;

fn copy_folder(project: &Project, from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    let copied = project.command("cp").arg("-R").arg(from.join(".")).arg(to).status();
    assert!(copied.unwrap().success());
}

#[test]
fn a_run_of_1_0_is_resumed_with_the_plugins_of_its_store() {
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen/1.0");
    let project = Project::without_commits();
    let copy = |name: &str, to: &Path| copy_folder(&project, &frozen.join(name), to);
    project.git(&[
        "fetch",
        "--quiet",
        frozen.join("project.bundle").to_str().unwrap(),
        "ralph/work:ralph/work",
    ]);
    project.git(&["switch", "--quiet", "ralph/work"]);
    copy("plugins", &project.plugin_store());
    copy("state", &project.root.join(".git/ralph"));
    project.write("US-2.txt", "US-2\n").write("broken", "the cause\n");

    assert_eq!(
        project.third_party_plugins(),
        ["old-agent 1.0.0 installed", "old-check 1.0.0 installed"]
    );
    for plugin in ["old-agent", "old-check"] {
        project.ralph(&["plugin", "test", plugin]).exits(0);
    }
    assert_eq!(project.states(), "done open skipped");
    project.ralph(&["report"]).exits(0).says("the cause");

    let resumed = project.rescript("rm broken; claim").ralph(&["resume", "--json"]).exits(3);
    assert_holds(&project.prompt(1), &["US-2", "the cause", "an unread hint"]);
    assert_eq!(resumed.events("run_ended")[0]["iterations"], 3);
    assert!(resumed.events("verdict").iter().any(|verdict| verdict["plugin"] == "old-check"));
    assert_eq!(project.commits(), ["feat: US-1 - Story 1", "feat: US-2 - Story 2"]);
    project.assert_clean();
}

/// Between them they use each interface that the contract gained in 1.1.
#[test]
fn the_components_of_1_1_still_conform() {
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen/1.1/plugins");
    let project = Project::new();
    for name in ["acp", "gitea", "proof", "task-files"] {
        let file = frozen.join(name).with_extension("wasm");
        project.ralph(&["plugin", "test", file.to_str().unwrap()]).exits(0);
    }
}

/// It was killed with US-1 done, and with turns on US-2 and US-3 under way in two worktrees.
#[test]
fn a_parallel_run_of_1_0_is_resumed_with_the_work_in_its_worktrees() {
    const RECORDED_WORKTREES: &str = "/tmp/frozen/cache/ralph/worktrees/82fe6cdf5ef00303";
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen/1.0-parallel");
    let project = Project::without_commits();
    let bundle = frozen.join("project.bundle");
    project.git(&["fetch", "--quiet", bundle.to_str().unwrap(), "refs/*:refs/*"]);
    project.git(&["switch", "--quiet", "ralph/work"]);
    let git_directory = project.root.join(".git");
    copy_folder(&project, &frozen.join("state"), &git_directory.join("ralph"));

    let digest = format!("{:x}", Sha256::digest(git_directory.to_str().unwrap()));
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
    let worktrees = cache.join("ralph/worktrees").join(&digest[..16]);
    for name in ["1", "2"] {
        let stored = frozen.join("worktrees").join(name);
        let commit = fs::read_to_string(stored.join("HEAD")).unwrap();
        let path = worktrees.join(name);
        project.git(&["worktree", "add", "--detach", path.to_str().unwrap(), commit.trim()]);
        copy_folder(&project, &stored.join("files"), &path);
        let record = git_directory.join("worktrees").join(name).join("ralph-setup.json");
        fs::copy(stored.join("ralph-setup.json"), record).unwrap();
    }
    let journal = ".git/ralph/runs/1/journal.jsonl";
    let moved = project.read(journal).replace(RECORDED_WORKTREES, worktrees.to_str().unwrap());
    project.write(journal, moved);

    assert_eq!(project.states(), "done open open open");
    let script = r#"rm -f broken; [ "$RALPH_STORY" = US-4 ] && work; claim"#;
    project.rescript(script).ralph(&["resume"]).exits(0).never_says("setting up");
    assert_eq!(project.read("US-2.txt"), "first turn\nsecond turn\n");
    assert_eq!(project.read("US-3.txt"), "cut off\n");
    assert_holds(&project.read("progress.txt"), &["learned in US-1", "learned in US-3"]);
    assert_eq!(project.commits().len(), 4);
    assert!(!project.exists("prepared") && !worktrees.exists());
    project.assert_clean();
}
