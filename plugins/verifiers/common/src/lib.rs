//! What the built-in verifiers know about tests: where they are, how they are written, and what
//! their runners print.

pub mod collections;
pub mod discovery;
pub mod output;
pub mod paths;
pub mod source;
pub mod words;
