//! What the editor's panes show of a stopped program. Nothing here runs the program or knows its breakpoints.

pub(crate) mod disassembly;
pub(crate) mod memory;
mod modules;
mod sources;
mod stack;
pub(crate) mod threads;
mod variable_tree;
mod variables;

pub(crate) use modules::Modules;
pub(crate) use sources::Sources;
pub(crate) use stack::Stack;
pub(crate) use variables::Variables;
