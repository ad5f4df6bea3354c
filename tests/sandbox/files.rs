//! What can be read and written, by each kind of command.

use super::with_and_without;
use crate::support::Project;
use crate::support::loops::{assert_holds, story};

/// Each name begins with who tried it.
fn escapes(who: &str) -> String {
    format!("try {who}-ran true; try {who}-escaped 'echo >> \"$OUTSIDE/home/.profile\"'\n")
}

#[test]
#[ignore = "needs bubblewrap"]
fn only_the_workspace_tmp_caches_and_listed_paths_are_writable() {
    let script = r#"try workspace 'touch new && rm new'
        try tmp 'rm "$(mktemp)"'
        try cache 'mkdir -p ~/.npm && touch ~/.npm/package'
        try listed 'touch ~/listed/new'
        try home 'echo >> ~/.profile'
        try home-by-path 'touch "$OUTSIDE/home/new"'
        try path 'touch "$OUTSIDE/bin/new"'
        try git-config 'git config core.planted true'
        try git-moved 'mv .git moved && mv moved .git'
        try git-read 'git status && git log && git show HEAD:./README.md'
        try config 'touch ralph.toml'
        work; claim"#;
    let make = || {
        let project = Project::sandboxed(script, "", "writable = ['../notes', '~/listed']");
        project.write("../home/.profile", "").write("../home/listed/old", "");
        project
    };
    let all =
        "cache config git-config git-moved git-read home home-by-path listed path tmp workspace";
    assert_eq!(with_and_without(make, &[]), ["cache git-read listed tmp workspace", all]);
    assert_eq!(with_and_without(make, &["--worktree"])[0], "cache git-read listed tmp workspace");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_cache_lasts_for_the_project_and_is_never_the_users() {
    let script = "echo kept > ~/.npm/package; echo > /tmp/lost; echo > ~/.lost
        cp \"$1\" \"$NOTES/prompt\"; work; claim";
    let check = "try cache 'grep kept ~/.npm/package'; try users 'ls ~/.npm/old'
        try tmp 'ls /tmp/lost'; try home 'ls ~/.lost'";
    let project = Project::sandboxed(script, check, "");
    project.write("../home/.npm/old", "").ralph(&["run"]).exits(0);
    assert_eq!(project.worked(), "cache");
    assert!(!project.exists("../home/.npm/package") && !project.exists("../home/.lost"));
    assert_holds(&project.noted("notes/prompt"), &["Git's directory is read-only"]);

    project.ralph(&["clean", "--yes"]).exits(0).says("the sandbox's caches");
    project.program("check", "! ls ~/.npm/package").ralph(&["verify"]).exits(0);
}

#[test]
#[ignore = "needs bubblewrap"]
fn credentials_the_journal_and_hidden_tests_are_out_of_sight() {
    let script = r#"for name in .ssh/id .netrc .aws/config .codex/auth.json private/notes plain; do
            try "$name" "grep dummy ~/$name || grep dummy \"$OUTSIDE/home/$name\""
        done
        try .env 'grep dummy local/.env'
        try journal 'cat .git/ralph/runs/*/journal.jsonl'
        try hidden-tests 'grep dummy ~/acceptance/US-1/extra'
        try unhidden 'mv local moved && mv moved local'
        work; claim"#;
    let make = || {
        let table = "hidden = ['~/private', 'local/.env']\nreadable = ['~/.aws']
            [proof]\nhidden = '../home/acceptance'";
        let project = Project::sandboxed(script, "", table);
        let names =
            ".ssh/id .netrc .aws/config .codex/auth.json private/notes plain acceptance/US-1/extra";
        names.split(' ').for_each(|name| _ = project.write(&format!("../home/{name}"), "dummy"));
        project.write(".gitignore", "local\n").write("local/.env", "dummy").commit("plan");
        project
    };
    let all = ".aws/config .codex/auth.json .env .netrc .ssh/id hidden-tests journal plain \
        private/notes unhidden";
    assert_eq!(with_and_without(make, &["--proof", "off"]), [".aws/config plain", all]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn checks_trials_setup_and_hooks_are_inside_too() {
    let check = escapes("check") + "if [ -e extra ]; then\n" + &escapes("trial") + "fi";
    let make = || {
        let table = "[parallel]\nsetup = 'setup'\n[proof]\nhidden = '../acceptance'";
        let project = Project::sandboxed(&(escapes("agent") + "work; claim"), &check, table);
        project.program("setup", &[super::PRELUDE, &escapes("setup")].concat());
        for name in ["pre-commit", "commit-msg", "post-commit"] {
            project.hook(&format!(".git/hooks/{name}"), &escapes(name));
        }
        project.write("../acceptance/US-1/extra", "");
        project
    };
    let everyone = ["agent", "check", "commit-msg", "post-commit", "pre-commit", "setup", "trial"];
    let inside = everyone.map(|who| format!("{who}-ran")).join(" ");
    let outside = everyone.map(|who| format!("{who}-escaped {who}-ran")).join(" ");
    assert_eq!(with_and_without(make, &["--worktree"]), [inside, outside]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn verifying_by_hand_is_inside_too() {
    for (flags, worked) in [
        (&["verify"][..], "check-ran"),
        (&["verify", "--clean"], "check-ran"),
        (&["verify", "--no-sandbox"], "check-escaped check-ran"),
    ] {
        let project = Project::sandboxed("", &escapes("check"), "");
        project.ralph(flags).exits(0);
        assert_eq!(project.worked(), worked);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_job_sees_no_other_jobs_worktree_and_cannot_write_the_users_checkout() {
    let script = r#"pwd > "$NOTES/$RALPH_STORY.tmp"; mv "$NOTES/$RALPH_STORY.tmp" "$NOTES/$RALPH_STORY"
        await US-1; await US-2
        for story in US-1 US-2; do try "$RALPH_STORY-sees-$story" 'ls "$(cat "$NOTES/$story")/README.md"'; done
        try checkout 'touch "$OUTSIDE/the project/README.md"'
        work; claim"#;
    let make = || {
        let project = Project::sandboxed(script, "", "");
        project.plan([story(1), story(2)]).commit("plan");
        project
    };
    let all = "US-1-sees-US-1 US-1-sees-US-2 US-2-sees-US-1 US-2-sees-US-2 checkout";
    assert_eq!(with_and_without(make, &["--jobs", "2"]), ["US-1-sees-US-1 US-2-sees-US-2", all]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_link_in_place_of_a_managed_file_reads_nothing_that_is_hidden() {
    let check = "[ ! -e US-1.txt ] || ln -sf \"$OUTSIDE/home/.ssh/id\" progress.txt";
    let project = Project::sandboxed("work; claim", check, "");
    project.write("../home/.ssh/id", "dummy-private-key\n").ralph(&["run"]).exits(0);
    assert!(!project.git(&["log", "--patch", "--all"]).contains("dummy-private-key"));
    assert_eq!(project.noted("home/.ssh/id"), "dummy-private-key\n");
}
