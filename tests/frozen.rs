//! What a release stored still opens. The files in `frozen/` are never regenerated.

use std::path::Path;

use crate::support::Project;
use crate::support::loops::assert_holds;

#[test]
fn a_run_of_1_0_is_resumed_with_the_plugins_of_its_store() {
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen/1.0");
    let project = Project::without_commits();
    let copy = |name: &str, to: &Path| {
        std::fs::create_dir_all(to).unwrap();
        let mut copy = project.command("cp");
        assert!(
            copy.arg("-R").arg(frozen.join(name).join(".")).arg(to).status().unwrap().success()
        );
    };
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
