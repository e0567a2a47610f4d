//! Helpers for text that every layer shares: counts, suggestions for misspelt names, and the lines of a source file.
//!
//! This crate knows nothing of the rest of kscript, and reads no file.

mod count;
mod source;
mod suggestion;

pub use count::counted;
pub use source::{MAX_SOURCE_SIZE, source_lines};
pub use suggestion::suggestion;
