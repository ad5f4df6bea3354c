//! Reading the unified diff of one file.

/// A line of a file, without its ending.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// Counted from 1.
    pub number: u32,
    /// What the line says.
    pub text: String,
}

pub(crate) fn added_lines(diff: &str) -> Vec<Line> {
    let mut added = Vec::new();
    // The next line's number while inside a hunk. Outside one, `+++` is a header and not text.
    let mut next = None;
    for line in diff.lines() {
        match (line.as_bytes().first(), next) {
            (Some(b'@'), _) => next = first_new_line(line),
            (Some(b'+'), Some(number)) => {
                added.push(Line { number, text: line[1..].to_owned() });
                next = number.checked_add(1);
            }
            (Some(b' ') | None, Some(number)) => next = number.checked_add(1),
            (Some(b'-' | b'\\'), _) => {}
            _ => next = None,
        }
    }
    added
}

/// The 7 of `@@ -5,2 +7,3 @@`.
fn first_new_line(header: &str) -> Option<u32> {
    let (_, range) = header.split_once(" +")?;
    range.split([',', ' ']).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(diff: &str) -> Vec<String> {
        added_lines(diff).iter().map(|line| format!("{}:{}", line.number, line.text)).collect()
    }

    #[test]
    fn lines_are_numbered_in_the_new_file_across_hunks() {
        let diff = "--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n one\n-two\n+2\r\n\n\
            @@ -20 +30,2 @@ fn f() { a +1 }\n-end\n\\ No newline at end of file\n+end\n+é\n";
        assert_eq!(added(diff), ["2:2", "30:end", "31:é"]);
    }

    #[test]
    fn text_that_looks_like_a_header_is_text() {
        let diff = "--- a/f\n+++ b/f\n@@ -1 +1,2 @@\n--- a/x\n+++ b/x\n+@@ -9 +9 @@\n\
            diff --git a/f b/f\n--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+link\n";
        assert_eq!(added(diff), ["1:++ b/x", "2:@@ -9 +9 @@", "1:link"]);
    }

    #[test]
    fn a_binary_file_has_no_lines() {
        assert!(added("diff --git a/f b/f\nBinary files a/f and b/f differ\n").is_empty());
    }
}
