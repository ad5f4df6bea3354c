//! A file with conflict markers, whose resolution must keep the tests of both sides.

use crate::source::Source;

pub fn read_both_sides(text: &str, read: impl Fn(&str) -> Source) -> Source {
    if !text.lines().any(|line| marker(line) == Some('>')) {
        return read(text);
    }
    let mut ours = read(&side(text, '<'));
    for theirs in read(&side(text, '=')).tests {
        let mut tests = ours.tests.iter_mut();
        match tests.find(|test| test.name == theirs.name && test.suite == theirs.suite) {
            // Either version will do, so the one that asks for less counts.
            Some(test) if theirs.body.assertions.len() < test.body.assertions.len() => {
                *test = theirs;
            }
            Some(_) => {}
            None => ours.tests.push(theirs),
        }
    }
    ours
}

/// Of each conflict, only the lines that follow the marker `wanted`.
fn side(text: &str, wanted: char) -> String {
    let mut part = '>';
    let is_kept = |line: &&str| match marker(line).filter(|sign| part != '>' || *sign == '<') {
        Some(sign) => {
            part = sign;
            false
        }
        None => part == '>' || part == wanted,
    };
    text.split_inclusive('\n').filter(is_kept).collect()
}

fn marker(line: &str) -> Option<char> {
    let sign = line.chars().next().filter(|sign| "<|=>".contains(*sign))?;
    (line.chars().take_while(|&next| next == sign).count() >= 7).then_some(sign)
}
