//! Projects with a plan and a scripted agent, and what tests want to know of their runs.

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Project, Ran, wait_until};

/// Fails while the file `broken` exists. It goes after `[limits]` keys.
pub const CHECK: &str = "\n[[verify]]\nrun = '! cat broken 2>/dev/null'\n";

/// The same test for both kinds of work.
pub const COMMANDS: [&[&str]; 2] = [&["run"], &["loop", "Write task.txt"]];

/// Each script knows its `$turn`, from 1, and these functions.
const PRELUDE: &str = r#"turn=1
while ! mkdir "$OUTSIDE/turn-$turn" 2>/dev/null; do turn=$((turn + 1)); done
cp "$1" "$OUTSIDE/turn-$turn/prompt"
echo "$RALPH_ROLE ${RALPH_STORY:-task}" >> "$OUTSIDE/turns"
work() { echo "${RALPH_STORY:-task}" > "${RALPH_STORY:-task}.txt"; }
claim() { echo '<promise>DONE</promise>'; }
hang() { echo $$ >> "$OUTSIDE/hanging"; sleep 600; }
await() { until [ -e "$OUTSIDE/$1" ]; do sleep 0.02; done; }
todos() { printf '%s' "$1" > "$RALPH_TODO_FILE"; }
"#;

/// Speaks the protocol of the `cc-compatible` adapter for a script, whose output is the message.
/// The script may set `tokens`, `cost`, `error` and `status`.
const TALKER: &str = r#"session=session-$$ tokens=100 cost=0.25 error= status=null
while [ $# -gt 0 ]; do [ "$1" = --resume ] && session=$2 resumed=$2; shift; done
cat > "$TMPDIR/prompt-$$"
set -- "$TMPDIR/prompt-$$"
echo "{\"type\":\"system\",\"subtype\":\"init\",\"session_id\":\"$session\",\"model\":\"m\"}"
. "$OUTSIDE/bin/talk" > "$TMPDIR/said-$$"
echo "$resumed" > "$OUTSIDE/turn-$turn/resumed"
said=$(sed 's/["\\]/\\&/g; s/$/\\n/' "$TMPDIR/said-$$" | tr -d '\n')
usage="{\"input_tokens\":$tokens,\"output_tokens\":0}"
if [ -n "$error" ]; then
  echo "{\"type\":\"result\",\"is_error\":true,\"api_error_status\":$status,\"result\":\"$error\"}"
  exit 1
fi
printf '{"type":"assistant","message":{"id":"a","content":[],"usage":%s}}\n' "$usage"
printf '{"type":"result","subtype":"success","is_error":false,"result":"%s","usage":%s,%s}\n' "$said" "$usage" \
  "\"total_cost_usd\":$cost,\"modelUsage\":{\"m\":{\"contextWindow\":1000}}"
"#;

pub fn story(number: usize) -> Value {
    json!({
        "id": format!("US-{number}"),
        "title": format!("Story {number}"),
        "acceptanceCriteria": [format!("US-{number}.txt exists")],
        "priority": number,
        "passes": false,
        "notes": "",
    })
}

impl Project {
    /// `count` stories for the branch `ralph/work`, `CHECK`, and `script` as the agent.
    pub fn looping(count: usize, script: &str) -> Self {
        let project = Self::new();
        project.plan((1..=count).map(story)).script(script, CHECK).commit("plan");
        project
    }

    /// The same with an agent that resumes, reports usage and tells its provider's errors.
    pub fn talking(count: usize, script: &str, rest: &str) -> Self {
        let project = Self::new();
        let agent = "[agents.talker]\nadapter = 'cc-compatible'\nbinary = 'talker'\n";
        project.program("talker", TALKER).program("talk", &[PRELUDE, script].concat());
        project.write(
            "ralph.toml",
            format!("agent = 'talker'\n{rest}\n{agent}[limits]\npause = 0\n{CHECK}"),
        );
        project.plan((1..=count).map(story)).commit("plan");
        project
    }

    pub fn plan(&self, stories: impl IntoIterator<Item = Value>) -> &Self {
        let plan = json!({"branchName": "ralph/work", "userStories": Vec::from_iter(stories)});
        self.write("prd.json", format!("{plan:#}\n"))
    }

    /// As `agent`, with the prelude.
    pub fn script(&self, script: &str, rest: &str) -> &Self {
        self.agent(&[PRELUDE, script].concat(), rest)
    }

    /// Replaces the agent's script, and leaves `ralph.toml` alone.
    pub fn rescript(&self, script: &str) -> &Self {
        self.program("scripted", &[PRELUDE, script].concat())
    }

    pub fn prompt(&self, turn: usize) -> String {
        self.noted(&format!("turn-{turn}/prompt"))
    }

    /// The role and the story of each turn so far.
    pub fn turns(&self) -> Vec<String> {
        self.noted("turns").lines().map(str::to_owned).collect()
    }

    pub fn status(&self) -> Value {
        self.ralph(&["status", "--json"]).exits(0).json()
    }

    /// The state of each story, as words.
    pub fn states(&self) -> String {
        let status = self.status();
        let states = status["stories"].as_array().unwrap().iter();
        states.map(|story| story["state"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    /// The subjects of the commits after the one called "plan", oldest first.
    pub fn commits(&self) -> Vec<String> {
        let log = self.git(&["log", "--reverse", "--format=%s"]);
        log.lines().skip_while(|subject| *subject != "plan").skip(1).map(str::to_owned).collect()
    }

    /// The versions of `path` that are kept under `refs/ralph/`.
    pub fn saved(&self, path: &str) -> Vec<String> {
        let references = self.git(&["for-each-ref", "--format=%(refname)", "refs/ralph/"]);
        let holds = |reference: &&str| !self.git(&["ls-tree", reference, "--", path]).is_empty();
        references
            .lines()
            .filter(holds)
            .map(|it| self.git(&["show", &format!("{it}:{path}")]))
            .collect()
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        assert_eq!(self.git(&["status", "--porcelain"]), "");
    }

    pub fn start(&self, args: &[&str]) -> Running {
        let mut command = self.ralph_command(args);
        // Under `nohup`, ralph would inherit that it is to ignore a hangup.
        // SAFETY: `signal` is async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                Ok(())
            })
        };
        Running(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    /// Starts ralph, and waits until `count` more scripts have called `hang`.
    pub fn start_hanging(&self, args: &[&str], count: usize) -> Running {
        let before = self.noted("hanging").lines().count();
        let mut running = self.start(args);
        wait_until("the agent hangs", || {
            if running.0.as_mut().unwrap().try_wait().unwrap().is_some() {
                panic!("it has ended: {:?}", Running(running.0.take()).wait());
            }
            self.noted("hanging").lines().count() >= before + count
        });
        running
    }

    /// Lets a script's `await` go on.
    pub fn release(&self, name: &str) {
        std::fs::write(self.outside.join(name), "").unwrap();
    }

    /// Waits until every process whose id a script noted under `name` is gone.
    pub fn outlive(&self, name: &str) {
        for pid in self.noted(name).lines() {
            let pid = Pid::from_raw(pid.parse().unwrap()).unwrap();
            wait_until("the agent's processes are gone", || {
                rustix::process::test_kill_process(pid).is_err()
            });
        }
    }
}

/// A ralph in the background. It is killed if the test ends first.
pub struct Running(Option<Child>);

impl Running {
    pub fn signal(&self, signal: Signal) -> &Self {
        kill_process(Pid::from_child(self.0.as_ref().unwrap()), signal).unwrap();
        self
    }

    pub fn wait(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = (child.kill(), child.wait());
        }
    }
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}
