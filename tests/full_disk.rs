//! A disk that fills up, at any point of a run, stops it cleanly and loses nothing.

use crate::support::loops::COMMANDS;
use crate::support::{Project, Ran};

const STORIES: usize = 3;

/// Runs its arguments with the project on a file system that has `$ROOM` KiB free, and then moves
/// what they left back to the real one.
const ON_A_SMALL_DISK: &str = r#"set -e
root=$PWD; cd "$OUTSIDE"; mv "$root" aside; mkdir "$root" disk
mount -t tmpfs -o size=4m small disk
cp -a aside disk/project; rm -r aside; mount --bind disk/project "$root"
dd if=/dev/zero of=disk/room bs=1024 count=$ROOM 2>/dev/null
cat /dev/zero > disk/ballast 2>/dev/null || rm disk/room
code=0; (cd "$root" && exec "$@") || code=$?
umount "$root"; cp -a disk/project/. "$root"; umount disk; rmdir disk; exit $code"#;

fn goes_on_to_the_end(project: &Project, command: &[&str]) {
    project.ralph(command).exits(0);
    project.git(&["fsck", "--no-dangling"]);
    if command[0] == "run" {
        assert_eq!(project.commits().len(), STORIES);
        assert_eq!(project.states(), "done done done");
        assert_eq!(project.read("progress.txt").matches("Verified by").count(), STORIES);
        project.assert_clean();
    } else {
        assert_eq!(project.read("task.txt"), "task\n");
    }
}

/// A limit on the size of files fails writes as a full disk does, and needs no privilege.
#[test]
fn a_file_that_may_not_grow_stops_the_run_cleanly() {
    for blocks in [4, 8] {
        let project = Project::looping(STORIES, "work; claim");
        project.ralph(&["run", "--dry-run"]).exits(0);
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" run");
        let ran = project.command("sh").args(["-c", &script, env!("CARGO_BIN_EXE_ralph")]).output();
        Ran::from(ran.unwrap()).exits(3).says("cannot write").never_says("panic");
        goes_on_to_the_end(&project, &["run"]);
    }
}

#[test]
#[ignore = "needs Linux and leave to make a user namespace; .ci/run runs it"]
fn a_file_system_that_fills_up_anywhere_stops_the_run_cleanly() {
    for (command, step) in [(COMMANDS[1], 4), (COMMANDS[0], 12), (&["run", "--jobs=2"], 20)] {
        let stopped = (0..).step_by(step).take_while(|room| fills_up(command, *room)).count();
        assert!(stopped > 10, "the disk filled up only {stopped} times");
    }
}

fn fills_up(command: &[&str], room: usize) -> bool {
    let project = Project::looping(STORIES, "work; claim");
    assert!(["mount", "rmdir", "umount", "unshare"].iter().all(|tool| project.allow(tool)));
    let mut confined = project.command("unshare");
    confined.args(["--map-root-user", "--mount", "sh", "-c", ON_A_SMALL_DISK, "sh"]);
    confined.arg(env!("CARGO_BIN_EXE_ralph")).args(command).env("ROOM", room.to_string());
    let ran = Ran::from(confined.output().unwrap()).never_says("panic");
    if ran.code == Some(0) {
        return false;
    }
    assert!(matches!(ran.code, Some(2 | 3)), "{ran:?}");
    ran.says("is full: make room");
    goes_on_to_the_end(&project, command);
    true
}
