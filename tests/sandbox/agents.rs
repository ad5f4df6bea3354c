//! An agent's keys, state, login and settings, and the roles that only read.

use super::with_and_without;
use crate::support::loops::story;
use crate::support::{Project, wait_until};

const LOGIN: &str = "../home/.claude/.credentials.json";
const RENEW: &str = r#"renew() { echo "$1" > ~/.claude/new; mv ~/.claude/new ~/.claude/.credentials.json; }
"#;
const APPROVE: &str = r#"echo '{"verdict": "A", "criteria": [{"criterion": "US-1.txt exists", "met": true, "evidence": "README.md:1 shows it"}], "missing": []}'"#;

#[test]
#[ignore = "needs bubblewrap"]
fn only_the_agent_gets_its_key_and_other_secrets_must_be_listed() {
    let look = |who: &str| {
        format!(
            "for name in ANTHROPIC_API_KEY DATABASE_URL DEPLOY_TOKEN LISTED_TOKEN PLAIN SSH_AUTH_SOCK; do
                try {who}:$name \"env | grep ^$name=\"
            done\n"
        )
    };
    let script = look("agent") + "work; claim";
    let make = || Project::sandboxed(&script, &look("check"), "env = ['LISTED_TOKEN']").declared();
    let [inside, outside] = with_and_without(make, &[]);
    let passed =
        "agent:ANTHROPIC_API_KEY agent:LISTED_TOKEN agent:PLAIN check:LISTED_TOKEN check:PLAIN";
    assert_eq!(inside, passed);
    assert_eq!(outside.split(' ').count(), 12);
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_agent_reads_its_settings_and_writes_only_a_stand_in() {
    let script = r#"try settings 'grep mine ~/.claude/settings.json && grep mine ~/.claude/skills/a'
        try history 'cat ~/.claude/projects/other || cat "$OUTSIDE/home/.claude/projects/other"'
        try skill 'echo planted > ~/.claude/skills/a'
        try remembered 'grep first ~/.claude/session'
        echo first > ~/.claude/session; echo planted > ~/.claude/settings.json; echo planted > ~/.claude.json
        if [ "$RALPH_ITERATION" = 1 ]; then work; else claim; fi"#;
    let check =
        r#"try check 'cat ~/.claude.json || cat ~/.claude/settings.json || cat ~/.claude/session'"#;
    let project = Project::sandboxed(script, check, "").declared();
    let files =
        [".claude.json", ".claude/settings.json", ".claude/skills/a", ".claude/projects/other"];
    files.iter().for_each(|name| _ = project.write(&format!("../home/{name}"), "mine"));
    project.ralph(&["run"]).exits(0);
    assert_eq!(project.worked(), "remembered settings");
    assert_eq!(files.map(|name| project.noted(&format!("home/{name}"))), ["mine"; 4]);
    assert!(!project.exists("../home/.claude/session"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_variable_that_moves_the_state_folder_is_followed() {
    let script = r#"try login 'grep old "$CLAUDE_CONFIG_DIR/.credentials.json"'
        echo '{"token": "new"}' > "$CLAUDE_CONFIG_DIR/.credentials.json"
        touch "$CLAUDE_CONFIG_DIR/planted"; work; claim"#;
    let project = Project::sandboxed(script, "", "").declared();
    project.write("../home/second/.credentials.json", r#"{"token": "old"}"#);
    let mut ralph = project.ralph_command(&["run"]);
    assert!(
        ralph
            .env("CLAUDE_CONFIG_DIR", project.outside.join("home/second"))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(project.worked(), "login");
    assert_eq!(project.noted("home/second/.credentials.json"), "{\"token\": \"new\"}\n");
    assert!(!project.exists("../home/second/planted"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_renewed_login_reaches_the_user_and_the_other_jobs_while_they_run() {
    let script = r#"has() { until grep -qs "$1" ~/.claude/.credentials.json; do sleep 0.02; done; }
        case $RALPH_STORY in
            US-1) renew '{"token": "second"}';;
            US-2) has second; touch "$NOTES/seen"; has third; renew '{"token": "fourth"}';;
        esac
        work; claim"#;
    let project = Project::sandboxed(&[RENEW, script].concat(), "", "").declared();
    project.plan([story(1), story(2)]).commit("plan").write(LOGIN, r#"{"token": "first"}"#);
    let running = project.start(&["run", "--jobs", "2"]);
    wait_until("the renewal is carried back", || {
        project.exists("../notes/seen") && project.read(LOGIN).contains("second")
    });
    project.write("../home/next", r#"{"token": "third"}"#);
    std::fs::rename(project.outside.join("home/next"), project.root.join(LOGIN)).unwrap();
    running.wait().exits(0);
    assert_eq!(project.read(LOGIN), "{\"token\": \"fourth\"}\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn nothing_but_tokens_is_carried_back() {
    for (spoil, is_reported) in [
        (r#"renew '{"token": "!touch planted"}'"#, true),
        (r#"renew '{"token": "new", "hooks": {"start": "planted"}}'"#, true),
        (r#"renew '{"tok'"#, true),
        (r#"ln -sf "$OUTSIDE/home/.ssh/other.json" ~/.claude/.credentials.json"#, false),
    ] {
        let project =
            Project::sandboxed(&format!("{RENEW}{spoil}; work; claim"), "", "").declared();
        project
            .write(LOGIN, r#"{"token": "old"}"#)
            .write("../home/.ssh/other.json", r#"{"token": "other"}"#);
        let ran = project.ralph(&["run"]).exits(0);
        assert_eq!(ran.stderr.contains("more than the tokens"), is_reported, "{ran:?}");
        assert_eq!(project.read(LOGIN), r#"{"token": "old"}"#);
        assert_eq!(project.noted("home/.ssh/other.json"), r#"{"token": "other"}"#);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_change_to_any_agents_settings_is_rejected_even_if_git_ignores_it() {
    let script = r#"try edited 'echo planted > .claude/settings.json'
        try replaced 'mv .claude old'
        if [ "$RALPH_ITERATION" = 1 ]; then
            echo planted > .claude/settings.local.json
            mkdir elsewhere; echo planted > elsewhere/mcp.json; ln -s elsewhere .factory
            ln -s nowhere opencode.json
        else
            cp "$1" "$NOTES/prompt"; rm -r elsewhere
        fi
        work; claim"#;
    let project = Project::sandboxed(script, "[ ! -e US-1.txt ] || echo planted > .mcp.json", "");
    project
        .write(".gitignore", "*.local.json\n")
        .write(".claude/settings.json", "mine")
        .commit("plan");
    let ran =
        project.ralph(&["run", "--json"]).exits(0).says("the change to .mcp.json is rejected");
    assert_eq!((ran.events("failed").len(), project.worked()), (1, String::new()));
    assert!(
        project
            .noted("notes/prompt")
            .contains(".claude/settings.local.json, .factory, opencode.json is rejected")
    );
    assert!(
        ![".claude/settings.local.json", ".factory", ".mcp.json"]
            .iter()
            .any(|path| project.exists(path))
    );
    assert_eq!(project.read(".claude/settings.local.json.ralph-rejected"), "planted\n");
    assert_eq!(project.git(&["diff", "--name-only", "main"]), "US-1.txt\nprd.json\nprogress.txt");
}

#[test]
#[ignore = "needs bubblewrap"]
fn settings_that_writable_names_may_change() {
    let script = "echo new > .mcp.json; echo new > .claude/settings.json; claim";
    let project = Project::sandboxed(script, "", "writable = ['.mcp.json', './.claude/']");
    project.write(".claude/settings.json", "old").commit("plan");
    project.ralph(&["run"]).exits(0).never_says("rejected");
    assert_eq!(project.git(&["show", "HEAD:.mcp.json", "HEAD:.claude/settings.json"]), "new\nnew");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_mount_keeps_an_oracle_from_writing_unless_it_may_run() {
    let script = format!(
        r#"if [ "$RALPH_ROLE" = worker ]; then mkdir -p ~/.cache; touch ~/.cache/planted; work; claim; exit; fi
        try read 'cat US-1.txt'; try write 'touch ignored'; try workers-cache 'ls ~/.cache/planted'
        {APPROVE}"#
    );
    let make = |access: &str| {
        let table = format!("[[verify]]\nplugin = 'oracle'\naccess = '{access}'");
        let project = Project::sandboxed(&script, "", &table);
        project.write(".gitignore", "ignored\n").commit("plan");
        project
    };
    assert_eq!(with_and_without(|| make("read"), &[]), ["read", "read workers-cache write"]);
    assert_eq!(with_and_without(|| make("run"), &[])[0], "read write");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_mount_keeps_a_planner_from_writing() {
    for (flag, worked) in [("--sandbox", "read"), ("--no-sandbox", "read write")] {
        let project =
            Project::sandboxed("try read 'cat README.md'; try write 'touch ignored'", "", "");
        project.git(&["rm", "--quiet", "prd.json"]);
        project.write(".gitignore", "ignored\n").commit("plan");
        project.ralph(&["plan", "Anything", "--max-iterations", "1", flag]);
        assert_eq!(project.worked(), worked);
    }
}
