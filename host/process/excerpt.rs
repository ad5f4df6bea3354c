//! The start and the end of a stream of any length, in bounded memory.

use std::collections::VecDeque;

pub struct Excerpt {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    head_limit: usize,
    tail_limit: usize,
    left_out: u64,
}

impl Excerpt {
    pub fn new(head_limit: usize, tail_limit: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), head_limit, tail_limit, left_out: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_limit - self.head.len()));
        self.head.extend_from_slice(head);
        let (skipped, kept) = rest.split_at(rest.len().saturating_sub(self.tail_limit));
        let displaced = (self.tail.len() + kept.len()).saturating_sub(self.tail_limit);
        self.tail.drain(..displaced);
        let needed = self.tail.len() + kept.len();
        if needed > self.tail.capacity() {
            // Left to itself, the ring would grow to as much as twice its limit.
            let capacity = needed.saturating_mul(2).min(self.tail_limit);
            self.tail.reserve_exact(capacity - self.tail.len());
        }
        self.tail.extend(kept);
        self.left_out += (skipped.len() + displaced) as u64;
    }

    pub fn is_cut(&self) -> bool {
        self.left_out > 0
    }

    /// Like `into_bytes`, and starts afresh.
    pub fn take(&mut self, separator: char) -> Vec<u8> {
        std::mem::replace(self, Self::new(self.head_limit, self.tail_limit)).into_bytes(separator)
    }

    /// All that was kept. A note between two `separator`s stands for what was not.
    pub fn into_bytes(self, separator: char) -> Vec<u8> {
        let Self { head: mut bytes, tail, left_out, .. } = self;
        if left_out > 0 {
            bytes.extend(format!("{separator}[{left_out} bytes left out]{separator}").as_bytes());
        }
        let (older, newer) = tail.as_slices();
        bytes.reserve_exact(tail.len());
        bytes.extend_from_slice(older);
        bytes.extend_from_slice(newer);
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_ends_are_kept_however_the_stream_arrives() {
        for (stream, expected) in [
            ("", ""),
            ("abcdefg", "abcdefg"),
            ("abcdefgh", "abc [1 bytes left out] efgh"),
            ("abcdefghijklmnop", "abc [9 bytes left out] mnop"),
        ] {
            for size in 1..=16 {
                let mut excerpt = Excerpt::new(3, 4);
                stream.as_bytes().chunks(size).for_each(|chunk| excerpt.push(chunk));
                assert_eq!(excerpt.is_cut(), stream != expected);
                assert_eq!(excerpt.into_bytes(' '), expected.as_bytes());
            }
        }
    }
}
