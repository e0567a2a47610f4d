//! Helpers for text that every layer shares: suggestions for misspelt names, and the lines of a source file.
//!
//! This crate knows nothing of the rest of kscript, and reads no file.

mod source;
mod suggestion;

pub use source::{MAX_SOURCE_SIZE, source_lines};
pub use suggestion::suggestion;
