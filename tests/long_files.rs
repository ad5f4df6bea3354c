//! A long plan and log, and a large repository, take a shorter way to a commit. It must be the
//! commit that git would make.

use std::os::unix::fs::PermissionsExt;

use crate::support::Project;

const LEARNS: &str = r#"work; [ $turn = 2 ] && echo learned >> progress.txt; claim"#;

fn long_log() -> String {
    (0..8000).map(|number| format!("## 2026-01-01 - X-{number}\nAn entry.\n---\n")).collect()
}

#[track_caller]
fn run_three(project: &Project, flags: &[&str]) {
    project.commit("log").ralph(&[&["run", "--max-iterations", "3"], flags].concat()).exits(1);
    project.git(&["fsck", "--strict"]);
    project.assert_clean();
    for name in ["prd.json", "progress.txt"] {
        let by_git = project.git(&["hash-object", name]);
        assert_eq!(project.git(&["rev-parse", &format!("HEAD:{name}")]), by_git, "{name}");
    }
    assert_eq!(project.read("prd.json").matches("true").count(), 3);
}

#[test]
fn they_are_committed_whole_and_compressed() {
    for flags in [&[][..], &["--jobs", "2"]] {
        let (project, log) = (Project::looping(1000, LEARNS), long_log());
        run_three(project.write("progress.txt", &log), flags);
        let committed = project.git(&["show", "HEAD:progress.txt"]);
        let added = committed.strip_prefix(&log).unwrap();
        assert_eq!(["Verified", "learned"].map(|word| added.matches(word).count()), [3, 1]);
        assert_eq!(project.read(".git/ralph/runs/1/kept/progress.txt").trim_end(), committed);
        let files = project.git(&["ls-tree", "--name-only", "HEAD"]);
        assert_eq!(files.lines().filter(|name| name.starts_with("US-")).count(), 3);
        assert!(stored_log(&project).len() < log.len() as u64 / 4);
    }
}

#[test]
fn what_git_converts_is_left_to_git() {
    for (attributes, line_end) in [("filter=upper", "\n"), ("text", "\r\n"), ("-filter text", "\n")]
    {
        let project = Project::looping(4, "work; claim");
        project.git(&["config", "filter.upper.clean", "tr a-z A-Z"]);
        project.write(".gitattributes", format!("progress.txt {attributes}\n"));
        run_three(project.write("progress.txt", long_log().replace('\n', line_end)), &[]);
    }
}

#[test]
fn a_shared_repository_stays_shared() {
    let project = Project::looping(4, "work; claim");
    project.git(&["init", "--quiet", "--shared=0660"]);
    run_three(project.write("progress.txt", long_log()), &[]);
    assert_eq!(stored_log(&project).permissions().mode() & 0o777, 0o440);
}

#[test]
fn a_large_repository_gets_the_same_commits_and_reflog() {
    let [small, large] = [0, 2000].map(|files| {
        let project = Project::looping(4, "work; claim");
        (0..files).for_each(|number| _ = project.write(&format!("src/{number:0>200}"), ""));
        run_three(&project, &[]);
        project.git(&["log", "-3", "--walk-reflogs", "--name-status", "--format=%gs %an %ce %B"])
    });
    assert_eq!(small, large);
}

fn stored_log(project: &Project) -> std::fs::Metadata {
    let id = project.git(&["rev-parse", "HEAD:progress.txt"]);
    project.root.join(".git/objects").join(&id[..2]).join(&id[2..]).metadata().unwrap()
}
