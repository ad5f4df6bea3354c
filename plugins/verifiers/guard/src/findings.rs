//! What the rules have found.

use ralph_plugin_sdk::verifier::Finding;

/// More would only bury the first.
const MOST: usize = 50;
const LONGEST_MESSAGE: usize = 400;

#[derive(Default)]
pub struct Findings {
    pub rejections: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

impl Findings {
    pub fn reject(&mut self, path: &str, line: u32, message: String) {
        add(&mut self.rejections, path, line, &message);
    }

    pub fn is_full(&self) -> bool {
        self.rejections.len() >= MOST
    }

    pub fn warn(&mut self, path: &str, line: u32, message: String) {
        add(&mut self.warnings, path, line, &message);
    }
}

/// One cause, such as a skipped group, gives one finding however many tests it affects.
fn add(list: &mut Vec<Finding>, path: &str, line: u32, message: &str) {
    let is_known = |it: &Finding| it.path.as_deref() == Some(path) && it.line == Some(line);
    if list.len() < MOST && !list.iter().any(is_known) {
        let message: String = message.chars().take(LONGEST_MESSAGE).collect();
        list.push(Finding::new(message).path(path).line(line));
    }
}
