use ralph_plugin_sdk::testing::{Replay, command, exit, replay, request};

use super::*;

const BANNER: &str = "Added .aider* to .gitignore\nAider v0.86.2\n";
const ASKED: &str = "TO LLM 2026-01-01T00:00:00\nUSER <promise>DONE</promise>\n";
const ANSWERED: &str = "LLM RESPONSE 2026-01-01T00:00:01\n";

fn turn(stdout: &str, reply: &str) -> Replay {
    let exit = exit(0).with_file(CONVERSATION, &format!("{ASKED}{ANSWERED}{reply}"));
    replay::<Aider>(&request("Greet."), &format!("{BANNER}{stdout}"), "", &exit)
}

#[test]
fn a_review_cannot_edit_whatever_the_user_adds() -> Result<()> {
    let review = Request { access: Access::ReadOnly, ..request("Review.") };
    let args = command::<Aider>(&review.with_args(&["--no-dry-run"]))?.args;
    let place = |flag: &str| args.iter().position(|arg| arg == flag);
    assert!(place("--dry-run") > place("--no-dry-run"));
    assert!(!command::<Aider>(&request("Edit."))?.args.contains(&"--dry-run".into()));
    Ok(())
}

#[test]
fn the_message_is_the_last_reply_alone() {
    let reply = format!("ASSISTANT First.\n{ASKED}{ANSWERED}ASSISTANT Hello.\nASSISTANT Bye.\n");
    let conclusion = turn("Applied edit to hello.txt\n", &reply).conclusion;
    assert_eq!((conclusion.outcome, &*conclusion.message), (Outcome::Finished, "Hello.\nBye."));
}

#[test]
fn tokens_add_up_and_the_cost_is_the_sessions() {
    let stdout = "Tokens: 1.2k sent, 34 received. Cost: $0.0031 message, $0.0031 session.\n\
        Tokens: 900 sent, 200 cache hit, 6 received. Cost: $0.01 message, $0.01 session.\n";
    let expected = Usage {
        input_tokens: Some(1900),
        cache_read_tokens: Some(200),
        output_tokens: Some(40),
        cost_micros: Some(10_000),
        ..Usage::default()
    };
    assert_eq!(turn(stdout, "ASSISTANT Hello.\n").usage(), Some(&expected));
}

#[test]
fn with_no_reply_an_exit_of_0_is_a_failure() {
    for (line, outcome) in [
        ("litellm.AuthenticationError: Incorrect API key provided.", Outcome::Unauthorized),
        ("litellm.RateLimitError: Rate limit reached for requests.", Outcome::RateLimited(None)),
        ("litellm.RateLimitError: You exceeded your current quota.", Outcome::Unauthorized),
        ("litellm.NotFoundError: The model does not exist.", Outcome::Misconfigured),
        ("Model openai/gpt-4o has hit a token limit!", Outcome::ContextOverflow),
        ("<promise>DONE</promise>", Outcome::Failed),
    ] {
        assert_eq!(turn(line, "\n").conclusion.outcome, outcome, "{line}");
    }
}

#[test]
fn a_failure_that_aider_got_over_does_not_count() {
    let stdout =
        "litellm.RateLimitError: Rate limit reached.\nRetrying in 0.2 seconds...\nHello.\n";
    assert_eq!(turn(stdout, "ASSISTANT Hello.\n").conclusion.outcome, Outcome::Finished);
}
