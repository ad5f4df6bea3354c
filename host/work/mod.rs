//! The kinds of work that the engine runs.

pub mod decomposition;
pub mod planning;
