use super::*;

/// Resolves the user's file and the project's.
fn resolve(user: &str, project: &str, flags: &Overrides) -> Result<Config> {
    let documents =
        vec![Document::parse(user, "config.toml")?, Document::parse(project, FILE_NAME)?];
    Config::resolve(Path::new("/project"), documents, flags)
}

fn project(text: &str) -> Config {
    resolve("", text, &Overrides::default()).unwrap()
}

fn refusal(text: &str) -> String {
    let error = resolve("", text, &Overrides::default()).err().expect(text);
    format!("{}; {}", error.message, error.hints[0])
}

#[test]
fn nothing_set_gives_the_defaults() {
    let Config { limits, parallel, finish, .. } = project("");
    let minutes = |count| Some(Duration::from_mins(count));
    assert_eq!(
        [limits.turn_timeout, limits.idle_timeout, limits.check_timeout, limits.max_time],
        [minutes(60), minutes(15), minutes(30), None]
    );
    assert_eq!((limits.pause.as_secs(), parallel.jobs, finish.pull_request), (2, 1, false));
}

#[test]
fn flags_win_over_the_project_which_wins_over_the_user() {
    let user = "name = 'mine'\n[limits]\nmax_iterations = 1\nmax_cost = 1\nmax_tokens = 1";
    let text = "prd = 'a/b.json'\n[limits]\nmax_iterations = 2\nmax_cost = 2\nidle_timeout = 'off'";
    let flags = Overrides { max_iterations: Some(3), ..Overrides::default() };
    let Config { limits, name, prd, .. } = resolve(user, text, &flags).unwrap();
    assert_eq!(
        (limits.max_iterations, limits.max_cost, limits.max_tokens, limits.idle_timeout),
        (Some(3), Some(2.0), Some(1), None)
    );
    assert_eq!((name.unwrap(), prd.unwrap()), ("mine".into(), "/project/a/b.json".into()));
}

#[test]
fn a_model_stays_with_the_agent_it_was_written_for() {
    let models = |user, text| {
        let agents = resolve(user, text, &Overrides::default()).unwrap().file.agents;
        let model = |(name, entry): (String, format::AgentEntry)| {
            format!("{name}={}", entry.model.unwrap_or_default())
        };
        agents.into_iter().map(model).collect::<Vec<_>>()
    };
    assert_eq!(models("agent = 'a'\nmodel = 'm'", "agent = 'b'"), ["a=m"]);
    assert_eq!(models("agent = 'a'\nmodel = 'm'", "model = 'n'"), ["a=n"]);
    assert_eq!(models("agent = 'a'\nmodel = 'm'", "[agents.a]\nmodel = 4.10"), ["a=4.10"]);
}

#[test]
fn an_agent_with_another_adapter_inherits_no_settings() {
    let user = "[agents.a]\nadapter = 'x'\nkept = 1\n[agents.b]\nadapter = 'x'\nlost = 1";
    let text = "[agents.a]\nadded = 1\n[agents.b]\nadapter = 'y'";
    let agents = resolve(user, text, &Overrides::default()).unwrap().file.agents;
    assert_eq!(Vec::from_iter(agents["a"].settings.keys()), ["kept", "added"]);
    assert!(agents["b"].settings.is_empty());
}

#[test]
fn other_spellings_mean_the_same() {
    let clean = project(
        "on_stuck = 'skip'\nfallback = ['a']\n[limits]\nmax_iterations = 40\nmax_cost = 2.5\n\
         pause = '0s'\n[finish]\npull_request = true\n[[verify]]\nrun = 'x'",
    );
    let typed = project(
        "```toml\nOnStuck = 'SKIP'\nfallback = 'a'\n[Limits]\nmax-iterations = '40'\n\
         MAX_COST = '$2.50'\npause = 0\n[finish]\npullRequest = 'True'\n[verify]\nrun = 'x'\n```\n",
    );
    assert_eq!((typed.on_stuck, typed.file.fallback), (clean.on_stuck, clean.file.fallback));
    assert_eq!((typed.limits, typed.finish), (clean.limits, clean.finish));
    assert_eq!(typed.file.verify[0].settings, clean.file.verify[0].settings);
}

#[test]
fn each_fault_has_its_line_and_its_mend() {
    let deep_list = format!("a = {}", "[".repeat(100_000));
    let deep_key = format!("{}a = 1", "a.".repeat(100_000));
    for (text, line, words) in [
        ("\nagnet = 'a'", 2, "unknown key `agnet`; did you mean `agent`?"),
        ("[limits]\nmax_iteration = 1", 2, "did you mean `max_iterations`?"),
        ("max_cost = 1", 1, "belongs under [limits]"),
        ("[limits]\n\nagent = 'a'", 3, "belongs at the top of the file"),
        ("check = 'make'", 1, "[[verify]]"),
        ("[plugins]\na = { sha = 'x' }", 2, "did you mean `sha256`?"),
        ("novel = 1\nversion = 2", 2, "install a newer ralph"),
        ("[limits]\npause = 60", 2, "add a unit"),
        ("[limits]\nmax_iterations = 0", 2, "must be 1 or more"),
        ("[limits]\nmax_iterations = 1.5", 2, "must be a whole number, not `1.5`"),
        ("[limits]\nmax_iterations = 5_000_000_000", 2, "4294967295 or less"),
        ("[limits]\nmax_cost = nan", 2, "US dollars above zero"),
        ("[limits]\nmax_cost = 1\nMaxCost = 2", 3, "`limits.max_cost` is set twice"),
        ("on_stuck = 'skipp'", 1, "did you mean `skip`?"),
        ("[finish]\npull_request = 'maybe'", 2, "true or false"),
        ("fallback = 'a, b'", 1, "must be a list"),
        ("fallback = [\n'a',\n[1]]", 3, "`fallback[1]` must be text"),
        ("[[verify]]\n[[verify]]\nplugin = []", 3, "`verify[1].plugin` must be text"),
        ("[agents.a.env]\n'A=B' = 'c'", 2, "name of a variable"),
        ("limits = 3", 1, "must be a table"),
        ("```\n\nagent = “a”\n```", 3, "straight quotes"),
        ("agent = 'a'\nagent = 'b'", 2, "set each key and table once"),
        ("<<<<<<< HEAD", 1, "merge conflict"),
        (&deep_list, 1, "not valid TOML"),
        (&deep_key, 1, "not valid TOML"),
    ] {
        let refusal = refusal(text);
        assert!(refusal.starts_with(&format!("ralph.toml:{line}: ")), "{refusal}");
        assert!(refusal.contains(words), "{refusal}");
    }
}
