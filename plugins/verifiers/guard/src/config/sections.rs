//! Reads INI and flat YAML files as far as the rules need: keys and their values.

use super::Entry;

pub fn entries(text: &str) -> Vec<Entry> {
    let (mut entries, mut section) = (Vec::<Entry>::new(), "");
    for (line, text) in (1..).zip(text.lines()) {
        let trimmed = text.split(" #").next().unwrap_or("").trim();
        let goes_on = text.starts_with([' ', '\t', '-']);
        if trimmed.is_empty() || trimmed.starts_with(['#', ';']) {
            continue;
        }
        match entries.last_mut().filter(|entry| goes_on && entry.section == section) {
            Some(entry) => entry.raw.extend(["\n", trimmed]),
            None if trimmed.starts_with('[') => section = trimmed.trim_matches(['[', ']']),
            None => {
                let Some((key, raw)) = trimmed.split_once(['=', ':']) else { continue };
                let (key, raw) = (key.trim().trim_matches('"').into(), raw.trim().to_owned());
                entries.push(Entry {
                    section: section.chars().take(200).collect(),
                    key,
                    raw,
                    line,
                    values: Vec::new(),
                });
            }
        }
    }
    for entry in &mut entries {
        entry.values = if entry.raw.starts_with(['[', '"', '\'']) {
            quoted(&entry.raw)
        } else {
            entry
                .raw
                .split_whitespace()
                .filter(|word| *word != "-")
                .map(|word| word.trim_matches(['"', '\'']).into())
                .collect()
        };
    }
    entries
}

fn quoted(mut rest: &str) -> Vec<String> {
    let mut values = Vec::new();
    while let Some(start) = rest.find(['"', '\'']) {
        let (quote, inside) = rest[start..].split_at(1);
        let (value, later) = inside.split_once(quote).unwrap_or((inside, ""));
        values.extend(Some(value.trim().to_owned()).filter(|text| !text.is_empty()));
        rest = later;
    }
    values
}
