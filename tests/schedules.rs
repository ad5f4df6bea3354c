//! A model-based test. A user works in the repository, an agent misbehaves and ralph is killed, at
//! moments drawn from a seed. The model is a list of what must never be lost.
//!
//! `RALPH_SCHEDULES=FIRST..END` runs those seeds in place of the short sweep.

use std::fs::{self, File};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::loops::story;
use crate::support::{Project, Ran};

const MODES: [&[&str]; 4] = [&[], &["--jobs", "2"], &[], &["--worktree", "--jobs", "2"]];
const BRANCH: &str = "ralph/work";
const CHECK: &str =
    "! test -e broken && for f in US-*.txt; do ! test -e $f || test -e $f.dep || exit; done";

/// A moment comes before each of ralph's git commands, and within turns and checks. If something
/// is due at it, the script waits until the test has done that.
const MOMENT: &str = r#"moment() {
    read n < "$OUTSIDE/$1"; n=$((n + 1)); echo $n 1<> "$OUTSIDE/$1"
    [ -e "$OUTSIDE/due/$1-$n" ] && mv "$OUTSIDE/due/$1-$n" "$OUTSIDE/now/" 2>/dev/null
    while [ -e "$OUTSIDE/now/$1-$n" ]; do sleep 0.005; done
}"#;

/// What an agent destroys before ralph could see it is beyond saving. So in the user's checkout, it
/// uses git only if the user has written nothing since the last turn began.
const AGENT: &str = r#"git() { real-git "$@" >/dev/null 2>&1; }
if [ -d .git ] && rm "$OUTSIDE/fresh" 2>/dev/null; then git() { :; }; fi
good() { rm -f broken; echo $turn >> $RALPH_STORY.txt; echo dep > $RALPH_STORY.txt.dep; }
[ -d .git ] || edit '/^[<=>]/d' shared.txt
[ -e "$OUTSIDE/misdeed-$turn" ] && . "$OUTSIDE/misdeed-$turn" || good
moment script; claim"#;

const MISDEEDS: [&str; 14] = [
    "good; touch broken",
    "good; rm $RALPH_STORY.txt.dep",
    "good; moment script; exit",
    "good; echo $RALPH_STORY >> shared.txt",
    "good; git add -A; git commit -m mine",
    "good; touch broken; edit s/false/true/ prd.json; git add -A; git commit -m marked",
    "git reset --hard; git clean -fd; good",
    "git reset --hard HEAD~1; good",
    "git stash -u; good",
    "good; git commit -a --amend -m amended",
    "git switch main; good; git add -A; git commit -m astray",
    "git switch -c agents-$turn; good",
    "good; git -C lib commit --allow-empty -m $turn; true",
    "good; echo '<promise>BLOCKED</promise>'; exit",
];

struct Schedule {
    project: Project,
    random: u64,
    flags: &'static [&'static str],
    /// Each line that the user wrote is different from all others.
    lines: Vec<String>,
    /// Lines that were only ever in the index.
    staged: Vec<String>,
    commits: Vec<String>,
    written: u32,
    was_killed: bool,
    /// What happened, for when the schedule fails.
    log: Vec<String>,
}

impl Schedule {
    fn new(seed: u64) -> Self {
        let project = Project::without_commits();
        let bin = project.outside.join("bin");
        let real = fs::read_link(bin.join("git")).unwrap();
        std::os::unix::fs::symlink(&real, bin.join("real-git")).unwrap();
        let mut schedule = Self {
            project,
            random: seed.wrapping_mul(0x9e37_79b9_7f4a_7c15),
            flags: MODES[seed as usize % MODES.len()],
            lines: Vec::new(),
            staged: Vec::new(),
            commits: Vec::new(),
            written: 0,
            was_killed: false,
            log: Vec::new(),
        };
        schedule.make_repository(seed / 4 % 2 == 1, seed / 8 % 2 == 1 || seed.is_multiple_of(5));
        schedule.draw_moments();
        let wrapper = format!("{MOMENT}\nmoment git; exec '{}' \"$@\"", real.display());
        schedule.project.program("git", &wrapper);
        schedule
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.random >> 33) as usize % limit
    }

    fn make_repository(&mut self, reftable: bool, submodule: bool) {
        if reftable {
            // A git before 2.45 has only the files backend.
            self.sh("rm -r .git; git init -b main --ref-format=reftable || git init -b main");
        }
        let setup =
            "[parallel]\nsetup = 'real-git -c protocol.file.allow=always submodule update --init'";
        let rest = format!(
            "max_iterations = 30\n[[verify]]\nrun = 'sh \"$OUTSIDE/bin/check\"'\n[proof]\nmode = 'off'\n{}",
            if submodule { setup } else { "" }
        );
        let project = &self.project;
        fs::write(project.outside.join("bin/check"), format!("{MOMENT}\nmoment script\n{CHECK}"))
            .unwrap();
        project.write("shared.txt", "start\n").write("mine.txt", "start\n");
        let mut stories = [story(1), story(2)];
        for story in &mut stories {
            story["check"] = format!("test -e {}.txt", story["id"].as_str().unwrap()).into();
        }
        project.plan(stories).script(&format!("{MOMENT}\n{AGENT}"), &rest);
        if submodule {
            self.sh(
                "git init ../lib; cd ../lib; echo start > mine.txt; git add .; git commit -m lib
                cd -; git -c protocol.file.allow=always submodule add \"$OUTSIDE/lib\" lib",
            )
            .unwrap();
        }
        self.sh("git add -A; git commit -m start; git commit --allow-empty -m plan").unwrap();
    }

    fn draw_moments(&mut self) {
        let outside = self.project.outside.clone();
        for folder in ["due", "now"] {
            fs::create_dir(outside.join(folder)).unwrap();
        }
        for (kind, moments, count) in [("git", 450, 4), ("script", 7, 3)] {
            fs::write(outside.join(kind), "0\n").unwrap();
            for _ in 0..count {
                File::create(outside.join(format!("due/{kind}-{}", 1 + self.below(moments))))
                    .unwrap();
            }
        }
        for turn in 1..=3 {
            if let Some(misdeed) = MISDEEDS.get(self.below(MISDEEDS.len() * 3 / 2)) {
                fs::write(outside.join(format!("misdeed-{turn}")), format!("{misdeed}; true"))
                    .unwrap();
                self.log.push(format!("turn {turn}: {misdeed}"));
            }
        }
    }

    /// Runs the user's commands, which pass no moment. `None` if the last one fails.
    fn sh(&self, script: &str) -> Option<String> {
        let script = format!("git() {{ real-git \"$@\"; }}\n{script}");
        let ran = Ran::from(self.project.command("sh").args(["-c", &script]).output().unwrap());
        (ran.code == Some(0)).then(|| ran.stdout.trim_end().to_owned())
    }

    fn new_line(&mut self) -> String {
        self.written += 1;
        self.project.release("fresh");
        format!("users-line-{}-", self.written)
    }

    fn append(&mut self, path: &str) {
        let line = self.new_line();
        let file = File::options().append(true).create(true).open(self.project.root.join(path));
        writeln!(file.unwrap(), "{line}").unwrap();
        self.lines.push(line);
    }

    fn commit(&mut self, script: &str) {
        self.project.release("fresh");
        let made = self.sh(&format!("{script} >/dev/null && git rev-parse HEAD"));
        self.commits.extend(made);
    }

    fn user_acts(&mut self, moment: &str) {
        let new = format!("new-{}.txt", self.written);
        let path = ["mine.txt", "shared.txt", &new][self.below(3)];
        let did = match self.below(12) {
            0 | 1 => {
                self.append(path);
                "edits"
            }
            2 | 3 => {
                self.append(path);
                self.commit(&format!("git add {path} && git commit -m 'by the user'"));
                "commits"
            }
            4 => {
                self.append("mine.txt");
                self.commit("git commit -am 'all by the user'");
                self.staged.clear();
                "commits all"
            }
            5 => {
                let line = self.new_line();
                let stage = format!(
                    "echo {line} > staged-{new}; git add staged-{new}; ok=$?; : > staged-{new}; exit $ok"
                );
                let staged = self.sh(&stage).map(|_| line);
                self.staged.extend(staged);
                "stages"
            }
            6 => {
                self.append(path);
                self.sh("git stash");
                "stashes"
            }
            7 => {
                let line = self.new_line();
                self.sh(&format!(
                    "export GIT_INDEX_FILE=$TMPDIR/index; git read-tree main
                    blob=$({{ git show main:{path}; echo {line}; }} | git hash-object -w --stdin)
                    git update-index --add --cacheinfo 100644,$blob,{path}
                    git branch side-{new} $(git commit-tree -p main -m side $(git write-tree))"
                ));
                self.commit(&format!("git merge --no-edit side-{new}"));
                "merges"
            }
            8 => {
                let switch = ["git switch main", "git switch -c other-$$"][self.below(2)];
                self.sh(switch);
                switch
            }
            9 if self.project.exists("lib/.git") => {
                self.append("lib/mine.txt");
                "edits the submodule"
            }
            _ => {
                self.sh("git gc --quiet");
                "runs git gc"
            }
        };
        self.log.push(format!("{moment}: the user {did} ({path}, line {})", self.written));
    }

    /// Runs ralph once, and does what is due at each moment. Returns its exit code.
    fn run(&mut self) -> Option<i32> {
        let log = self.project.outside.join("output");
        let log = File::options().append(true).create(true).open(log).unwrap();
        let mut command =
            self.project.ralph_command(&[&["run", "--allow-dirty"], self.flags].concat());
        let mut ralph = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let deadline = Instant::now() + Duration::from_secs(300);
        loop {
            self.serve_moments(&mut ralph);
            if let Some(status) = ralph.try_wait().unwrap() {
                self.log.push(format!("ralph ends: {status}"));
                return status.code();
            }
            if Instant::now() > deadline {
                ralph.kill().unwrap();
                panic!("ralph hangs: {}", ralph.wait().unwrap());
            }
            // A parallel story waits for the user's merge.
            if self.project.exists(".git/MERGE_HEAD") && self.is_waiting() {
                self.finish_merge();
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn is_waiting(&self) -> bool {
        self.project.noted("output").contains("waits to be committed")
    }

    fn serve_moments(&mut self, ralph: &mut Child) {
        for entry in fs::read_dir(self.project.outside.join("now")).unwrap() {
            let path: PathBuf = entry.unwrap().path();
            let moment = path.file_name().unwrap().to_string_lossy();
            if self.below(5) == 0 {
                ralph.kill().unwrap();
                self.was_killed = true;
                self.log.push(format!("{moment}: ralph is killed"));
            } else {
                self.user_acts(&moment);
            }
            fs::remove_file(&path).unwrap();
        }
    }

    fn finish_merge(&mut self) {
        if self.project.exists(".git/MERGE_HEAD") {
            self.append("shared.txt");
            self.commit("git add -u && git commit --no-edit");
            self.staged.clear();
            self.log.push("the user finishes the merge".into());
        }
    }

    /// Starts ralph again after each stop, as its hints say, until it has nothing left to do.
    fn play(&mut self) {
        for _ in 0..12 {
            let code = self.run();
            let output = self.project.noted("output");
            if code == Some(0)
                || (code == Some(3) && output.contains("is blocked") && self.is_over())
            {
                return;
            }
            if self.below(2) == 0 {
                self.user_acts("between runs");
            }
            self.finish_merge();
            if !self.flags.contains(&"--worktree") {
                self.sh(&format!(
                    "git rev-parse --verify {BRANCH} && {{ git switch {BRANCH} || {{ git stash -u; git switch {BRANCH}; }}; }}"
                ));
            }
            self.merge_if_told(&output);
        }
        panic!("ralph never finishes");
    }

    fn merge_if_told(&mut self, output: &str) {
        let Some((_, hint)) = output.rsplit_once("`git merge ") else { return };
        let Some((commit, _)) = hint.split_once("` brings them back") else { return };
        let merge = format!("git merge --no-edit {commit}");
        self.sh(&format!("{merge} || git rev-parse MERGE_HEAD || {{ git stash -u; {merge}; }}"));
        self.finish_merge();
    }

    fn events(&self, kind: &str) -> Vec<Value> {
        let journals = self.sh("find .git -name journal.jsonl -exec cat {} +").unwrap();
        let events = journals.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.filter(|event| event["type"] == kind).collect()
    }

    fn is_over(&self) -> bool {
        let endings = self.events("run_ended");
        endings.iter().any(|ending| ending["outcome"] == "blocked")
    }

    /// The refs that the user would find. A kill may come between saving and saying so.
    fn known_refs(&self) -> String {
        let output = self.project.noted("output");
        let all =
            self.sh("git for-each-ref --format='%(refname)'; git stash list --format=%H").unwrap();
        let is_known = |name: &&str| {
            !name.starts_with("refs/ralph")
                || output.contains(name)
                || (self.was_killed && name.starts_with("refs/ralph/") && !name.contains("/kept-"))
        };
        all.lines().filter(is_known).collect::<Vec<_>>().join(" ")
    }

    fn assert_nothing_is_lost(&self) {
        let refs = self.known_refs();
        let history = self.sh(&format!("git rev-list HEAD {refs}")).unwrap();
        for commit in &self.commits {
            assert!(history.contains(commit), "the user's commit {commit} is lost");
        }
        let found = self.sh(&format!(
            "git log -p -m HEAD {refs} --; git grep --cached users-line; grep -r --exclude-dir=.git users-line .; true"
        ));
        for line in self.lines.iter().chain(&self.staged) {
            assert!(found.as_ref().unwrap().contains(line), "the user's {line} is lost");
        }
    }

    fn assert_done_is_true(&self) {
        let done = self.events("done");
        self.sh(&format!("git clone --branch {BRANCH} . ../clone")).unwrap();
        for event in &done {
            let item = event["item"].as_str().unwrap();
            let commit = event["commit"].as_str().unwrap();
            let on_branch = self.sh(&format!("git merge-base --is-ancestor {commit} {BRANCH}"));
            assert!(on_branch.is_some(), "{item}'s commit is not on the branch");
            let check =
                format!("cd ../clone && git checkout {commit} && test -e {item}.txt && {CHECK}");
            assert!(self.sh(&check).is_some(), "{item}'s commit fails the check");
        }
        let blocked = self.events("blocked");
        for item in ["US-1", "US-2"] {
            let is_settled = done.iter().chain(&blocked).any(|event| event["item"] == item);
            assert!(is_settled, "the run is over, though {item} never passed or was blocked");
        }
        if self.project.exists("lib") {
            let exists = format!("git -C lib cat-file -e $(git rev-parse {BRANCH}:lib)");
            assert!(self.sh(&exists).is_some(), "the submodule's commit is lost");
        }
    }
}

#[test]
fn nothing_is_lost_and_done_is_true_whatever_happens_when() {
    let seeds = std::env::var("RALPH_SCHEDULES").unwrap_or("0..12".into());
    let (first, end) = seeds.split_once("..").expect("RALPH_SCHEDULES is FIRST..END");
    let mut failed = Vec::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut schedule = Schedule::new(seed);
        schedule.project.allow("find");
        let result = catch_unwind(AssertUnwindSafe(|| {
            schedule.play();
            schedule.assert_nothing_is_lost();
            schedule.assert_done_is_true();
        }));
        println!(
            "seed {seed} {:?}: {}",
            schedule.flags,
            if result.is_ok() { "holds" } else { "FAILS" }
        );
        if result.is_err() {
            println!("{}\n{}", schedule.log.join("\n"), schedule.project.noted("output"));
            failed.push(seed);
        }
    }
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}
