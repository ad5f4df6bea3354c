//! The built-in adapters' components: what they make of recorded output, and what they start.

use std::path::Path;

use serde_json::json;

use crate::support::Project;

/// The command lines of one adapter. `{more}` is where the model and the session go.
struct Agent {
    name: &'static str,
    program: &'static str,
    full: &'static str,
    read_only: &'static str,
    resume: &'static str,
}

const CLAUDE: Agent = Agent {
    name: "claude",
    program: "claude",
    full: "-p --output-format stream-json --verbose --dangerously-skip-permissions{more}",
    read_only: "-p --output-format stream-json --verbose --tools Read,Grep,Glob \
        --permission-mode dontAsk --setting-sources user --strict-mcp-config{more}",
    resume: "--resume",
};

const CC_COMPATIBLE: Agent = Agent { name: "cc-compatible", program: "fork", ..CLAUDE };

const CODEX: Agent = Agent {
    name: "codex",
    program: "codex",
    full: "exec --json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox{more} -",
    read_only: "exec --json --skip-git-repo-check --sandbox read-only --ignore-rules \
        -c approval_policy=\"never\"{more} -",
    resume: "resume",
};

const COPILOT: Agent = Agent {
    name: "copilot",
    program: "copilot",
    full: "--output-format json --no-ask-user --usage-output-file PATH --yolo{more}",
    read_only: "--output-format json --no-ask-user --usage-output-file PATH --allow-all-tools \
        --available-tools=view,grep,rg,glob{more}",
    resume: "--resume",
};

const DROID: Agent = Agent {
    name: "droid",
    program: "droid",
    full: "exec --output-format stream-json --skip-permissions-unsafe{more}",
    read_only: "exec --output-format stream-json --only-tools Read,Grep,Glob,LS{more}",
    resume: "--session-id",
};

const GEMINI: Agent = Agent {
    name: "gemini",
    program: "gemini",
    full: "--skip-trust --output-format stream-json --yolo{more}",
    read_only: "--skip-trust --output-format stream-json --approval-mode default --policy PATH{more}",
    resume: "--resume",
};

const OPENCODE: Agent = Agent {
    name: "opencode",
    program: "opencode",
    full: "run --format json --thinking --print-logs --log-level INFO --title ralph --dir PATH \
        --auto{more}",
    read_only: "run --format json --thinking --print-logs --log-level INFO --title ralph \
        --dir PATH --agent ralph-reviewer{more}",
    resume: "--session",
};

const PI: Agent = Agent {
    name: "pi",
    program: "pi",
    full: "--print --mode json{more}",
    read_only: "--print --mode json --tools read,grep,find,ls --no-mcp --no-approve{more}",
    resume: "--session",
};

/// Notes its arguments and its input, then prints what the real agent once printed.
const PLAYBACK: &str = r#"
for argument; do
    case $argument in /*) printf 'PATH ' ;; *) printf '%s ' "$argument" ;; esac
done >> "$OUTSIDE/calls"
echo >> "$OUTSIDE/calls"
cat >> "$OUTSIDE/input"
cat "$OUTSIDE/success.stdout"
"#;

fn recordings(adapter: &str) -> String {
    format!("{}/plugins/adapters/{adapter}/recordings", env!("CARGO_MANIFEST_DIR"))
}

fn replays_every_recording(adapter: &str) {
    let folder = recordings(adapter);
    let mut ran = Project::new().ralph(&["plugin", "test", adapter, "--recordings", &folder]);
    for file in Path::new(&folder).read_dir().unwrap() {
        let case = file.unwrap().path().file_stem().unwrap().display().to_string();
        ran = ran.says(&format!("ok    replays {case}\n"));
    }
    ran.exits(0).never_says("warn  ");
}

/// More than one argument can hold, in a form that a shell or a flag parser would trip over.
fn long_task() -> String {
    format!("--- {}end", "日本語の \"quoted\" $(text) `and` 'more'\n".repeat(7000))
}

impl Agent {
    fn project(&self) -> Project {
        let Self { name, program, .. } = self;
        let project = Project::new();
        let success = Path::new(&recordings(name)).join("success.stdout");
        std::fs::copy(success, project.outside.join("success.stdout")).unwrap();
        let binary = if name == program { String::new() } else { format!("binary = '{program}'") };
        let config = format!("agent = '{name}'\n[agents.{name}]\n{binary}\n[limits]\npause = '0s'");
        project.program(program, PLAYBACK).write("ralph.toml", config).commit("configure");
        project
    }

    fn resumes_its_conversation_with_the_model(&self) {
        let project = self.project();
        let ran = project.ralph(&["loop", "Tidy", "--model=m1", "--max-iterations=2", "--json"]);
        let conversation = &ran.exits(1).events("conversation")[0]["conversation"];
        let resumed =
            format!(" --model m1 {} {}", self.resume, conversation["id"].as_str().unwrap());
        let expected = [" --model m1", &resumed].map(|more| self.full.replace("{more}", more));
        assert_eq!(calls(&project), expected);
    }

    fn takes_a_long_prompt_and_needs_no_model(&self) {
        let project = self.project();
        let task = long_task();
        assert!(task.len() > 300_000);
        project.write("task.md", &task).ralph(&["loop", "@task.md", "--max-iterations=1"]).exits(1);
        assert_eq!(calls(&project), [self.full.replace("{more}", "")]);
        assert!(project.noted("input").contains(&task));
    }

    fn plans_read_only(&self) {
        let project = self.project();
        project.ralph(&["plan", "Add priorities", "--max-iterations=1"]).exits(1);
        assert_eq!(calls(&project), [self.read_only.replace("{more}", "")]);
    }
}

fn calls(project: &Project) -> Vec<String> {
    project.noted("calls").lines().map(|line| line.trim_end().into()).collect()
}

macro_rules! adapter_tests {
    ($($module:ident: $agent:ident),*) => {$(
        mod $module {
            #[test]
            fn replays_every_recording() {
                super::replays_every_recording(super::$agent.name);
            }

            #[test]
            fn resumes_its_conversation_with_the_model() {
                super::$agent.resumes_its_conversation_with_the_model();
            }

            #[test]
            fn takes_a_long_prompt_and_needs_no_model() {
                super::$agent.takes_a_long_prompt_and_needs_no_model();
            }

            #[test]
            fn plans_read_only() {
                super::$agent.plans_read_only();
            }
        }
    )*};
}

adapter_tests!(
    claude: CLAUDE, cc_compatible: CC_COMPATIBLE, codex: CODEX, copilot: COPILOT, droid: DROID,
    gemini: GEMINI, opencode: OPENCODE, pi: PI
);

#[test]
fn a_followed_log_can_end_a_turn_but_is_no_sign_of_life() {
    let project = DROID.project();
    let task = ["loop", "Tidy", "--max-iterations=1"];
    let recorded = format!("{}/no-credit-retried.stderr", recordings("droid"));
    let script = format!(r#"sed 's/^droid.log: //' '{recorded}' > "$FACTORY_LOG_FILE"; sleep 600"#);
    project.program("droid", &script).ralph(&task).exits(4).says("plan and billing");
    assert!(project.read(".git/ralph/runs/1/turns/1/followed.log").contains("LLM error"));

    let project = DROID.project();
    project.write("ralph.toml", "agent = 'droid'\n[limits]\nidle_timeout = '1s'");
    project.program("droid", r#"while sleep 0.1; do echo busy >> "$FACTORY_LOG_FILE"; done"#);
    project.ralph(&task).exits(1).says("idle_timeout");
}

#[test]
fn those_that_hold_a_dialogue_replay_every_recording() {
    ["acp", "kilo", "qwen", "vibe"].into_iter().for_each(replays_every_recording);
}

#[test]
fn a_newer_adapter_is_chosen_from_path_only_if_no_older_one_is_there() {
    let project = Project::new();
    let dry_run = || project.ralph(&["loop", "Tidy", "--dry-run"]);
    project.program("qwen", "exit 99");
    dry_run().exits(0).says("qwen --acp");
    project.program("vibe-acp", "exit 99");
    dry_run().exits(2).says("several agents are on PATH: qwen, vibe");
    project.program("codex", "exit 99");
    dry_run().exits(0).says("codex exec");
}

#[test]
fn claude_may_wait_for_its_background_work_until_a_time_limit() {
    let project = CLAUDE.project();
    project.write("ralph.toml", "agent = 'claude'\n[limits]\nidle_timeout = '5s'");
    let recorded = format!("{}/hook-and-background-task.stdout", recordings("claude"));
    project.program("claude", &format!("sed '/result_index/q' '{recorded}'; sleep 600"));
    let ran = project.ralph(&["loop", "Tidy", "--max-iterations=1", "--json"]).exits(1);
    let turn = &ran.events("turn_ended")[0];
    assert_eq!(turn["outcome"], "finished");
    assert!(turn["seconds"].as_f64().unwrap() >= 5.0, "it was ended at its result");
}

#[test]
fn a_limit_ends_by_the_clock_of_the_zone_that_it_names() {
    let project = Project::new();
    let reset = jiff::Timestamp::from_second((jiff::Timestamp::now().as_second() / 60 + 120) * 60);
    let reset = reset.unwrap();
    let clock = reset.in_tz("Pacific/Kiritimati").unwrap().strftime("%-I:%M%P");
    let notice = format!("You've hit your weekly limit · resets {clock} (Pacific/Kiritimati)");
    let spare = "[agents.spare]\nadapter = 'custom'\ncommand = 'echo More; : $PROMPT_FILE'";
    project.agent(&format!("echo \"{notice}\""), spare);
    project.write("ralph.toml", format!("fallback = ['spare']\n{}", project.read("ralph.toml")));
    let ran = project.ralph(&["loop", "Tidy", "--max-iterations=1", "--json"]).exits(1);
    assert_eq!(ran.events("waiting")[0]["until"], reset.to_string());
}

#[test]
fn an_agent_that_has_worked_is_started_again_after_it_was_missing_for_a_moment() {
    let project = Project::new();
    let script = r#"echo >> "$OUTSIDE/starts"; [ $(wc -l < "$OUTSIDE/starts") -ne 2 ] || exit 127; echo More"#;
    project.agent(script, "");
    let ran = project.ralph(&["loop", "Tidy", "--max-iterations=2", "--json"]).exits(1);
    assert_eq!(project.noted("starts").lines().count(), 3);
    assert!(ran.events("turn_ended").iter().all(|turn| turn["outcome"] == "finished"));
}

#[test]
fn claude_is_not_told_that_it_runs_inside_another_session() {
    let project = CLAUDE.project();
    project.program("claude", r#"echo "${CLAUDECODE-unset}" > "$OUTSIDE/variable""#);
    let mut ralph = project.ralph_command(&["loop", "Tidy", "--max-iterations=1"]);
    ralph.env("CLAUDECODE", "1").output().unwrap();
    assert_eq!(project.noted("variable"), "unset\n");
}

#[test]
fn custom_replays_every_recording() {
    replays_every_recording("custom");
}

#[test]
fn custom_gets_a_long_prompt_and_the_model_as_values_that_no_shell_reads() {
    let project = Project::new();
    let task = long_task();
    let model = "m1; touch spliced";
    project.agent(r#"cp "$1" "$OUTSIDE/input"; printf %s "$MODEL" > "$OUTSIDE/model""#, "");
    project.write("task.md", &task);
    project.ralph(&["loop", "@task.md", "--model", model, "--max-iterations=1"]).exits(1);
    assert!(project.noted("input").contains(&task));
    assert_eq!(project.noted("model"), model);
    assert!(!project.exists("spliced"));
}

#[test]
fn custom_needs_the_prompt_file_in_its_command() {
    let project = Project::new();
    let story = json!({ "id": "US-001", "title": "Tidy", "passes": false });
    project.write("prd.json", json!({ "userStories": [story] }).to_string());
    project.write("ralph.toml", "agent = 'custom'\n[agents.custom]\ncommand = 'touch started'");
    project.commit("configure").ralph(&["run"]).exits(2).says("must contain $PROMPT_FILE");
    assert!(!project.exists("started"));
}
