//! What the words of a task say about it. These are guesses, so each needs a clear sign: "Add an
//! optional field" is required work, and "Validate the form" is no mere check.

use ralph_plugin_sdk::plan_format::State;

const OPTIONAL: &str = "it is optional";
const MANUAL: &str = "it is for a person to do";
const DEFERRED: &str = "it is deferred";

/// Why the task with this title is not run.
pub fn reason_not_to_run(title: &str) -> Option<&'static str> {
    let optional = regex!(
        r"(?i)^\W*optional(ly\b|\W*[:\])*—–]| - )|^\W*[\[(]optional\b|\[optional\]\W*$",
        "|[（(【](可选|可選|任意|オプション|선택)[）)】]"
    );
    let manual = regex!(
        r"(?i)^\W*manual(ly (test|verify|check|confirm|inspect|review)|\W*[:\])]",
        r"| (\w+ )?(test|testing|qa|verification|validation|check|smoke)\b)",
        r"|\[(manual|human)\]|^\W*\((manual|human)\)|\(manual (step|test)\)"
    );
    let deferred = regex!(
        r"(?i)^\W*(deferred|postponed)\W*[:\])*—–-]|(\[|\(|\*\*|[—–] ?| -+ )(deferred|postponed)",
        r"(\W*$|\s*[:;.\])*—–-]| (to|until|for|at|by|per)\b)"
    );
    let moves_the_plan = regex!(
        r"(?i)^(move|archive) (this plan( file)?( to | into |\W*$)",
        r"|(the )?plan( file)? (in)?to \S*(completed|archive|done))",
        r"|^archive (the|this) (openspec )?change\b|^(run )?`?(openspec archive|/opsx:archive)"
    );
    // Most titles have none of the words, and looking for those is much quicker.
    let lower = title.to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    // In "name (required), bio (optional)", the label is about the last thing named.
    let names_things = regex!(
        r"(?i),|\(required\)|\b(with|fields?|param(eter)?s?|arguments?|columns?|propert(y|ies)",
        r"|attributes?|modes?|types?)\b"
    );
    let ends_with = |label| {
        lower.trim_end_matches(['.', '*', '_', ' ']).ends_with::<&str>(label)
            && !names_things.is_match(title)
    };
    if ends_with("(optional)")
        || (has(&["optional"]) || !title.is_ascii()) && optional.is_match(title)
    {
        Some(OPTIONAL)
    } else if ends_with("(manual)")
        || ends_with("(human)")
        || has(&["manual", "human"]) && manual.is_match(title)
    {
        Some(MANUAL)
    } else if has(&["deferred", "postponed"]) && deferred.is_match(title) {
        Some(DEFERRED)
    } else if has(&["plan", "archive"]) && moves_the_plan.is_match(title) {
        Some("ralph needs the plan where it is, so do that last")
    } else {
        None
    }
}

/// Why the tasks under this heading are not run.
pub fn reason_not_to_run_under(heading: &str) -> Option<&'static str> {
    let name = regex!(r"(?i)^(\W*((phase|stage|group|task) *)?[\d.]+)?\W*").replace(heading, "");
    // spec-kit's template says this of test tasks, which are there only if they were requested.
    if name.to_lowercase().contains("requested") || name.starts_with("Tests for") {
        return None;
    }
    let optional =
        regex!(r"(?i)(^|[\[(])optional( (work|enhancements?|improvements?|follow-?ups?))?");
    let deferred = regex!(
        r"(?i)(^|[\[(])deferred( work)?|^out of scope|^post-completion",
        r"|^future (work|tasks|enhancements|improvements|considerations)"
    );
    let manual = regex!(r"(?i)^manual (testing|tests|qa|verification|steps)|[\[(]manual");
    // "Future Work Orders" goes on to name a feature.
    let ends_label =
        regex!(r"(?i)^(\s*$|\s*[^\w\s-]| -| (and|for|to|until|if|only|tasks|items|checklist)\b)");
    let is_label = |found: regex_lite::Match| ends_label.is_match(&name[found.end()..]);
    let reasons = [(optional, OPTIONAL), (deferred, DEFERRED), (manual, MANUAL)];
    reasons.into_iter().find(|(words, _)| words.find_iter(&name).any(is_label)).map(|(_, why)| why)
}

/// `check` for a step that only verifies.
pub fn kind(title: &str) -> Option<String> {
    let verifies = regex!(
        r"(?i)^\W*((final\W+)?(checkpoint\s*($|[-:—–(\d])|verify\b|confirm\b)",
        r"|final (verification|validation)\b",
        r"|(re-?)?run\b.*(\btests?\b|suite|lint|\bbuild\b|check\b|quickstart|validat|pytest|clippy)",
        r"|(ensure|make sure|check|validate)\b.*\b(tests?|builds?|checks|lint\w*)\b.*\bpass)"
    );
    let also_builds = regex!(
        r"(?i)(\band|\bthen|[,;]) (add|write|implement|create|update|remove|document)\b",
        r"|^\W*\w+ (dialog|modal|button|prompt|page|screen) (before|for|on|when|with)\b"
    );
    let is_check = verifies.is_match(title) && !also_builds.is_match(title);
    (is_check && !names_a_feature(title)).then(|| "check".to_owned())
}

/// "Verify email addresses" is something that a product does. A check says what should hold, or
/// names something that developers look at.
fn names_a_feature(title: &str) -> bool {
    let is_short = regex!(r"(?i)^\W*(verify|confirm)( [a-z'-]+){1,6}\W*$");
    let has_statement = regex!(
        r"(?i)^\W*\w+ (and|all|no)\b|\b(that|is|are|has|have|can|does|still|not|existing|\w+ly",
        r"|works?|pass(es)?|succeeds?|exists?|runs?|loads|renders?|returns|matches|appears?",
        r"|shows|remains?|meets?|follows?|unchanged)\b"
    );
    let has_subject = regex!(
        r"(?i)\b(tests?|builds?|lint\w*|compil\w+|types|criteria|requirements?|coverage|ci|docs",
        r"|documentation|implementation|integration|functionality|behaviou?r|compatibility|design",
        r"|performance|accessibility|regressions?|changes|fix|setup|dependencies|end-to-end)\b"
    );
    is_short.is_match(title) && !has_statement.is_match(title) && !has_subject.is_match(title)
}

/// What a status such as `in-progress` or "✅ Done" means. One that is not known is open.
pub fn state(status: &str) -> State {
    let words = status.trim_start_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    let begins = |starts: &[&str]| starts.iter().any(|start| words.starts_with(start));
    let done = ["done", "complete", "closed", "finished", "implemented", "true", "yes"];
    let is_partial = leaves_work(&words)
        || words.contains(" but ")
        || words.split([',', ';']).next().is_some_and(|first| first.contains('%'));
    // With another word after it, it may mean "not done" or "to be done".
    let is_done_in_cjk =
        regex!(r"^(完了|已完成|完成|완료)(済み?|됨)?\s*($|[[:punct:][:digit:]（✅])");
    if (begins(&done) || is_done_in_cjk.is_match(&words)) && !is_partial {
        State::Done
    } else if begins(&["cancel", "won't", "wont", "dropped", "abandoned", "superseded", "skip"]) {
        State::Cancelled
    } else if begins(&["defer", "postponed", "on hold", "on-hold", "blocked", "optional"]) {
        deferred_by_status(status)
    } else if words.is_empty() && status.contains('✅') {
        State::Done
    } else {
        State::Open
    }
}

/// Whether a status, or a remark on one, says that some of the work is left.
pub fn leaves_work(text: &str) -> bool {
    let left = regex!(
        r"(?i)\b(except|not|still to|pending|remaining|todo|missing|partial(ly)?|incomplete",
        r"|in.progress|wip|needs?|failing|untested|reopened|reverted|rolled.back)\b",
        r"|\b(still open|remains?|outstanding|unfinished|tbd)\b|^\w+ (when|once|if)\b|\sonly\b|~~"
    );
    let share =
        regex!(r"(?i)(?:^|[\s(])(\d+)(?:(?: of |/)(\d+)|%)(?:$|[),;]| (?:tasks|steps|items|done))");
    let is_part = |found: regex_lite::Captures| {
        let whole = found.get(2).map_or("100", |whole| whole.as_str());
        found[1].parse::<u32>().ok() < whole.parse().ok()
    };
    left.is_match(&regex!(r"(?i)\b(no|none|nothing|0) \w+( \w+)?").replace_all(text, ""))
        || share.captures_iter(text).any(is_part)
}

pub fn deferred_by_status(status: &str) -> State {
    State::Deferred(format!("its status is {}", status.trim()))
}

/// `state`, or deferred if that is open and there is a reason.
pub fn unless(state: State, reason: Option<&str>) -> State {
    match (state, reason) {
        (State::Open, Some(reason)) => State::Deferred(reason.to_owned()),
        (state, _) => state,
    }
}
