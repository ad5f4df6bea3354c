//! The rules of `git check-ref-format --branch`, without starting git.

/// Why git would refuse `name` for a branch.
pub fn fault(name: &str) -> Option<&'static str> {
    const LONGEST_FILE_NAME: usize = 255 - ".lock".len();
    let any_part = |is_bad: fn(&str) -> bool| name.split('/').any(is_bad);
    let faults = [
        (
            name.contains(|c: char| c == ' ' || c.is_control()),
            "it holds a space or a control character",
        ),
        (name.contains(['~', '^', ':', '?', '*', '[', '\\']), "it holds one of ~ ^ : ? * [ \\"),
        (name.contains("..") || name.contains("@{"), "it holds .. or @{"),
        (name.starts_with('-') || name.ends_with('.'), "it begins with - or ends with a dot"),
        (name == "@" || name == "HEAD", "git keeps that name for itself"),
        (any_part(str::is_empty), "there is nothing before or after one of its slashes"),
        (any_part(|part| part.starts_with('.')), "a part of it begins with a dot"),
        (any_part(|part| part.ends_with(".lock")), "a part of it ends with .lock"),
        (any_part(|part| part.len() > LONGEST_FILE_NAME), "it is too long"),
    ];
    faults.into_iter().find_map(|(applies, why)| applies.then_some(why))
}
