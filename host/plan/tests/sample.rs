//! Plans in many forms, written by code that shares nothing with the editor.

use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::input::encoding::Encoding;
use crate::plan::Plan;

/// A field's start, its open and done values, and its end. The first is no marker at all.
const MARKERS: [[&str; 4]; 6] = [
    ["", "", "", ""],
    ["\"passes\"", "false", "true", ""],
    ["\"Passes\"", "\"false\"", "\"true\"", ""],
    ["\"complete\"", "false", "true", " /* } */"],
    ["\"status\"", "\"pending\"", "\"done\"", ""],
    ["\"status\"", "{\"state\": \"pending\"", "{\"state\": \"done\"", ", \"tries\": 0}"],
];
const WRAPPERS: [[&str; 2]; 5] = [
    ["[", "]"],
    ["{\"branchName\": \"ralph/a\", \"userStories\": [", ",], \"passes\": false}\n"],
    ["// \"passes\": false\n{\"tasks\": [", "]}"],
    ["{\"phases\": [{\"name\": \"one\", \"tasks\": [", "]}]}"],
    ["The plan:\n```json\n{\"items\": [", "]}\n```\n"],
];

#[derive(Debug, Clone)]
pub struct Sample {
    pub stories: Vec<SampleStory>,
    pub layout: Layout,
    pub is_checklist: bool,
    pub has_ids: bool,
    pub marker: [&'static str; 4],
    pub wrapper: [&'static str; 2],
}

#[derive(Debug, Clone)]
pub struct Layout {
    gap: &'static str,
    colon: &'static str,
    byte_order_mark: &'static str,
    encoding: Encoding,
}

#[derive(Debug, Clone, Default)]
pub struct SampleStory {
    pub number: usize,
    pub words: String,
    pub criterion: String,
    pub notes: String,
    pub check: Option<String>,
    pub done: bool,
}

pub fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = ["a", " b", "優先", "🙂", "\"", "\\", "\"passes\": false", "}],", "/*", "- [ ] c"];
    prop::collection::vec(select(pieces.to_vec()), 1..4).prop_map(|pieces| pieces.concat())
}

impl Layout {
    pub fn any() -> impl Strategy<Value = Self> {
        let encodings =
            vec![Encoding::Utf8, Encoding::Utf8, Encoding::Utf16Little, Encoding::Utf16Big];
        let gaps = vec![" ", "\n  ", "\r\n\t"];
        (
            select(gaps),
            select(vec![":", ": ", " : "]),
            select(vec!["", "\u{feff}"]),
            select(encodings),
        )
            .prop_map(|(gap, colon, byte_order_mark, encoding)| Self {
                gap,
                colon,
                byte_order_mark: if encoding == Encoding::Utf8 {
                    byte_order_mark
                } else {
                    "\u{feff}"
                },
                encoding,
            })
    }
}

impl Sample {
    pub fn any() -> impl Strategy<Value = Self> {
        let stories = prop::collection::vec((awkward_text(), any::<bool>()), 1..6);
        let form = (
            prop::bool::weighted(0.25),
            any::<bool>(),
            select(MARKERS.to_vec()),
            select(WRAPPERS.to_vec()),
        );
        (stories, Layout::any(), form).prop_map(|(stories, layout, form)| {
            let (is_checklist, has_ids, marker, wrapper) = form;
            let story = |(number, (words, done))| SampleStory {
                number,
                words,
                criterion: format!("criterion {number}"),
                check: (number % 2 == 0).then(|| "make".to_owned()),
                done: done && !marker[0].is_empty(),
                ..SampleStory::default()
            };
            let stories = stories.into_iter().enumerate().map(story).collect();
            Self { stories, layout, is_checklist, has_ids, marker, wrapper }
        })
    }

    #[track_caller]
    pub fn plan(&self) -> Plan {
        let name = if self.is_checklist { "plan.md" } else { "prd.json" };
        Plan::parse(self.bytes(), Path::new(name)).unwrap()
    }

    pub fn bytes(&self) -> Vec<u8> {
        let Layout { gap, byte_order_mark, encoding, .. } = self.layout;
        let text = if self.is_checklist {
            let items: String = self.stories.iter().map(|story| self.item(story)).collect();
            format!("# Plan\n\n{items}")
                .replace('\n', if gap.contains('\r') { "\r\n" } else { "\n" })
        } else {
            let objects: Vec<String> =
                self.stories.iter().map(|story| self.object(story)).collect();
            [self.wrapper[0], &objects.join(&format!(",{gap}")), self.wrapper[1]].concat()
        };
        encoding.encode(format!("{byte_order_mark}{text}"))
    }

    fn item(&self, SampleStory { number, words, criterion, done, .. }: &SampleStory) -> String {
        let id = if self.has_ids { format!("US-{number}: ") } else { String::new() };
        let tick = if *done { "x" } else { " " };
        format!("- [{tick}] {id}{words} {number}\n  - [{tick}] {criterion}\n")
    }

    fn object(&self, story: &SampleStory) -> String {
        let Layout { gap, colon, .. } = self.layout;
        let field = |name: &str, text: &str| format!("\"{name}\"{colon}{}", json!(text));
        let marker = match (self.marker, story.done) {
            (["", ..], false) => None,
            (["", ..], true) => Some(format!("\"passes\"{colon}true")),
            ([name, open, _, end], false) => Some(format!("{name}{colon}{open}{end}")),
            ([name, _, done, end], true) => Some(format!("{name}{colon}{done}{end}")),
        };
        let fields = [
            self.has_ids.then(|| field("id", &format!("US-{}", story.number))),
            Some(field("title", &format!("{} {}", story.words, story.number))),
            Some(field("acceptance", &story.criterion)),
            story.check.as_ref().map(|check| field("check", check)),
            Some(field("notes", &story.notes)),
            marker,
        ];
        format!(
            "{{{gap}{}}}",
            fields.into_iter().flatten().collect::<Vec<_>>().join(&format!(",{gap}"))
        )
    }
}
