//! Lists of words are written as one string, with a space between them, which keeps them short.

pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The first few of `names`, for a message.
pub fn some_of(names: &[String]) -> String {
    const MAX_NAMED: usize = 5;
    let named = names[..names.len().min(MAX_NAMED)].join(", ");
    match names.len().saturating_sub(MAX_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
