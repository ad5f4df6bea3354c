//! The versions of a project that a verifier can run a command on.

pub use crate::bindings::verifier::ralph::plugin::trial::Tree;
use crate::verifier::Revision;

impl Tree {
    /// The project as it is at `start`.
    pub fn new(start: Revision) -> Self {
        Self { start, overlay: Vec::new(), write: Vec::new(), extras: Vec::new() }
    }

    /// Takes these files from the other revision. One that is absent there is removed.
    pub fn overlay(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.overlay.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Gives a file these contents, after the overlay.
    pub fn write(mut self, path: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        self.write.push((path.into(), contents.into()));
        self
    }
}
