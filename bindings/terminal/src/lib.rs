//! Feeds the console from a terminal or a pipe, and handles Ctrl-C. This crate must not know what an input means.

mod editor;
mod highlight;
mod inputs;
mod size;
mod terminal;

pub use size::columns;
pub use terminal::Terminal;
