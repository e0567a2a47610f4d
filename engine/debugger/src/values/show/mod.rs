//! Turns a value into text for a person, in two steps: it is read into a tree of parts, and that tree is laid out in
//! lines.
//!
//! It runs no script. A value that has a printer is left in the tree, for the debugger's user to replace.

mod layout;
mod printers;
mod reader;

pub use layout::Shown;
pub(crate) use printers::Printers;
pub use reader::{Allowance, Style};
pub(crate) use reader::{absence, show};
