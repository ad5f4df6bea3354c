//! Follows a check into the commands of a `tox.ini`.

use ralph_plugin_sdk::Result;

use super::syntax::joined_lines;
use super::walk::{Place, Script, Walk};
use crate::config::sections;
use crate::discovery::join;

impl Walk<'_, '_> {
    pub fn tox(&mut self, place: &Place) -> Result<bool> {
        let path = join(&place.folder, "tox.ini");
        let text = self.read(&path)?.unwrap_or_default();
        let mut entries = sections::entries(&text);
        entries.retain(|entry| entry.section == "testenv" && entry.key == "commands");
        for entry in &entries {
            for (line, command) in joined_lines(&entry.raw) {
                let script = Script {
                    path: path.clone(),
                    line: entry.line + line - 1,
                    text: command.trim_start_matches('-').into(),
                    may_fail: command.starts_with('-'),
                };
                self.script(&script, place)?;
            }
        }
        Ok(!entries.is_empty())
    }
}
