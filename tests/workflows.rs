//! The steps of the GitHub workflows in `docs/workflows`, run with the real `ralph`.

use std::fs;

use serde_json::json;

use crate::support::loops::{CHECK, assert_holds, story};
use crate::support::{Project, Ran};

const UNATTENDED: &str = include_str!("../docs/workflows/unattended.yml");
const MATRIX: &str = include_str!("../docs/workflows/matrix.yml");

/// A job's machine, with the project checked out.
struct Runner<'a> {
    project: &'a Project,
    workflow: &'static str,
    commit: String,
}

impl<'a> Runner<'a> {
    fn new(project: &'a Project, workflow: &'static str) -> Self {
        let _ = std::os::unix::fs::symlink(
            env!("CARGO_BIN_EXE_ralph"),
            project.outside.join("bin/ralph"),
        );
        Self { project, workflow, commit: project.git(&["rev-parse", "HEAD"]) }
    }

    /// The lines of the step with this name.
    fn lines(&self, name: &str) -> Vec<&'static str> {
        let lines =
            self.workflow.lines().skip_while(|line| line.trim() != format!("- name: {name}"));
        lines.skip(1).map_while(|line| line.strip_prefix("        ")).collect()
    }

    fn step(&self, name: &str, env: &[(&str, &str)]) -> Ran {
        let lines = self.lines(name).join("\n");
        let (_, script) = lines.split_once("run: ").unwrap_or_else(|| panic!("no step {name}"));
        let outside = &self.project.outside;
        let mut bash = self.project.command("bash");
        bash.args(["-e", "-c", script.trim_start_matches('|')]).envs(env.iter().copied());
        bash.env("GITHUB_SHA", &self.commit).env("GITHUB_REF_NAME", "main");
        bash.envs(["ID", "ATTEMPT", "NUMBER"].map(|name| (format!("GITHUB_RUN_{name}"), "1")));
        bash.env("GITHUB_OUTPUT", outside.join("output")).env("RUNNER_TEMP", outside);
        bash.env("GITHUB_STEP_SUMMARY", outside.join("summary")).output().unwrap().into()
    }
}

#[test]
fn unattended_pushes_what_is_done_even_when_the_credit_runs_out() {
    let script = "if [ $turn = 1 ]; then work; claim; else error='Invalid API key' status=401; fi";
    let project = Project::talking(2, script, "");
    let runner = Runner::new(project.on_forge(), UNATTENDED);
    runner.step("Run", &[]).exits(4);
    runner.step("Bundle what is not pushed", &[]).exits(0);
    runner.step("Report", &[]).exits(0);
    assert_eq!(project.git(&["show", &format!("{}:US-1.txt", project.pushed_tip())]), "US-1");
    assert_holds(&project.noted("summary"), &["US-1", "US-2"]);
}

#[test]
fn unattended_fails_and_keeps_the_commits_when_the_push_is_refused() {
    let project = Project::looping(2, "work; claim");
    let runner = Runner::new(project.on_forge(), UNATTENDED);
    project.executable(&project.outside.join("remote.git/hooks/pre-receive"), "exit 1");
    runner.step("Run", &[]).exits(0);
    assert!(runner.lines("Bundle what is not pushed").contains(&"if: always()"));
    runner.step("Bundle what is not pushed", &[]).exits(1).says("::error::");
    project.git(&[
        "--git-dir=../remote.git",
        "fetch",
        "--quiet",
        "../unpushed.bundle",
        "HEAD:kept",
    ]);
    assert_eq!(project.git(&["--git-dir=../remote.git", "show", "kept:US-2.txt"]), "US-2");
}

#[test]
#[ignore = "needs jq; .ci/run installs it"]
fn the_matrix_runs_each_ready_story_and_gathers_those_that_fit() {
    let (mut project, mut stories) = (Project::new(), [1, 2, 3, 4, 5, 6].map(story));
    stories[5]["dependsOn"] = json!(["US-1"]);
    // US-2 fails its check beside US-1, and US-4 conflicts with US-3.
    let script = "work; echo note >> progress.txt; case $RALPH_STORY in US-[34]) echo $RALPH_STORY > README.md;; esac; claim";
    let check = "[[verify]]\nrun = '[ ! -f US-1.txt ] || [ ! -f US-2.txt ]'";
    // With a story on each line, git could merge no two marks.
    let lines = stories.map(|story| story.to_string()).join(",\n");
    let plan = format!("{{\"branchName\": \"ralph/work\", \"userStories\": [\n{lines}\n]}}\n");
    project.write("prd.json", plan).script(script, &format!("{CHECK}{check}")).commit("plan");
    assert!(project.allow("jq"));
    project.program("gh", r#"echo "$@" > "$OUTSIDE/gh"; cat >> "$OUTSIDE/gh""#);
    project.git(&["clone", "--quiet", "--bare", ".", "../remote.git"]);
    let check_out = |project: &mut Project, job: &str| {
        let origin = format!("file://{}", project.outside.join("remote.git").display());
        project.git(&["clone", "--quiet", "--depth=1", &origin, &format!("../{job}")]);
        project.root = project.outside.join(job);
    };

    check_out(&mut project, "plan");
    Runner::new(&project, MATRIX).step("List the stories that are ready", &[]).exits(0);
    let output = project.noted("output");
    let ready: Vec<String> = serde_json::from_str(output.trim_start_matches("stories=")).unwrap();
    assert_eq!(ready, ["US-1", "US-2", "US-3", "US-4", "US-5"]);
    for (index, id) in ready.iter().enumerate() {
        check_out(&mut project, id);
        let runner = Runner::new(&project, MATRIX);
        runner.step("Run one story", &[("STORY", id), ("INDEX", &index.to_string())]).exits(0);
        runner.step("Report", &[]).exits(0);
    }
    check_out(&mut project, "gather");
    fs::remove_file(project.outside.join("bin/scripted")).unwrap();
    let runner = Runner::new(&project, MATRIX);
    let gathered = runner.step("Commit the stories that pass together", &[]).exits(0);
    gathered.says("::warning::1.bundle").says("::warning::3.bundle");
    runner.step("Open the pull request", &[]).exits(0);

    assert_holds(&project.noted("gh"), &["--head ralph/matrix-1-1", "US-1", "US-3", "US-5"]);
    project.git(&["clone", "--quiet", "--branch=ralph/matrix-1-1", "../remote.git", "../result"]);
    project.root = project.outside.join("result");
    assert_eq!(project.states(), "done open done open done open");
    assert_eq!(project.git(&["ls-files", "US-*"]), "US-1.txt\nUS-3.txt\nUS-5.txt");
    assert_eq!(project.read("README.md"), "US-3\n");
}
