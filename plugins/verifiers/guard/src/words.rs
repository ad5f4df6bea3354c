//! Lists of words are written as one string, with a space between them, which keeps them short.

pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|it| it == word)
}
