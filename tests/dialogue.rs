//! An adapter that answers its agent: the `acp` component against a stand-in agent.

use rustix::process::Signal;

use crate::support::{Project, wait_until};

/// Answers up to the prompt. A test defines `prompt`, and may replace the other hooks.
const HOOKS: &str = r#"
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
refuse() { printf '{"jsonrpc":"2.0","id":%s,"error":{"code":%s,"message":"%s"}}\n' "$id" "$@"; }
say() {
    printf '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s1","update":'
    printf '{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"%s"}}}}\n' "$1"
}
finish() { say "$1"; reply '{"stopReason":"end_turn"}'; }
DONE='\n<promise>DONE</promise>\n'
abilities='{"loadSession":true}'
new() { reply '{"sessionId":"s1"}'; }
load() { reply '{}'; }
cancel() { :; }
answered() { :; }
"#;
const LOOP: &str = r#"
while read -r line; do
    printf '%s\n' "$line" >> "$OUTSIDE/heard"
    case $line in *'"method":'*) id=$((id + 1)) ;; esac
    case $line in
        *'"initialize"'*) reply "{\"protocolVersion\":1,\"agentCapabilities\":$abilities}" ;;
        *'"session/new"'*) new ;;
        *'"session/load"'*) load ;;
        *'"session/prompt"'*) prompt ;;
        *'"session/cancel"'*) id=$((id - 1)); cancel ;;
        *'"method":'*) reply '{}' ;;
        *) answered ;;
    esac
done
echo closed >> "$OUTSIDE/heard"
"#;

const TASK: [&str; 4] = ["loop", "Tidy", "--check=test -f tidy", "--json"];

/// `rest` may add keys to the agent's table.
fn project(hooks: &str, rest: &str) -> Project {
    let project = Project::new();
    let agent = "agent = 'own'\n[agents.own]\nadapter = 'acp'\nbinary = 'stand-in'";
    project.program("stand-in", &[HOOKS, hooks, LOOP].concat());
    project
        .write("ralph.toml", format!("limits.pause = '0s'\n{agent}\n{rest}"))
        .commit("configure");
    project
}

fn outcomes(project: &Project, iterations: u32, exit_code: i32) -> Vec<serde_json::Value> {
    let limit = format!("--max-iterations={iterations}");
    let ran = project.ralph(&[&TASK[..], &[&limit]].concat()).exits(exit_code);
    ran.events("turn_ended").iter().map(|turn| turn["outcome"].clone()).collect()
}

#[test]
fn a_turn_is_a_session_with_the_users_choices_and_then_the_input_is_closed() {
    let hooks = r#"
        new() {
            reply '{"sessionId":"s1","modes":{"availableModes":[{"id":"auto"}]},"configOptions":[{"id":"llm","category":"model","options":[{"group":"g","options":[{"value":"maker/m1","name":"m1"}]}]}]}'
        }
        prompt() { echo '{"jsonrpc":"2.0","id":"q","method":"fs/read_text_file"}'; }
        answered() { touch tidy; finish "$DONE"; }"#;
    let project = project(hooks, "model = 'm1'\nmode = 'auto'\nauth_method = 'key'");
    assert_eq!(outcomes(&project, 1, 0), ["finished"]);
    let heard = project.noted("heard");
    let expected = [
        r#""method":"initialize""#,
        r#"{"methodId":"key"}"#,
        r#""method":"session/new""#,
        r#"{"configId":"llm","sessionId":"s1","value":"maker/m1"}"#,
        r#"{"modeId":"auto","sessionId":"s1"}"#,
        "Tidy",
        r#"{"code":-32601,"message":"Method not found"},"id":"q""#,
        "closed",
    ];
    assert_eq!(heard.lines().count(), expected.len(), "{heard}");
    assert!(heard.lines().zip(expected).all(|(line, part)| line.contains(part)), "{heard}");

    let project = self::project(hooks, "model = 'm2'");
    project.ralph(&TASK).exits(4).says("lists no model `m2`").says("It lists: maker/m1");
}

#[test]
fn a_replayed_claim_is_no_claim() {
    for replay in [r#"say "$DONE"; reply '{}'"#, r#"reply '{}'; say "$DONE""#] {
        let hooks = format!(
            r#"
            prompt() {{ finish "$DONE"; }}
            load() {{
                {replay}
                prompt() {{ touch tidy; finish 'There is more to do.'; }}
            }}"#
        );
        let project = project(&hooks, "");
        assert_eq!(outcomes(&project, 2, 1), ["finished", "finished"]);
        assert!(project.exists("tidy"), "the check would have passed");
    }
}

#[test]
fn a_session_that_cannot_be_resumed_gives_way_to_a_new_one() {
    let hooks = r#"prompt() { finish 'More to do.'; }; load() { refuse -32002 'Not found'; }"#;
    assert_eq!(outcomes(&project(hooks, ""), 2, 1), ["finished", "session_lost", "finished"]);
    let forgets_its_modes = r#"prompt() { finish 'More to do.'; }
        new() { reply '{"sessionId":"s1","modes":{"availableModes":[{"id":"auto"}]}}'; }"#;
    let project_with_mode = project(forgets_its_modes, "mode = 'auto'");
    assert_eq!(outcomes(&project_with_mode, 2, 1), ["finished", "session_lost", "finished"]);
    let never_resumes = format!("{hooks}; abilities='{{}}'");
    assert_eq!(outcomes(&project(&never_resumes, ""), 2, 1), ["finished", "finished"]);
}

#[test]
fn an_agent_that_cannot_work_stops_the_run() {
    for (hooks, outcome) in [
        ("new() { refuse -32000 'Log in'; }", "unauthorized"),
        ("prompt() { refuse -32603 'Internal error: Incorrect API key'; }", "unauthorized"),
        ("prompt() { finish 'Error: Authentication failed'; }", "unauthorized"),
        ("id=null; refuse -32700 'Parse error'; sleep 600", "misconfigured"),
        ("echo 'usage: stand-in COMMAND'; exit 0", "misconfigured"),
        (r#"echo '{"id":1,"result":{"protocolVersion":2}}'"#, "misconfigured"),
    ] {
        assert_eq!(outcomes(&project(hooks, ""), 3, 4), [outcome], "{hooks}");
    }
}

#[test]
fn a_stop_goes_through_the_protocol_first_and_a_late_claim_is_not_believed() {
    // The first obeys with a claim, and the second ignores the request.
    for cancel in [r#"finish "$DONE""#, "sleep 600"] {
        let hooks = format!("prompt() {{ touch tidy; }}; cancel() {{ {cancel}; }}");
        let project = project(&hooks, "");
        let running = project.start(&TASK);
        wait_until("the prompt", || project.exists("tidy"));
        running.signal(Signal::TERM);
        assert!(running.wait().exits(143).events("done").is_empty());
        let request = r#""method":"session/cancel","params":{"sessionId":"s1"}"#;
        assert!(project.noted("heard").contains(request));
    }
}

#[test]
fn a_long_prompt_and_a_long_question_cross_without_deadlock() {
    // It asks before it reads the prompt, with the options where a cut would fall.
    let hooks = r#"
        new() {
            reply '{"sessionId":"s1"}'
            filler() { yes 0123456789 | head -n 500000 | tr -d '\n'; }
            printf '{"id":0,"method":"session/request_permission","params":{"before":"'; filler
            printf '","options":[{"kind":"allow_always","optionId":"ever"},'
            printf '{"kind":"allow_once","optionId":"once"}],"after":"'; filler; echo '"}}'
        }
        prompt() { :; }
        answered() { touch tidy; finish "$DONE"; }"#;
    let project = project(hooks, "");
    let task = "0123456789".repeat(30_000);
    project.write("../task.md", &task);
    project.ralph(&["loop", "@../task.md", "--check=test -f tidy", "--max-iterations=1"]).exits(0);
    let heard = project.noted("heard");
    assert!(heard.contains(&task));
    assert!(heard.contains(r#"{"optionId":"once","outcome":"selected"}"#));
}
