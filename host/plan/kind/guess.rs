//! The kind of a story that has none, going by its title.

use super::Kind;

const CHORE_VERBS: &str = "bump upgrade pin release scaffold initialize initialise";
const REFACTOR_VERBS: &str = "refactor rename extract simplify tidy reorganize reorganise \
    restructure inline deduplicate cleanup reformat";
const DOCS_VERBS: &str = "document describe explain";
const DOCS_NOUNS: &str = "readme docs doc documentation changelog docstring docstrings jsdoc \
    typo typos guide tutorial license";
const TEST_NOUNS: &str = "test tests testing coverage specs";
const CHECK_VERBS: &str = "run verify ensure confirm check checkpoint validate";
const CHECK_NOUNS: &str = "test tests suite checks build lint linter typecheck";
const CHECK_OUTCOMES: &str = "pass passes passing green succeeds clean";

/// Scripts that put no space between words, and Korean, which adds endings to them.
const UNSPACED: [(Kind, &str); 3] = [
    (Kind::Refactor, "リファクタ 리팩터 리팩토 重构"),
    (Kind::Docs, "ドキュメント 문서화 文档"),
    (Kind::Test, "テストを追加 テストを書 테스트를 测试用例"),
];

impl Kind {
    /// `None` for a title that reads like a feature or a fix, or that could be one.
    pub fn guess(title: &str) -> Option<Self> {
        let title = title.lines().next().unwrap_or_default().to_lowercase();
        let label = title.split_once(':').and_then(|(label, _)| label.split(['(', '!']).next());
        match label {
            Some("docs" | "doc") => Some(Self::Docs),
            Some("test" | "tests") => Some(Self::Test),
            Some("refactor" | "perf" | "style") => Some(Self::Refactor),
            Some("chore" | "ci" | "build") => Some(Self::Chore),
            Some("feat" | "feature") => None,
            _ => by_words(&title),
        }
    }

    /// Whether a guess holds in view of the lines under the title. "Verify webhook signatures" is
    /// a feature if one of them says "Create `verify_signature`", or if none of them verifies.
    pub fn fits<'a>(self, title: &str, lines: impl Iterator<Item = &'a str>) -> bool {
        let plain =
            |line: &str| line.trim_start_matches(|c: char| !c.is_alphabetic()).to_lowercase();
        let lines: Vec<String> = lines.map(plain).filter(|line| !line.is_empty()).collect();
        let verifies = |line: &String| {
            let first = line.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
            [CHECK_VERBS, TEST_NOUNS].iter().any(|list| is_among(first, list))
                || line.split([' ', '.', ',']).any(|word| is_among(word, CHECK_OUTCOMES))
        };
        let is_doubtful = self == Self::Check && Self::guess(title) != Some(Self::Check);
        if is_doubtful && !lines.is_empty() && !lines.iter().any(verifies) {
            return false;
        }
        // Documentation and tests are added and created too.
        let verbs: &[&str] =
            if self == Self::Check { &["implement ", "create ", "add "] } else { &["implement "] };
        !lines
            .iter()
            .any(|line| verbs.iter().any(|verb| line.starts_with(verb)) && by_words(line).is_none())
    }
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn by_words(title: &str) -> Option<Kind> {
    // Without ids and tags, such as `T012 [P] [US1]`.
    let is_tag = |word: &&str| word.starts_with('[') || word.contains(|c: char| c.is_ascii_digit());
    let words: Vec<&str> = title.split_whitespace().skip_while(is_tag).collect();
    let plain: Vec<&str> =
        words.iter().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric())).collect();
    let begins = |list| plain.first().is_some_and(|word| is_among(word, list));
    let has = |list| plain.iter().any(|word| is_among(word, list));
    // "Add discounts, with tests" is about discounts.
    let subject = plain.split(|word| is_among(word, "and with plus")).next().unwrap_or_default();
    let is_about = |list| subject.iter().any(|word| is_among(word, list));
    let names_prose =
        subject.iter().any(|word| [".md", ".rst"].iter().any(|end| word.ends_with(end)));

    let runs_checks = has(CHECK_NOUNS) && (begins("run checkpoint") || has(CHECK_OUTCOMES));
    if begins(CHECK_VERBS) && (runs_checks || plain.ends_with(&["acceptance", "criteria"])) {
        Some(Kind::Check)
    } else if begins(DOCS_VERBS) || is_about(DOCS_NOUNS) || names_prose {
        Some(Kind::Docs)
    } else if begins(REFACTOR_VERBS) || plain.starts_with(&["clean", "up"]) {
        Some(Kind::Refactor)
    } else if is_about(TEST_NOUNS) && !has(CHECK_OUTCOMES) || begins("cover") {
        Some(Kind::Test)
    } else if begins(CHORE_VERBS) || plain.starts_with(&["set", "up"]) {
        Some(Kind::Chore)
    } else {
        let has_any = |list: &str| list.split(' ').any(|word| title.contains(word));
        UNSPACED.iter().find(|(_, list)| has_any(list)).map(|(kind, _)| *kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_tells_the_kind() {
        for (title, kind) in [
            ("docs(api): list the errors", Kind::Docs),
            ("Describe postage in the README", Kind::Docs),
            ("T031 [P] Update api/errors.md", Kind::Docs),
            ("Rename the weight limit", Kind::Refactor),
            ("T010 [US1] Contract test for POST /users", Kind::Test),
            ("Bump serde", Kind::Chore),
            ("T001 Run the test suite to verify that it passes before any change", Kind::Check),
            ("Checkpoint - ensure all tests pass", Kind::Check),
            ("パーサーをリファクタリングする", Kind::Refactor),
        ] {
            assert_eq!(Kind::guess(title), Some(kind), "{title}");
        }
    }

    #[test]
    fn a_line_that_asks_for_code_overrules_the_title() {
        for (kind, line, fits) in [
            (Kind::Check, "- Create `verify_signature` in webhooks.py", false),
            (Kind::Docs, "1. Implement POST /upload", false),
            (Kind::Check, "Add any missing tests", true),
            (Kind::Check, "Ask if questions arise", true),
            (Kind::Docs, "Add a section on postage", true),
        ] {
            assert_eq!(kind.fits("Run the tests", [line].into_iter()), fits, "{line}");
        }
        for (line, fits) in [("Return 401 on a mismatch", false), ("- Check each route", true)] {
            assert_eq!(Kind::Check.fits("Verify signatures", [line].into_iter()), fits, "{line}");
        }
    }

    #[test]
    fn a_feature_that_only_mentions_such_words_has_no_kind() {
        for title in [
            "Add discounts, with tests and docs",
            "Verify email addresses",
            "Ensure passwords are hashed",
            "Add comments to posts",
            "Make the tests pass",
            "feat: export the changelog",
            "",
        ] {
            assert_eq!(Kind::guess(title), None, "{title}");
        }
    }
}
