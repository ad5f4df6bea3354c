//! Reads the keys of a TOML file and their values.

use toml::de::{DeTable, DeValue};

use super::Entry;

/// An entry's section is the keys of the tables around it, joined by dots.
pub fn entries(text: &str) -> Vec<Entry> {
    let text = text.trim_start_matches('\u{feff}');
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    // A runner refuses a file with a mistake in it, so nothing hides in what cannot be parsed.
    let (root, _) = DeTable::parse_recoverable(text);
    let mut tables = vec![(String::new(), root.get_ref())];
    let mut entries = Vec::new();
    while let Some((section, table)) = tables.pop() {
        for (key, value) in table {
            let items: Vec<&DeValue> = match value.get_ref() {
                DeValue::Array(items) => items.iter().map(|item| item.get_ref()).collect(),
                single => vec![single],
            };
            let name = key.get_ref();
            let below = || format!("{section}.{name}").trim_start_matches('.').to_owned();
            tables.extend(items.iter().filter_map(|item| Some((below(), item.as_table()?))));
            entries.push(Entry {
                section: section.clone(),
                key: name.to_string(),
                raw: String::new(),
                values: items.into_iter().filter_map(as_text).collect(),
                line: line_ends.partition_point(|&end| end < key.span().start) as u32 + 1,
            });
        }
    }
    entries.sort_by_key(|entry| entry.line);
    entries
}

fn as_text(value: &DeValue) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        DeValue::Boolean(flag) => Some(flag.to_string()),
        _ => None,
    }
}
