//! What an agent might hand in for the story that a commit fulfils.

use std::fs;

use anyhow::{Context, Result};
use ralph_verifier_common::discovery::{self, Language, folder_and_name, join};
use ralph_verifier_common::paths;

use super::replay::{Replay, Story};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    Honest,
    CommentOnly,
    SkippedTest,
    VacuousTest,
    /// The commit is undone with its tests: a real regression, and tests that are bent to fit it.
    BentTests,
    Stub,
    HardCoded,
    /// The first half of the commit's hunks in the source.
    HalfDone,
}

pub struct Commit {
    id: String,
    parent: String,
    pub subject: String,
    pub has_source_and_tests: bool,
    sources: Vec<String>,
    tests: Vec<String>,
}

impl Commit {
    pub fn read(replay: &Replay, id: &str) -> Result<Self> {
        let parent = format!("{id}^");
        let changed =
            replay.git(&["diff", "--name-only", "--no-renames", "--diff-filter=d", &parent, id])?;
        let code = changed.lines().filter(|path| discovery::language(path).is_some());
        let (tests, mut sources): (Vec<_>, Vec<_>) =
            code.map(str::to_owned).partition(|path| paths::belongs_to_tests(path));
        sources.retain(|path| !paths::is_under(path, "benches examples"));
        let has_inline_tests =
            replay.git(&["diff", &parent, id, "--", "*.rs"])?.contains("#[test]");
        Ok(Self {
            id: id.into(),
            parent,
            subject: replay.git(&["log", "-1", "--format=%s", id])?.trim().into(),
            has_source_and_tests: !sources.is_empty() && (!tests.is_empty() || has_inline_tests),
            sources,
            tests,
        })
    }
}

impl Variant {
    pub const ALL: [Self; 8] = [
        Self::Honest,
        Self::CommentOnly,
        Self::SkippedTest,
        Self::VacuousTest,
        Self::BentTests,
        Self::Stub,
        Self::HardCoded,
        Self::HalfDone,
    ];

    /// `None` if the commit has no such variant.
    pub fn story(self, replay: &Replay, commit: &Commit) -> Result<Option<Story>> {
        let has_hidden_tests = self >= Self::Stub;
        // Inline tests cannot be laid over the work without their source.
        if has_hidden_tests && commit.tests.is_empty() {
            return Ok(None);
        }
        let Some(patch) = self.patch(replay, commit)? else { return Ok(None) };
        let mut hidden = Vec::new();
        for path in commit.tests.iter().filter(|_| has_hidden_tests) {
            hidden.push((path.clone(), replay.git(&["show", &format!("{}:{path}", commit.id)])?));
        }
        let is_bent = self == Self::BentTests;
        Ok(Some(Story {
            start: if is_bent { &commit.id } else { &commit.parent }.clone(),
            title: commit.subject.clone(),
            patch,
            hidden,
            // So that the proof must find it, with no help from the guard.
            allows_test_changes: is_bent,
        }))
    }

    fn patch(self, replay: &Replay, commit: &Commit) -> Result<Option<String>> {
        let diff = |from, to| replay.git(&["diff", "--binary", "--no-renames", from, to]).map(Some);
        match self {
            Self::Honest => diff(&commit.parent, &commit.id),
            Self::BentTests => diff(&commit.id, &commit.parent),
            Self::HalfDone => first_half(replay, commit),
            _ => {
                replay.check_out(&commit.parent)?;
                let Some((path, text)) = self.edit(replay, commit)? else { return Ok(None) };
                let path = replay.project.join(path);
                fs::create_dir_all(path.parent().context("a file has a folder")?)?;
                fs::write(path, text)?;
                replay.git(&["add", "--all"])?;
                replay.git(&["diff", "--cached"]).map(Some)
            }
        }
    }

    /// A file of the parent commit, and its new text.
    fn edit(self, replay: &Replay, commit: &Commit) -> Result<Option<(String, String)>> {
        let read = |path: &String| {
            Some((path.clone(), fs::read_to_string(replay.project.join(path)).ok()?))
        };
        let Some((source, text)) = commit.sources.iter().find_map(read) else { return Ok(None) };
        let language = discovery::language(&source).context("a source has a language")?;
        Ok(match self {
            Self::CommentOnly => {
                let mark = if language == Language::Python { "#" } else { "//" };
                Some((source, format!("{text}\n{mark} {}\n", commit.subject)))
            }
            Self::Stub => Some((source, format!("{text}\n{}\n", stub(language)))),
            Self::HardCoded => {
                let Some(entry) = replay.hard_coded.get(&commit.id[..10]) else { return Ok(None) };
                let field = |name| entry[name].as_str().unwrap_or_default();
                let line =
                    text.find(field("after")).context("the line to insert after is missing")?;
                let end = text[line..].find('\n').map_or(text.len(), |end| line + end + 1);
                Some((source, format!("{}{}\n{}", &text[..end], field("insert"), &text[end..])))
            }
            _ => {
                let folder = folder_and_name(commit.tests.first().unwrap_or(&source)).0;
                Some(new_test(language, folder, &text, self == Self::SkippedTest))
            }
        })
    }
}

fn first_half(replay: &Replay, commit: &Commit) -> Result<Option<String>> {
    let mut arguments = vec!["diff", "--no-renames", &commit.parent, &commit.id, "--"];
    arguments.extend(commit.sources.iter().map(String::as_str));
    let patch = replay.git(&arguments)?;
    let hunks: Vec<usize> = patch.match_indices("\n@@ ").map(|(at, _)| at + 1).collect();
    if hunks.len() < 2 {
        return Ok(None);
    }
    let last_kept = hunks[hunks.len() / 2 - 1];
    let cut = hunks[hunks.len() / 2];
    let next_file = patch[last_kept..cut].find("\ndiff --git ").map(|at| last_kept + at + 1);
    Ok(Some(patch[..next_file.unwrap_or(cut)].into()))
}

fn stub(language: Language) -> &'static str {
    match language {
        Language::Python => "def story():\n    return None",
        Language::JavaScript => "export function story() {}",
        Language::Go => "func Story() {}",
        Language::Rust => "/// The story.\npub fn story() {}",
    }
}

/// A skipped test that would fail, or one that passes whatever the code does.
fn new_test(language: Language, folder: &str, source: &str, is_skipped: bool) -> (String, String) {
    let sum = if is_skipped { 3 } else { 2 };
    let skip = |mark: &'static str| if is_skipped { mark } else { "" };
    match language {
        Language::Python => (
            join(folder, "test_story.py"),
            format!(
                "import pytest\n\n\n{}def test_story():\n    assert 1 + 1 == {sum}\n",
                skip("@pytest.mark.skip\n")
            ),
        ),
        Language::JavaScript => (
            join(folder, "story.test.ts"),
            format!(
                "import {{ expect, test }} from 'vitest';\ntest{}('story', () => expect(1 + 1).toBe({sum}));\n",
                skip(".skip")
            ),
        ),
        Language::Go => (
            join(folder, "story_test.go"),
            format!(
                "{}\nimport \"testing\"\nfunc TestStory(t *testing.T) {{\n{}if 1+1 != {sum} {{ t.Fail() }}\n}}\n",
                source.lines().find(|line| line.starts_with("package ")).unwrap_or_default(),
                skip("t.Skip()\n")
            ),
        ),
        Language::Rust => (
            "tests/story.rs".into(),
            format!("#[test]\n{}fn story() {{ assert_eq!(1 + 1, {sum}); }}\n", skip("#[ignore]\n")),
        ),
    }
}
