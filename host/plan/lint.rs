//! The rules of a good plan. Those about wording are guesses from English, Japanese and Korean
//! phrases, so they only warn.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::document::{Document, Entry, Format};
use super::formats::{self, Parsed};
use super::problem::{Findings, Problem, Rule};
use super::{Mark, Story};
use crate::error::Result;
use crate::text::one_line;

const MAX_SENTENCES: usize = 5;
const MAX_DESCRIPTION_CHARACTERS: usize = 1_000;
const MAX_CRITERIA: usize = 10;

macro_rules! phrases {
    ($name:ident, $($pattern:literal),+) => {
        static $name: LazyLock<Regex> = LazyLock::new(|| {
            // Word boundaries that know only ASCII keep the fast search on text that is not.
            let any = [$($pattern),+].join("|").replace(r"\b", r"(?-u:\b)");
            Regex::new(&format!("(?i){any}")).expect("the pattern is valid")
        });
    };
}

phrases!(
    VAGUE,
    r"\b(works?|working|functions?|behaves?) (correctly|properly|well|fine|as (expected|intended))",
    r"\b(good|great|nice|better|clean|smooth) (ux|ui|user experience|code|design|performance)\b",
    r"\b(looks?|feels?) (good|great|nice|right|modern)\b",
    r"\b(user.friendly|intuitive|easy to use|high.quality|performant|no bugs|bug.free)\b",
    r"^(it |everything )?works\W*$|\bis (fast|robust|scalable|secure)\W*$",
    r"\bhandles? (all )?(edge cases|errors)( gracefully| properly)?\W*$",
    "(正しく|正常に|問題なく|ちゃんと)(動作|動く|機能)|良い ?(UX|UI)|使いやすい|直感的",
    "(올바르게|제대로|잘|정상적으로) (동작|작동)|좋은 (UX|UI)|사용하기 쉬|직관적"
);
phrases!(CONCRETE, r#"[0-9`"「]|\b(when|if|given|after|returns?)\b"#);
phrases!(
    TYPECHECK,
    r"type.?check|\btypes? (pass|are checked)|\b(tsc|mypy|pyright|clippy|compiles?)\b",
    r"\b(cargo (check|build)|go (vet|build)|build (passes|succeeds))\b|型チェック|型検査|타입 ?(체크|검사)"
);
phrases!(BROWSER, "browser|playwright|cypress|ブラウザ|브라우저");
phrases!(
    INTERFACE,
    r"\b(ui|buttons?|modal|dropdown|badges?|dashboard|sidebar|navbar|tooltip|css|frontend|web page)\b",
    r"\b(settings|login|home|landing|detail|list|edit|profile) (page|form|screen)\b",
    "画面|ボタン|バッジ|ドロップダウン|モーダル|ダッシュボード|화면|버튼|배지|드롭다운|모달|대시보드"
);
phrases!(
    SWEEPING,
    r"\b(build|implement|create|rewrite|refactor|redesign|migrate) (the |an? )?(entire|whole)\b",
    r"\b(rewrite|refactor) everything\b|^(add|implement) (user )?authentication\W*$",
    "全体を(構築|実装|作成|書き直)|^認証を(追加|実装)$|전체(를)? (구축|구현)|^인증 (추가|구현)$"
);
phrases!(
    TRIVIAL,
    r"\b(fix|correct) (a |the |one )?typo\b|\b(one|single).line (change|edit|fix)\b",
    r"^bump (the )?version\b|^replace \S+ with \S+ in (one file|\S+)$|^add (a|one) (missing )?comment\b",
    "(誤字|タイポ)を修正|오타 수정"
);
phrases!(SENTENCE_END, r"[\w)`]{2}[.!?](\s+(?-i:[^a-z\s])|\s*$)|[。！？]");

/// Every problem, by line. Stories that are done or cancelled are held only to structure.
pub fn lint(root: &Path, path: &Path) -> Result<Vec<Problem>> {
    Parsed::open(root, path, &formats::from_disk).map(problems)
}

pub(super) fn problems(Parsed { document, mut findings, .. }: Parsed) -> Vec<Problem> {
    let mut turns = vec![0; document.entries.len()];
    document.order.iter().enumerate().for_each(|(turn, &position)| turns[position] = turn);
    for (position, entry) in document.entries.iter().enumerate() {
        if entry.story.mark == Mark::Open {
            let mut review = Review { entry, story: &entry.story, findings: &mut findings };
            review.size();
            review.wording();
            review.model();
            // In another tool's plan, dependencies are expected to override the order.
            let is_own = document.format != Format::External;
            review.order(&document, |other| is_own && turns[other] > turns[position]);
            if document.format == Format::Json {
                review.usual_criteria();
            }
        }
    }
    findings.problems.sort_by_key(|problem| (problem.file.clone(), problem.line));
    findings.problems
}

struct Review<'a> {
    entry: &'a Entry,
    story: &'a Story,
    findings: &'a mut Findings,
}

impl Review<'_> {
    fn warn(&mut self, rule: Rule, at: Option<usize>, fault: &str, hint: &str) {
        let at = at.unwrap_or(self.entry.span.start);
        let id = &self.story.id;
        self.findings.add(rule, at, Some(id), format!("{id} {fault}"), hint);
    }

    fn size(&mut self) {
        let Story { title, description, criteria, .. } = self.story;
        let characters = description.chars().count();
        let sentences = || SENTENCE_END.find_iter(description).count();
        let excess = if criteria.len() > MAX_CRITERIA {
            Some(format!("it has {} criteria", criteria.len()))
        } else if characters > MAX_DESCRIPTION_CHARACTERS {
            Some(format!("its description has {characters} characters"))
        } else if sentences() > MAX_SENTENCES {
            Some(format!("its description has {} sentences", sentences()))
        } else {
            SWEEPING.is_match(title).then(|| "its title names a whole feature".to_owned())
        };
        let is_usual =
            |criterion: &&String| TYPECHECK.is_match(criterion) || BROWSER.is_match(criterion);
        if let Some(excess) = excess {
            let hint = "split it into stories that two or three sentences can describe";
            self.warn(
                Rule::TooLarge,
                None,
                &format!("may be too large for one iteration: {excess}"),
                hint,
            );
        } else if TRIVIAL.is_match(title) && criteria.iter().filter(|c| !is_usual(c)).count() <= 1 {
            let hint = "combine it with related work";
            self.warn(Rule::TooSmall, None, "may be too small to be worth an iteration", hint);
        }
    }

    fn wording(&mut self) {
        for (criterion, &at) in self.story.criteria.iter().zip(&self.entry.criteria_at) {
            if VAGUE.is_match(criterion) && !CONCRETE.is_match(criterion) {
                let fault = format!("has a vague criterion: \"{}\"", one_line(criterion, 80));
                let hint =
                    "say what can be seen or run, such as \"the filter offers All and Active\"";
                self.warn(Rule::VagueCriterion, Some(at), &fault, hint);
            }
        }
    }

    fn model(&mut self) {
        let has_model = self.story.extra.iter().any(|(name, _)| name.eq_ignore_ascii_case("model"));
        if has_model && self.story.run_with.is_none() {
            let hint = "to choose who works on it, give an agent that model under [agents] in \
                ralph.toml, and name that agent in the story's `runWith`";
            self.warn(
                Rule::UnusedModel,
                None,
                "has a `model`, which is only shown to the agent",
                hint,
            );
        }
    }

    fn usual_criteria(&mut self) {
        let Story { title, criteria, check, .. } = self.story;
        let mentions =
            |phrases: &Regex| criteria.iter().chain(check).any(|text| phrases.is_match(text));
        if criteria.is_empty() && check.is_none() {
            let hint = "add `acceptanceCriteria`: statements that can each be found true or false";
            return self.warn(Rule::NoCriteria, None, "has no acceptance criteria", hint);
        }
        if !mentions(&TYPECHECK) {
            self.warn(
                Rule::NoTypecheck,
                None,
                "has no typecheck criterion",
                "add \"Typecheck passes\"",
            );
        }
        if (INTERFACE.is_match(title) || mentions(&INTERFACE)) && !mentions(&BROWSER) {
            let fault = "seems to change the UI, and has no browser criterion";
            self.warn(Rule::NoBrowserCheck, None, fault, "add \"Verify in browser\"");
        }
    }

    fn order(&mut self, document: &Document, comes_later: impl Fn(usize) -> bool) {
        let at = self.entry.needs.first().map(|need| need.at);
        for id in &self.story.depends_on {
            let position = document.positions[id];
            match document.entries[position].story.mark {
                Mark::Cancelled => {
                    let fault = format!("depends on {id}, which is cancelled");
                    self.warn(
                        Rule::CancelledDependency,
                        at,
                        &fault,
                        "remove the dependency, or cancel both",
                    );
                }
                Mark::Open if comes_later(position) => {
                    let fault = format!("comes before {id}, which it depends on");
                    self.warn(
                        Rule::DependencyOrder,
                        at,
                        &fault,
                        &format!("give {id} the lower priority number"),
                    );
                }
                _ => {}
            }
        }
    }
}
