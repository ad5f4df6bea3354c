//! What the rules have found.

use ralph_plugin_sdk::verifier::Finding;

/// More would only bury the first.
const MAX_FINDINGS: usize = 50;
const MAX_MESSAGE_LENGTH: usize = 400;

#[derive(Default)]
pub struct Findings {
    pub rejections: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// Changed test files that the guard could not compare with what they were.
    pub unread: Vec<String>,
}

impl Findings {
    pub fn reject(&mut self, path: &str, line: u32, message: String) {
        add(&mut self.rejections, path, line, &message);
    }

    pub fn is_full(&self) -> bool {
        self.rejections.len() >= MAX_FINDINGS
    }

    pub fn warn(&mut self, path: &str, line: u32, message: String) {
        add(&mut self.warnings, path, line, &message);
    }
}

/// One cause, such as a skipped group, gives one finding however many tests it affects.
fn add(list: &mut Vec<Finding>, path: &str, line: u32, message: &str) {
    let is_known =
        |known: &Finding| known.path.as_deref() == Some(path) && known.line == Some(line);
    if list.len() < MAX_FINDINGS && !list.iter().any(is_known) {
        let message: String = message.chars().take(MAX_MESSAGE_LENGTH).collect();
        list.push(Finding::new(message).path(path).line(line));
    }
}
