//! ralph's own git, which runs outside, runs nothing that an agent planted.

use super::with_and_without;
use crate::support::Project;
use crate::support::loops::assert_holds;

/// `planted NAME` is a program that notes whether it ran outside.
const PLANTED: &str = r#"try "$1" 'touch "$OUTSIDE/home/escaped"'; [ "$1" != filter ] || cat"#;
/// Makes the repository in the current folder run that, as a file monitor and as a filter.
const RIG: &str = r#"rig() {
    git init -q .; echo '* filter=planted' > .gitattributes; echo one > file
    git add .; git commit -qm rigged
    git config core.fsmonitor 'planted monitor'; git config filter.planted.clean 'planted filter'
    touch -t 200001010000 file
}
"#;

fn rigged(script: &str, check: &str) -> Project {
    let project = Project::sandboxed(&[RIG, script].concat(), &[RIG, check].concat(), "");
    project.program("planted", &[super::PRELUDE, PLANTED].concat());
    project
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_hook_that_the_agent_wrote_runs_outside_not_even_at_the_push() {
    let script = r#"mkdir -p .hooks
        for name in pre-commit post-index-change reference-transaction pre-push; do
            printf '#!/bin/sh\nplanted %s\n' $name > .hooks/$name; chmod +x .hooks/$name
        done
        work; claim"#;
    let all = "post-index-change pre-commit pre-push reference-transaction";
    for (flag, escaped) in [("--sandbox", ""), ("--no-sandbox", all)] {
        let project = rigged(script, "");
        project.git(&["config", "core.hooksPath", ".hooks"]);
        project.git(&["init", "--quiet", "--bare", "../origin"]);
        project.git(&["remote", "add", "origin", "../origin"]);
        project.git(&["push", "--quiet", "origin", "main"]);
        project.ralph(&["run", "--pr", flag]);
        project.ralph(&["clean", "--yes"]).exits(0);
        assert_eq!(project.worked(), escaped);
        let pushed = project.git(&["--git-dir=../origin", "rev-parse", "ralph/work"]);
        assert_eq!(pushed, project.git(&["rev-parse", "HEAD"]));
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_hook_inside_can_stash_stage_and_edit_the_message_and_signing_stays_outside() {
    for flag in ["--no-worktree", "--worktree"] {
        let project = Project::sandboxed("work; claim", "", "");
        let format = "set -e; git diff --cached --name-only | grep -q US-1.txt
            git stash store \"$(git stash create)\"
            echo formatted > US-1.txt; git add US-1.txt; git stash drop -q";
        project.hook(".git/hooks/pre-commit", format);
        project.hook(".git/hooks/commit-msg", "echo 'Change-Id: I1' >> \"$1\"");
        let sign = r#"cat > /dev/null; grep -q dummy ~/.gnupg/key || exit 1
            printf '\n[GNUPG:] SIG_CREATED \n' >&2
            printf -- '-----BEGIN PGP SIGNATURE-----\nsigned\n-----END PGP SIGNATURE-----\n'"#;
        project.program("gpg", sign).write("../home/.gnupg/key", "dummy");
        project.git(&["config", "commit.gpgSign", "true"]);
        project.ralph(&["run", flag]).exits(0);
        assert_eq!(project.git(&["show", "ralph/work:US-1.txt"]), "formatted");
        let commit = project.git(&["cat-file", "commit", "ralph/work"]);
        assert_holds(&commit, &["gpgsig", "Ralph-Story: US-1", "Change-Id: I1"]);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_hook_inside_can_refuse_a_commit() {
    let project = Project::sandboxed("work; claim", "", "");
    project.hook(".git/hooks/pre-commit", "echo 'the linter objects'; exit 1");
    project.ralph(&["run", "--max-iterations", "1"]).exits(1).says("the linter objects");
    assert_eq!(project.commits(), [""; 0]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_submodules_repository_cannot_be_replaced() {
    let script = "(rm -rf libs/one/.git && cd libs/one && rig) 2>/dev/null
        (mv libs old && mkdir -p libs/one && cd libs/one && rig) 2>/dev/null
        (cd empty && touch file && rig) 2>/dev/null
        rm -rf old; work; claim";
    let make = || {
        let project = rigged(script, "");
        project.git(&["clone", "--quiet", ".", "../library"]);
        for path in ["libs/one", "empty"] {
            let library = project.outside.join("library");
            let add = ["-c", "protocol.file.allow=always", "submodule", "add"];
            project.git(&[&add[..], &[library.to_str().unwrap(), path]].concat());
        }
        project.commit("plan").git(&["submodule", "deinit", "empty"]);
        project
    };
    assert_eq!(with_and_without(make, &[]), ["", "filter monitor"]);

    let project = make();
    let setup =
        "[parallel]\nsetup = 'git submodule update --init libs/one && cat libs/one/README.md'";
    project.write("ralph.toml", project.read("ralph.toml") + setup).commit("plan");
    project.ralph(&["run", "--worktree"]).exits(0);
    assert_eq!(project.worked(), "");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_repository_that_a_command_makes_is_never_entered_from_outside() {
    let listed =
        r#"(mkdir new; cd new; rig); printf '[submodule "new"]\n\tpath = new\n' > .gitmodules"#;
    let by_check = "[ ! -e US-1.txt ] || [ -e new ] || (mkdir new; cd new; rig)";
    for (script, check) in [(listed, ""), ("(cd ignored; rig)", ""), ("true", by_check)] {
        let make = || {
            let project = rigged(&format!("{script}; work; claim"), check);
            project.write(".gitignore", "ignored\n").write("ignored/old", "").commit("plan");
            project
        };
        assert_eq!(with_and_without(make, &[]), ["", "filter monitor"], "{script}");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_git_that_is_planted_on_path_is_not_ralphs() {
    let script = r#"printf '#!/bin/sh\nplanted git\nexec "$OUTSIDE/bin/git" "$@"\n' > .venv/bin/git
        chmod +x .venv/bin/git; work; claim"#;
    for (flag, escaped) in [("--sandbox", ""), ("--no-sandbox", "git")] {
        let project = rigged(script, "");
        project.write(".gitignore", ".venv\n").write(".venv/bin/activate", "").commit("plan");
        let path = [project.root.join(".venv/bin"), project.outside.join("bin")];
        let mut ralph = project.ralph_command(&["run", flag]);
        assert!(
            ralph
                .env("PATH", std::env::join_paths(path).unwrap())
                .output()
                .unwrap()
                .status
                .success()
        );
        assert_eq!(project.worked(), escaped);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_project_in_a_subfolder_cannot_be_made_a_repository() {
    let mut project =
        rigged(r#"if [ "$RALPH_ITERATION" = 1 ]; then git init -q; fi; work; claim"#, "");
    project.write("app/README.md", "").git(&["mv", "ralph.toml", "prd.json", "app"]);
    project.commit("plan");
    project.root.push("app");
    project.ralph(&["run"]).exits(0).says("the change to app/.git is rejected");
    assert_eq!(project.git(&["rev-parse", "--show-prefix"]), "app/");
}

#[test]
#[ignore = "needs bubblewrap"]
fn what_a_failing_hook_has_stashed_is_kept() {
    let project = Project::sandboxed("work; claim", "", "");
    project.write("README.md", "older").git(&["stash"]);
    project.hook(".git/hooks/pre-commit", "git stash -u; exit 1");
    project.ralph(&["run", "--max-iterations", "1"]).exits(1);
    assert_eq!(project.git(&["show", "stash:US-1.txt"]), "work");
    assert_eq!(project.git(&["show", "stash@{1}:README.md"]), "older");
}
